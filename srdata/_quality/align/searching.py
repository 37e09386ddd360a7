"""Finding the zoom, the place and the turn roughly, whatever the two fields of view."""

import math
from collections.abc import Iterator

import numpy as np

from srdata._quality.align.geometry import Pyramid, scaling
from srdata._registration.planes import Kernel, filtered
from srdata._registration.warps import rotation_warp, skewed

MOST_ZOOM = 10
_ZOOM_STEP = 1.05
_SIDE = 40  # of the smaller view while it is searched for. Half a step of zoom or angle moves its edge by a pixel
_ANGLES = (0,), (-5, 5, -10, 10, -15, 15)  # degrees; the second round is tried only if the first fails
_LEAST_OVERLAP = 0.4  # of the smaller view
_TRIED = 3  # starts from each round


def starts(hr: Pyramid, lr: Pyramid, scale: int | None) -> Iterator[np.ndarray]:
    """Matrices that may be right to a fortieth of the shared view, the cheapest and likeliest first."""
    ratio = math.sqrt(math.prod(hr.shape) / math.prod(lr.shape))
    for zoom in dict.fromkeys([ratio, scale or ratio]):
        yield _placed(hr, lr, zoom, 0)[1]
    most = max(MOST_ZOOM, 1.5 * ratio, 1.5 * (scale or 1))
    zooms = _ZOOM_STEP ** np.arange(-2, math.log(most, _ZOOM_STEP) + 1)
    for angles in _ANGLES:
        tried = [_placed(hr, lr, zoom, math.radians(angle)) for zoom in zooms for angle in angles]
        tried.sort(key=lambda each: -each[0])
        yield from (matrix for _, matrix in tried[:_TRIED])


def _placed(hr: Pyramid, lr: Pyramid, zoom: float, angle: float) -> tuple[float, np.ndarray]:
    """How well the two agree at this zoom and angle where they agree best, and that matrix."""
    shared = np.minimum(np.divide(hr.shape, zoom), lr.shape)
    # Neighbouring zooms share one size of LR, which is the larger plane as a rule.
    factor = 2 ** max(0, round(3 * math.log2(math.sqrt(shared.prod()) / _SIDE)) / 3)
    moved, fixed = _detail(hr.at(factor * zoom)), _detail(lr.at(factor))
    turn = np.eye(3)
    if angle:
        height, width = moved.shape
        skews = rotation_warp(np.array(moved.shape), angle)
        moved, slope = skewed(moved, moved.shape, np.ones(2), skews), math.tan(angle)
        turn[:2] = [1, -slope, slope * height / 2], [slope, 1, -slope * width / 2]
    score, y, x = _best_offset(fixed, moved)
    return score, scaling(factor * zoom) @ turn @ scaling(1, -x, -y) @ scaling(1 / factor)


def _detail(plane: np.ndarray) -> np.ndarray:
    """Edges, with their contrast evened out, so that neither the light nor one bold object decides."""
    blur = [Kernel("normal", 2).at(np.arange(side), side) for side in plane.shape]
    detail = plane - filtered(plane, *blur)
    energy = filtered(detail**2, *blur)
    return detail / np.sqrt(energy + 0.3 * energy.mean() + 1e-12)


def _best_offset(fixed: np.ndarray, moved: np.ndarray) -> tuple[float, int, int]:
    """The evidence for the best place of `moved`'s top left corner on `fixed`, and that place."""
    lengths = list(zip(fixed.shape, moved.shape, strict=True))
    size = [-(-(a + b) // 16) * 16 for a, b in lengths]
    products = np.fft.irfft2(np.fft.rfft2(fixed, size) * np.fft.rfft2(moved, size).conj(), size)
    ys, xs = (np.arange(1 - b, a) for a, b in lengths)
    area = np.outer(*(np.minimum(at + b, a) - np.maximum(at, 0) for at, (a, b) in zip((ys, xs), lengths, strict=True)))
    energy = _window_sums(fixed**2, ys, xs, moved.shape) * _window_sums(moved**2, -ys, -xs, fixed.shape)
    share = area / area.max()
    correlation = products[ys][:, xs] / np.sqrt(np.abs(energy) + 1e-3 * area**2)
    scores = np.where(share >= _LEAST_OVERLAP, correlation * np.sqrt(area), -np.inf)
    y, x = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores[y, x]), int(ys[y]), int(xs[x])


def _window_sums(plane: np.ndarray, ys: np.ndarray, xs: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The sum within a window of `size` from each corner on."""
    for first, side in zip((ys, xs), size, strict=True):
        sums = np.zeros((len(plane) + 1, plane.shape[1]))
        np.cumsum(plane, axis=0, out=sums[1:])
        plane = (sums.take(first + side, axis=0, mode="clip") - sums.take(first, axis=0, mode="clip")).T
    return plane
