"""Comparing the colours of a pair, on thumbnails so small that blur and noise hardly matter."""

import math
from typing import NamedTuple

import numpy as np

from srdata._base.levels import Levels
from srdata._registration.measure import Shift, is_located
from srdata._registration.planes import Kernel, filtered, gray_pair, positions
from srdata._registration.warps import SKEW, inside, rotation_warp, skewed
from srdata._tables.colour import has_colour

Ranges = dict[np.dtype, Levels]  # the black and white of each dtype

_CELLS = 16  # along a thumbnail's side
_LEAST_ANGLE = 0.2  # degrees, which move a corner by a twenty-fifth of a cell
# Values are in 8-bit levels, whatever the depth.
_MID_TONES = 40, 215
_VISIBLE = 3.0
_CLIPPED_NOISE = 20.0  # the most that it adds to black
_LEAST_CORRELATION = 0.7
_LEAST_AGREEMENT = 0.4  # of signs, from -1 to 1


class Colours(NamedTuple):
    """How LR's colours differ from HR's: by default, not at all."""

    offsets: tuple[float, ...] = (0.0, 0.0, 0.0)  # LR minus HR, for red, green and blue
    doubt: float = 0.0  # how much of an offset noise or aliasing could feign
    swapped: bool = False  # red and blue
    unrelated: bool = False  # even the broad shapes differ


def compare_colours(hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift, ranges: Ranges) -> Colours:
    thumbnails = _thumbnails(np.atleast_3d(hr), np.atleast_3d(lr), scale, shift)
    levels = ranges[hr.dtype], ranges[lr.dtype]
    hr, lr = ((cells - side.black) * (255 / side.span) for cells, side in zip(thumbnails, levels, strict=True))
    hr_gray, lr_gray = (plane.ravel() for plane in gray_pair(hr, lr))
    unrelated = _unrelated(hr_gray, lr_gray)
    if not (has_colour(hr.shape[2]) and has_colour(lr.shape[2])):
        offset, doubt = _offset(hr_gray, lr_gray)
        return Colours((offset,) * 3, doubt, False, unrelated)
    hr, lr = (image[..., :3].reshape(-1, 3).T for image in (hr, lr))
    warmth, lr_warmth = hr[0] - hr[2], lr[0] - lr[2]
    swapped = _rms(lr_warmth - warmth) > max(2 * _VISIBLE, 4 * _rms(lr_warmth + warmth))
    offsets, doubts = zip(*map(_offset, hr, lr[::-1] if swapped else lr), strict=True)
    return Colours(offsets, doubts[int(np.abs(offsets).argmax())], swapped, unrelated)


def _thumbnails(hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift) -> tuple[np.ndarray, np.ndarray]:
    """The same cells of the part that both images show."""
    spacing = np.full(2, scale)
    warp = _warp(shift, spacing * lr.shape[:2])
    shared = inside(hr.shape, lr.shape, spacing, warp)
    if not all(map(len, shared)):
        return _thumbnails(hr, lr, scale, Shift())
    hr_tables, lr_tables = [], []
    for axis, points in enumerate(shared):
        source = positions(lr.shape[axis], scale, *warp[axis, :SKEW])
        width = max(len(points) / _CELLS, 2)
        inset = min(width, len(points) // 2)
        cells = points[np.linspace(inset, max(inset, len(points) - 1 - inset), _CELLS).astype(int)]
        lr_tables.append(Kernel("normal", width / 2).at(cells, lr.shape[axis]))
        hr_tables.append(Kernel("normal", width / 2 * scale).at(source[cells], hr.shape[axis]))
    if warp[:, SKEW].any():
        hr = np.dstack([skewed(plane, lr.shape, spacing, warp) for plane in np.moveaxis(hr, 2, 0)])
    return filtered(hr, *hr_tables), filtered(lr, *lr_tables)


def _warp(shift: Shift, extent: np.ndarray) -> np.ndarray:
    """As much of what was measured as a thumbnail would show."""
    if not is_located(shift):
        return np.zeros((2, 3))
    turned = max(abs(shift.rotation), abs(shift.shear)) > _LEAST_ANGLE
    skews = rotation_warp(extent, *np.radians([shift.rotation, shift.shear]))[:, SKEW] if turned else (0, 0)
    return np.column_stack([(shift.dy, shift.dx), (shift.drift_y, shift.drift_x), skews])


def _offset(hr: np.ndarray, lr: np.ndarray) -> tuple[float, float]:
    """An offset and its doubt. Clipped noise moves the mean, and blur the mid-tones, so only what both show counts."""
    difference = lr - hr
    middle = difference[(hr > _MID_TONES[0]) & (hr < _MID_TONES[1])]
    if len(middle) < _CELLS:
        return float(difference.mean()), _CLIPPED_NOISE
    return float(np.median([0, difference.mean(), np.median(middle)])), float(difference.std())


def _unrelated(hr: np.ndarray, lr: np.ndarray) -> bool:
    """Haze or a lamp can outweigh the broad shapes, so the finer ones must differ too."""
    hr, lr = hr - hr.mean(), lr - lr.mean()
    return _rms(hr - lr) > 4 * _VISIBLE and not (_alike(hr, lr) or np.mean(_bends(hr) * _bends(lr)) > _LEAST_AGREEMENT)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.mean(first * second) > _LEAST_CORRELATION * _rms(first) * _rms(second))


def _bends(cells: np.ndarray) -> np.ndarray:
    """The sign of each cell's bend along each axis, which neither a slope of light nor its strength changes."""
    return np.sign([np.diff(cells.reshape(_CELLS, _CELLS), 2, axis).ravel() for axis in (0, 1)])


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2))
