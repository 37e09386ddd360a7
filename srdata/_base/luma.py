"""Luma, as super-resolution papers score it."""

import numpy as np

from srdata._base.arrays import FLOAT64
from srdata._base.errors import ImageError
from srdata._base.levels import Levels

# Each is scaled first and they are summed in this order, as in MATLAB: the last bit decides how ties round.
_WEIGHTS = np.array([65.481, 128.553, 24.966]) * (1 / 255)


def studio_luma(image: np.ndarray, levels: Levels, rounded: bool) -> np.ndarray:
    """The Y of studio-range YCbCr, as (H, W, 1) float64 on the scale of an (H, W, C) image."""
    channels = image.shape[2]
    if channels <= 2:
        return image[..., :1].astype(FLOAT64)
    if channels > 4:
        raise ImageError(f"The images have {channels} bands, which give no luma. Compare the bands: use y=False.")
    red, green, blue = (image[..., c : c + 1].astype(FLOAT64) * _WEIGHTS[c] for c in range(3))
    # The weights sum to 219/255, so they carry only that much of the black level.
    luma = red + green + blue + 16 * levels.span / 255 + levels.black * (36 / 255)
    return np.floor(luma + 0.5) if rounded and image.dtype.kind != "f" else luma
