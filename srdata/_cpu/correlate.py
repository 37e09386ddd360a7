"""Correlation with a two-dimensional kernel."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, Floats1, Floats2, Ints1
from srdata._cpu.image import Image, new_image
from srdata._cpu.terms import Terms, separable_terms
from srdata._jit import simd
from srdata._jit.memory import address_of, array_at
from srdata._jit.simd import multiply_add
from srdata._jit.workspace import kernel

# Three outputs share each load. Twelve sums cover the latency of a multiply-add, and just fit AVX2's registers.
_SHARED, _REGISTERS = 3, 4
_LANES = simd.REGISTER_BYTES // 4
_BLOCK = _REGISTERS * _LANES
_LINE = 16  # floats in a cache line
_RING_VALUES = 5120  # few enough to stay in the first cache
_TERMS_RING_VALUES = 32768  # and in the second, since narrow strips would spend their time on their margins


def correlate(image: Image, weights: Floats2, rows: Ints1, columns: Ints1, left: int, tolerance: float) -> Image:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly, in float32.

    The indices must lie inside the image, and `columns[left:]` must begin with all of its columns in order. The
    weights may be changed by `tolerance` in all, where that is quicker.
    """
    (tall, wide), channels = weights.shape, image.channels
    assert left >= 0 and left + image.width <= len(columns)
    height, width = len(rows) - tall + 1, len(columns) - wide + 1
    target = new_image(height, max(width, -(-_BLOCK // channels)), channels)
    _correlate(image, target.rows(), weights, separable_terms(weights, tolerance), rows, columns, left)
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


def _shared_sums(panel: Any, at: int, starts: Any, shares: Any, target: Any, places: Any) -> None:
    """Compute four registers of three outputs. As one wide vector, LLVM would spill them."""
    zero = simd.zeros(FLOAT32)
    a = b = c = d = zero, zero, zero
    for tap in range(len(starts)):
        x, first = at + simd.item(starts, tap), _SHARED * tap
        weights = simd.item(shares, first), simd.item(shares, first + 1), simd.item(shares, first + 2)
        a = _add_products(simd.load(panel, x, zero), weights, a)
        b = _add_products(simd.load(panel, x + _LANES, zero), weights, b)
        c = _add_products(simd.load(panel, x + 2 * _LANES, zero), weights, c)
        d = _add_products(simd.load(panel, x + 3 * _LANES, zero), weights, d)
    _store(target, places, 0, a)
    _store(target, places, _LANES, b)
    _store(target, places, 2 * _LANES, c)
    _store(target, places, 3 * _LANES, d)


def _lay_out(source: Any, first: int, picks: Any, low: int, high: int, panel: Any) -> None:
    """Copy the values at first + picks. The picks from low to high follow one another."""
    like = simd.zeros(FLOAT32)
    if high:
        origin = first + simd.item(picks, low) - low
        for x in range(low, high - _LANES, _LANES):
            simd.store(panel, x, simd.load(source, origin + x, like))
        simd.store(panel, high - _LANES, simd.load(source, origin + high - _LANES, like))
    for x in range(low):
        panel[x] = simd.item(source, first + simd.item(picks, x))
    for x in range(high, len(picks)):
        panel[x] = simd.item(source, first + simd.item(picks, x))


def _turn(starts: Any, step: int, size: int) -> None:
    for tap in range(len(starts)):
        start = starts[tap] + step
        starts[tap] = start if start < size else start - size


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


def _filter_terms(line: Any, across: Any, channels: int, is_odd: bool, planes: Any, count: int, registers: int) -> None:
    zero, middle, reach = simd.zeros(FLOAT32, registers), (len(across) - 1) * channels, len(across)
    while not any(across[reach - 1, term] != 0 for term in range(count)):
        reach -= 1
    sign = np.uint32(is_odd) << 31
    for x in range(0, planes.shape[1], zero.lanes):
        sums = (zero,) * count
        for distance in range(reach):
            after, before = (simd.load(line, middle + x + side * distance * channels, zero) for side in (1, -1))
            both = after + simd.reinterpret(simd.reinterpret(before, np.uint32) ^ sign, FLOAT32)
            sums = tuple(multiply_add(both, across[distance, term], sums[term]) for term in range(count))
        for term, total in enumerate(sums):
            simd.store(planes[term], x, total)


@kernel("image.dtype")
def _correlate(
    image: Image, target: Floats2, weights: Floats2, terms: Terms | None, rows: Ints1, columns: Ints1, first_column: int
) -> None:
    """Work down one strip after another. Only the rows in use are kept, in a ring.

    For the plain sum, they are laid out there with their borders. With terms, each is there once for each row filter.
    """
    (height, length), source, channels = target.shape, image.rows(), image.channels
    stride, inner_start, inner_end = source.strides[0], first_column * channels, first_column * channels + image.length
    margin, lines = (weights.shape[1] - 1) * channels, len(weights) + _SHARED - 1
    if terms is None:
        strip_width = max((_RING_VALUES // lines - margin) // _BLOCK, margin // _BLOCK, 2) * _BLOCK
        count, room = 1, strip_width + margin
    else:
        count = terms.down.shape[1]
        strips = -(-length * lines * count // _TERMS_RING_VALUES)
        strip_width = room = max(-(-length // (strips * _BLOCK)), 2) * _BLOCK
    plane = (room + -room % _LINE) | _LINE  # an odd number of cache lines, so that rows fall in different sets
    pitch, offsets = count * plane, np.empty(strip_width + margin, np.int64)
    ring, line = simd.aligned_empty(lines * pitch, FLOAT32), np.zeros(strip_width + margin, FLOAT32)
    starts, shares = _list_taps(weights if terms is None else terms.down, pitch, channels if terms is None else plane)
    slot = 0
    for strip in range(0, length, strip_width):
        left = min(strip, length - _BLOCK)
        across = min(strip_width, length - left)
        picks = offsets[: across + margin]
        column, channel = divmod(left, channels)
        for place in range(len(picks)):
            picks[place] = columns[min(column, len(columns) - 1)] * channels + channel
            column, channel = (column, channel + 1) if channel + 1 < channels else (column + 1, 0)
        plain = max(inner_start - left, 0), min(inner_end - left, len(picks))
        low, high = plain if plain[1] - plain[0] >= _LANES else (0, 0)
        laid = 0
        for y in range(0, height, _SHARED):
            while laid < y + lines:
                kept = ring[slot * pitch :]
                _lay_out(
                    source, rows[min(laid, len(rows) - 1)] * stride, picks, low, high, kept if terms is None else line
                )
                if terms is not None:
                    _filter_row(line, terms, channels, array_at(address_of(kept), FLOAT32, (count, across), (plane,)))
                laid, slot = laid + 1, slot + 1 if slot + 1 < lines else 0
            first, last = y * length + left, (height - 1) * length + left
            second, third = min(first + length, last), min(first + 2 * length, last)
            coming = rows[min(laid + _SHARED, len(rows) - 1)] * stride + left - inner_start
            for block in range(0, across + max(margin, 1), _BLOCK):
                # The processor's own prefetcher does not follow such short runs.
                for below in range(_SHARED):
                    for ahead in range(0, _BLOCK, _LINE):
                        simd.prefetch(source, coming + below * stride + block + ahead)
                        simd.prefetch(target, first + (_SHARED + below) * length + block + ahead)
                if block < across:
                    x = min(block, across - _BLOCK)
                    _shared_sums(ring, x, starts, shares, target, (first + x, second + x, third + x))
            _turn(starts, _SHARED * pitch, lines * pitch)
        _turn(starts, (lines - _SHARED) * pitch, lines * pitch)
