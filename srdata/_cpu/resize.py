"""`srdata.resize`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import WHITE, as_image
from srdata._base.limits import check_pixels
from srdata._cpu.resample import resample
from srdata._filters import conventions
from srdata._filters.resampling import passes


def resize(
    image: Any,
    size: Sequence[int] | None = None,
    *,
    factor: float | None = None,
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> np.ndarray:
    """Resize an (H, W) or (H, W, C) image to `size`, as (height, width), or by `factor`.

    The defaults are MATLAB's imresize. The dtype is kept: integers are rounded half up and clipped, floats are not.

    Args:
        kernel: nearest, box, area, bilinear, hamming, bicubic, mitchell, gaussian, or lanczos2 to lanczos5.
        like: whose defaults fill the options below: matlab, pillow, opencv, torch, tensorflow or tf1.
        antialias: whether the kernel widens when shrinking.
        border: symmetric, mirror, replicate or renormalize.
        grid: center, corners or origin. Only center keeps the picture in place.
        rounding: whether integers are rounded after `each` pass, or `once` at the end.

    >>> resize(np.array([[0, 40, 80, 120]] * 2, np.uint8), factor=1 / 2)
    array([[ 18, 102]], dtype=uint8)
    """
    image = as_image(image)
    method = conventions.resolve(kernel, like, antialias, border, grid, rounding)
    height, width = conventions.axes(image.shape[:2], *conventions.check_target(size, factor), method)
    result = pixels = image if image.ndim == 3 else image[..., None]
    check_pixels("The result of the resize", height.length_out, width.length_out, pixels.shape[2])
    for step in passes(height, width, method, image.dtype):
        window = slice(*step.taps.span(0, step.taps.length_out))
        source = result[:, window] if step.axis else result[window]
        result = resample(source, step, 0, step.taps.length_out, image.dtype, WHITE[image.dtype])
    if result is pixels:
        result = result.copy()
    return result if image.ndim == 3 else result[..., 0]
