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

# Four output rows share each load. With this many registers for each, all the sums stay in registers.
_REGISTERS = 4 if simd.REGISTER_BYTES == 64 else 2
_LANES = _REGISTERS * simd.REGISTER_BYTES // 4
_ROWS = 4


def correlate(image: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly.

    The indices must lie inside the image.
    """
    channels = image.shape[2]
    height, width = len(rows) - len(weights) + 1, len(columns) - weights.shape[1] + 1
    target = np.empty((height, max(width * channels, _LANES, MAX_TILE_COLUMNS)), FLOAT32)
    length = target.shape[1] + (weights.shape[1] - 1) * channels
    if len(weights) == 1:
        source = as_rows(image, MAX_TILE_COLUMNS)
        vectors = np.zeros((1 + MAX_TILE_COLUMNS + source.shape[1] + length) * simd.REGISTER_BYTES // 4, FLOAT32)
        offsets = np.empty((2, simd.REGISTER_BYTES), np.intp)
        _correlate_row()(source, target, weights[0], rows, columns, channels, vectors, offsets)
        return as_pixels(target, width, channels)
    # Only the rows in use are laid out with their borders, in a ring that stays in the cache.
    ring = np.zeros((len(weights) + _ROWS - 1, length + -length % 16 + 16), FLOAT32)
    taps = len(ring) * weights.shape[1]
    scratch = ring, np.empty((taps, 2), np.intp), np.empty((taps, _ROWS), FLOAT32), np.empty(taps, np.intp)
    _correlate()(as_rows(image), target, weights, rows, columns, channels, *scratch)
    return as_pixels(target, width, channels)


@inlined
def _lay_out(source: Any, line: Any, columns: Any, channels: int, run_start: int, run_end: int) -> None:
    """Copy a row's columns into a line. Those from run_start to run_end follow one another in the source."""
    run, into = source[columns[run_start] * channels :], line[run_start * channels : run_end * channels]
    for x in range(len(into)):
        into[x] = run[x]
    for low, high in ((0, run_start), (run_end, len(columns))):
        for x in range(low, high):
            for channel in range(channels):
                line[np.uintp(x * channels + channel)] = source[np.uintp(columns[x] * channels + channel)]


@inlined
def _longest_run(columns: Any) -> Any:
    best, start = (0, 1), 0
    for x in range(1, len(columns)):
        if columns[x] != columns[x - 1] + 1:
            start = x
        elif x + 1 - start > best[1] - best[0]:
            best = start, x + 1
    return best


@inlined
def _list_taps(weights: Any, places: Any, shares: Any, channels: int) -> int:
    """List the (line, offset) of each load that four output rows need, with its weight for each. Returns how many."""
    (tall, wide), count = weights.shape, 0
    for line in range(tall + _ROWS - 1):
        for tap in range(wide):
            is_used = False
            for output in range(_ROWS):
                weight = weights[line - output, tap] if 0 <= line - output < tall else float32(0)
                shares[count, output] = weight
                is_used |= weight != 0
            places[count, 0], places[count, 1] = line, tap * channels
            count += is_used
    return count


@inlined
def _shared_sums(ring: Any, x: int, starts: Any, shares: Any, zero: Any) -> Any:
    first = second = third = fourth = zero
    for tap in range(len(starts)):
        values = simd.load(ring, starts[tap] + x, zero)
        first = multiply_add(values, simd.item(shares, _ROWS * tap), first)
        second = multiply_add(values, simd.item(shares, _ROWS * tap + 1), second)
        third = multiply_add(values, simd.item(shares, _ROWS * tap + 2), third)
        fourth = multiply_add(values, simd.item(shares, _ROWS * tap + 3), fourth)
    return first, second, third, fourth


@kernel(
    lambda: (
        *(reads(FLOAT32), writes(FLOAT32), reads(FLOAT32, 2, "C"), reads(np.int64, 1, "C"), reads(np.int64, 1, "C")),
        *(types.intp, writes(FLOAT32), writes(np.intp), writes(FLOAT32), writes(np.intp, 1)),
    )
)
def _correlate(
    source: Any,
    target: Any,
    weights: Any,
    rows: Any,
    columns: Any,
    channels: int,
    ring: Any,
    places: Any,
    shares: Any,
    starts: Any,
) -> None:
    zero = simd.zeros(target, _REGISTERS)
    height, length = target.shape
    aligned = (-np.intp(ring.ctypes.data) % 64) // 4
    run_start, run_end = _longest_run(columns)
    starts = starts[: _list_taps(weights, places, shares, channels)]
    laid = 0
    for y in range(0, height, _ROWS):
        while laid < min(y + len(ring), len(rows)):
            line = simd.row(ring, laid % len(ring))[aligned:]
            _lay_out(simd.row(source, rows[laid]), line, columns, channels, run_start, run_end)
            laid += 1
        turn = y % len(ring)
        for tap in range(len(starts)):
            slot = turn + places[tap, 0]
            starts[tap] = (slot if slot < len(ring) else slot - len(ring)) * ring.shape[1] + places[tap, 1]
        for column in range(0, length, _LANES):
            x = min(column, length - _LANES)
            sums = _shared_sums(ring, aligned + x, starts, shares, zero)
            # Spare rows fall on the last one, which is written after them.
            simd.store(target, min(y + 3, height - 1) * length + x, sums[3])
            simd.store(target, min(y + 2, height - 1) * length + x, sums[2])
            simd.store(target, min(y + 1, height - 1) * length + x, sums[1])
            simd.store(target, y * length + x, sums[0])


@kernel(
    lambda: (
        *(reads(FLOAT32), writes(FLOAT32), reads(FLOAT32, 1, "C"), reads(np.int64, 1, "C"), reads(np.int64, 1, "C")),
        *(types.intp, writes(FLOAT32, 1), writes(np.intp)),
    )
)
def _correlate_row(
    source: Any, target: Any, weights: Any, rows: Any, columns: Any, channels: int, scratch: Any, offsets: Any
) -> None:
    """For a kernel of one row. Outputs share no load then, and turning tiles on their side at least aligns them all.

    `scratch` holds a tile of results, the source's columns as vectors, and the same with their borders.
    """
    like, zero = simd.zeros(scratch, 1), simd.zeros(scratch, 4)
    lanes, side = simd.lanes_of(like), tile_columns(like)
    results = (-np.intp(scratch.ctypes.data) % simd.REGISTER_BYTES) // 4
    turned = results + MAX_TILE_COLUMNS * lanes
    bordered = turned + source.shape[1] * lanes
    source_rows, target_rows = simd.row(offsets, 0), simd.row(offsets, 1)
    height, length = target.shape
    for first_row in range(0, height, lanes):
        for lane in range(lanes):
            y = min(first_row + lane, height - 1)
            source_rows[lane], target_rows[lane] = rows[y] * (source.strides[0] // 4), y * length
        for column in range(0, source.shape[1], side):
            x = min(column, source.shape[1] - side)
            gather_tile(source, source_rows, x, scratch, turned + x * lanes, like)
        for x in range(len(columns)):
            for channel in range(channels):
                values = simd.load(scratch, turned + (columns[x] * channels + channel) * lanes, like)
                simd.store(scratch, bordered + (x * channels + channel) * lanes, values)
        for column in range(0, length, MAX_TILE_COLUMNS):
            x = min(column, length - MAX_TILE_COLUMNS)
            for half in range(0, MAX_TILE_COLUMNS, 8):
                first, second, at = zero, zero, bordered + (x + half) * lanes
                for weight in weights:
                    first = multiply_add(simd.load(scratch, at, zero), weight, first)
                    second = multiply_add(simd.load(scratch, at + 4 * lanes, zero), weight, second)
                    at += channels * lanes
                simd.store(scratch, results + half * lanes, first)
                simd.store(scratch, results + (half + 4) * lanes, second)
            for part in range(0, MAX_TILE_COLUMNS, side):
                scatter_tile(target, target_rows, x + part, scratch, results + part * lanes, like)
