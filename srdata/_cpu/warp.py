"""Reading an image through a homography."""

import functools
import math
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._jit.compiler import inlined, kernel, reads, writes

_RADIUS, _PHASES = 3, 1024


def warp(image: np.ndarray, matrix: np.ndarray, ys: np.ndarray, xs: np.ndarray, width: float = 1) -> np.ndarray:
    """An (H, W, C) image at `matrix · (x, y, 1)` for each y and x, as floats. Pixel i covers [i, i+1).

    The kernel is widened `width` times against aliasing. Past an edge, the edge repeats.
    """
    result = np.empty((len(ys), len(xs), image.shape[2]), FLOAT64 if image.dtype == FLOAT64 else FLOAT32)
    count = 2 * math.ceil(_RADIUS * width)
    grid = (np.ascontiguousarray(values, FLOAT64) for values in (matrix, ys, xs))
    scratch = np.empty((2, count), FLOAT64), np.empty((2, count), np.uintp)
    _warp(image.dtype, result.dtype)(np.ascontiguousarray(image), *grid, _curve(), _PHASES / width, *scratch, result)
    return result


@functools.cache
def _curve() -> np.ndarray:
    """Keys' six-point cubic. It is nearly as sharp as Lanczos, and unlike Lanczos it moves a ramp exactly."""
    t = np.arange(_RADIUS * _PHASES + 1) / _PHASES
    pieces = [16, -28, 0, 12], [-7, 36, -59, 30], [1, -8, 21, -18]
    return np.select([t < 1, t < 2, t < 3], [np.polyval(piece, t) / 12 for piece in pieces])


@inlined
def _taps(position: float, length: int, curve: Any, rate: float, weights: Any, pixels: Any, axis: int) -> float:
    """Fill in the weights and the pixels along one axis, and give the sum of the weights."""
    position = min(position - 0.5, length + 1.0) if position > -2 else -2.5  # also for NaN
    first, total = int(position + 3) - 2 - weights.shape[1] // 2, 0.0
    for tap in range(weights.shape[1]):
        weight = curve[np.uintp(min(abs(first + tap - position) * rate + 0.5, _RADIUS * _PHASES))]
        weights[axis, tap], pixels[axis, tap] = weight, min(max(first + tap, 0), length - 1)
        total += weight
    return total


def _signature(source: np.dtype, target: np.dtype) -> tuple[Any, ...]:
    line = reads(FLOAT64, 1, "C")
    tables = reads(FLOAT64, 2, "C"), line, line, line, line.dtype, writes(FLOAT64), writes(np.uintp)
    return reads(source, 3, "C"), *tables, writes(target, 3)


@kernel(_signature)
def _warp(image: Any, m: Any, ys: Any, xs: Any, curve: Any, rate: float, weights: Any, pixels: Any, out: Any) -> None:
    height, width, channels = image.shape
    for row, y in enumerate(ys):
        for column, x in enumerate(xs):
            # Each position comes from its own coordinates, never from stepping, so that a patch is a crop.
            depth = 1 / (m[2, 0] * x + m[2, 1] * y + m[2, 2])
            total = _taps((m[1, 0] * x + m[1, 1] * y + m[1, 2]) * depth, height, curve, rate, weights, pixels, 0)
            total *= _taps((m[0, 0] * x + m[0, 1] * y + m[0, 2]) * depth, width, curve, rate, weights, pixels, 1)
            for channel in range(channels):
                value = 0.0
                for down in range(weights.shape[1]):
                    line, at = 0.0, pixels[0, down]
                    for across in range(weights.shape[1]):
                        line += weights[1, across] * image[at, pixels[1, across], channel]
                    value += weights[0, down] * line
                out[row, column, channel] = value / total
