"""The plan of a pair that `srdata align` writes. Unlike a pipeline's, it depends on the pixels."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.pairs import pair_dtype
from srdata._generate.settings import Settings
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.pixels import pixel_format
from srdata._plan.plan import Plan
from srdata._quality.align.align import AlignOptions, register
from srdata._quality.align.verdict import NO_MATCH


class Aligned(NamedTuple):
    plan: Plan
    record: dict[str, Any]  # what the manifest says of it
    valid: np.ndarray

    def mask(self, hr_shape: tuple[int, ...]) -> np.ndarray:
        """`valid` as 0 and 1, for an HR that may have been padded to hold a tile."""
        widths = [(0, padded - own) for padded, own in zip(hr_shape, self.valid.shape, strict=False)]
        return np.pad(self.valid.astype(np.uint8), widths, "symmetric")


def aligned(settings: Settings, name: str, pipelines: dict[str, Pipeline], images: list[np.ndarray]) -> Aligned | None:
    """None unless `align` makes the dataset. The pipeline gives only its levels, `alpha` and `nodata`."""
    if settings.align is None:
        return None
    (pipeline,) = pipelines.values()
    hr, lr = map(np.asanyarray, images)
    dtype = pair_dtype(hr.dtype, lr.dtype)
    values = pipeline.black_level, pipeline.white_level, pipeline.alpha, pipeline.nodata
    pixels = pixel_format((*hr.shape, 1)[2], dtype, *values)
    window = (settings.windows or {}).get(name)
    found = register(hr, lr, AlignOptions(**settings.align), pixels, window)
    if found is None or found.verdict.fault:
        raise AlignmentError(f"It cannot be aligned reliably. {found.verdict.fault if found else NO_MATCH}")
    plan, valid, verdict = found
    if not valid.any():
        raise AlignmentError("HR shows nothing of the window that the other frames of its sequence share.")
    record = {
        "matrix": verdict.warp.matrix.tolist(),
        "lens": verdict.warp.lens and verdict.warp.lens._asdict(),
        "window": list(window or verdict.box),
        "error": round(verdict.error, 4),
        "valid": round(float(valid.mean()), 4),
    }
    return Aligned(plan, record, valid)
