"""Where a warp reads its source: through a lens, and then a homography. Pixel i covers [i, i+1).

Compiled code calls these functions with numbers, and Python with arrays.
"""

from typing import NamedTuple, TypeVar

import numpy as np

Coordinate = TypeVar("Coordinate", float, np.ndarray)


class Lens(NamedTuple):
    """Brown and Conrady's distortion about the point (x, y), with distances counted in units of `radius`.

    `k1` and `k2` are the radial coefficients, and `p1` and `p2` the tangential ones, as OpenCV names them.
    """

    x: float
    y: float
    radius: float
    k1: float
    k2: float
    p1: float
    p2: float

    def scaled(self, factor: float) -> "Lens":
        """The same lens on a grid that is `factor` times as fine."""
        return self._replace(x=self.x * factor, y=self.y * factor, radius=self.radius * factor)


def distorted(lens: np.ndarray, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
    """`lens` holds the fields of a Lens."""
    radius, k1, k2, p1, p2 = lens[2], lens[3], lens[4], lens[5], lens[6]
    u = (x - lens[0]) * (1 / radius)
    v = (y - lens[1]) * (1 / radius)
    square = u * u + v * v
    outward = square * (k1 + k2 * square) + 2 * (p2 * u + p1 * v)
    return x + radius * (u * outward + p2 * square), y + radius * (v * outward + p1 * square)


def projected(matrix: np.ndarray, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
    depth = 1 / (matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2])
    across = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
    down = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
    return across * depth, down * depth
