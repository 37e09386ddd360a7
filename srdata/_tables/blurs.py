"""Blur kernels. Each has odd sides, sums to 1, and is indexed [y, x] with y downwards."""

import functools
import math

import numpy as np

from srdata._tables import kernels

NEGLIGIBLE = 1e-8  # of a kernel's sum, so below what float32 resolves
SMALLEST_SIGMA = 1e-3  # acts as zero, without a division by it


def gaussian_line(side: int, sigma: float) -> np.ndarray:
    """One axis of an isotropic Gaussian, as a single row."""
    return _normalised(np.exp(-0.5 * (_offsets(side) / max(sigma, SMALLEST_SIGMA)) ** 2)[None])


def bell(profile: str, side: int, sigma_x: float, sigma_y: float, angle: float, beta: float) -> np.ndarray:
    """exp(-q^β / 2), or 1 / (1 + q^β) for a `plateau`, where q is the squared distance in sigmas."""
    along, across = _rotated(side, angle)
    squared = (along / max(sigma_x, SMALLEST_SIGMA)) ** 2 + (across / max(sigma_y, SMALLEST_SIGMA)) ** 2
    power = squared**beta
    return _normalised(1 / (1 + power) if profile == "plateau" else np.exp(-0.5 * power))


def sinc(side: int, cutoff: float) -> np.ndarray:
    """The ideal circular low-pass filter, cut off at `cutoff` radians a pixel, without a window."""
    radii, index = _radii(side)
    phase = cutoff * radii
    # Bessel's J1(x)/x as an integral over a quarter turn, which the midpoint rule gets right to float64 precision.
    points = int(phase[-1] / 3) + 12
    angles = (np.arange(points) + 0.5) * (math.pi / 2 / points)
    return _normalised((np.cos(phase[:, None] * np.cos(angles)) * np.sin(angles) ** 2).sum(axis=1)[index])


def line(length: float, angle: float) -> np.ndarray:
    """A straight streak through the centre, one pixel wide, with soft edges."""
    along, across = _rotated(2 * math.ceil(length / 2) + 3, angle)
    return _normalised(np.clip(length / 2 + 0.5 - np.abs(along), 0, 1) * np.clip(1 - np.abs(across), 0, 1))


def disk(radius: float) -> np.ndarray:
    """A disk with a soft edge one pixel wide."""
    radii, index = _radii(2 * math.ceil(radius) + 1)
    return _normalised(np.clip(radius + 0.5 - radii, 0, 1)[index])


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


@functools.lru_cache(maxsize=32)
def _offsets(side: int) -> np.ndarray:
    return np.arange(-(side // 2), side // 2 + 1, dtype=np.float64)


def _rotated(side: int, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    x = _offsets(side)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos + x[:, None] * sin, x[:, None] * cos - x * sin


@functools.lru_cache(maxsize=32)
def _radii(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct distances from the centre, and which of them each position has."""
    x = _offsets(side)
    radii, index = np.unique(np.hypot(x, x[:, None]), return_inverse=True)
    return radii, index.reshape(side, side)


def _normalised(kernel: np.ndarray) -> np.ndarray:
    """Scale to sum 1, and drop the negligible weights, which would only cost time."""
    kernel = kernel / kernel.sum()
    kept = np.abs(kernel) > NEGLIGIBLE / max(kernel.shape)
    if kept.all():
        return kernel
    rows, columns = (int((used | used[::-1]).argmax()) for used in (kept.any(axis=1), kept.any(axis=0)))
    return (kernel * kept)[rows : len(kernel) - rows, columns : kernel.shape[1] - columns]
