"""Laying out part of an image's row as floats, with its borders, for a filter to read."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import Ints1
from srdata._cpu.image import Image
from srdata._jit.workspace import kernel


class Strip(NamedTuple):
    picks: Ints1  # where each value lies in a row of the image
    low: int  # those from `low` to `high` follow one another
    high: int

    def lay_out(self, source: Any, y: int, line: Any) -> None:
        (picks, low, high), row = self, source[y]
        for x in range(low):
            line[x] = row[picks[x]]
        inner, place = row[picks[low] :], line[low:]
        for x in range(high - low):
            place[x] = inner[x]
        for x in range(high, len(picks)):
            line[x] = row[picks[x]]


@kernel()
def strip_of(image: Image, columns: Ints1, first_column: int, left: int, count: int) -> Strip:
    """So many values of image[:, columns], from `left` on. The image's own columns begin at `first_column`."""
    picks, channels = np.empty(count, np.int64), image.channels
    column, channel = divmod(left, channels)
    for place in range(count):
        picks[place] = columns[min(column, len(columns) - 1)] * channels + channel
        column, channel = (column, channel + 1) if channel + 1 < channels else (column + 1, 0)
    start = first_column * channels - left
    low, high = max(start, 0), min(start + image.length, count)
    return Strip(picks, low, high) if low < high else Strip(picks, 0, 0)
