"""From a resize and its options to the passes that carry it out."""

import functools
import math
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import UINT8
from srdata._base.limits import check_enlargement, check_pixels
from srdata._tables import grids, kernels
from srdata._tables.conventions import TENSORFLOW, Axis, Method
from srdata._tables.fourier import fourier_taps
from srdata._tables.taps import Taps

PILLOW_WEIGHT_BITS = 22
_TENSORFLOW_CUBIC_STEPS = 1024


class Pass(NamedTuple):
    """A weighted sum along one axis."""

    axis: int  # 0 for the height, 1 for the width
    taps: Taps
    exact: bool  # summed in integers or float64, since a rounding depends on it; otherwise in the image's floats
    rounds: bool  # its result is rounded half up and clipped


def passes(height: Axis, width: Axis, method: Method, dtype: np.dtype) -> tuple[Pass, ...]:
    """The passes of a resize of a `dtype` image, in order. An axis that does not change has none."""
    return (_large_passes if method.kernel == kernels.FOURIER else _small_passes)(height, width, method, dtype)


def axis_taps(axis: Axis, method: Method) -> Taps:
    return (_large_taps if method.kernel == kernels.FOURIER else _small_taps)(axis, method)


def _passes(height: Axis, width: Axis, method: Method, dtype: np.dtype) -> tuple[Pass, ...]:
    rounding = "never" if dtype.kind == "f" else method.rounding
    lost = height.length_in - height.length_out, width.length_in - width.length_out
    order = (0, 1) if is_height_first(lost, height.ratio >= width.ratio, method.like, rounding) else (1, 0)
    between = (width.length_in, height.length_out) if order[0] == 0 else (width.length_out, height.length_in)
    if math.prod(between) > max(height.length_in * width.length_in, height.length_out * width.length_out):
        check_pixels("The image between the two passes of the resize", *between[::-1])
    for axis in (height, width):
        check_enlargement(axis.length_in, axis.length_out)
    tables = [axis_taps(height, method), axis_taps(width, method)]
    if method.like == "pillow" and rounding == "each" and dtype == UINT8:
        tables = [table.rounded(PILLOW_WEIGHT_BITS) for table in tables]
    return arrange([(axis, tables[axis]) for axis in order], rounding)


def arrange(tables: list[tuple[int, Taps]], rounding: str) -> tuple[Pass, ...]:
    tables = [(axis, taps) for axis, taps in tables if not taps.is_identity]
    exact = rounding != "never"
    return tuple(
        Pass(axis, taps, exact, rounds=exact and (rounding == "each" or axis == tables[-1][0])) for axis, taps in tables
    )


def is_height_first(lost: tuple[int, int], height_shrinks_most: bool, like: str, rounding: str) -> bool:
    lost_rows, lost_columns = lost
    if rounding != "each":
        return lost_rows > 0  # the order hardly shows, so the dearer pass along the width gets the fewer rows
    if like == "pillow":
        return lost_rows > max(0, 2 * lost_columns)
    return like != "torch" and height_shrinks_most


# The table of `fourier` is as large as an image, so only a few are kept.
_small_passes, _large_passes = (functools.lru_cache(count)(_passes) for count in (256, 4))
_large_taps = functools.lru_cache(8)(fourier_taps)


@functools.lru_cache(maxsize=512)
def _small_taps(axis: Axis, method: Method) -> Taps:
    if method.kernel == "nearest":
        return Taps(axis.length_in, grids.nearest_indices(axis, method), np.ones((axis.length_out, 1)))
    if pooled := grids.pooled_ranges(axis, method):
        first, end = pooled
        weights = (np.arange((end - first).max()) < (end - first)[:, None]).astype(np.float64)
    elif method.like in TENSORFLOW and method.kernel == "bicubic" and not method.antialias:
        first, weights = _stepped_cubic(axis, method)
    elif method.like == "pillow" and method.kernel == "box" and method.grid == "center":
        first, weights = _pillow_box(axis, method)
    elif method.like == "tensorflow" and method.kernel == "gaussian" and method.grid == "center":
        first, weights = _tensorflow_gaussian(axis, method)
    else:
        first, weights = _exact(axis, method)
    return Taps.bordered(axis.length_in, first, weights, method.border)


def _exact(axis: Axis, method: Method) -> tuple[np.ndarray, np.ndarray]:
    # Distances are whole multiples of 1/(2q), so that ties are true ties and the table is exactly symmetric.
    p, q, _ = grid = grids.grid_of(axis, method)
    overlap = method.kernel == "area" and p > 0
    unit = p if method.antialias and p > q else q
    radius = p + q if overlap else round(2 * kernels.RADIUS[method.kernel] * unit)
    position = grid.numerators(axis.length_out)
    first = (position - radius) // (2 * q) + 1
    distance = 2 * q * first - position + np.arange(0, 2 * radius, 2 * q)[:, None]
    if overlap:
        return first, np.minimum(np.maximum(radius - np.abs(distance), 0.0), 2 * min(p, q)).T
    kernel = "box" if method.kernel == "area" else method.kernel
    return first, kernels.evaluate(kernel, distance / (2 * unit), method.cubic).T


def _stepped_cubic(axis: Axis, method: Method) -> tuple[np.ndarray, np.ndarray]:
    """TensorFlow looks its plain bicubic up in a table, by the rounded fraction of the position."""
    position = grids.single_precision_positions(axis, method) - np.float32(0.5 if method.grid == "center" else 0)
    whole = np.floor(position)
    fraction = np.rint((position - whole) * _TENSORFLOW_CUBIC_STEPS).astype(np.float64) / _TENSORFLOW_CUBIC_STEPS
    return whole.astype(np.int64) - 1, kernels.evaluate("bicubic", np.arange(-1, 3) - fraction[:, None], method.cubic)


# These two kernels jump at their edge, so the library's own rounding errors decide whether a tap there counts.


def _pillow_box(axis: Axis, method: Method) -> tuple[np.ndarray, np.ndarray]:
    spacing = axis.length_in / axis.length_out
    width = max(spacing, 1.0) if method.antialias else 1.0
    centre = ((np.arange(axis.length_out) + 0.5) * spacing)[:, None]
    index = (centre - width / 2 + 0.5).astype(np.int64) + np.arange(int(width) + 2)
    weights = kernels.evaluate("box", (index - centre + 0.5) * (1 / width)) * (
        index < np.floor(centre + width / 2 + 0.5)
    )
    weights[~weights.any(axis=1), 0] = 1  # where rounding errors leave a sample no pixel at all
    return index[:, 0], weights


def _tensorflow_gaussian(axis: Axis, method: Method) -> tuple[np.ndarray, np.ndarray]:
    one, half = np.float32(1), np.float32(0.5)
    spacing = one / (np.float32(axis.length_out) / np.float32(axis.length_in))
    width = max(spacing, one) if method.antialias else one
    centre = ((np.arange(axis.length_out, dtype=np.float32) + half) * spacing)[:, None]
    radius = np.float32(kernels.RADIUS["gaussian"]) * width
    index = np.ceil(centre - radius - half).astype(np.int64) + np.arange(int(2 * radius) + 2)
    distance = (index.astype(np.float32) + half - centre) * (one / width)
    return index[:, 0], kernels.evaluate("gaussian", distance.astype(np.float64)) * (index <= centre + radius - half)
