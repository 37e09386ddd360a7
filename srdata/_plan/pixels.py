"""What the values of a plan's images are like."""

import functools
import math
from typing import NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32, FLOAT64, INT16, WHITE
from srdata._base.levels import Levels, levels_of

ALPHAS = ("premultiply", "band")


class PixelFormat(NamedTuple):
    """Operations keep their units, but see black at 0."""

    dtype: np.dtype
    channels: int
    levels: Levels
    has_alpha: bool  # whether the last channel is alpha, and not a band like the others
    nodata: float | None = None  # the value that stands for no data, as NaN always does
    is_open: bool = False  # whether black and white are mere percentiles, at which noise is not cut off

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

    def with_channels(self, channels: int) -> "PixelFormat":
        return self._replace(channels=channels)

    def normalized(self, is_open: bool) -> "PixelFormat":
        """As floats with black at 0 and white at 1, in which only NaN stands for no data."""
        return PixelFormat(FLOAT32, self.channels, Levels(0.0, 1.0), False, None, is_open)


@functools.lru_cache(maxsize=64, typed=True)
def pixel_format(
    channels: int,
    dtype: np.dtype,
    black_level: float | None,
    white_level: float | None,
    alpha: str | None,
    nodata: float | None = None,
) -> PixelFormat:
    """Gray and RGB have no alpha, so one pipeline serves a folder in which only some images do."""
    has_alpha = alpha == "premultiply" and channels not in (1, 3)
    if has_alpha and nodata is not None:
        raise ValueError(f"nodata is {nodata:g}, and the image has alpha too. Give alpha='band', or leave nodata out.")
    return PixelFormat(dtype, channels, levels_of(dtype, black_level, white_level), has_alpha, _held(nodata, dtype))


def _held(nodata: float | None, dtype: np.dtype) -> float | None:
    """None for NaN, and for a value that the dtype cannot hold, so that one pipeline serves files of any depth."""
    if nodata is None or math.isnan(nodata):
        return None
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            held = float(dtype.type(nodata))
        return held if math.isfinite(held) else None
    return float(nodata) if nodata % 1 == 0 and np.iinfo(dtype).min <= nodata <= WHITE[dtype] else None


def check_nodata(name: str, nodata: object) -> float | None:
    if str(nodata).lower() in ("nan", ".nan"):  # as Python, YAML and people write it
        return math.nan
    return None if nodata is None else checks.number(name, nodata)


def check_alpha(alpha: object) -> str | None:
    return None if alpha is None else checks.one_of("alpha", alpha, ALPHAS)
