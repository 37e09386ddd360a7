"""A warp takes a point (x, y) of LR to the point of HR that it shows. Pixel i covers [i, i+1)."""

import math
from typing import NamedTuple

import numpy as np

from srdata._plan.geometry import Box
from srdata._tables.warp import Lens, distorted, projected

Shape = tuple[int, ...]

# The terms of a warp. Each is counted in the HR pixels by which it moves a corner of the view.
X, Y, ZOOM, ROTATION, STRETCH, SHEAR, TILT_X, TILT_Y, K1, K2, P1, P2 = range(12)
TERM_COUNT = 12

_OVERHANG = 0.25  # HR pixels. It lets a pair that was aligned keep its size, and no pixel's centre leaves HR
_EDGE_POINTS = 17  # at which the side of a box is followed, since a lens bends it


class Warp(NamedTuple):
    """The terms describe a lens and then a homography, both about the middle of the view that HR and LR share."""

    terms: np.ndarray
    middle: np.ndarray  # (x, y) in LR
    radius: float  # LR pixels from there to a corner
    hr_radius: float  # the same in HR pixels, roughly

    @classmethod
    def of(cls, matrix: np.ndarray, view: Box) -> "Warp":
        """The warp of an affine matrix."""
        middle = corners(view).mean(axis=1)
        radius = max(math.hypot(*sides(view)) / 2, 1)
        (xx, xy), (yx, yy) = linear = matrix[:2, :2] * radius
        terms = np.zeros(TERM_COUNT)
        terms[[X, Y]] = projected(matrix, *middle)
        terms[[ZOOM, ROTATION, STRETCH, SHEAR]] = (xx + yy) / 2, (yx - xy) / 2, (xx - yy) / 2, (yx + xy) / 2
        return cls(terms, middle, radius, math.sqrt(abs(np.linalg.det(linear))))

    @property
    def linear(self) -> np.ndarray:
        """The 2×2 matrix that takes a small step at the middle of the view to HR."""
        zoom, rotation, stretch, shear = self.terms[ZOOM : SHEAR + 1] / self.radius
        return np.array([[zoom + stretch, shear - rotation], [shear + rotation, zoom - stretch]])

    @property
    def zoom(self) -> float:
        """The HR pixels to an LR pixel, at the middle of the view."""
        return math.sqrt(abs(np.linalg.det(self.linear)))

    @property
    def matrix(self) -> np.ndarray:
        centred = np.eye(3)
        centred[:2, :2] = self.linear
        centred[2, :2] = self.terms[[TILT_X, TILT_Y]] / (self.hr_radius * self.radius)
        matrix = scaling(1, *self.terms[[X, Y]]) @ centred @ scaling(1, *-self.middle)
        return matrix / matrix[2, 2]

    @property
    def lens(self) -> Lens | None:
        coefficients = self.terms[K1:] / self.hr_radius
        return Lens._make([*self.middle.tolist(), self.radius, *coefficients.tolist()]) if coefficients.any() else None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The first axis of `points` is x and y."""
        x, y = points
        if lens := self.lens:
            x, y = distorted(np.array(lens), x, y)
        return np.array(projected(self.matrix, x, y))

    def moved(self, change: np.ndarray) -> "Warp":
        return self._replace(terms=self.terms + change)

    def shifted(self, x: float, y: float) -> "Warp":
        """The warp that reads HR so many pixels further right and down."""
        return self.moved(np.pad([x, y], (0, TERM_COUNT - 2)))

    def moves(self, points: np.ndarray) -> np.ndarray:
        """How far each term moves each point in HR, to first order, as (point, axis, term)."""
        u, v = (points.reshape(2, -1) - self.middle[:, None]) / self.radius
        zero = np.zeros_like(u)
        one = np.ones_like(u)
        square = u * u + v * v
        affine = [[one, zero, u, -v, u, v], [zero, one, v, u, -v, u]]
        bends = [
            [-u * u, -u * v, u * square, u * square**2, 2 * u * v, square + 2 * u * u],
            [-u * v, -v * v, v * square, v * square**2, square + 2 * v * v, 2 * u * v],
        ]
        in_hr = np.tensordot(self.linear * (self.radius / self.hr_radius), np.array(bends), 1)
        return np.concatenate([np.array(affine), in_hr], axis=1).transpose(2, 0, 1)


def scaling(factor: float | np.ndarray, x: float = 0, y: float = 0) -> np.ndarray:
    """The matrix that multiplies by one factor, or by one for x and one for y, and then moves."""
    across, down = np.broadcast_to(factor, 2)
    return np.array([[across, 0, x], [0, down, y], [0, 0, 1]], float)


def whole(shape: Shape) -> Box:
    return 0, shape[0], 0, shape[1]


def sides(box: Box) -> tuple[int, int]:
    return max(box[1] - box[0], 0), max(box[3] - box[2], 0)


def corners(box: Box) -> np.ndarray:
    top, bottom, left, right = box
    return np.array([[left, right, left, right], [top, top, bottom, bottom]], float)


def outer_box(matrix: np.ndarray, hr_shape: Shape, lr_shape: Shape, margin: float = 0) -> Box:
    """The part of LR about all that HR shows."""
    x, y = projected(np.linalg.inv(matrix), *corners(whole(hr_shape)))
    edges = [y.min() - margin, y.max() + margin, x.min() - margin, x.max() + margin]
    top, bottom, left, right = map(round, np.clip(edges, 0, np.repeat(lr_shape[:2], 2)).tolist())
    return top, bottom, left, right


def view_of(warp: Warp, hr_shape: Shape, lr_shape: Shape) -> Box:
    """As `outer_box`, with room for what the lens moves."""
    return outer_box(warp.matrix, hr_shape, lr_shape, 3 * np.abs(warp.terms[K1:]).sum() / warp.zoom)


def shared_box(warp: Warp, hr_shape: Shape, lr_shape: Shape) -> Box:
    """A large part of LR that HR shows all of. It may be empty."""
    top, bottom, left, right = view_of(warp, hr_shape, lr_shape)
    while top < bottom and left < right:
        x, y = warp(_outline((top, bottom, left, right)))
        beyond = np.array([-y.min(), y.max() - hr_shape[0], -x.min(), x.max() - hr_shape[1]]) > _OVERHANG
        if not beyond.any():
            break
        top, bottom, left, right = (beyond * (1, -1, 1, -1) + (top, bottom, left, right)).tolist()
    return top, bottom, left, right


def _outline(box: Box) -> np.ndarray:
    points = corners(box)
    return np.linspace(points[:, [0, 2, 0, 1]], points[:, [1, 3, 2, 3]], _EDGE_POINTS, axis=2).reshape(2, -1)
