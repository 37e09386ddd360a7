"""From (H, W, C) to (C, H, W)."""

from typing import Any

import numpy as np

from srdata._jit.compiler import kernel, reads, writes


def to_planes(image: np.ndarray) -> np.ndarray:
    if image.ndim == 4:
        return np.stack([to_planes(frame) for frame in image])
    view = image.transpose(2, 0, 1)
    if len(view) != 3:
        return np.ascontiguousarray(view)
    # NumPy copies such a view one value at a time, which would be a fifth of a bicubic pair's whole cost.
    planes = np.empty(view.shape, view.dtype)
    _split_rgb(image.dtype)(image.ravel(), *planes.reshape(3, -1))
    return planes


@kernel(lambda dtype: (reads(dtype, 1, "C"), *[writes(dtype, 1)] * 3))
def _split_rgb(pixels: Any, red: Any, green: Any, blue: Any) -> None:
    for x in range(len(red)):
        first = np.uintp(3 * x)  # an unsigned index is not tested for being negative, so the loop is vectorised
        red[x], green[x], blue[x] = pixels[first], pixels[first + np.uintp(1)], pixels[first + np.uintp(2)]
