"""How the components of a loader make up its batches: alone, mixed sample by sample, in turns, or in stages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.rng import derive, text_key
from srdata._feeding.mixing import Component, Interleaving, Mix, Visits, salted
from srdata._feeding.options import Options
from srdata._feeding.orders import order_of
from srdata._feeding.sampler import Keys, Sampler
from srdata._feeding.seeding import check_pipeline
from srdata._feeding.stages import Stages
from srdata._feeding.turns import InShares, InStages
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import as_source

Prepare = Callable[[Component], Component]  # applies the options that change a source or a pipeline


def schedule_of(source: object, pipeline: Pipeline | None, options: Options, prepare: Prepare) -> "Schedule":
    """From the first two arguments of a loader."""
    if isinstance(source, Stages):
        if pipeline is not None or options.batch_size != 1 or options.repeats != 1:
            raise TypeError(
                "Stages have their own pipelines, batch sizes and numbers of steps. Leave pipeline, batch_size and "
                "repeats out."
            )
        return _Staged(source, prepare)
    if isinstance(source, Mix):
        if pipeline is not None:
            raise TypeError(f"pipeline is {checks.brief(pipeline)}, but a mix has its own. Give batch_size= by name.")
        return (_InTurns if source.per_batch else _Interleaved)(source, prepare)
    pipeline = check_pipeline(pipeline)
    return Schedule([Component(as_source(source, unreadable=options.unreadable), pipeline, "")], prepare)


class Schedule:
    """Which source and pipeline each key means. This base class has one of each."""

    has_whole_batches = False  # whether there are several components, and each batch is of one

    def __init__(self, components: list[Component], prepare: Prepare) -> None:
        self.components = list(map(prepare, components))
        self.length = len(self.components[0].source)
        self._seed = components[0].pipeline.seed  # as the user gave it, which is what a state holds

    def batch_sizes(self, options: Options) -> list[int]:
        """For each component, in rows."""
        return [checks.integer("batch_size", options.batch_size, 1)] * len(self.components)

    def sampler(self, options: Options) -> Sampler:
        return Sampler(**self._settings(options), order=order_of(self.components[0].source))

    def visits(self, keys: Keys) -> Visits:
        count = len(keys.indices)
        length = len(self.components[keys.part].source)
        parts = np.full(count, keys.part, np.int64)
        epochs = np.full(count, keys.epoch, np.int64)
        return Visits(parts, keys.indices % length, epochs, keys.indices)

    def distinct_visits(self, part: int, options: Options) -> int:
        """How far apart the indices lie that `reuse` cuts from one decode."""
        return len(self.components[part].source) if self.has_whole_batches else self.length * options.repeats

    def _settings(self, options: Options) -> dict[str, Any]:
        shared = ("shuffle", "repeats", "drop_last", "epoch", "patches", "reuse")
        own = {"length": self.length, "batch_size": self._visits_in_a_batch(0, options), "seed": self._seed}
        return own | {name: getattr(options, name) for name in shared}

    def _visits_in_a_batch(self, part: int, options: Options) -> int:
        rows = self.batch_sizes(options)[part]
        if rows % options.patches:
            raise ValueError(
                f"batch_size is {rows}, and each image gives {options.patches} rows. Give a multiple of that."
            )
        return rows // options.patches

    def _own_sampler(self, part: int, options: Options, seed: int | None) -> Sampler:
        """For a component that has whole batches."""
        source = self.components[part].source
        visits = self._visits_in_a_batch(part, options)
        order = order_of(source)
        return Sampler(
            len(source), visits, options.shuffle, seed=seed, padding="full", order=order, reuse=options.reuse
        )


class _Interleaved(Schedule):
    def __init__(self, mixed: Mix, prepare: Prepare) -> None:
        super().__init__(mixed.components, prepare)
        self.length, self._interleaving = len(mixed), Interleaving(self.components, mixed.weights, len(mixed))

    def sampler(self, options: Options) -> Sampler:
        return Sampler(**self._settings(options), order=self._interleaving)

    def visits(self, keys: Keys) -> Visits:
        return self._interleaving.visits(keys)


class _InTurns(Schedule):
    has_whole_batches = True

    def __init__(self, mixed: Mix, prepare: Prepare) -> None:
        super().__init__(mixed.components, prepare)
        self.length = len(mixed)
        self._weights = mixed.weights
        self._salts = [text_key(component.name) for component in self.components]

    def sampler(self, options: Options) -> Sampler:
        seeds = [derive(each.pipeline.seed or 0, salt) for each, salt in zip(self.components, self._salts, strict=True)]
        parts = tuple(self._own_sampler(part, options, seed) for part, seed in enumerate(seeds))
        shares = (f"{weight} of {each.name}" for each, weight in zip(self.components, self._weights, strict=True))
        name = f"whole batches, {' to '.join(shares)}"
        return InShares(**self._settings(options), parts=parts, name=name, weights=self._weights)

    def visits(self, keys: Keys) -> Visits:
        return super().visits(keys)._replace(draw_indices=salted(self._salts[keys.part], keys.indices))


class _Staged(Schedule):
    has_whole_batches = True

    def __init__(self, staged: Stages, prepare: Prepare) -> None:
        super().__init__([Component(staged.source, stage.pipeline, "") for stage in staged.schedule], prepare)
        self._schedule = staged.schedule

    def batch_sizes(self, options: Options) -> list[int]:
        return [stage.batch_size for stage in self._schedule]

    def sampler(self, options: Options) -> Sampler:
        parts = tuple(self._own_sampler(part, options, each.pipeline.seed) for part, each in enumerate(self.components))
        name = ", then ".join(f"{stage.steps} steps of {stage.batch_size}" for stage in self._schedule)
        steps = tuple(stage.steps for stage in self._schedule)
        return InStages(**self._settings(options), parts=parts, name=name, steps=steps)
