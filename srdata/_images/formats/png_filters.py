"""PNG's row filters, compiled. With libdeflate they code a photograph in about half of libpng's time.

A filtered row is a byte that names its filter, then each byte of the row minus a prediction from three neighbours.
`step` is the number of bytes in a pixel, which is how far away the left neighbour is.
"""

from typing import Any

import numpy as np

from srdata._base.arrays import UINT8, Bytes1, Bytes2
from srdata._jit import simd
from srdata._jit.memory import address_of, copy_bytes, macro
from srdata._jit.simd import maximum, minimum, where
from srdata._jit.workspace import kernel

NONE, SUB, UP, AVERAGE, PAETH = range(5)
_BAND = 8  # rows that are restored at once, with four lanes for each


def filter_rows(rows: np.ndarray, step: int) -> np.ndarray:
    """Filter every row with Paeth, which on photographs is within a few percent of the best choice for each."""
    filtered = np.empty((len(rows), 1 + rows.shape[1]), UINT8)
    _filter(rows, np.zeros(rows.shape[1], UINT8), step, filtered)
    return filtered


def restore_rows(filtered: np.ndarray, step: int) -> np.ndarray:
    if filtered[:, 0].max() > PAETH:
        raise ValueError("a row has an unknown filter")
    rows = np.empty((len(filtered), filtered.shape[1] - 1), UINT8)
    (_restore_in_bands if step in (3, 4) else _restore)(filtered, np.zeros(rows.shape[1], UINT8), step, rows)
    return rows


def _paeth(left: Any, above: Any, corner: Any) -> Any:
    """The neighbour nearest to left + above - corner, with the standard's ties, in fewer dependent steps."""
    threshold = np.int16(3 * np.int16(corner) - np.int16(above) - np.int16(left))
    low = minimum(left, above)
    high = maximum(left, above)
    return where(threshold <= low, high, where(high <= threshold, low, corner))


@kernel()
def _filter(rows: Bytes2, blank: Bytes1, step: int, filtered: Bytes2) -> None:
    for y in range(len(rows)):
        filtered[y, 0] = PAETH
        row = rows[y]
        above = rows[y - 1] if y else blank
        out = filtered[y, 1:]
        for x in range(step):
            out[x] = row[x] - above[x]
        for left in range(len(row) - step):
            out[left + step] = row[left + step] - _paeth(row[left], above[left + step], above[left])


def _restore_byte(kind: Any, row: Any, above: Any, out: Any, x: Any, before: Any) -> Any:
    """Restore one byte from its left and corner neighbours, and return those of the next pixel."""
    left, corner = before
    up = above[x]
    value = np.uint8(
        row[x] + (left if kind == SUB else (left + up) >> 1 if kind == AVERAGE else _paeth(left, up, corner))
    )
    out[x] = value
    return value, up


def _restore_row(kind: Any, row: Any, above: Any, step: Any, out: Any) -> None:
    # Each byte waits for its left neighbour, so three channels run side by side with those neighbours in registers.
    # Where fewer than three are left, the last is simply done again.
    for channel in range(0, step, 3):
        first = second = third = (np.uint8(0), np.uint8(0))
        for pixel in range(len(row) // step):
            x = pixel * step
            first = _restore_byte(kind, row, above, out, x + channel, first)
            second = _restore_byte(kind, row, above, out, x + min(channel + 1, step - 1), second)
            third = _restore_byte(kind, row, above, out, x + min(channel + 2, step - 1), third)


@kernel()
def _restore(filtered: Bytes2, blank: Bytes1, step: int, rows: Bytes2) -> None:
    for y in range(len(rows)):
        kind = filtered[y, 0]
        row = filtered[y, 1:]
        above = rows[y - 1] if y else blank
        out = rows[y]
        # A call for each kind gives each a loop of its own.
        if kind == PAETH:
            _restore_row(PAETH, row, above, step, out)
        elif kind == AVERAGE:
            _restore_row(AVERAGE, row, above, step, out)
        elif kind == SUB:
            _restore_row(SUB, row, above, step, out)
        else:
            for x in range(len(row)):
                out[x] = row[x] + (above[x] if kind == UP else 0)


@kernel()
def _restore_in_bands(filtered: Bytes2, blank: Bytes1, step: int, rows: Bytes2) -> None:
    """For pixels of three or four bytes. Each row of a band runs one pixel behind the row above, which it needs.

    The rows lie slanted in a scratch, after zeros, so that one column of it holds what all of them work on.
    """
    height, length = rows.shape
    zero = simd.zeros_in_lanes(np.int16, 4 * _BAND)
    slanted = length + (_BAND + 1) * step + 4
    given = np.zeros((_BAND + 1, slanted), UINT8)
    made = np.empty((_BAND, slanted), UINT8)
    lane_kinds = np.zeros(zero.lanes, np.int16)
    for top in range(0, height, _BAND):
        count = min(_BAND, height - top)
        copy_bytes(address_of(given[_BAND]), address_of(rows[top - 1] if top else blank), length)
        for row in range(count):
            copy_bytes(address_of(given[row, row * step :]), address_of(filtered[top + row, 1:]), length)
            for lane in range(4):
                lane_kinds[4 * row + lane] = filtered[top + row, 0]
        kinds = simd.load(lane_kinds, 0, zero)
        left = corner = zero
        for x in range(0, length + (count - 1) * step, step):
            above = simd.shuffle(_pixels(given[_BAND:], x, 1), left, _FROM_ABOVE)
            plain = where(
                kinds < UP, where(kinds < SUB, zero, left), where(kinds < AVERAGE, above, (left + above) >> 1)
            )
            left = (_pixels(given, x, _BAND) + where(kinds < PAETH, plain, _paeth(left, above, corner))) & 255
            corner = above
            _store_pixels(made, x, left)
        for row in range(count):
            copy_bytes(address_of(rows[top + row]), address_of(made[row, row * step :]), length)


_FROM_ABOVE = [*range(4), *range(4 * _BAND, 8 * _BAND - 4)]


@macro
def _pixels(lines: Any, x: int, count: int) -> Any:
    """Four bytes of each line, as words. One line fills all lanes."""
    like = simd.zeros_in_lanes(UINT8, 4)
    words = [simd.reinterpret(simd.load(lines[row], x, like), np.uint32) for row in range(count)]
    return simd.convert_like(
        simd.reinterpret(simd.of_lanes(words * (_BAND // count)), UINT8), simd.zeros_in_lanes(np.int16, 4 * _BAND)
    )


@macro
def _store_pixels(lines: Any, x: int, values: Any) -> None:
    packed = simd.convert_like(values, simd.zeros_in_lanes(UINT8, values.lanes))
    for row in range(_BAND):
        simd.store(lines[row], x, simd.piece(packed, row, 4))
