"""The black and white of a set, against which its offsets and its rounding are judged."""

from collections.abc import Iterable

import numpy as np

from srdata._base.arrays import UINT8, WHITE
from srdata._base.levels import Levels, levels_of
from srdata._quality.matching import Matched
from srdata._registration.colours import Ranges as Ranges

_OVERSHOOT = 1.25  # a resizer that knows only the dtype rings past a 12-bit white
_SPANS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_WIDEST_UNIT_RANGE = 4  # floats that span more were not meant for 0..1


def full_range(dtype: np.dtype) -> Levels:
    return Levels(0, WHITE[dtype])


def ranges_of(matched: Matched, sample: Iterable[int], black_level: float | None, white_level: float | None) -> Ranges:
    """The levels of each dtype: those given, or else the fewest bits that hold the values of these pairs.

    One range serves the whole set, so that a dark picture is not taken for a shallow one.
    """
    ranges = {dtype: full_range(dtype) for dtype in WHITE}
    extremes: dict[np.dtype, list[float]] = {}
    for index in sample:
        try:
            dtype, lr_dtype = (facts.header.dtype for facts in matched.facts(index))
            # Across two depths, only the full ranges say which values are meant to be equal.
            images = matched.read(index) if dtype == lr_dtype != UINT8 else ()
        except (ValueError, OSError):  # it is named when its turn comes
            continue
        values = [float(value) for image in images for value in (image.min(), image.max())]
        extremes.setdefault(dtype, []).extend(filter(np.isfinite, values))
    for dtype, values in extremes.items():
        if black_level is not None or white_level is not None:
            ranges[dtype] = levels_of(dtype, black_level, white_level)
        elif values:
            ranges[dtype] = _holding(dtype, min(*values, 0), max(values))
    return ranges


def _holding(dtype: np.dtype, low: float, high: float) -> Levels:
    if dtype.kind == "f":
        if high - low <= _WIDEST_UNIT_RANGE:
            return full_range(dtype)
        low = low if -low > (_OVERSHOOT - 1) * high else 0
    span = next((span for span in _SPANS if high - low <= _OVERSHOOT * span), high - low)
    return Levels(low, low + span)
