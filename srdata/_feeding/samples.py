"""Making one sample, under the rule that draws never repeat by accident."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.levels import Levels
from srdata._base.telling import Tell
from srdata._cpu.planes import to_planes
from srdata._feeding.fields import Fields, Layer
from srdata._images.images import read_image
from srdata._images.labels import as_labels
from srdata._pipeline.pair import as_sources, run
from srdata._pipeline.pipeline import Pipeline, is_random, planner, told_by
from srdata._plan.plan import Plan, ledger_of
from srdata.transforms._draft import Variant


class Sample(NamedTuple):
    """A pair in its source's dtype. Both images have three axes."""

    hr: np.ndarray
    lr: np.ndarray
    levels: Levels
    index: int | None  # type: ignore[assignment]  # hides tuple.index
    source_size: tuple[int, ...]
    fields: dict[str, Any] | None = None


def channels_first(sample: Sample) -> Sample:
    return sample._replace(hr=to_planes(sample.hr), lr=to_planes(sample.lr), fields=fields_in_planes(sample.fields))


def fields_in_planes(fields: dict[str, Any] | None) -> dict[str, Any] | None:
    def moved(value: Any) -> Any:
        has_channels = isinstance(value, Layer) and value.has_channels
        return value._replace(pixels=np.ascontiguousarray(np.moveaxis(value.pixels, -1, -3))) if has_channels else value

    return fields and {name: moved(value) for name, value in fields.items()}


def check_pipeline(pipeline: Any) -> Pipeline:
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"pipeline is {checks.brief(pipeline)}. Give a Pipeline: srdata.Pipeline([...], seed=0).")
    return pipeline


def require_count(pipeline: Pipeline, what: str, count: Any, remedies: str) -> None:
    """Refuse an unknown `epoch` or `index` where the draws depend on it."""
    if count is None and pipeline.seed is not None and is_random(pipeline):
        repeated = "epoch" if what == "epoch" else "sample"
        raise ValueError(
            f"This pipeline is random and has seed={pipeline.seed}, but has not been told the {what}, so every "
            f"{repeated} would draw the same. {remedies}; or leave the seed out for fresh draws."
        )


def make_sample(
    pipeline: Pipeline,
    hr: Any,
    lr: Any,
    epoch: int | None,
    index: int | None,
    fields: Fields | None,
    entries: Mapping[str, Any],
) -> Sample:
    """A sample from images or their paths, and from the `entries` that `fields` names. An error names the file."""
    images = [read_image(image, mode="rgb") if _is_path(image) else image for image in (hr, lr)]

    def column(name: str) -> Any:
        if fields is None or entries.get(name) is None:
            raise ValueError(
                f"The element has no {name}. Give a dict with that key, or leave it out of masks and guides."
            )
        return as_labels(entries[name], name, fields.kinds[name])

    try:
        sources = as_sources(*images)
        plan = planner(pipeline, sources, index, epoch or 0)(Variant())
        return run_sample(plan, sources, told_by(pipeline), index, fields, column)
    except Exception as error:
        raise named_error(error, os.fspath(hr) if _is_path(hr) else "An image", epoch, index) from error


def run_sample(
    plan: Plan, sources: list[Any], tell: Tell, index: int | None, fields: Fields | None, column: Callable[[str], Any]
) -> Sample:
    pair, ledger = run(plan, sources, tell), ledger_of(plan)
    hr, lr = np.atleast_3d(pair.hr), np.atleast_3d(pair.lr)
    return Sample(
        hr, lr, ledger.pixels.levels, index, ledger.shape[:2], fields.of(plan, sources, lr, column) if fields else None
    )


def _is_path(image: Any) -> bool:
    return isinstance(image, (str, os.PathLike))


def named_error(error: Exception, name: str, epoch: int | None, index: int | None) -> Exception:
    """The error again, with what is needed to find its sample and to make it once more."""
    counts = "".join(f", {what} {count}" for what, count in (("epoch", epoch), ("index", index)) if count is not None)
    try:
        return type(error)(f"{name}{counts}: {error}")
    except TypeError:  # its class takes other arguments
        return RuntimeError(f"{name}{counts}: {error!r}")
