"""Correlation with a two-dimensional kernel, and the two blends of sharpening.

The blends make a wide blur's last pass row by row, so that it never leaves the cache.
"""

import numpy as np
from numpy import float32

from srdata._base.arrays import FLOAT32, UINT8, Floats1, Floats2, Ints1
from srdata._cpu.image import Image, new_image, new_like
from srdata._cpu.resample import Lines
from srdata._cpu.separable import strip_of, sum_terms
from srdata._cpu.tone import limit
from srdata._jit import simd
from srdata._jit.simd import Vector, multiply_add
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables.terms import separable_terms

# Three outputs share each load. Twelve sums cover the latency of a multiply-add, and just fit AVX2's registers.
_SHARED, _REGISTERS = 3, 4
_LANES = simd.REGISTER_BYTES // 4
_BLOCK = _REGISTERS * _LANES
_LINE = 16  # floats in a cache line
_RING_VALUES = 5120  # few enough to stay in the first cache


def correlate(image: Image, weights: Floats2, rows: Ints1, columns: Ints1, left: int, tolerance: float) -> Image:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly, in float32.

    The indices must lie inside the image, and `columns[left:]` must begin with all of its columns in order. The
    weights may be changed by `tolerance` in all, where that is quicker.
    """
    tall, wide = weights.shape
    channels = image.channels
    assert left >= 0 and left + image.width <= len(columns)
    height, width = len(rows) - tall + 1, len(columns) - wide + 1
    target = new_image(height, max(width, -(-_BLOCK // channels)), channels)
    terms = separable_terms(weights, tolerance)
    if terms is None:
        _correlate(image, target.rows(), weights, rows, columns, left)
    else:
        sum_terms(image, target.rows(), terms, rows, columns, left)
    return target.window(0, 0, height, width)


def _list_taps(weights: np.ndarray, down: int, across: int) -> tuple[np.ndarray, np.ndarray]:
    """The offset of each load that outputs one above another need, and its weight for each."""
    tall, wide = weights.shape
    count = 0
    most = (tall + _SHARED - 1) * wide
    starts = np.empty(most, np.int64)
    shares = np.empty((most, _SHARED), FLOAT32)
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


def _add_products(
    values: Vector, weights: tuple[np.float32, ...], sums: tuple[Vector, ...]
) -> tuple[Vector, Vector, Vector]:
    return (
        multiply_add(values, weights[0], sums[0]),
        multiply_add(values, weights[1], sums[1]),
        multiply_add(values, weights[2], sums[2]),
    )


def _store(target: np.ndarray, places: tuple[int, ...], x: int, sums: tuple[Vector, ...]) -> None:
    """The first comes last, so that a spare output may share the place of a real one."""
    simd.store(target, places[2] + x, sums[2])
    simd.store(target, places[1] + x, sums[1])
    simd.store(target, places[0] + x, sums[0])


def _shared_sums(
    panel: np.ndarray, at: int, starts: np.ndarray, shares: np.ndarray, target: np.ndarray, places: tuple[int, ...]
) -> None:
    """Compute four registers of three outputs. As one wide vector, LLVM would spill them."""
    zero = simd.zeros(FLOAT32)
    a = b = c = d = zero, zero, zero
    for tap in range(len(starts)):
        x = at + simd.item(starts, tap)
        first = _SHARED * tap
        weights = simd.item(shares, first), simd.item(shares, first + 1), simd.item(shares, first + 2)
        a = _add_products(simd.load(panel, x, zero), weights, a)
        b = _add_products(simd.load(panel, x + _LANES, zero), weights, b)
        c = _add_products(simd.load(panel, x + 2 * _LANES, zero), weights, c)
        d = _add_products(simd.load(panel, x + 3 * _LANES, zero), weights, d)
    _store(target, places, 0, a)
    _store(target, places, _LANES, b)
    _store(target, places, 2 * _LANES, c)
    _store(target, places, 3 * _LANES, d)


def _turn(starts: np.ndarray, step: int, size: int) -> None:
    for tap in range(len(starts)):
        start = starts[tap] + step
        starts[tap] = start if start < size else start - size


@kernel("image.dtype")
def _correlate(image: Image, target: Floats2, weights: Floats2, rows: Ints1, columns: Ints1, first_column: int) -> None:
    """Work down one strip after another. Only the rows in use are laid out with their borders, in a ring."""
    height, length = target.shape
    source = image.rows()
    channels = image.channels
    stride = source.strides[0]
    margin = (weights.shape[1] - 1) * channels
    lines = len(weights) + _SHARED - 1
    strip_width = max((_RING_VALUES // lines - margin) // _BLOCK, margin // _BLOCK, 2) * _BLOCK
    pitch = strip_width + margin + -(strip_width + margin) % _LINE
    ring = simd.aligned_empty(lines * pitch, FLOAT32)
    starts, shares = _list_taps(weights, pitch, channels)
    slot = 0
    for begin in range(0, length, strip_width):
        left = min(begin, length - _BLOCK)
        across = min(strip_width, length - left)
        laid = 0
        strip = strip_of(image, columns, first_column, left, across + margin)
        for y in range(0, height, _SHARED):
            while laid < y + lines:
                strip.lay_out(source, rows[min(laid, len(rows) - 1)], ring[slot * pitch :])
                laid = laid + 1
                slot = slot + 1 if slot + 1 < lines else 0
            first, second, third = (min(y + row, height - 1) * target.strides[0] + left for row in range(_SHARED))
            coming = rows[min(laid + _SHARED, len(rows) - 1)] * stride + left - first_column * channels
            for block in range(0, across + max(margin, 1), _BLOCK):
                # The processor's own prefetcher does not follow such short runs.
                for below in range(_SHARED):
                    for ahead in range(0, _BLOCK, _LINE):
                        simd.prefetch(source, coming + below * stride + block + ahead)
                        simd.prefetch(target, first + (_SHARED + below) * target.strides[0] + block + ahead)
                if block < across:
                    x = min(block, across - _BLOCK)
                    _shared_sums(ring, x, starts, shares, target, (first + x, second + x, third + x))
            _turn(starts, _SHARED * pitch, lines * pitch)
        _turn(starts, (lines - _SHARED) * pitch, lines * pitch)


@kernel("image.dtype")
def mark_edges(op: ops.MarkEdges, node: Node, pixels: PixelFormat, image: Image, blurred: Lines) -> Image:
    result = new_like(image, UINT8)
    threshold = float32(op.threshold)
    scratch = simd.aligned_empty(image.length, FLOAT32)
    for y in range(image.height):
        sharp = image.rows()[y]
        soft = blurred.row(y, scratch)
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = abs(float32(sharp[x]) - soft[x]) > threshold
    return result


@kernel("image.dtype")
def boost_edges(
    op: ops.BoostEdges, node: Node, pixels: PixelFormat, image: Image, blurred: Lines, mask: Lines
) -> Image:
    result = new_like(image)
    amount = float32(op.amount)
    white = pixels.white
    scratch = new_image(2, image.width, image.channels).rows()
    for y in range(image.height):
        sharp = image.rows()[y]
        after = result.rows()[y]
        soft = blurred.row(y, scratch[0])
        share = mask.row(y, scratch[1])
        for x in range(len(after)):
            value = float32(sharp[x])
            after[x] = value + share[x] * (limit(value + amount * (value - soft[x]), 0, white) - value)
    return result


def least_around(image: Image, side: int, rows: Ints1, columns: Ints1) -> Image:
    """The least value of each `side` × `side` window that fits wholly in image[rows][:, columns]."""
    channels = image.channels
    result = new_image(len(rows) - side + 1, len(columns) - side + 1, channels)
    least = np.empty(image.length, FLOAT32)
    extended = np.empty(len(columns) * channels, FLOAT32)
    for y in range(result.height):
        for tap in range(side):
            _keep_least(least, image.rows()[rows[y + tap]], tap == 0)
        for x, column in enumerate(columns):
            for channel in range(channels):
                extended[x * channels + channel] = least[column * channels + channel]
        for tap in range(side):
            _keep_least(result.rows(FLOAT32)[y], extended[tap * channels :], tap == 0)
    return result


def _keep_least(least: Floats1, values: Floats1, is_first: bool) -> None:
    for x in range(len(least)):
        least[x] = values[x] if is_first else min(least[x], values[x])
