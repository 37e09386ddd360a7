"""Telling copies of a picture from other pictures, although they are resized, recompressed, mirrored or trimmed.

A fingerprint is small, and finds candidates among millions. Two thumbnails then settle it.
"""

import math

import numpy as np

from srdata._base.arrays import Doubles1, Floats2
from srdata._jit.workspace import kernel
from srdata._quality.measures.planes import THUMBNAIL

_ORDERS = 7  # of the cosines along each axis. Finer ones would not survive trimming
LENGTH = _ORDERS**2 - 1
NORM = 127
LEAST_AGREEMENT = 0.6  # between the fingerprints of two pictures that may be copies

_DOWN, _ACROSS = np.indices((_ORDERS, _ORDERS)).reshape(2, -1)[:, 1:]
IS_ODD = np.array([_DOWN % 2, _ACROSS % 2], bool)  # the values that change sign when either axis is mirrored
_MIRRORINGS = (1, 1), (1, -1), (-1, 1), (-1, -1)
_SIGNS = np.array([down**_DOWN * across**_ACROSS for down, across in _MIRRORINGS], np.float32)
_CENTRES = (np.arange(THUMBNAIL) + 0.5) * np.pi / THUMBNAIL
_WINDOW = np.sin(_CENTRES)  # the margins, which trimming takes, count least
_BASIS = np.cos(np.arange(_ORDERS)[:, None] * _CENTRES) * _WINDOW
_WEIGHTS = np.hypot(_DOWN, _ACROSS) ** 0.75

_BLUR = np.exp(-0.5 * (np.subtract.outer(np.arange(THUMBNAIL), np.arange(THUMBNAIL)) / 1.5) ** 2, dtype=np.float32)
_BLUR /= _BLUR.sum(axis=1, keepdims=True)
_MARGIN = 4  # of a thumbnail, which the other may lack
_STEPS = 3  # of the fit, on blurred thumbnails and then on sharp ones
_MOST_MOVED = 0.15 * THUMBNAIL  # at a side


def fingerprint_of(thumbnail: np.ndarray) -> np.ndarray:
    """Its coarsest cosines as int8, weighted so that all count about alike."""
    centred = thumbnail - _WINDOW @ thumbnail @ _WINDOW / _WINDOW.sum() ** 2
    values = (_BASIS @ centred @ _BASIS.T).ravel()[1:] * _WEIGHTS
    return np.rint(values * (NORM / (np.linalg.norm(values) + 1e-6))).astype(np.int8)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two thumbnails' edges, once one is mirrored, stretched and moved to fit the other."""
    agreements = _SIGNS @ (fingerprint_of(first).astype(np.float32) * fingerprint_of(second)) / NORM**2
    fixed = first.astype(np.float32)
    warped = np.empty(first.shape, np.float32)
    best = 0.0
    for (down, across), agreement in zip(_MIRRORINGS, agreements, strict=True):
        if agreement >= min(LEAST_AGREEMENT, agreements.max()):
            moving = second[::down, ::across].astype(np.float32, "C")
            motion = np.zeros(4)
            _fit(_BLUR @ fixed @ _BLUR.T, _BLUR @ moving @ _BLUR.T, warped, motion)  # fine patterns fit in many places
            _fit(fixed, moving, warped, motion)
            best = max(best, _edge_correlation(fixed, warped))
    return min(best, 1.0)


def _edge_correlation(first: np.ndarray, second: np.ndarray) -> float:
    inner = np.stack([first, second])[:, _MARGIN - 1 : 1 - _MARGIN, _MARGIN - 1 : 1 - _MARGIN]
    slopes = np.hstack([inner[:, 2:, 1:-1] - inner[:, :-2, 1:-1], inner[:, 1:-1, 2:] - inner[:, 1:-1, :-2]])
    # One strong edge, such as a horizon, must not make two pictures alike.
    a, b = (slopes / np.sqrt(np.abs(slopes) + 2)).reshape(2, -1)
    return float(a @ b / math.sqrt((a @ a) * (b @ b) + 1e-9))


def _warp(image: Floats2, warped: Floats2, down: tuple[float, float], across: tuple[float, float]) -> None:
    """Each axis has a shift, and a stretch that is counted at the edge."""
    side = len(image)
    middle = (side - 1) / 2
    for y in range(side):
        at_y = min(max(y + down[0] + down[1] * (y - middle) / middle, 0.0), side - 1.001)
        top = int(at_y)
        for x in range(side):
            at_x = min(max(x + across[0] + across[1] * (x - middle) / middle, 0.0), side - 1.001)
            left = int(at_x)
            above = image[top, left] + (at_x - left) * (image[top, left + 1] - image[top, left])
            below = image[top + 1, left] + (at_x - left) * (image[top + 1, left + 1] - image[top + 1, left])
            warped[y, x] = above + (at_y - top) * (below - above)


def _slope(image: Floats2, y: int, x: int, down: int) -> float:
    across = 1 - down
    return float(image[y + down, x + across] - image[y - down, x - across]) / 2


def _improved(fixed: Floats2, warped: Floats2, down: int, motion: tuple[float, float]) -> tuple[float, float]:
    """One Gauss-Newton step along an axis."""
    middle = (len(fixed) - 1) / 2
    shifts = stretches = 1e-6
    mixed = shift_error = stretch_error = 0.0
    for y in range(_MARGIN, len(fixed) - _MARGIN):
        for x in range(_MARGIN, len(fixed) - _MARGIN):
            by_shift = (_slope(fixed, y, x, down) + _slope(warped, y, x, down)) / 2
            by_stretch = by_shift * ((y if down else x) - middle) / middle
            error = float(fixed[y, x] - warped[y, x])
            shifts += by_shift * by_shift
            stretches += by_stretch * by_stretch
            mixed += by_shift * by_stretch
            shift_error += by_shift * error
            stretch_error += by_stretch * error
    determinant = 1.01 * shifts * stretches - mixed * mixed
    shift = motion[0] + (stretches * shift_error - mixed * stretch_error) / determinant
    stretch = motion[1] + (shifts * stretch_error - mixed * shift_error) / determinant
    return min(max(shift, -_MOST_MOVED), _MOST_MOVED), min(max(stretch, -_MOST_MOVED), _MOST_MOVED)


@kernel()
def _fit(fixed: Floats2, moving: Floats2, warped: Floats2, motion: Doubles1) -> None:
    """Improve `motion`, and leave in `warped` what it makes of `moving`."""
    down, across = (motion[0], motion[1]), (motion[2], motion[3])
    _warp(moving, warped, down, across)
    for _ in range(_STEPS):
        down = _improved(fixed, warped, 1, down)
        across = _improved(fixed, warped, 0, across)
        _warp(moving, warped, down, across)
    motion[0], motion[1] = down
    motion[2], motion[3] = across
