"""`srdata.stages`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._feeding.seeding import check_pipeline
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import SourceLike, as_source
from srdata._sources.source import Source

_MOST_STEPS = 2**40
_FORM = "(steps, pipeline, batch_size)"


class Stage(NamedTuple):
    steps: int
    pipeline: Pipeline
    batch_size: int


class Stages:
    """`stages` returns this, and a loader takes it."""

    def __init__(self, source: Source, schedule: tuple[Stage, ...]) -> None:
        self.source = source
        self.schedule = schedule

    def __repr__(self) -> str:
        return f"<srdata stages: {', '.join(f'{each.steps:,} steps of {each.batch_size}' for each in self.schedule)}>"


def stages(source: SourceLike, schedule: Sequence[tuple[int, Pipeline, int]]) -> Stages:
    """Change the pipeline and the batch size at given steps. A loader takes the result as its only argument.

    One pass runs through all the stages, and every batch is full. The source is read in shuffled rounds, with a new
    draw at every visit.

    Args:
        schedule: Give `(steps, pipeline, batch_size)` for each stage. The stage lasts that many steps, and the batch
            size is each rank's.

    >>> small, large = (srdata.Pipeline([T.RandomCrop(side), T.Downscale(4)], seed=0) for side in (32, 64))
    >>> staged = srdata.stages("photos", [(2, small, 4), (1, large, 2)])
    >>> [batch["hr"].shape for batch in srdata.batches(staged)]
    [(4, 32, 32, 3), (4, 32, 32, 3), (2, 64, 64, 3)]
    """
    if not isinstance(schedule, (list, tuple)) or not schedule:
        raise TypeError(f"schedule is {checks.brief(schedule)}. Give a list, with {_FORM} for each stage.")
    checked = tuple(_stage(f"schedule[{place}]", entry) for place, entry in enumerate(schedule))
    return Stages(as_source(source), checked)


def _stage(name: str, entry: Any) -> Stage:
    if not isinstance(entry, (list, tuple)) or len(entry) != 3:
        raise TypeError(f"{name} is {checks.brief(entry)}. Give {_FORM}.")
    steps, pipeline, batch_size = entry
    return Stage(
        checks.integer(f"The number of steps in {name}", steps, 1, _MOST_STEPS),
        check_pipeline(pipeline),
        checks.integer(f"The batch size in {name}", batch_size, 1),
    )
