"""The black and white of a set, against which its offsets and its rounding are judged."""

from collections.abc import Iterable

import numpy as np

from srdata._base.arrays import UINT8, WHITE
from srdata._base.levels import full_range, levels_holding, levels_of
from srdata._quality.check.stills import read_stills
from srdata._quality.matching import Matched
from srdata._registration.colours import Ranges as Ranges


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
            images = read_stills(matched, index)[:2] if dtype == lr_dtype != UINT8 else ()
        except (ValueError, OSError):  # it is named when its turn comes
            continue
        values = [float(value) for image in images for value in (image.min(), image.max())]
        extremes.setdefault(dtype, []).extend(values)
    for dtype, values in extremes.items():
        if black_level is not None or white_level is not None:
            ranges[dtype] = levels_of(dtype, black_level, white_level)
        elif values:
            ranges[dtype] = levels_holding(dtype, min(*values, 0), max(values))
    return ranges
