"""The rule that draws never repeat by accident."""

from typing import Any

from srdata._base import checks
from srdata._pipeline.pipeline import Pipeline, is_random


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
