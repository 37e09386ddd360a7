"""Correlation with a sum of separable terms. Each filter is even or odd, so two pixels share a multiplication."""

from typing import NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, Floats1, Floats2, Ints1
from srdata._cpu.image import CACHE_LINE, Image
from srdata._jit import simd
from srdata._jit.memory import address_of, array_at
from srdata._jit.simd import Vector, multiply_add
from srdata._jit.workspace import kernel
from srdata._tables.terms import Terms

_LANES = simd.REGISTER_BYTES // 4
_LINE = CACHE_LINE // 4
_BLOCK = 4 * _LANES
_ROWS = 4  # that are made at once. Their sums, and as many rows above and below, just fit AVX2's registers
_RING_VALUES = 16384  # few enough to stay near the processor, yet strips are wide beside their margins


@kernel("image.dtype")
def sum_terms(image: Image, target: Floats2, terms: Terms, rows: Ints1, columns: Ints1, first_column: int) -> None:
    """Work down one strip after another. The rows in use are kept in a ring, once for each term's row filter."""
    height, length = target.shape
    source = image.rows()
    reach, count = terms.down.shape
    margin = 2 * (len(terms.across) - 1) * image.channels
    lines = 2 * (reach - 1) + _ROWS
    strips = -(-length * lines * count // _RING_VALUES)
    strip_width = max(-(-length // (strips * _BLOCK)), 2) * _BLOCK
    plane = strip_width | _LINE  # an odd number of cache lines, so that rows fall in different sets
    ring = simd.aligned_empty(lines * count * plane, FLOAT32)
    line = np.zeros(strip_width + margin, FLOAT32)
    starts = np.empty(2 * lines, np.int64)
    places = np.empty(_ROWS, np.int64)
    for slot in range(len(starts)):  # twice round, so that any turn of the ring is a slice of it
        starts[slot] = slot % lines * count * plane
    for begin in range(0, length, strip_width):
        left = min(begin, length - _BLOCK)
        across = min(strip_width, length - left)
        laid = 0
        strip = strip_of(image, columns, first_column, left, across + margin)
        for y in range(0, height, _ROWS):
            while laid < y + lines:
                coming = rows[min(laid + 2, len(rows) - 1)] * source.strides[0] + strip.picks[strip.low]
                for ahead in range(0, across + margin, CACHE_LINE // source.itemsize):
                    simd.prefetch(source, coming + ahead)
                strip.lay_out(source, rows[min(laid, len(rows) - 1)], line)
                planes = array_at(address_of(ring[starts[laid % lines] :]), FLOAT32, (count, across), (plane,))
                _filter_row(line, terms, image.channels, planes)
                laid += 1
            for row in range(_ROWS):
                places[row] = min(y + row, height - 1) * target.strides[0] + left
            _filter_columns(ring, starts[y % lines :], plane, terms, across, target, places)


@kernel()
def _filter_row(line: Floats1, terms: Terms, channels: int, planes: Floats2) -> None:
    """Apply each term's row filter to a line that has its borders. Terms of one parity share their loads."""
    first = 0
    while first < len(planes):
        is_odd = first >= terms.even_count
        left = (len(planes) if is_odd else terms.even_count) - first
        for count, registers in ((4, 2), (3, 2), (2, 4), (1, 4)):
            if left >= count:
                _filter_terms(line, terms.across[:, first:], channels, is_odd, planes[first:], count, registers)
                first += count
                break


def _filter_terms(
    line: np.ndarray, across: np.ndarray, channels: int, is_odd: bool, planes: np.ndarray, count: int, registers: int
) -> None:
    zero = simd.zeros(FLOAT32, registers)
    middle = (len(across) - 1) * channels
    reach = len(across)
    while not any(across[reach - 1, term] != 0 for term in range(count)):
        reach -= 1
    for x in range(0, planes.shape[1], zero.lanes):
        sums = (zero,) * count
        for distance in range(reach):
            after, before = (simd.load(line, middle + x + side * distance * channels, zero) for side in (1, -1))
            both = after - before if is_odd else after + before
            sums = tuple(multiply_add(both, across[distance, term], sums[term]) for term in range(count))
        for term, total in enumerate(sums):
            simd.store(planes[term], x, total)


@kernel()
def _filter_columns(
    ring: Floats1, starts: Ints1, plane: int, terms: Terms, across: int, target: Floats2, places: Ints1
) -> None:
    """Sum the terms' column filters for a few rows, which begin at `places`. `starts` are the ring's rows in order."""
    zero = simd.zeros(FLOAT32)
    reach, count = terms.down.shape
    for column in range(0, across, _LANES):
        x = min(column, across - _LANES)
        sums = (zero,) * _ROWS
        for term in range(terms.even_count):
            sums = _add_column(ring, starts[reach - 1 :], term * plane + x, terms, term, sums, False)
        for term in range(terms.even_count, count):
            sums = _add_column(ring, starts[reach - 1 :], term * plane + x, terms, term, sums, True)
        for row in (3, 2, 1, 0):  # the first comes last, since a spare row shares the place of a real one
            simd.store(target, places[row] + x, sums[row])
            simd.prefetch(target, places[row] + _ROWS * target.strides[0] + x)


def _add_column(
    ring: np.ndarray, middle: np.ndarray, at: int, terms: Terms, term: int, sums: tuple[Vector, ...], is_odd: bool
) -> tuple[Vector, ...]:
    """The rows above and below slide outwards through registers, so each step loads only two."""
    zero = simd.zeros(FLOAT32)
    above = below = tuple(simd.load(ring, middle[row] + at, zero) for row in range(_ROWS))
    if not is_odd:
        sums = tuple(multiply_add(above[row], terms.down[0, term], sums[row]) for row in range(_ROWS))
    distance = 1
    reach = terms.reaches[term]
    while True:
        for _ in (0,) * _ROWS:  # unrolled, so that the rows slide without being moved
            if distance == reach:
                return sums
            above = simd.load(ring, simd.item(middle, -distance) + at, zero), *above[:-1]
            below = *below[1:], simd.load(ring, middle[_ROWS - 1 + distance] + at, zero)
            pairs = tuple(below[row] - above[row] if is_odd else below[row] + above[row] for row in range(_ROWS))
            sums = tuple(multiply_add(pairs[row], terms.down[distance, term], sums[row]) for row in range(_ROWS))
            distance += 1


class Strip(NamedTuple):
    """Lays out part of an image's row as floats, with its borders, for a filter to read."""

    picks: Ints1  # where each value lies in a row of the image
    low: int  # those from `low` to `high` follow one another
    high: int

    def lay_out(self, source: np.ndarray, y: int, line: np.ndarray) -> None:
        picks, low, high = self
        row = source[y]
        for x in range(low):
            line[x] = row[picks[x]]
        inner = row[picks[low] :]
        place = line[low:]
        for x in range(high - low):
            place[x] = inner[x]
        for x in range(high, len(picks)):
            line[x] = row[picks[x]]


@kernel()
def strip_of(image: Image, columns: Ints1, first_column: int, left: int, count: int) -> Strip:
    """So many values of image[:, columns], from `left` on. The image's own columns begin at `first_column`."""
    picks = np.empty(count, np.int64)
    channels = image.channels
    column, channel = divmod(left, channels)
    for place in range(count):
        picks[place] = columns[min(column, len(columns) - 1)] * channels + channel
        column, channel = (column, channel + 1) if channel + 1 < channels else (column + 1, 0)
    start = first_column * channels - left
    low = max(start, 0)
    high = min(start + image.length, count)
    return Strip(picks, low, high) if low < high else Strip(picks, 0, 0)
