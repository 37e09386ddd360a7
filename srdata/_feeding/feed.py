"""A source and a pipeline, checked against each other: what every loader draws its samples from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._feeding.delivery import check_stackable
from srdata._feeding.sampler import Key, Sampler
from srdata._feeding.samples import Sample, check_pipeline, read_samples
from srdata._feeding.shapes import Shapes, checked_shapes, ragged_role
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import as_source


class Feed:
    def __init__(self, source: Any, pipeline: Pipeline, dtype: np.dtype, *, allow_ragged: bool = True) -> None:
        self.pipeline, self.source, self.dtype = check_pipeline(pipeline), as_source(source), dtype
        self.ragged = ragged_role(pipeline) if allow_ragged else None

    def sampler(self, batch_size: int, shuffle: bool, repeats: int, drop_last: bool, epoch: int | None) -> Sampler:
        """The order of the samples, for one process."""
        return Sampler(len(self.source), batch_size, shuffle, repeats, drop_last, seed=self.pipeline.seed, epoch=epoch)

    def check(self, check: bool, batch_size: int) -> Shapes | None:
        """If asked to, read every header, and refuse what would fail later. Returns the shapes that will be made."""
        if not checks.flag("check", check):
            return None
        shapes = checked_shapes(self.source, self.pipeline, self.dtype)
        for role, found in shapes.items():
            if batch_size > 1 and role != self.ragged:
                check_stackable(role, found)
        return shapes

    def samples(self, keys: Sequence[Key]) -> list[Sample]:
        return read_samples(self.source, self.pipeline, keys)
