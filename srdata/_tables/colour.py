"""Which channels hold colour, and how they make luma: by BT.601, in each precision that some reference uses."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT64, Floats1
from srdata._base.errors import ImageError
from srdata._base.levels import Levels
from srdata._jit.linking import tabulated

LUMA_DECIMAL = 0.299, 0.587, 0.114  # for degradations
LUMA_FIXED_POINT = 19595, 38470, 7471  # libjpeg's and Pillow's. They sum to exactly 2**16, so gray stays the same gray.
# For scores. Each is scaled first and they are summed in this order, as in MATLAB: the last bit decides how ties round.
_STUDIO = np.array([65.481, 128.553, 24.966]) * (1 / 255)


def has_colour(channels: int) -> bool:
    """Whether the first three channels are taken for red, green and blue."""
    return channels in (3, 4)


@tabulated
@functools.cache
def luma_weights(channels: int) -> Floats1:
    """Weights of the leading channels that make up gray: BT.601 for RGB(A), and the plain mean for many bands.

    The second of two channels and the fourth of four are left out, as they are usually alpha.
    """
    if has_colour(channels):
        return np.array(LUMA_DECIMAL, np.float32)
    return np.ones(1, np.float32) if channels == 2 else np.full(channels, 1 / channels, np.float32)


def studio_luma(image: np.ndarray, levels: Levels, rounded: bool) -> np.ndarray:
    """The Y of studio-range YCbCr, as (H, W, 1) float64 on the scale of an (H, W, C) image."""
    luma = luma_of_planes([image[..., c : c + 1].astype(FLOAT64) for c in range(image.shape[2])], levels)
    return np.floor(luma + 0.5) if rounded and image.dtype.kind != "f" else luma


def luma_of_planes(planes: Sequence[Any], levels: Levels) -> Any:
    """The same, unrounded, from the channels as floats of any array library."""
    if len(planes) <= 2:
        return planes[0]
    if len(planes) > 4:
        raise ImageError(f"The images have {len(planes)} bands, which give no luma. Compare the bands: use y=False.")
    red, green, blue = (plane * weight for plane, weight in zip(planes, _STUDIO.tolist(), strict=False))
    # The weights sum to 219/255, so they carry only that much of the black level.
    return red + green + blue + 16 * levels.span / 255 + levels.black * (36 / 255)
