"""Correlation with a two-dimensional kernel."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._cpu.rows import as_pixels, as_rows
from srdata._cpu.transpose import MAX_TILE_COLUMNS, gather_tile, scatter_tile, tile_columns
from srdata._jit import simd
from srdata._jit.arithmetic import multiply_add
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import float32, types

# Three outputs share each load. Twelve sums cover the latency of a multiply-add, and just fit AVX2's registers.
_SHARED, _REGISTERS = 3, 4
_LANES = simd.REGISTER_BYTES // 4
_BLOCK = _REGISTERS * _LANES
_LINE = 16  # floats in a cache line
_RING_VALUES = 5120  # few enough to stay in the first cache

_IMAGES = reads(FLOAT32), writes(FLOAT32), reads(FLOAT32, 2, "C")
_BORDERS = reads(np.int64, 1, "C"), reads(np.int64, 1, "C"), types.intp, types.intp
_SCRATCH = writes(FLOAT32, 1), writes(np.intp, 1), writes(FLOAT32), writes(np.intp)


def correlate(image: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, left: int) -> np.ndarray:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly.

    The indices must lie inside the image, and `columns[left:]` must begin with all of its columns in order.
    """
    (tall, wide), (_, inner, channels) = weights.shape, image.shape
    assert left >= 0 and left + inner <= len(columns)
    height, width = len(rows) - tall + 1, len(columns) - wide + 1
    target = np.empty((height, max(width * channels, _BLOCK)), FLOAT32)
    if tall == 1:
        compiled, weights, source = _correlate_row(), weights.reshape(-1, 1), as_rows(image, MAX_TILE_COLUMNS)
        panel, offsets = (target.shape[1] + (wide + _SHARED * _REGISTERS) * channels) * _LANES, (2, _LANES)
    else:
        margin, lines = (wide - 1) * channels, tall + _SHARED - 1
        pitch = max((_RING_VALUES // lines - margin) // _BLOCK, margin // _BLOCK, 2) * _BLOCK + margin
        compiled, source, panel, offsets = _correlate(), as_rows(image), lines * (pitch + _LINE), (1, pitch)
    taps = (len(weights) + _SHARED - 1) * weights.shape[1]
    scratch = np.empty(panel + _LINE, FLOAT32), np.empty(taps, np.intp), np.empty((taps, _SHARED), FLOAT32)
    borders = rows, columns, left * channels, (left + inner) * channels
    compiled(source, target, weights, *borders, channels, *scratch, np.empty(offsets, np.intp))
    return as_pixels(target, width, channels)


@inlined
def _first_aligned(scratch: Any) -> Any:
    return (-np.intp(scratch.ctypes.data) % (4 * _LINE)) // 4


@inlined
def _list_taps(weights: Any, down: int, across: int, starts: Any, shares: Any) -> int:
    """List the offset of each load that outputs one above another need, and its weight for each. Returns how many."""
    (tall, wide), count = weights.shape, 0
    for line in range(tall + _SHARED - 1):
        for tap in range(wide):
            is_used = False
            for output in range(_SHARED):
                weight = weights[line - output, tap] if 0 <= line - output < tall else float32(0)
                shares[count, output] = weight
                is_used |= weight != 0
            starts[count] = line * down + tap * across
            count += is_used
    return count


@inlined
def _add_products(values: Any, weights: Any, sums: Any) -> Any:
    return (
        multiply_add(values, weights[0], sums[0]),
        multiply_add(values, weights[1], sums[1]),
        multiply_add(values, weights[2], sums[2]),
    )


@inlined
def _store(target: Any, places: Any, x: int, sums: Any) -> None:
    """The first comes last, so that a spare output may share the place of a real one."""
    simd.store(target, places[2] + x, sums[2])
    simd.store(target, places[1] + x, sums[1])
    simd.store(target, places[0] + x, sums[0])


@inlined
def _shared_sums(panel: Any, at: int, gap: int, starts: Any, shares: Any, target: Any, places: Any) -> None:
    """Compute four registers, `gap` apart, of three outputs. As one wide vector, LLVM would spill them."""
    zero = simd.zeros(panel, 1)
    a = b = c = d = zero, zero, zero
    for tap in range(len(starts)):
        x, first = at + simd.item(starts, tap), _SHARED * tap
        weights = simd.item(shares, first), simd.item(shares, first + 1), simd.item(shares, first + 2)
        a = _add_products(simd.load(panel, x, zero), weights, a)
        b = _add_products(simd.load(panel, x + gap, zero), weights, b)
        c = _add_products(simd.load(panel, x + 2 * gap, zero), weights, c)
        d = _add_products(simd.load(panel, x + 3 * gap, zero), weights, d)
    _store(target, places, 0, a)
    _store(target, places, gap, b)
    _store(target, places, 2 * gap, c)
    _store(target, places, 3 * gap, d)


@inlined
def _lay_out(source: Any, first: int, picks: Any, low: int, high: int, panel: Any, place: int) -> None:
    """Copy the values at first + picks to `place`. The picks from low to high follow one another."""
    like = simd.zeros(panel, 1)
    if high:
        origin = first + simd.item(picks, low) - low
        for x in range(low, high - _LANES, _LANES):
            simd.store(panel, place + x, simd.load(source, origin + x, like))
        simd.store(panel, place + high - _LANES, simd.load(source, origin + high - _LANES, like))
    for x in range(low):
        panel[np.uintp(place + x)] = simd.item(source, first + simd.item(picks, x))
    for x in range(high, len(picks)):
        panel[np.uintp(place + x)] = simd.item(source, first + simd.item(picks, x))


@inlined
def _turn(starts: Any, step: int, size: int) -> None:
    for tap in range(len(starts)):
        start = starts[tap] + step
        starts[tap] = start if start < size else start - size


@kernel(lambda: (*_IMAGES, *_BORDERS, types.intp, *_SCRATCH))
def _correlate(
    source: Any,
    target: Any,
    weights: Any,
    rows: Any,
    columns: Any,
    inner_start: int,
    inner_end: int,
    channels: int,
    scratch: Any,
    places: Any,
    shares: Any,
    offsets: Any,
) -> None:
    """Work down one strip after another. Only the rows in use are laid out with their borders, in a ring."""
    ring = scratch[_first_aligned(scratch) :]
    (height, length), stride, margin = target.shape, source.strides[0] // 4, (weights.shape[1] - 1) * channels
    pitch, strip_width = offsets.shape[1] + -offsets.shape[1] % _LINE, offsets.shape[1] - margin
    lines = len(weights) + _SHARED - 1
    starts = places[: _list_taps(weights, pitch, channels, places, shares)]
    slot = 0
    for strip in range(0, length, strip_width):
        left = min(strip, length - _BLOCK)
        across = min(strip_width, length - left)
        picks = simd.row(offsets, 0)[: across + margin]
        for x in range(len(picks)):
            picks[x] = columns[min((left + x) // channels, len(columns) - 1)] * channels + (left + x) % channels
        low, high = max(inner_start - left, 0), min(inner_end - left, len(picks))
        low, high = (low, high) if high - low >= _LANES else (0, 0)
        laid = 0
        for y in range(0, height, _SHARED):
            while laid < y + lines:
                _lay_out(source, rows[min(laid, len(rows) - 1)] * stride, picks, low, high, ring, slot * pitch)
                laid, slot = laid + 1, slot + 1 if slot + 1 < lines else 0
            first, last = y * length + left, (height - 1) * length + left
            second, third = min(first + length, last), min(first + 2 * length, last)
            coming = rows[min(laid + _SHARED, len(rows) - 1)] * stride + left - inner_start
            for column in range(0, across + max(margin, 1), _BLOCK):
                # The processor's own prefetcher does not follow such short runs.
                for below in range(_SHARED):
                    for x in range(0, _BLOCK, _LINE):
                        simd.prefetch(source, coming + below * stride + column + x)
                        simd.prefetch(target, first + (_SHARED + below) * length + column + x)
                if column < across:
                    x = min(column, across - _BLOCK)
                    _shared_sums(ring, x, _LANES, starts, shares, target, (first + x, second + x, third + x))
            _turn(starts, _SHARED * pitch, lines * pitch)
        _turn(starts, (lines - _SHARED) * pitch, lines * pitch)


@kernel(lambda: (*_IMAGES, *_BORDERS, types.intp, *_SCRATCH))
def _correlate_row(
    source: Any,
    target: Any,
    weights: Any,
    rows: Any,
    columns: Any,
    inner_start: int,
    inner_end: int,
    channels: int,
    scratch: Any,
    places: Any,
    shares: Any,
    offsets: Any,
) -> None:
    """For a kernel of one row, given as a column. Bands of rows are turned on their side, so that outputs share loads.

    The panel holds a vector for each value of a row. Results take the place of values that are no longer needed.
    """
    zero, panel = simd.zeros(target, 1), scratch[_first_aligned(scratch) :]
    (height, length), stride, side, pixel = target.shape, source.strides[0] // 4, tile_columns(zero), channels * _LANES
    starts = places[: _list_taps(weights, pixel, 0, places, shares)]
    source_rows, target_rows = simd.row(offsets, 0), simd.row(offsets, 1)
    width, gap = len(columns) - len(weights) + 1, _SHARED * pixel
    # Spare outputs read past the border. A weight of zero would not cancel a stray NaN there.
    for x in range(len(columns) * pixel, (len(columns) + _SHARED * _REGISTERS - 1) * pixel, _LANES):
        simd.store(panel, x, zero)
    for top in range(0, height, _LANES):
        for lane in range(_LANES):
            y = min(top + lane, height - 1)
            source_rows[lane], target_rows[lane] = rows[y] * stride, y * length
        for column in range(0, source.shape[1], side):
            x = min(column, source.shape[1] - side)
            gather_tile(source, source_rows, x, panel, (inner_start + x) * _LANES, zero)
        for low, high in ((0, inner_start // channels), (inner_end // channels, len(columns))):
            for x in range(low, high):
                for at in range(0, pixel, _LANES):
                    values = simd.load(panel, inner_start * _LANES + columns[x] * pixel + at, zero)
                    simd.store(panel, x * pixel + at, values)
        coming, filled = source_rows[_LANES - 1] + stride, top * length
        for x in range(0, width * pixel, _REGISTERS * gap):
            for at in range(x, x + pixel, _LANES):
                for _ in range(_SHARED * _BLOCK // _LINE):  # memory is idle during the sums
                    simd.prefetch(source, coming)
                    simd.prefetch(target, filled)
                    coming, filled = coming + _LINE, filled + _LINE
                _shared_sums(panel, at, gap, starts, shares, panel, (at, at + pixel, at + 2 * pixel))
        for column in range(0, length, side):
            x = min(column, length - side)
            scatter_tile(target, target_rows, x, panel, x * _LANES, zero)
