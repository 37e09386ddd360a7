"""The rule that draws never repeat by accident."""

import zlib
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._pipeline.pipeline import Pipeline, is_random, with_settings


def check_pipeline(pipeline: object) -> Pipeline:
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"pipeline is {checks.brief(pipeline)}. Give a Pipeline: srdata.Pipeline([...], seed=0).")
    return pipeline


def for_epoch(pipeline: Pipeline, fixed_epoch: int | None) -> Pipeline:
    """The pipeline to draw with. A fixed epoch gives fixed samples, so it implies seed 0."""
    needs_seed = fixed_epoch is not None and pipeline.seed is None and is_random(pipeline)
    return with_settings(pipeline, seed=0) if needs_seed else pipeline


def index_from_pixels(image: Any) -> int:
    """For an image that comes without an index, and must still get the same draw every time."""
    return zlib.crc32(np.ascontiguousarray(image[:]).data)


def require_count(pipeline: Pipeline, what: str, count: object, remedies: str) -> None:
    """Refuse an unknown `epoch` or `index` where the draws depend on it."""
    if count is None and pipeline.seed is not None and is_random(pipeline):
        repeated = "epoch" if what == "epoch" else "sample"
        raise ValueError(
            f"This pipeline is random and has seed={pipeline.seed}, but has not been told the {what}, so every "
            f"{repeated} would draw the same. {remedies}; or leave the seed out for fresh draws."
        )
