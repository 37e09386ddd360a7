"""What the values of a plan's images are like."""

import functools
from typing import NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32, FLOAT64, INT16
from srdata._base.levels import Levels, levels_of

ALPHAS = ("premultiply", "band")


class PixelFormat(NamedTuple):
    """Operations keep their units, but see black at 0."""

    dtype: np.dtype
    channels: int
    levels: Levels
    has_alpha: bool  # whether the last channel is alpha, and not a band like the others

    @property
    def white(self) -> float:
        """As operations see it."""
        return self.levels.span

    @property
    def is_integer(self) -> bool:
        return self.dtype not in (FLOAT32, FLOAT64)

    @property
    def lowest(self) -> int:
        """That an integer dtype holds."""
        return -32768 if self.dtype == INT16 else 0

    @property
    def has_room_below(self) -> bool:
        """Whether an integer image can hold values below its black. Alpha cannot."""
        return self.is_integer and self.levels.black > self.lowest and not self.has_alpha


@functools.lru_cache(maxsize=64, typed=True)
def pixel_format(
    channels: int, dtype: np.dtype, black_level: float | None, white_level: float | None, alpha: str | None
) -> PixelFormat:
    """Gray and RGB have no alpha, so one pipeline serves a folder in which only some images do."""
    has_alpha = alpha == "premultiply" and channels not in (1, 3)
    return PixelFormat(dtype, channels, levels_of(dtype, black_level, white_level), has_alpha)


def check_alpha(alpha: object) -> str | None:
    return None if alpha is None else checks.one_of("alpha", alpha, ALPHAS)
