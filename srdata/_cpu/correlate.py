"""Correlation with a two-dimensional kernel."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, Floats2, Ints1
from srdata._cpu.image import Image, at_least, new_image
from srdata._cpu.transpose import MAX_TILE_COLUMNS, gather_tile, scatter_tile, tile_columns
from srdata._jit import simd
from srdata._jit.simd import multiply_add
from srdata._jit.workspace import kernel

# Three outputs share each load. Twelve sums cover the latency of a multiply-add, and just fit AVX2's registers.
_SHARED, _REGISTERS = 3, 4
_LANES = simd.REGISTER_BYTES // 4
_BLOCK = _REGISTERS * _LANES
_LINE = 16  # floats in a cache line
_RING_VALUES = 5120  # few enough to stay in the first cache


def correlate(image: Image, weights: Floats2, rows: Ints1, columns: Ints1, left: int) -> Image:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly.

    The indices must lie inside the image, and `columns[left:]` must begin with all of its columns in order.
    """
    (tall, wide), channels = weights.shape, image.channels
    assert left >= 0 and left + image.width <= len(columns)
    height, width = len(rows) - tall + 1, len(columns) - wide + 1
    target = new_image(height, max(width, -(-_BLOCK // channels)), channels)
    inner = left * channels, (left + image.width) * channels
    if tall == 1:
        source = at_least(image, MAX_TILE_COLUMNS).rows(FLOAT32)
        _correlate_row(source, target.rows(), weights.reshape(wide, 1), rows, columns, inner, channels)
    else:
        _correlate(image.rows(FLOAT32), target.rows(), weights, rows, columns, inner, channels)
    return target.window(0, 0, height, width)


def _list_taps(weights: Any, down: int, across: int) -> Any:
    """The offset of each load that outputs one above another need, and its weight for each."""
    (tall, wide), count = weights.shape, 0
    most = (tall + _SHARED - 1) * wide
    starts, shares = np.empty(most, np.int64), np.empty((most, _SHARED), FLOAT32)
    for line in range(tall + _SHARED - 1):
        for tap in range(wide):
            is_used = False
            for output in range(_SHARED):
                weight = weights[line - output, tap] if 0 <= line - output < tall else 0
                shares[count, output] = weight
                is_used |= weight != 0
            starts[count] = line * down + tap * across
            count += is_used
    return starts[:count], shares


def _add_products(values: Any, weights: Any, sums: Any) -> Any:
    return (
        multiply_add(values, weights[0], sums[0]),
        multiply_add(values, weights[1], sums[1]),
        multiply_add(values, weights[2], sums[2]),
    )


def _store(target: Any, places: Any, x: int, sums: Any) -> None:
    """The first comes last, so that a spare output may share the place of a real one."""
    simd.store(target, places[2] + x, sums[2])
    simd.store(target, places[1] + x, sums[1])
    simd.store(target, places[0] + x, sums[0])


def _shared_sums(panel: Any, at: int, gap: int, starts: Any, shares: Any, target: Any, places: Any) -> None:
    """Compute four registers, `gap` apart, of three outputs. As one wide vector, LLVM would spill them."""
    zero = simd.zeros(FLOAT32)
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


def _lay_out(source: Any, first: int, picks: Any, low: int, high: int, panel: Any, place: int) -> None:
    """Copy the values at first + picks to `place`. The picks from low to high follow one another."""
    like = simd.zeros(FLOAT32)
    if high:
        origin = first + simd.item(picks, low) - low
        for x in range(low, high - _LANES, _LANES):
            simd.store(panel, place + x, simd.load(source, origin + x, like))
        simd.store(panel, place + high - _LANES, simd.load(source, origin + high - _LANES, like))
    for x in range(low):
        panel[place + x] = simd.item(source, first + simd.item(picks, x))
    for x in range(high, len(picks)):
        panel[place + x] = simd.item(source, first + simd.item(picks, x))


def _turn(starts: Any, step: int, size: int) -> None:
    for tap in range(len(starts)):
        start = starts[tap] + step
        starts[tap] = start if start < size else start - size


@kernel()
def _correlate(
    source: Floats2,
    target: Floats2,
    weights: Floats2,
    rows: Ints1,
    columns: Ints1,
    inner: tuple[int, int],
    channels: int,
) -> None:
    """Work down one strip after another. Only the rows in use are laid out with their borders, in a ring."""
    (height, length), stride, (inner_start, inner_end) = target.shape, source.strides[0], inner
    margin, lines = (weights.shape[1] - 1) * channels, len(weights) + _SHARED - 1
    strip_width = max((_RING_VALUES // lines - margin) // _BLOCK, margin // _BLOCK, 2) * _BLOCK
    offsets = np.empty(strip_width + margin, np.int64)
    pitch = len(offsets) + -len(offsets) % _LINE
    ring = simd.aligned_empty(lines * pitch, FLOAT32)
    starts, shares = _list_taps(weights, pitch, channels)
    slot = 0
    for strip in range(0, length, strip_width):
        left = min(strip, length - _BLOCK)
        across = min(strip_width, length - left)
        picks = offsets[: across + margin]
        for x in range(len(picks)):
            picks[x] = columns[min((left + x) // channels, len(columns) - 1)] * channels + (left + x) % channels
        plain = max(inner_start - left, 0), min(inner_end - left, len(picks))
        low, high = plain if plain[1] - plain[0] >= _LANES else (0, 0)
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


@kernel()
def _correlate_row(
    source: Floats2,
    target: Floats2,
    weights: Floats2,
    rows: Ints1,
    columns: Ints1,
    inner: tuple[int, int],
    channels: int,
) -> None:
    """For a kernel of one row, given as a column. Bands of rows are turned on their side, so that outputs share loads.

    The panel holds a vector for each value of a row. Results take the place of values that are no longer needed.
    """
    (height, length), stride, (inner_start, inner_end) = target.shape, source.strides[0], inner
    zero = simd.zeros(FLOAT32)
    side, pixel = tile_columns(zero), channels * _LANES
    panel = simd.aligned_empty(length * _LANES + (len(weights) + _SHARED * _REGISTERS) * pixel, FLOAT32)
    starts, shares = _list_taps(weights, pixel, 0)
    source_rows, target_rows = np.empty(_LANES, np.int64), np.empty(_LANES, np.int64)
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
