"""The passes of a resize, along the height or the width."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64, UINT8, WHITE, Floats1, Floats2, Ints1
from srdata._cpu import fixed_point
from srdata._cpu.image import CACHE_LINE, Image, at_least, copy_rows, has_rows, image_words, new_image
from srdata._cpu.transpose import MAX_TILE_COLUMNS, gather_tile, scatter_tile, tile_columns
from srdata._jit import simd
from srdata._jit.linking import linked
from srdata._jit.memory import address_of, array_at
from srdata._jit.simd import Vector, maximum, minimum, multiply_add
from srdata._jit.transfer import Address, Flat, Marshalled
from srdata._jit.workspace import kernel, workspace
from srdata._plan.geometry import Interval, Size
from srdata._plan.weights import Sums, tabled
from srdata._tables.fixed_point import MAX_TAPS
from srdata._tables.resample import Pass
from srdata._tables.taps import HALF_UP

_CACHED_BYTES = 2**20
_RUN_BYTES = 512  # of each source row, summed between one round of prefetches and the next
_FLOAT_REGISTERS = 4  # independent sums, to cover the latency of an addition
_WEIGHTS = {UINT8: np.dtype(np.int32), FLOAT32: FLOAT32, FLOAT64: FLOAT64}


class _Taps(NamedTuple):
    """The weights of the outputs that are wanted, in the form for the dtype that they are summed in."""

    work: np.dtype
    start: Ints1
    origin: int  # where the window that is read begins
    span: int  # the pixels that each output reads
    address: int
    row_length: int

    def weights(self) -> np.ndarray:
        return array_at(self.address, _WEIGHTS[self.work], (len(self.start), self.row_length))


@dataclass
class _Passes:
    """With the window that each reads, and the height, width and dtype that it gives."""

    steps: list[tuple[Sums, Interval, int, int, np.dtype]]
    white: float


def resample(image: np.ndarray, steps: tuple[Pass, ...], dtype: np.dtype) -> np.ndarray:
    """Passes over an (H, W, C) array, or over only the span that they read. One that rounds gives `dtype`."""
    source = image if has_rows(image) else np.ascontiguousarray(image)
    passes = _encoded(steps, source.shape[:2], source.dtype, dtype)
    *_, height, width, last_dtype = passes.value.steps[-1]
    target = np.empty((height, width, source.shape[2]), last_dtype)
    with workspace() as space:
        space.call(_run_passes, Address(passes.address), Flat([image_words(source), image_words(target)]))
    return target


@functools.lru_cache(maxsize=32)  # handing the tables over takes longer than resizing a small image
def _encoded(steps: tuple[Pass, ...], size: Size, given: np.dtype, dtype: np.dtype) -> Marshalled:
    sides = list(size)
    listed = []
    for step, sums in zip(steps, tabled(steps, dtype), strict=True):
        taps = step.taps
        length = sides[step.axis]
        window = (0, length) if length == taps.length_in else taps.span(0, taps.length_out)
        assert window[1] - window[0] == length
        sides[step.axis] = taps.length_out
        given = result_dtype(step, given, dtype)
        listed.append((sums, window, sides[0], sides[1], given))
    return Marshalled(_Passes(listed, WHITE[dtype]))


@linked()
def _run_passes(passes: _Passes, images: list[Image]) -> None:
    image = images[0]
    for place, (sums, window, height, width, dtype) in enumerate(passes.steps):
        made = images[1] if place == len(passes.steps) - 1 else new_image(height, width, image.channels, dtype)
        sum_taps(image, sums, (0, sums.weights.length), window, passes.white, made)
        image = made


def result_dtype(sums: Sums | Pass, given: np.dtype, rounded: np.dtype) -> np.dtype:
    return rounded if sums.rounds else FLOAT64 if sums.exact or given == FLOAT64 else FLOAT32


@linked()
def sum_taps(source: Image, sums: Sums, outputs: Interval, window: Interval, white: float, target: Image) -> None:
    """Compute these outputs from this window of the axis. A pass that rounds is clipped to 0..white."""
    axis, exact, rounds, weights = sums
    if rounds and source.dtype == target.dtype == UINT8 and weights.count <= MAX_TAPS:
        taps = _listed(UINT8, *weights.in_fixed_point(outputs, window), window)
    elif exact or source.dtype == FLOAT64:
        taps = _listed(FLOAT64, *weights.in_doubles(outputs, window), window)
    else:
        taps = _listed(FLOAT32, *weights.in_floats(outputs, window), window)
    taps = taps._replace(span=min(weights.count, window[1] - window[0]))
    padded = at_least(source, MAX_TILE_COLUMNS if axis else simd.REGISTER_BYTES)
    width = max(target.width, MAX_TILE_COLUMNS) if axis else padded.width
    made = target if width == target.width else new_image(target.height, width, target.channels, target.dtype)
    if axis:
        _along_width(padded, made, taps, white if rounds else 0)
    else:
        _along_height(padded, made, taps, white if rounds else 0)
    if width != target.width:
        copy_rows(made.window(0, 0, target.height, target.width), target)


def _listed(work: np.dtype, start: Ints1, weights: np.ndarray, window: Interval) -> _Taps:
    return _Taps(work, start, window[0], 0, address_of(weights), weights.shape[1])


def _float_sums(
    source: np.ndarray,
    index: int,
    stride: int,
    weights: np.ndarray,
    target: np.ndarray,
    place: int,
    length: int,
    like: Vector,
    top: float,
) -> None:
    """Fill `length` values from `place` on with the weighted sum of the runs at index, index + stride, ...

    The last vector ends with the run, and may overlap what comes before it. A `top` asks for rounding and clipping.
    """
    simd.assume(len(weights) > 0)
    x = -like.lanes
    while x < length - like.lanes:
        x = min(x + like.lanes, length - like.lanes)
        total = like
        at = index + x
        for weight in weights:
            total += simd.load(source, at, like) * weight
            at += stride
        simd.store(target, place + x, _finished(total, top))


def _sums_of_three(scratch: np.ndarray, index: int, weights: np.ndarray, place: int, like: Vector, top: float) -> None:
    """`_float_sums` for pixels of three vectors, which share each weight and hide each other's latency."""
    simd.assume(len(weights) > 0)
    totals = like, like, like
    for weight in weights:
        totals = tuple(totals[n] + simd.load(scratch, index + n * like.lanes, like) * weight for n in range(3))
        index += 3 * like.lanes
    for n, total in enumerate(totals):
        simd.store(scratch, place + n * like.lanes, _finished(total, top))


def _finished(total: Vector, top: float) -> Vector:
    return minimum(maximum(total + HALF_UP, 0), top) if top else total


def _as_256ths(weights: np.ndarray, numerators: np.ndarray) -> bool:
    """Whether the weights are such, and none is negative. Bytes then sum exactly in words, as they would in floats."""
    total = 0
    for tap, weight in enumerate(weights):
        if weight < 0 or weight * 256 != np.floor(weight * 256):
            return False
        numerators[tap] = int(weight * 256)
        total += numerators[tap]
    return total <= 256


def _word_sums(
    source: np.ndarray, index: int, stride: int, numerators: np.ndarray, target: np.ndarray, place: int, length: int
) -> None:
    like = simd.zeros(np.uint16, 2)
    simd.assume(len(numerators) > 0)
    for start in range(0, length, like.lanes):
        x = min(start, length - like.lanes)
        total = like
        for tap, numerator in enumerate(numerators):
            total += simd.load(source, index + x + tap * stride, like) * numerator
        simd.store(target, place + x, np.float32(total) * (1 / 256))


@kernel("source.dtype", "target.dtype", "taps.work")
def _along_height(source: Image, target: Image, taps: _Taps, white: float) -> None:
    given = source.rows()
    made = target.rows()
    weights = taps.weights()
    start = taps.start
    weighted_sums = fixed_point.weighted_sums if taps.work == UINT8 else _float_sums
    like = simd.zeros(taps.work, 1 if taps.work == UINT8 else _FLOAT_REGISTERS)  # bytes widen to four registers anyway
    length = target.length
    run = _RUN_BYTES // given.itemsize
    stride = given.strides[0]
    line_length = CACHE_LINE // given.itemsize
    top = 0 if target.dtype.kind == "f" else white
    # A patch of a large photo is as unlikely to be in the cache as the photo is.
    fetched_rows = taps.span if abs(source.stride) * source.height > _CACHED_BYTES else 0
    numerators = np.empty(taps.row_length, np.uint16)
    for y in range(target.height):
        first = (start[y] - taps.origin) * stride
        place = y * made.strides[0]
        # The processor's own prefetcher loses track of so many rows.
        ahead = start[min(y + 1, len(start) - 1)] - start[y]
        coming = first + max(fetched_rows, ahead) * stride
        in_words = given.dtype == UINT8 and taps.work == FLOAT32 and _as_256ths(weights[y], numerators)
        for x in range(0, length, run):
            for new_row in range(min(fetched_rows, ahead)):
                for line in range(_RUN_BYTES // CACHE_LINE):
                    simd.prefetch(given, coming + new_row * stride + min(x + line * line_length, length))
            if given.dtype == UINT8 and taps.work == FLOAT32 and in_words:
                _word_sums(given, first + x, stride, numerators, made, place + x, min(run, length - x))
            else:
                weighted_sums(given, first + x, stride, weights[y], made, place + x, min(run, length - x), like, top)


@kernel("source.dtype", "target.dtype", "taps.work")
def _along_width(source: Image, target: Image, taps: _Taps, white: float) -> None:
    """Each lane takes one row. The scratch holds a block of results, and then the source's columns as vectors."""
    given = source.rows()
    made = target.rows()
    weights = taps.weights()
    start = taps.start
    weighted_sums = fixed_point.weighted_sums if taps.work == UINT8 else _float_sums
    like = simd.zeros(taps.work)
    top = 0 if target.dtype.kind == "f" else white
    lanes = like.lanes
    side = tile_columns(like)
    channels = source.channels
    pixel = channels * lanes
    scratch = simd.aligned_empty((side * channels + source.length) * lanes, taps.work)
    columns = side * pixel
    source_rows = np.empty(lanes, np.int64)
    target_rows = np.empty(lanes, np.int64)
    for first_row in range(0, target.height, lanes):
        for lane in range(lanes):
            y = min(first_row + lane, target.height - 1)  # spare lanes repeat the last row
            source_rows[lane] = y * given.strides[0]
            target_rows[lane] = y * made.strides[0]
        for column in range(0, source.length, side):
            x = min(column, source.length - side)
            gather_tile(given, source_rows, x, scratch, columns + x * lanes, like)
        for block in range(0, target.width, side):
            left = min(block, target.width - side)
            for lane in range(lanes):  # too many rows, again, for the processor's own prefetcher
                simd.prefetch(made, target_rows[lane] + (left + 4 * side) * channels)
            for slot in range(side):
                output = min(left + slot, len(start) - 1)
                first = columns + (start[output] - taps.origin) * pixel
                if taps.work != UINT8 and channels == 3:
                    _sums_of_three(scratch, first, weights[output], slot * pixel, like, top)
                else:
                    weighted_sums(scratch, first, pixel, weights[output], scratch, slot * pixel, pixel, like, top)
            for part in range(0, side * channels, side):
                scatter_tile(made, target_rows, left * channels + part, scratch, part * lanes, like)


class Lines(NamedTuple):
    """A float32 image. With weights, it is a pass along the height of `image`, made only as its rows are read."""

    image: Image
    start: Ints1 | None = None  # counted from the image's first row
    weights: Floats2 | None = None

    def row(self, y: int, scratch: Floats1) -> Floats1:
        if self.weights is None or self.start is None:
            return self.image.rows(FLOAT32)[y]
        _sum_rows(self.image.rows(FLOAT32)[self.start[y] :], self.weights[y], scratch)
        return scratch


@kernel()
def _sum_rows(rows: Floats2, weights: Floats1, target: Floats1) -> None:
    if len(weights) == 4:
        a, b, c, d = (rows[tap] for tap in range(4))
        of_a, of_b, of_c, of_d = (weights[tap] for tap in range(4))
        for x in range(len(target)):
            target[x] = multiply_add(d[x], of_d, multiply_add(c[x], of_c, multiply_add(b[x], of_b, a[x] * of_a)))
        return
    for x in range(len(target)):
        target[x] = 0
        for tap, weight in enumerate(weights):
            target[x] = multiply_add(rows[tap, x], weight, target[x])
