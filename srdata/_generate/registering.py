"""The plan of a pair that `srdata align` writes. Unlike a pipeline's, it depends on the pixels."""

from typing import Any

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.pairs import pair_dtype
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.pixels import pixel_format
from srdata._plan.plan import Plan
from srdata._quality.align.align import AlignOptions, register


def aligned(
    options: dict[str, Any] | None, pipelines: dict[str, Pipeline], images: list[np.ndarray]
) -> tuple[Plan | None, dict[str, Any] | None]:
    """The plan, and what the manifest says of it. The pipeline gives only its levels and its `alpha`."""
    if options is None:
        return None, None
    (pipeline,), (hr, lr) = pipelines.values(), images
    dtype = pair_dtype(hr.dtype, lr.dtype)
    pixels = pixel_format((*hr.shape, 1)[2], dtype, pipeline.black_level, pipeline.white_level, pipeline.alpha)
    plan, matrix, error, fault = register(hr, lr, AlignOptions(**options), pixels)
    if fault:
        raise AlignmentError(f"It cannot be aligned reliably. {fault}")
    return plan, {"matrix": matrix.tolist(), "error": round(error, 4)}
