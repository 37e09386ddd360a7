"""PSNR and SSIM, as super-resolution papers compute them."""

import math
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT64, WHITE, as_image
from srdata._base.errors import ImageError
from srdata._base.levels import Levels, check_levels, levels_of
from srdata._cpu.resample import resample
from srdata._tables.luma import studio_luma
from srdata._tables.resampling import Pass
from srdata._tables.scores import WINDOW, check_shave, check_top, similarity
from srdata._tables.taps import Taps

__all__ = ["psnr", "ssim"]


def psnr(
    a: Any,
    b: Any,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    white_level: float | None = None,
    black_level: float | None = None,
) -> float:
    """Peak signal-to-noise ratio in dB, of two images of one shape and depth. Equal images give infinity.

    Papers use `y=True, shave=scale`.

    Args:
        y: Compare luma, as MATLAB's rgb2ycbcr gives it. A gray image is used as it is.
        shave: The pixels to leave out at each edge.
        round_y: Whether the luma of an integer image is rounded, as in MATLAB. BasicSR leaves it unrounded.
        white_level, black_level: As for a `Pipeline`. The peak is their distance: by default 255 for uint8, 65535 for
            uint16 and 1 for floats. Give `white_level=4095` for 12-bit values in uint16.

    >>> round(psnr(np.zeros((4, 4), np.uint8), np.full((4, 4), 1, np.uint8)), 2)
    48.13
    """
    first, second = _prepared(a, b, y, shave, round_y, (black_level, white_level), smallest=1)
    error = float(np.mean((first - second) ** 2))
    return -10 * math.log10(error) if error else math.inf


def ssim(
    a: Any,
    b: Any,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    white_level: float | None = None,
    black_level: float | None = None,
) -> float:
    """Structural similarity, averaged over the channels and every place where its window fits wholly.

    The window is an 11x11 Gaussian of σ 1.5, and large images are not shrunk first. The options are those of `psnr`.
    """
    first, second = _prepared(a, b, y, shave, round_y, (black_level, white_level), smallest=len(WINDOW))
    planes = range(first.shape[2])
    return float(np.mean([np.mean(similarity(first[..., c], second[..., c], _local_mean)) for c in planes]))


def _local_mean(plane: np.ndarray) -> np.ndarray:
    result = plane[..., None]
    for axis, length in enumerate(plane.shape):
        count = length - len(WINDOW) + 1
        taps = Taps(length, np.arange(count), np.tile(WINDOW, (count, 1)))
        result = resample(result, Pass(axis, taps, exact=True, rounds=False), FLOAT64)
    return result


def _prepared(a: Any, b: Any, y: bool, shave: int, round_y: bool, given: Any, *, smallest: int) -> list[np.ndarray]:
    """What is compared of each image, as (H, W, C) float64 from black at 0 to white at 1."""
    y, round_y = checks.flag("y", y), checks.flag("round_y", round_y)
    a, b = np.atleast_3d(as_image(a, "a")), np.atleast_3d(as_image(b, "b"))
    levels = levels_of(a.dtype, *check_levels(*given))
    _check_comparable(a, b, levels)
    height, width = a.shape[:2]
    shave = check_shave(shave, height, width, smallest)
    shaved = [image[shave : height - shave, shave : width - shave] for image in (a, b)]
    compared = [studio_luma(image, levels, round_y) for image in shaved] if y else shaved
    return [np.subtract(image, levels.black, dtype=FLOAT64) / levels.span for image in compared]


def _check_comparable(a: np.ndarray, b: np.ndarray, levels: Levels) -> None:
    if a.shape != b.shape:
        raise ImageError(f"The images have shapes {a.shape} and {b.shape}. Give both the same size and channels.")
    if WHITE[a.dtype] != WHITE[b.dtype]:
        raise ImageError(
            f"The images are {a.dtype} and {b.dtype}. Give both the same depth; papers round a network's output to "
            "that of the reference."
        )
    if a.dtype.kind == "f" and not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise ImageError("An image holds NaN or infinity, so it has no score. Replace those values.")
    check_top(min(a.max(), b.max()), a.dtype, levels)
