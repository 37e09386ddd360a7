"""Correlation with a two-dimensional kernel."""

from typing import Any

import numpy as np
from numba.core import types

from srdata._base.arrays import FLOAT32
from srdata._cpu import arithmetic, simd  # noqa: F401  (the first gives vectors their operators)
from srdata._cpu.jit import inlined, kernel, reads, writes
from srdata._cpu.rows import as_pixels, as_rows

# Four output rows share each load. With this many registers for each, all the sums stay in registers.
_REGISTERS = 4 if simd.REGISTER_BYTES == 64 else 2
_LANES = _REGISTERS * simd.REGISTER_BYTES // 4
_ROWS = 4


def correlate(image: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Correlate image[rows][:, columns] with the weights, at each place where they fit wholly."""
    channels = image.shape[2]
    height, width = len(rows) - len(weights) + 1, len(columns) - weights.shape[1] + 1
    assert min(rows.min(), columns.min()) >= 0 and rows.max() < image.shape[0] and columns.max() < image.shape[1]
    target = np.empty((height, max(width * channels, _LANES)), FLOAT32)
    # Only the rows in use are laid out with their borders, in a ring that stays in the cache.
    length = target.shape[1] + (weights.shape[1] - 1) * channels
    ring = np.zeros((len(weights) + _ROWS - 1, length + -length % 16 + 16), FLOAT32)
    _correlate(image.dtype)(as_rows(image), target, ring, weights, rows, columns, channels)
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


@kernel(
    lambda dtype: (
        *(reads(dtype), writes(FLOAT32), writes(FLOAT32), reads(FLOAT32, 2, "C")),
        *(reads(np.int64, 1, "C"), reads(np.int64, 1, "C"), types.intp),
    )
)
def _correlate(source: Any, target: Any, ring: Any, weights: Any, rows: Any, columns: Any, channels: int) -> None:
    zero = simd.zeros(target, _REGISTERS)
    (height, length), (tall, wide) = target.shape, weights.shape
    aligned = (-np.intp(ring.ctypes.data) % 64) // 4
    run_start, run_end = _longest_run(columns)
    laid = 0
    for y in range(0, height, _ROWS):
        while laid < min(y + len(ring), len(rows)):
            line = simd.row(ring, laid % len(ring))[aligned:]
            _lay_out(simd.row(source, rows[laid]), line, columns, channels, run_start, run_end)
            laid += 1
        for column in range(0, length, _LANES):
            x = min(column, length - _LANES)
            first = second = third = fourth = zero
            slot = y % len(ring)
            for line_number in range(len(ring)):
                at = slot * ring.shape[1] + aligned + x
                slot = slot + 1 if slot + 1 < len(ring) else 0
                tap = line_number * wide
                for _ in range(wide):
                    values = simd.load(ring, at, zero)
                    if line_number < tall:
                        first += values * simd.item(weights, tap)
                    if 1 <= line_number < tall + 1:
                        second += values * simd.item(weights, tap - wide)
                    if 2 <= line_number < tall + 2:
                        third += values * simd.item(weights, tap - 2 * wide)
                    if line_number >= 3:
                        fourth += values * simd.item(weights, tap - 3 * wide)
                    at += channels
                    tap += 1
            simd.store(target, y * length + x, first)
            if y + 1 < height:
                simd.store(target, (y + 1) * length + x, second)
            if y + 2 < height:
                simd.store(target, (y + 2) * length + x, third)
            if y + 3 < height:
                simd.store(target, (y + 3) * length + x, fourth)
