"""Comparing the colours of a pair, on thumbnails so small that blur and noise hardly matter."""

import math
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import WHITE
from srdata._filters.colour import has_colour
from srdata._quality.planes import Kernel, filtered, gray_pair, positions
from srdata._quality.shift import Shift

_CELLS = 16  # along a thumbnail's side
# Values are in 8-bit levels, whatever the depth.
_MID_TONES = 40, 215
_VISIBLE = 3.0
_CLIPPED_NOISE = 20.0  # the most that it adds to black
_LEAST_CORRELATION = 0.7


class Colours(NamedTuple):
    """How LR's colours differ from HR's: by default, not at all."""

    offsets: tuple[float, ...] = (0.0, 0.0, 0.0)  # LR minus HR, for red, green and blue
    doubt: float = 0.0  # how much of an offset noise or aliasing could feign
    swapped: bool = False  # red and blue
    unrelated: bool = False  # even the broad shapes differ


def compare_colours(hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift) -> Colours:
    hr, lr = _thumbnails(np.atleast_3d(hr), np.atleast_3d(lr), scale, shift)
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
    lines = [(shift.dy, shift.drift_y), (shift.dx, shift.drift_x)] if shift.reliable else [(0.0, 0.0)] * 2
    hr_tables, lr_tables = [], []
    for axis, line in enumerate(lines):
        source = positions(lr.shape[axis], scale, *line)
        inside = np.flatnonzero((source > -1) & (source < hr.shape[axis]))
        width = max(len(inside) / _CELLS, 2)
        inset = min(width, len(inside) // 2)
        cells = inside[np.linspace(inset, max(inset, len(inside) - 1 - inset), _CELLS).astype(int)]
        lr_tables.append(Kernel("normal", width / 2).at(cells, lr.shape[axis]))
        hr_tables.append(Kernel("normal", width / 2 * scale).at(source[cells], hr.shape[axis]))
    return filtered(hr, *hr_tables) * (255 / WHITE[hr.dtype]), filtered(lr, *lr_tables) * (255 / WHITE[lr.dtype])


def _offset(hr: np.ndarray, lr: np.ndarray) -> tuple[float, float]:
    """An offset and its doubt. Clipped noise moves the mean, and blur the mid-tones, so only what both show counts."""
    difference = lr - hr
    middle = difference[(hr > _MID_TONES[0]) & (hr < _MID_TONES[1])]
    if len(middle) < _CELLS:
        return float(difference.mean()), _CLIPPED_NOISE
    return float(np.median([0, difference.mean(), np.median(middle)])), float(difference.std())


def _unrelated(hr: np.ndarray, lr: np.ndarray) -> bool:
    hr, lr = hr - hr.mean(), lr - lr.mean()
    return _rms(hr - lr) > 4 * _VISIBLE and bool(np.mean(hr * lr) <= _LEAST_CORRELATION * _rms(hr) * _rms(lr))


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2))
