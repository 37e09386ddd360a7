"""One pass of a resize, along the height or the width."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64, UINT8
from srdata._cpu import fixed_point
from srdata._cpu.rows import as_pixels, as_rows
from srdata._cpu.transpose import MAX_TILE_COLUMNS, gather_tile, scatter_tile, tile_columns
from srdata._jit import simd
from srdata._jit.arithmetic import maximum, minimum
from srdata._jit.compiler import kernel, reads, writes
from srdata._jit.language import overload, types
from srdata._tables.resampling import Pass
from srdata._tables.taps import HALF_UP

_CACHE_LINE, _CACHED_BYTES = 64, 2**20
_RUN_BYTES = 512  # of each source row, summed between one round of prefetches and the next
_FLOAT_REGISTERS = 4  # independent sums, to cover the latency of an addition
_NOTHING = {work: np.empty(0, work) for work in (UINT8, FLOAT32, FLOAT64)}
_OFFSETS = 2, simd.REGISTER_BYTES


def resample(
    image: np.ndarray, step: Pass, low: int, high: int, dtype: np.dtype, top: float, origin: int | None = None
) -> np.ndarray:
    """Compute outputs low..high-1 of a pass over an (H, W, C) window, which begins at `origin` or with their span.

    A pass that rounds gives `dtype`, clipped to 0..top.
    """
    axis, taps, exact, rounds = step
    given = image.dtype
    if rounds and given == dtype == UINT8 and taps.count <= fixed_point.MAX_TAPS:
        work, weights = UINT8, fixed_point.table(taps)
    elif exact or given == FLOAT64:
        work, weights = FLOAT64, taps.weights
    else:
        work, weights = FLOAT32, taps.single
    start = taps.start
    if origin != 0 or image.shape[axis] != taps.length_in:  # the whole axis holds any span
        first, end = taps.span(low, high)
        origin = first if origin is None else origin
        assert origin <= first and end - origin <= image.shape[axis]
    if high - low != taps.length_out:
        start, weights = start[low:high], weights[low:high]
    result, top = (dtype, float(top)) if rounds else (work, 0.0)
    return sum_taps(image, axis, start, weights, origin, taps.count, work, result, top)


def sum_taps(
    image: np.ndarray,
    axis: int,
    start: np.ndarray,
    weights: np.ndarray,
    origin: int,
    count: int,
    work: np.dtype,
    result: np.dtype,
    top: float,
) -> np.ndarray:
    """Sum `count` pixels from each start on, in `work`. The window begins at `origin`, and must hold them all."""
    (height, width, channels), outputs = image.shape, len(start)
    if axis == 0:
        source = as_rows(image, simd.REGISTER_BYTES)
        target = np.empty((outputs, source.shape[1]), result)
        compiled = _along_height(image.dtype, result, weights.dtype, work)
        compiled(source, target, start, weights, origin, top, _NOTHING[work], count)
        return as_pixels(target, width, channels)
    source = as_rows(image, MAX_TILE_COLUMNS)
    target = np.empty((height, (outputs if outputs > MAX_TILE_COLUMNS else MAX_TILE_COLUMNS) * channels), result)
    scratch = np.empty((source.shape[1] + MAX_TILE_COLUMNS * channels + 1) * simd.REGISTER_BYTES // work.itemsize, work)
    compiled = _along_width(image.dtype, result, weights.dtype, work)
    compiled(source, target, start, weights, origin, top, scratch, np.empty(_OFFSETS, np.intp), channels)
    return as_pixels(target, outputs, channels)


def _weighted_sums(
    source: Any, index: int, stride: int, weights: Any, target: Any, place: int, length: int, like: Any, top: float
) -> None:
    """Fill `length` values from `place` on with the weighted sum of the runs at index, index + stride, ...

    The last vector ends with the run, and may overlap what comes before it. A `top` asks for rounding and clipping.
    """


def _float_sums(
    source: Any, index: int, stride: int, weights: Any, target: Any, place: int, length: int, like: Any, top: float
) -> None:
    lanes = simd.lanes_of(like)
    simd.assume(len(weights) > 0)
    x = -lanes
    while x < length - lanes:
        x = min(x + lanes, length - lanes)
        total, at = like, index + x
        for weight in weights:
            total += simd.load(source, at, like) * weight
            at += stride
        simd.store(target, place + x, minimum(maximum(total + HALF_UP, 0), top) if top else total)


@overload(_weighted_sums, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _choose_sums(*arguments: Any) -> Any:
    *_, like, _ = arguments
    return fixed_point.weighted_sums if like.dtype == types.uint8 else _float_sums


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
    source: Any, target: Any, start: Any, weights: Any, origin: int, top: float, scratch: Any, count: int
) -> None:
    """`scratch` only gives the dtype to sum in. Each output row reads `count` rows."""
    like = _height_vector(scratch)
    length, run = target.shape[1], _RUN_BYTES // source.itemsize
    stride = source.strides[0] // source.itemsize
    line_length = _CACHE_LINE // source.itemsize
    # A patch of a large photo is as unlikely to be in the cache as the photo is.
    fetched_rows = count if abs(source.strides[0]) * len(source) > _CACHED_BYTES else 0
    for y in range(len(target)):
        first = (start[y] - origin) * stride
        # The processor's own prefetcher loses track of so many rows.
        ahead = start[min(y + 1, len(start) - 1)] - start[y]
        coming = first + max(fetched_rows, ahead) * stride
        shares = simd.row(weights, y)
        for x in range(0, length, run):
            for new_row in range(min(fetched_rows, ahead)):
                for line in range(_RUN_BYTES // _CACHE_LINE):
                    simd.prefetch(source, coming + new_row * stride + min(x + line * line_length, length))
            _weighted_sums(source, first + x, stride, shares, target, y * length + x, min(run, length - x), like, top)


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
    """Each lane takes one row. `scratch` holds a block of results, and then the source's columns as vectors."""
    like = simd.zeros(scratch, 1)
    lanes, side = simd.lanes_of(like), tile_columns(like)
    results = (-np.intp(scratch.ctypes.data) % simd.REGISTER_BYTES) // scratch.itemsize
    pixel = channels * lanes
    columns = results + side * pixel
    source_rows, target_rows = simd.row(offsets, 0), simd.row(offsets, 1)
    height, length = target.shape
    width = length // channels
    for first_row in range(0, height, lanes):
        for lane in range(lanes):
            y = min(first_row + lane, height - 1)  # spare lanes repeat the last row
            source_rows[lane], target_rows[lane] = y * (source.strides[0] // source.itemsize), y * length
        for column in range(0, source.shape[1], side):
            x = min(column, source.shape[1] - side)
            gather_tile(source, source_rows, x, scratch, columns + x * lanes, like)
        for block in range(0, width, side):
            left = min(block, width - side)
            for lane in range(lanes):  # too many rows, again, for the processor's own prefetcher
                simd.prefetch(target, target_rows[lane] + (left + 4 * side) * channels)
            for slot in range(side):
                output = min(left + slot, len(start) - 1)
                first, place = columns + (start[output] - origin) * pixel, results + slot * pixel
                _weighted_sums(scratch, first, pixel, simd.row(weights, output), scratch, place, pixel, like, top)
            for part in range(0, side * channels, side):
                scatter_tile(target, target_rows, left * channels + part, scratch, results + part * lanes, like)
