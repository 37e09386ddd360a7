"""The black and white that a picture's values suggest."""

import numpy as np

from srdata._base.arrays import WHITE
from srdata._base.levels import Levels

_OVERSHOOT = 1.25  # a resizer that knows only the dtype rings past a 12-bit white
_SPANS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_WIDEST_UNIT_RANGE = 4  # floats that span more were not meant for 0..1


def full_range(dtype: np.dtype) -> Levels:
    return Levels(0, WHITE[dtype])


def levels_holding(dtype: np.dtype, low: float, high: float) -> Levels:
    """The fewest usual bits that hold these values, or 0..1 for floats that come near it."""
    if dtype.kind == "f":
        if high - low <= _WIDEST_UNIT_RANGE:
            return full_range(dtype)
        low = low if -low > (_OVERSHOOT - 1) * high else 0
    span = next((span for span in _SPANS if high - low <= _OVERSHOOT * span), high - low)
    return Levels(low, low + span)
