"""One pass of a resize, along the height or the width."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import overload

from srdata._base.arrays import FLOAT32, FLOAT64, UINT8
from srdata._cpu import fixed_point, simd
from srdata._cpu.arithmetic import maximum, minimum
from srdata._cpu.jit import kernel, reads, writes
from srdata._cpu.rows import as_pixels, as_rows
from srdata._cpu.transpose import MAX_TILE_COLUMNS, gather_tile, scatter_tile, tile_columns
from srdata._filters.resampling import Pass
from srdata._filters.taps import HALF_UP

_CACHE_LINE, _CACHED_BYTES = 64, 2**20
_FLOAT_REGISTERS = 4  # independent sums, to cover the latency of an addition


def resample(image: np.ndarray, step: Pass, low: int, high: int, dtype: np.dtype, top: float) -> np.ndarray:
    """Compute outputs low..high-1 of a pass over an (H, W, C) window that covers exactly their span.

    A pass that rounds gives `dtype`, clipped to 0..top.
    """
    axis, taps, exact, rounds = step
    if rounds and image.dtype == UINT8 and taps.count <= fixed_point.MAX_TAPS:
        work, weights = UINT8, fixed_point.table(taps)
    elif exact or image.dtype == FLOAT64:
        work, weights = FLOAT64, taps.weights
    else:
        work, weights = FLOAT32, taps.single
    origin, end = taps.span(low, high)
    assert image.shape[axis] == end - origin
    result = dtype if rounds else work
    variant = image.dtype, result, weights.dtype, work
    table = taps.start[low:high], weights[low:high], origin, float(top) if rounds else 0.0
    height, width, channels = image.shape
    if axis == 0:
        source = as_rows(image, simd.REGISTER_BYTES)
        target = np.empty((high - low, source.shape[1]), result)
        fetched_rows = taps.count if source.nbytes > _CACHED_BYTES else 0
        _along_height(*variant)(source, target, *table, np.empty(0, work), fetched_rows)
        return as_pixels(target, width, channels)
    source = as_rows(image, MAX_TILE_COLUMNS)
    target = np.empty((height, max((high - low) * channels, MAX_TILE_COLUMNS)), result)
    scratch = np.empty((source.shape[1] + MAX_TILE_COLUMNS + 1) * simd.REGISTER_BYTES // work.itemsize, work)
    offsets = np.empty((2, simd.REGISTER_BYTES), np.intp)
    _along_width(*variant)(source, target, *table, scratch, offsets, channels)
    return as_pixels(target, high - low, channels)


def _weighted_sum(source: Any, index: int, stride: int, weights: Any, output: int, like: Any, top: float) -> Any:
    """The sum of the vectors at index, index + stride, ... With a `top`, it is ready to be stored as integers."""


@overload(_weighted_sum, jit_options={"forceinline": True, "_nrt": False})
def _choose_sum(source: Any, index: Any, stride: Any, weights: Any, output: Any, like: Any, top: Any) -> Any:
    def in_integers(source: Any, index: Any, stride: Any, weights: Any, output: Any, like: Any, top: Any) -> Any:
        return minimum(fixed_point.weighted_sum(source, index, stride, weights, output, like), top)

    def in_floats(source: Any, index: Any, stride: Any, weights: Any, output: Any, like: Any, top: Any) -> Any:
        total = like
        for weight in simd.row(weights, output):
            total += simd.load(source, index, like) * weight
            index += stride
        return minimum(maximum(total + HALF_UP, 0), top) if top else total

    return in_integers if like.dtype == types.uint8 else in_floats


def _height_vector(scratch: Any) -> Any:
    """Zeros of the type that the pass along the height sums in."""


@overload(_height_vector, jit_options={"forceinline": True, "_nrt": False})
def _choose_vector(scratch: Any) -> Any:
    registers = 1 if scratch.dtype == types.uint8 else _FLOAT_REGISTERS  # bytes widen to four registers anyway

    def zeros(scratch: Any) -> Any:
        return simd.zeros(scratch, registers)

    return zeros


def _signature(source: np.dtype, target: np.dtype, weights: np.dtype, work: np.dtype) -> tuple[Any, ...]:
    table = reads(np.int64, 1, "C"), reads(weights, 2, "C"), types.intp, types.float64
    return reads(source), writes(target), *table, writes(work, 1)


@kernel(lambda *dtypes: (*_signature(*dtypes), types.intp))
def _along_height(
    source: Any, target: Any, start: Any, weights: Any, origin: int, top: float, scratch: Any, fetched_rows: int
) -> None:
    """`scratch` only gives the dtype to sum in. Up to `fetched_rows` rows are prefetched for the next output row."""
    like = _height_vector(scratch)
    lanes, length = simd.lanes_of(like), target.shape[1]
    stride = source.strides[0] // source.itemsize
    for y in range(len(target)):
        first = (start[y] - origin) * stride
        # The processor's own prefetcher loses track of so many rows, and a photo does not fit its cache.
        ahead = start[min(y + 1, len(start) - 1)] - start[y]
        coming = first + max(fetched_rows, ahead) * stride
        for column in range(0, length, lanes):
            x = min(column, length - lanes)
            for new_row in range(min(fetched_rows, ahead)):
                for line in range(0, lanes, _CACHE_LINE // source.itemsize):
                    simd.prefetch(source, coming + new_row * stride + x + line)
            simd.store(target, y * length + x, _weighted_sum(source, first + x, stride, weights, y, like, top))


@kernel(lambda *dtypes: (*_signature(*dtypes), writes(np.intp), types.intp))
def _along_width(
    source: Any,
    target: Any,
    start: Any,
    weights: Any,
    origin: int,
    top: float,
    scratch: Any,
    offsets: Any,
    channels: int,
) -> None:
    """Each lane takes one row. `scratch` holds a tile of results, and then the source's columns as vectors."""
    like = simd.zeros(scratch, 1)
    lanes, side = simd.lanes_of(like), tile_columns(like)
    results = (-np.intp(scratch.ctypes.data) % simd.REGISTER_BYTES) // scratch.itemsize
    columns = results + side * lanes
    source_rows, target_rows = simd.row(offsets, 0), simd.row(offsets, 1)
    height, length = target.shape
    for first_row in range(0, height, lanes):
        for lane in range(lanes):
            y = min(first_row + lane, height - 1)  # spare lanes repeat the last row
            source_rows[lane], target_rows[lane] = y * (source.strides[0] // source.itemsize), y * length
        for column in range(0, source.shape[1], side):
            x = min(column, source.shape[1] - side)
            gather_tile(source, source_rows, x, scratch, columns + x * lanes, like)
        for column in range(0, length, side):
            x = min(column, length - side)
            pixel, channel = divmod(x, channels)
            for slot in range(side):
                output = min(pixel, len(start) - 1)
                first = columns + ((start[output] - origin) * channels + channel) * lanes
                total = _weighted_sum(scratch, first, channels * lanes, weights, output, like, top)
                simd.store(scratch, results + slot * lanes, total)
                channel += 1
                if channel == channels:
                    pixel, channel = pixel + 1, 0
            scatter_tile(target, target_rows, x, scratch, results, like)
