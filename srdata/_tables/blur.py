"""Blur kernels. Each has odd sides, sums to 1, and is indexed [y, x] with y downwards."""

import math

import numpy as np

from srdata._base.arrays import Doubles2
from srdata._jit.workspace import kernel
from srdata._tables import kernels

_NEGLIGIBLE = 1e-8  # of a kernel's sum, so below what float32 resolves
SMALLEST_SIGMA = 1e-3  # acts as zero, without a division by it


@kernel()
def bell(profile: str, size: tuple[int, int], sigma_x: float, sigma_y: float, angle: float, beta: float) -> Doubles2:
    """exp(-q^β / 2), or 1 / (1 + q^β) for a `plateau`, where q is the squared distance in sigmas."""
    height, width = size
    weights = np.empty(size)
    cos = math.cos(math.radians(angle))
    sin = math.sin(math.radians(angle))
    along = 1 / max(sigma_x, SMALLEST_SIGMA)
    across = 1 / max(sigma_y, SMALLEST_SIGMA)
    for row in range(height // 2 + 1):
        for column in range(width):
            y, x = row - height // 2, column - width // 2
            squared = ((x * cos + y * sin) * along) ** 2 + ((y * cos - x * sin) * across) ** 2
            power = squared if beta == 1 else squared**beta
            weight = 1 / (1 + power) if profile == "plateau" else math.exp(-0.5 * power) if power < 80 else 0.0
            weights[row, column] = weights[height - 1 - row, width - 1 - column] = weight
    return _normalised(weights)


@kernel()
def sinc(side: int, cutoff: float) -> Doubles2:
    """The ideal circular low-pass filter, cut off at `cutoff` radians a pixel, without a window."""
    weights = np.empty((side, side))
    middle = side // 2
    # Bessel's J1(x)/x is an integral over a quarter turn, which the midpoint rule gets right to float32's precision.
    cosines = np.empty(int(cutoff * middle * math.sqrt(2) / 3) + 6)
    for point in range(len(cosines)):
        cosines[point] = math.cos((point + 0.5) * (math.pi / 2 / len(cosines)))
    for y in range(middle + 1):
        for x in range(y + 1):
            phase = cutoff * math.sqrt(x * x + y * y)
            weight = 0.0
            for cosine in cosines:
                weight += math.cos(phase * cosine) * (1 - cosine**2)
            for dy, dx in ((y, x), (y, -x), (-y, x), (-y, -x)):
                weights[middle + dy, middle + dx] = weights[middle + dx, middle + dy] = weight
    return _normalised(weights)


@kernel()
def line(length: float, angle: float) -> Doubles2:
    """A straight streak through the centre, one pixel wide, with soft edges."""
    middle = math.ceil(length / 2) + 1
    weights = np.empty((2 * middle + 1, 2 * middle + 1))
    cos = math.cos(math.radians(angle))
    sin = math.sin(math.radians(angle))
    for y in range(-middle, middle + 1):
        for x in range(-middle, middle + 1):
            along, across = abs(x * cos + y * sin), abs(y * cos - x * sin)
            weights[middle + y, middle + x] = _share(length / 2 + 0.5 - along) * _share(1 - across)
    return _normalised(weights)


@kernel()
def disk(radius: float) -> Doubles2:
    """A disk with a soft edge one pixel wide."""
    middle = math.ceil(radius)
    weights = np.empty((2 * middle + 1, 2 * middle + 1))
    for y in range(-middle, middle + 1):
        for x in range(-middle, middle + 1):
            weights[middle + y, middle + x] = _share(radius + 0.5 - math.sqrt(x * x + y * y))
    return _normalised(weights)


def measured(weights: np.ndarray) -> np.ndarray:
    """A point-spread function as it is, anchored on its middle, or on the pixel after the middle of an even side."""
    return _normalised(np.pad(weights, [(0, 1 - side % 2) for side in weights.shape]))


def centroid(kernel: np.ndarray) -> tuple[float, float]:
    """The (y, x) offset of a kernel's centre of mass from its anchor."""
    return float(kernel.sum(axis=1) @ _offsets(len(kernel))), float(kernel.sum(axis=0) @ _offsets(kernel.shape[1]))


def recentred(kernel: np.ndarray) -> np.ndarray:
    """The kernel moved so that its centroid is on its anchor.

    Keys' cubic reproduces parabolas, so unlike a bilinear move this one leaves the kernel's width as it was.
    """
    moves = []
    for side, offset in zip(kernel.shape, centroid(kernel), strict=True):
        wider = side + 2 * (math.ceil(abs(offset)) + 2)
        moves.append(kernels.evaluate("bicubic", _offsets(wider)[:, None] - (_offsets(side) - offset)))
    return _normalised(moves[0] @ kernel @ moves[1].T)


def _offsets(side: int) -> np.ndarray:
    return np.arange(-(side // 2), side // 2 + 1, dtype=np.float64)


def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@kernel()
def _normalised(weights: Doubles2) -> Doubles2:
    """Scale to sum 1, and drop the negligible weights, which would only cost time."""
    height, width = weights.shape
    total = 0.0
    for y in range(height):
        total += sum(weights[y])
    rows = height // 2
    columns = width // 2
    least = _NEGLIGIBLE / max(height, width)
    for y in range(height):
        for x in range(width):
            weights[y, x] /= total
            if abs(weights[y, x]) > least:
                rows = min(rows, y, height - 1 - y)
                columns = min(columns, x, width - 1 - x)
            else:
                weights[y, x] = 0
    return weights[rows : height - rows, columns : width - columns]
