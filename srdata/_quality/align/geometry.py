"""Matrices that take (x, y, 1) in LR to HR, where pixel i covers [i, i+1), and planes at any size."""

import math

import numpy as np

from srdata._plan.geometry import Box
from srdata._registration.planes import Kernel, filtered, positions
from srdata._registration.warps import Size

_OVERHANG = 0.25  # HR pixels. It lets a pair that was aligned keep its size, and no pixel's centre leaves HR


class Pyramid:
    """A plane, and smaller copies of it. Each is smaller by exactly its factor, counted from the top left."""

    def __init__(self, plane: np.ndarray) -> None:
        self.shape, self._copies = plane.shape, {1.0: plane}

    def at(self, factor: float) -> np.ndarray:
        if factor not in self._copies:
            base = 2.0 ** max(0, math.ceil(math.log2(factor)) - 2)
            plane, rest = self.at(base), factor / base
            kernel = Kernel("bicubic", max(rest, 1))
            tables = (kernel.at(positions(max(1, int(side / rest)), rest), side) for side in plane.shape)
            self._copies[factor] = filtered(plane, *tables)
        return self._copies[factor]


def scaling(factor: float, x: float = 0, y: float = 0) -> np.ndarray:
    """Multiply, and then move by x and y."""
    return np.array([[factor, 0, x], [0, factor, y], [0, 0, 1]], float)


def mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points are columns of x and y."""
    moved = matrix[:, :2] @ points + matrix[:, 2:]
    return moved[:2] / moved[2]


def corners(box: tuple[float, ...]) -> np.ndarray:
    top, bottom, left, right = box
    return np.array([[left, right, left, right], [top, top, bottom, bottom]], float)


def middle(box: Box) -> np.ndarray:
    return corners(box).mean(axis=1, keepdims=True)


def zoom_of(matrix: np.ndarray, box: Box) -> float:
    """The HR pixels to an LR pixel, in the middle of this part of LR."""
    return math.sqrt(abs(np.linalg.det(matrix) / (matrix[2] @ [*middle(box)[:, 0], 1]) ** 3))


def outer_box(matrix: np.ndarray, hr_size: Size, lr_size: Size) -> Box:
    """The part of LR about all that HR shows."""
    x, y = mapped(np.linalg.inv(matrix), corners((0, hr_size[0], 0, hr_size[1])))
    edges = np.clip([y.min(), y.max(), x.min(), x.max()], 0, np.repeat(lr_size[:2], 2))
    top, bottom, left, right = map(round, edges.tolist())
    return top, bottom, left, right


def shared_box(matrix: np.ndarray, hr_size: Size, lr_size: Size) -> Box:
    """A large part of LR that HR shows all of. It may be empty."""
    top, bottom, left, right = outer_box(matrix, hr_size, lr_size)
    while top < bottom and left < right:
        x, y = mapped(matrix, corners((top, bottom, left, right)))
        beyond = np.array([-y.min(), y.max() - hr_size[0], -x.min(), x.max() - hr_size[1]]) > _OVERHANG
        if not beyond.any():
            break
        top, bottom, left, right = (beyond * (1, -1, 1, -1) + (top, bottom, left, right)).tolist()
    return top, bottom, left, right


def sides(box: Box) -> tuple[int, int]:
    return max(box[1] - box[0], 0), max(box[3] - box[2], 0)
