"""Affine warps between an LR plane and an HR plane, and reading HR through one.

A warp says where LR's content comes from, minus where it should, in HR pixels. It has a row for y and one for x, and
a column for each term: the shift at the middle, the drift from edge to edge along that axis, and the skew, which is
the change from edge to edge along the other. Rotation and shear are made of the two skews.
"""

import math
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, Doubles2, Floats2
from srdata._jit.workspace import kernel
from srdata._registration.planes import Kernel, filtered, positions

SHIFT, DRIFT, SKEW = range(3)
Size = tuple[int, ...]


def rotation_warp(extent: np.ndarray, rotation: float, shear: float = 0.0) -> np.ndarray:
    """The warp of a picture of this height and width, turned counterclockwise about its middle. In radians."""
    turns = np.array([shear / 2 + rotation, shear / 2 - rotation])
    return np.column_stack([np.zeros(2), (np.cos(turns[::-1]) - 1) * extent, np.sin(turns) * extent[::-1]])


def angles(warp: np.ndarray, skew_covariance: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Rotation, shear and the standard error of each, in radians."""
    (yy, xx), (yx, xy) = 1 + warp[:, DRIFT] / extent, warp[:, SKEW] / extent[::-1]
    rotation = math.atan2(yx - xy, yy + xx)
    shear = math.atan2(yy * yx + xy * xx, yy * xx - yx * xy)
    gradients = np.array([[0.5, -0.5], [1, 1]]) / extent[::-1]
    return np.array([rotation, shear, *np.sqrt(np.abs(np.diag(gradients @ skew_covariance @ gradients.T)))])


def inside(hr_size: Size, lr_size: Size, spacing: np.ndarray, warp: np.ndarray) -> list[np.ndarray]:
    """The rows and the columns of a rectangle of LR whose content lies within HR."""
    kept = []
    for axis, (shift, drift, skew) in enumerate(warp):
        source = positions(lr_size[axis], spacing[axis], shift, drift)
        kept.append(np.flatnonzero((source > abs(skew) / 2 - 1) & (source < hr_size[axis] - abs(skew) / 2)))
    return kept


def read(plane: np.ndarray, kernels: list[Kernel], size: Size, spacing: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """A plane at `size`, through a kernel for each axis and the warp's shifts and drifts. `skewed` does the rest."""
    tables = (
        kernels[axis].at(positions(size[axis], spacing[axis], *warp[axis, :SKEW]), plane.shape[axis]) for axis in (0, 1)
    )
    return filtered(plane, *tables)


def skewed(plane: np.ndarray, lr_size: Size, spacing: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """An HR plane with the warp's skews applied at its own size. What is left can be read one axis at a time."""
    if not warp[:, SKEW].any():
        return plane
    extent = spacing * lr_size[:2]
    middle = extent / 2 - 0.5 + warp[:, SHIFT]
    down, across = warp[:, SKEW] / (extent + warp[:, DRIFT])[::-1]
    matrix = np.array([[1, down, -down * middle[1]], [across, 1, -across * middle[0]]])
    result = np.empty(plane.shape, FLOAT32)
    _transform(np.ascontiguousarray(plane, FLOAT32), matrix, result)
    return result


def _cubic(a: Any, b: Any, c: Any, d: Any, t: Any) -> Any:
    """Keys' bicubic, a share `t` of the way from `b` to `c`. With a = −0.5 it moves a ramp exactly."""
    half = np.float32(0.5)
    step, before, after = c - b, half * (c - a), half * (d - b)
    bend = before + after - step - step
    return b + t * (before + t * (step - before - bend + t * bend))


def _around(position: float, length: int) -> Any:
    """The four pixels about a position, of which those past an edge repeat it, and how far it lies past the second."""
    last = length - 1
    position = min(position, last) if position > 0 else 0.0
    at = int(position)
    pixels = max(at - 1, 0), at, min(at + 1, last), min(at + 2, last)
    return pixels, np.float32(position - at)


def _along_row(source: Any, row: int, columns: Any, t: Any) -> Any:
    return _cubic(source[row, columns[0]], source[row, columns[1]], source[row, columns[2]], source[row, columns[3]], t)


@kernel()
def _transform(source: Floats2, matrix: Doubles2, target: Floats2) -> None:
    """Each pixel (y, x) of the target is the source at matrix · (y, x, 1)."""
    for y in range(target.shape[0]):
        for x in range(target.shape[1]):
            rows, down = _around(matrix[0, 0] * y + matrix[0, 1] * x + matrix[0, 2], source.shape[0])
            columns, across = _around(matrix[1, 0] * y + matrix[1, 1] * x + matrix[1, 2], source.shape[1])
            target[y, x] = _cubic(
                _along_row(source, rows[0], columns, across),
                _along_row(source, rows[1], columns, across),
                _along_row(source, rows[2], columns, across),
                _along_row(source, rows[3], columns, across),
                down,
            )
