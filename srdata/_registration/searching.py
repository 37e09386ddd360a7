"""Finding a warp roughly, so that the fit starts near the right optimum."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srdata._cpu.warp import warp as read
from srdata._plan.geometry import Box
from srdata._registration.planes import Kernel, filtered
from srdata._registration.tiles import Planes
from srdata._registration.warps import Warp, outer_box, scaling, sides
from srdata._tables.taps import Taps

_MOST_ZOOM = 10
_ZOOM_STEP = 1.05
_SIDE = 40  # of the smaller view while it is searched for. Half a step of zoom or angle moves its edge by a pixel
_FINE_SIDE = 192  # for pictures that have no broad shapes
_ANGLES = -5, 5, -10, 10, -15, 15  # degrees
_LEAST_OVERLAP = 0.4  # of the smaller view
_TRIED = 3  # starts from each round
_SAMPLES = 40  # along each axis
_FURTHEST = 8  # HR pixels


class Start(NamedTuple):
    matrix: np.ndarray
    pixel: float  # it may be right to about so many LR pixels


def starts_at(planes: Planes, zoom: np.ndarray) -> Iterator[Start]:
    """For a zoom along x and y that is known, the likeliest first."""
    yield Start(scaling(zoom), 1)
    yield _placed(planes, zoom, 0)[1]
    yield _placed(planes, zoom, 0, _FINE_SIDE)[1]
    yield from _likeliest(planes, [zoom], _ANGLES)[:2]


def starts_near(planes: Planes, scale: int | None) -> Iterator[Start]:
    """For any zoom and any two fields of view, the cheapest and likeliest first."""
    ratios = np.divide(planes.hr.shape, planes.lr.shape)[::-1]
    ratio = math.sqrt(ratios.prod())
    for zoom in dict.fromkeys([ratio, scale or ratio]):
        yield _placed(planes, np.full(2, zoom), 0)[1]
    most = max(_MOST_ZOOM, 1.5 * ratio, 1.5 * (scale or 1))
    zooms = [np.full(2, zoom) for zoom in _ZOOM_STEP ** np.arange(-2, math.log(most, _ZOOM_STEP) + 1)]
    yield from _likeliest(planes, [ratios, *zooms], (0,))  # the first suits pixels that are not square
    yield from _likeliest(planes, zooms, _ANGLES)


def _likeliest(planes: Planes, zooms: list[np.ndarray], angles: tuple[int, ...]) -> list[Start]:
    tried = [_placed(planes, zoom, math.radians(angle)) for zoom in zooms for angle in angles]
    tried.sort(key=lambda each: -each[0])
    return [start for _, start in tried[:_TRIED]]


def _placed(planes: Planes, zoom: np.ndarray, angle: float, side: int = _SIDE) -> tuple[float, Start]:
    """How well the two agree at this zoom and angle where they agree best, and that place."""
    hr, lr = planes
    shared = np.minimum(hr.shape / zoom[::-1], lr.shape)
    # Neighbouring zooms share one size of LR, which is the larger plane as a rule.
    factor = 2 ** max(0, round(3 * math.log2(math.sqrt(shared.prod()) / side)) / 3)
    moved = _detail(hr.at(*(factor * zoom).tolist()))
    fixed = _detail(lr.at(factor))
    turn = np.eye(3)
    if angle:
        height, width = moved.shape
        turn[:2, :2] = [math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]
        turn = scaling(1, width / 2, height / 2) @ turn @ scaling(1, -width / 2, -height / 2)
        moved = read(moved[..., None], turn, np.arange(height) + 0.5, np.arange(width) + 0.5)[..., 0]
    score, y, x = _best_offset(fixed, moved)
    return score, Start(scaling(factor * zoom) @ turn @ scaling(1, -x, -y) @ scaling(1 / factor), factor)


def _detail(plane: np.ndarray) -> np.ndarray:
    """Edges, with their contrast evened out, so that neither the light nor one bold object decides."""
    blur = list(map(_blur, plane.shape))
    detail = plane - filtered(plane, *blur)
    energy = filtered(detail**2, *blur)
    return detail / np.sqrt(energy + 0.3 * energy.mean() + 1e-12)


@functools.lru_cache(maxsize=512)
def _blur(length: int) -> Taps:
    return Kernel("normal", 2).at(np.arange(length), length)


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


def aliased_warp(planes: Planes, near: Warp) -> Warp | None:
    """The warp at which single pixels of HR give LR, if they give it far better than an antialiased HR does.

    In small print, aliasing can outweigh all that is left of the picture at LR's size.
    """
    hr = planes.hr.at(1)
    lr = planes.lr.at(1)
    top, bottom, left, right = view = outer_box(near.matrix, hr.shape, lr.shape)
    if not min(sides(view)):
        return None
    rows, columns = (np.linspace(low, high - 1, _SAMPLES).astype(int) for low, high in ((top, bottom), (left, right)))
    points = np.array(np.meshgrid(columns, rows)) + 0.5
    wanted = lr[np.ix_(rows, columns)]
    zoom = near.zoom
    shrink = round(near.zoom) / 2
    matrix = scaling(1 / shrink) @ near.matrix
    smooth = read(planes.hr.at(shrink)[..., None], matrix, rows + 0.5, columns + 0.5, 2, near.lens)
    best = None
    least = _misfits(smooth.reshape(1, -1), wanted)[0] / 2

    reach = min(math.ceil(zoom), _FURTHEST)
    offsets = np.array(sorted(itertools.product(range(-reach, reach + 1), repeat=2), key=np.linalg.norm))
    # A resizer steps by a whole number of pixels, or from corner to corner.
    steps = np.full(2, round(zoom)), (round(zoom) * np.array(lr.shape[::-1]) - 1) / (np.array(lr.shape[::-1]) - 1)
    for warp in (*(_on_pixels(near, step, view) for step in steps), near):
        x, y = np.floor(warp(points)).astype(int).reshape(2, 1, -1) + offsets.T[..., None]
        misfits = _misfits(hr[y.clip(0, hr.shape[0] - 1), x.clip(0, hr.shape[1] - 1)], wanted)
        if misfits.min() < least:
            best = warp.shifted(*offsets[misfits.argmin()])
            least = misfits.min()
    return best


def _on_pixels(near: Warp, step: np.ndarray, view: Box) -> Warp:
    """The nearest warp with this step whose first LR pixel reads the centre of an HR pixel."""
    first = near(near.middle) - step * (near.middle - 0.5)
    return Warp.of(scaling(step, *(np.floor(first) + 0.5 - step / 2)), view)


def _misfits(made: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """One minus the correlation, for each row."""
    made = made - made.mean(axis=1, keepdims=True)
    wanted = (wanted - wanted.mean()).ravel()
    return 1 - (made * wanted).sum(axis=1) / (np.sqrt((made**2).sum(axis=1) * (wanted**2).sum()) + 1e-12)
