"""The commonest blur kernels, for a device, made by compiled code.

`_tables.blurs` defines them, and the CPU keeps to that: a compiled `exp` may differ from NumPy's in the last bit.
"""

import math
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._jit.compiler import inlined, kernel, writes
from srdata._jit.language import types
from srdata._tables.blurs import NEGLIGIBLE, SMALLEST_SIGMA


def bell(profile: str, size: tuple[int, int], sigma_x: float, sigma_y: float, angle: float, beta: float) -> np.ndarray:
    weights = np.empty(size, FLOAT32)
    return _trimmed(weights, *_bell()(weights, profile == "plateau", sigma_x, sigma_y, math.radians(angle), beta))


def sinc(side: int, cutoff: float) -> np.ndarray:
    weights = np.empty((side, side), FLOAT32)
    return _trimmed(weights, *_sinc()(weights, np.empty((2, side + 12)), cutoff))


def _trimmed(weights: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return weights[rows : len(weights) - rows, columns : weights.shape[1] - columns] if rows or columns else weights


@inlined
def _normalise(weights: Any) -> Any:
    """Returns the rows and the columns at each edge that hold only negligible weights."""
    (height, width), total = weights.shape, 0.0
    for weight in weights.flat:
        total += weight
    rows, columns, least = height, width, NEGLIGIBLE / max(height, width)
    for y in range(height):
        for x in range(width):
            weights[y, x] *= 1 / total
            if abs(weights[y, x]) > least:
                rows, columns = min(rows, y), min(columns, x)
    return rows, columns


@kernel(lambda: (writes(FLOAT32), types.boolean, *[types.float64] * 4))
def _bell(weights: Any, is_plateau: bool, sigma_x: float, sigma_y: float, angle: float, beta: float) -> Any:
    (height, width), cos, sin = weights.shape, math.cos(angle), math.sin(angle)
    along, across = 1 / max(sigma_x, SMALLEST_SIGMA), 1 / max(sigma_y, SMALLEST_SIGMA)
    for row in range(height // 2 + 1):
        for column in range(width):
            y, x = row - height // 2, column - width // 2
            power = ((x * cos + y * sin) * along) ** 2 + ((y * cos - x * sin) * across) ** 2
            power = power if beta == 1 else power**beta
            weight = 1 / (1 + power) if is_plateau else math.exp(-0.5 * power) if power < 60 else 0.0
            weights[row, column] = weights[height - 1 - row, width - 1 - column] = weight
    return _normalise(weights)


@kernel(lambda: (writes(FLOAT32), writes(np.float64), types.float64))
def _sinc(weights: Any, scratch: Any, cutoff: float) -> Any:
    middle = len(weights) // 2
    points = int(cutoff * middle * math.sqrt(2) / 3) + 6  # enough for float32
    for point in range(points):
        scratch[0, point] = math.cos((point + 0.5) * (math.pi / 2 / points))
        scratch[1, point] = 1 - scratch[0, point] ** 2
    for y in range(middle + 1):
        for x in range(y + 1):
            phase, weight = cutoff * math.sqrt(x * x + y * y), 0.0
            for point in range(points):
                weight += math.cos(phase * scratch[0, point]) * scratch[1, point]
            for dy, dx in ((y, x), (y, -x), (-y, x), (-y, -x)):
                weights[middle + dy, middle + dx] = weights[middle + dx, middle + dy] = weight
    return _normalise(weights)
