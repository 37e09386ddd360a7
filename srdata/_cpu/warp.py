"""Reading an image through a lens and a homography."""

import functools
import math

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, Doubles1, Doubles2
from srdata._cpu.image import Image, image_of
from srdata._jit import simd
from srdata._jit.workspace import kernel
from srdata._tables.warp import Lens, distorted, projected

_RADIUS, _PHASES = 3, 1024


def warp(
    image: np.ndarray, matrix: np.ndarray, ys: np.ndarray, xs: np.ndarray, width: float = 1, lens: Lens | None = None
) -> np.ndarray:
    """An (H, W, C) image, as floats, at each y and x after the lens and the matrix. Pixel i covers [i, i+1).

    The kernel is widened `width` times against aliasing. Past an edge, the edge repeats. Where `ys` and `xs` have a
    row for each of several grids, the result has a first axis for those.
    """
    image = np.ascontiguousarray(image, FLOAT32 if image.dtype == INT16 else None)
    work = FLOAT64 if image.dtype == FLOAT64 else FLOAT32
    result = np.empty((np.size(ys), np.shape(xs)[-1], image.shape[2]), work)
    given = matrix, lens or (), np.ravel(ys), np.atleast_2d(xs)
    matrix, bend, rows, columns = (np.ascontiguousarray(values, FLOAT64) for values in given)
    _warp(image_of(image), matrix, bend, rows, columns, image_of(_table(width, work)), image_of(result))
    return result.reshape(*np.shape(ys), *result.shape[1:])


@functools.lru_cache(maxsize=8)
def _table(width: float, work: np.dtype) -> np.ndarray:
    """The weights for each fraction of a pixel, of Keys' six-point cubic.

    It is nearly as sharp as Lanczos, and unlike Lanczos it moves a ramp exactly.
    """
    half = math.ceil(_RADIUS * width)
    t = np.abs(np.arange(1 - half, half + 1) - np.arange(_PHASES)[:, None] / _PHASES) / width
    pieces = [16, -28, 0, 12], [-7, 36, -59, 30], [1, -8, 21, -18]
    weights = np.select([t < 1, t < 2, t < 3], [np.polyval(piece, t) for piece in pieces])
    return (weights / weights.sum(axis=1, keepdims=True)).astype(work)


def _taps(position: float, length: int, table: np.ndarray, count: int) -> tuple[int, np.ndarray]:
    """The first pixel that is read along one axis, and the weights."""
    position = min(position - 0.5, length + 1.0) if position > -2 else -2.5  # also for NaN
    pixel, phase = divmod(int((position + 3) * _PHASES + 0.5), _PHASES)
    return pixel - 2 - count // 2, table[phase]


def _sum_columns(
    image: np.ndarray, top: int, left: int, weights: np.ndarray, sums: np.ndarray, count: int, channels: int
) -> None:
    """Sum a square of pixels downwards. Both branches add in the same order, and so give the same bits."""
    height, stride = image.shape
    like = simd.zeros(sums.dtype)
    width = stride // channels
    run = count * channels
    lanes = like.lanes
    first = top * stride + left * channels
    if top >= 0 and 0 <= left <= width - count and first + (count - 1) * stride + run + lanes <= height * stride:
        for x in range(0, run, lanes):
            total = like
            for down in range(count):
                total += simd.load(image, first + down * stride + x, like) * simd.item(weights, down)
            simd.store(sums, x, total)
        return
    for x in range(run):
        column = min(max(left + x // channels, 0), width - 1)
        value = sums.dtype.type(0)
        for down in range(count):
            value += (
                sums.dtype.type(image[min(max(top + down, 0), height - 1), column * channels + x % channels])
                * weights[down]
            )
        sums[x] = value


def _warp_rows(
    image: np.ndarray,
    m: np.ndarray,
    lens: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
    count: int,
    channels: int,
) -> None:
    height = len(image)
    width = image.shape[1] // channels
    for row, y in enumerate(ys):
        for column, x in enumerate(xs[row * len(xs) // len(ys)]):
            # Each position comes from its own coordinates, never from stepping, so that a patch is a crop.
            bent_x, bent_y = x, y
            if len(lens):
                bent_x, bent_y = distorted(lens, x, y)
            source_x, source_y = projected(m, bent_x, bent_y)
            top, down = _taps(source_y, height, table, count)
            left, across = _taps(source_x, width, table, count)
            _sum_columns(image, top, left, down, sums, count, channels)
            for channel in range(channels):
                value = sums.dtype.type(0)
                for tap in range(count):
                    value += simd.item(across, tap) * simd.item(sums, tap * channels + channel)
                out[row, column * channels + channel] = value


@kernel("source.dtype", "target.dtype", "weights.dtype")
def _warp(
    source: Image, m: Doubles2, lens: Doubles1, ys: Doubles1, xs: Doubles2, weights: Image, target: Image
) -> None:
    count = weights.width
    channels = source.channels
    table = weights.rows()
    out = target.rows()
    image = source.rows()
    sums = np.empty(count * channels + simd.REGISTER_BYTES, target.dtype)
    if count == 2 * _RADIUS and channels == 1:  # constants unroll the loops of the usual cases
        _warp_rows(image, m, lens, ys, xs, table, sums, out, 2 * _RADIUS, 1)
    elif count == 2 * _RADIUS and channels == 3:
        _warp_rows(image, m, lens, ys, xs, table, sums, out, 2 * _RADIUS, 3)
    else:
        _warp_rows(image, m, lens, ys, xs, table, sums, out, count, channels)
