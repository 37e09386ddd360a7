"""Where the samples of a resize lie on its source, in exact arithmetic."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srdata._tables.conventions import TENSORFLOW, Axis, Method

SNAPPING = ("nearest", "box")  # the kernels that take whole pixels or leave them


class Grid(NamedTuple):
    """Output pixel i lies at (2·p·i + offset) / (2·q), where source pixel centres are whole and p/q is the spacing."""

    p: int
    q: int
    offset: int

    def numerators(self, count: int) -> np.ndarray:
        return 2 * self.p * np.arange(count, dtype=np.int64) + self.offset


def grid_of(axis: Axis, method: Method) -> Grid:
    if method.grid == "corners":
        # With corner alignment, these two take the corners' spacing but still start half a sample in.
        spreads = method.like in TENSORFLOW and method.kernel == "area"
        hybrid = spreads or (method.like == "torch" and method.antialias)
        if axis.length_out > 1:
            spacing = Fraction(axis.length_in - 1, axis.length_out - 1)
        else:
            spacing = Fraction(axis.length_in if spreads else 0)
        p, q = spacing.as_integer_ratio()
        return Grid(p, q, p - q if hybrid else 0)
    p, q = axis.ratio.as_integer_ratio()
    return Grid(p, q, p - q if method.grid == "center" else 0)


def displacement(axis: Axis, method: Method) -> tuple[Fraction, Fraction] | None:
    """How far from where they should the first and last edge of the output come from, in source pixels.

    None means not at all. A kernel's wobble about the sample position averages to zero, and does not count.
    """
    if method.grid == "center" and method.kernel not in SNAPPING:
        return None
    if _is_pooled(method):
        return None
    p, q, offset = grid_of(axis, method)
    first = Fraction(offset + q - p, 2 * q) + _snap_bias(Grid(p, q, offset), method)
    last = first + Fraction(p, q) * axis.length_out - axis.length_in
    return (first, last) if first or last else None


def _snap_bias(grid: Grid, method: Method) -> Fraction:
    """The mean move that comes from snapping to whole pixels. It is the ties, all broken one way, that cause it."""
    p, q, offset = grid
    if method.kernel == "nearest" and method.grid == "origin":
        return Fraction(1 - q, 2 * q)  # rounds down rather than to the nearest
    if method.kernel not in SNAPPING:
        return Fraction(0)
    half_width = p if method.kernel == "box" and method.antialias and p > q else q
    return Fraction(1, 2 * q) if (offset + half_width) % 2 == 0 else Fraction(0)


def _is_pooled(method: Method) -> bool:
    return method.kernel == "area" and method.like == "torch" and method.grid == "center"


def pooled_ranges(axis: Axis, method: Method) -> tuple[np.ndarray, np.ndarray] | None:
    """The whole pixels that torch's `area` averages, as first and end indices. None for every other method."""
    if not _is_pooled(method):
        return None
    edges = np.arange(axis.length_out + 1, dtype=np.int64) * axis.length_in
    return edges[:-1] // axis.length_out, -(-edges[1:] // axis.length_out)


def single_precision_positions(axis: Axis, method: Method) -> np.ndarray:
    """Sample positions as torch and TensorFlow compute them, counted from the edge on the centre grid."""
    grid = grid_of(axis, method)
    index = np.arange(axis.length_out, dtype=np.float32)
    return (index + np.float32(0.5) if method.grid == "center" else index) * np.float32(grid.p / grid.q)


def nearest_indices(axis: Axis, method: Method) -> np.ndarray:
    """The pixel that each sample takes. Each library's rounding errors decide its ties, so they are reproduced."""
    position: np.ndarray
    if method.like == "torch" or method.like in TENSORFLOW:
        position = single_precision_positions(axis, method).astype(np.float64) + 0.5 * (method.grid == "corners")
    elif method.like in ("pillow", "opencv") and method.grid == "center":
        increments = np.full(axis.length_out, axis.length_in / axis.length_out)
        increments[0] /= 2
        position = np.cumsum(increments)
    elif method.like == "opencv" and method.grid == "origin":
        position = np.arange(axis.length_out) * (1 / float(1 / axis.ratio))
    else:
        grid = grid_of(axis, method)
        position = (grid.numerators(axis.length_out) + (0 if method.grid == "origin" else grid.q)) // (2 * grid.q)
    return np.minimum(position.astype(np.int64), axis.length_in - 1)
