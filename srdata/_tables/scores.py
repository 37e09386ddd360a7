"""The definition of the scores, as far as NumPy and torch share it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.levels import Levels

_BELL = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
WINDOW = _BELL / _BELL.sum()
_C1, _C2 = 0.01**2, 0.03**2
_BRIGHTEST_FLOAT = 2  # a network's output overshoots 1, but two images beyond this are on another scale


def similarity(a: Any, b: Any, local_mean: Callable[[Any], Any]) -> Any:
    """SSIM at each place where the window fits wholly."""
    mean_a, mean_b = local_mean(a), local_mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = local_mean(a * b) - product, local_mean(a * a + b * b) - squares
    return (2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))


def check_shave(shave: Any, height: int, width: int, smallest: int) -> int:
    if min(height, width) - 2 * (shave := checks.integer("shave", shave, 0)) < smallest:
        raise ImageError(
            f"The images are {height}x{width} and shave is {shave}, which leaves less than the {smallest}x{smallest} "
            "that this score needs. Use larger images or shave less."
        )
    return shave


def check_top(top: float, dtype: np.dtype, levels: Levels) -> None:
    """`top` is the value that both images reach."""
    if top > levels.black + levels.span * (_BRIGHTEST_FLOAT if dtype.kind == "f" else 1):
        raise ImageError(
            f"Both images reach {top:g}, with white at {levels.white:g}. Give their white_level, or divide by it."
        )
