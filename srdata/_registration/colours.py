"""Comparing the colours of a pair, on thumbnails so small that blur and noise hardly matter."""

import math
from typing import NamedTuple

import numpy as np

from srdata._base.levels import Levels
from srdata._cpu.warp import warp
from srdata._registration.bands import gray_pair, have_other_bands
from srdata._registration.gaps import Gaps
from srdata._registration.measure import Shift, is_located, matrix_of
from srdata._registration.planes import Kernel, filtered, standardised
from srdata._registration.warps import Warp, scaling, shared_box, sides, whole
from srdata._tables.colour import has_colour

Ranges = dict[np.dtype, Levels]  # the black and white of each dtype

_CELLS = 16  # along a thumbnail's side
_LEAST_DATA = 0.25  # of a cell
_LEAST_ANGLE = 0.2  # degrees, which move a corner by a twenty-fifth of a cell
# Values are in 8-bit levels, whatever the depth.
_MID_TONES = 40, 215
_VISIBLE = 3.0
_CONTRAST = 50  # a usual deviation
_CLIPPED_NOISE = 20.0  # the most that it adds to black
_LEAST_CORRELATION = 0.7
_LEAST_AGREEMENT = 0.4  # of signs, from -1 to 1


class Colours(NamedTuple):
    """How LR's colours differ from HR's: by default, not at all."""

    offsets: tuple[float, ...] = (0.0, 0.0, 0.0)  # LR minus HR, for red, green and blue
    doubt: float = 0.0  # how much of an offset noise or aliasing could feign
    swapped: bool = False  # red and blue
    unrelated: bool = False  # even the broad shapes differ


def compare_colours(
    hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift, ranges: Ranges, gaps: Gaps | None = None
) -> Colours:
    """Images with `gaps` have been filled there."""
    levels = (ranges[hr.dtype], ranges[lr.dtype])
    is_comparable = not have_other_bands(hr, lr)
    if not is_comparable:  # only their shapes can be
        hr, lr = (standardised(plane) * _CONTRAST for plane in gray_pair(hr, lr))
        levels = Levels(0, 255), Levels(0, 255)
    hr, lr = np.atleast_3d(hr), np.atleast_3d(lr)
    known = np.ones(_CELLS**2, bool)
    if gaps and gaps.any:
        thumbnails, known = _thumbnails_of_data(hr, lr, scale, shift, ~gaps.on_lr(lr.shape))
    else:
        thumbnails = _thumbnails(hr, lr, scale, shift)
    hr, lr = ((cells - side.black) * (255 / side.span) for cells, side in zip(thumbnails, levels, strict=True))
    if not known.any():
        return Colours()
    hr_gray, lr_gray = (plane.ravel() for plane in gray_pair(hr, lr))
    unrelated = _unrelated(hr_gray, lr_gray, known)
    if not is_comparable:
        return Colours(unrelated=unrelated)
    if not (has_colour(hr.shape[2]) and has_colour(lr.shape[2])):
        offset, doubt = _offset(hr_gray[known], lr_gray[known])
        return Colours((offset,) * 3, doubt, False, unrelated)
    hr, lr = (image[..., :3].reshape(-1, 3)[known].T for image in (hr, lr))
    warmth = hr[0] - hr[2]
    lr_warmth = lr[0] - lr[2]
    swapped = _rms(lr_warmth - warmth) > max(2 * _VISIBLE, 4 * _rms(lr_warmth + warmth))
    offsets, doubts = zip(*map(_offset, hr, lr[::-1] if swapped else lr), strict=True)
    return Colours(offsets, doubts[int(np.abs(offsets).argmax())], swapped, unrelated)


def _thumbnails_of_data(
    hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift, holds_data: np.ndarray
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The thumbnails of the pixels that hold data on both sides, and which cells have enough of those."""
    rows, columns = (np.minimum(np.arange(hr.shape[at]) // scale, lr.shape[at] - 1).astype(int) for at in (0, 1))
    weights = (marks[..., None].astype(np.float32) for marks in (holds_data[rows][:, columns], holds_data))
    high, low = (np.dstack([image * weight, weight]) for image, weight in zip((hr, lr), weights, strict=True))
    high, low = _thumbnails(high, low, scale, shift)
    known = np.minimum(high[..., -1], low[..., -1]) > _LEAST_DATA
    high, low = (cells[..., :-1] / np.maximum(cells[..., -1:], 1e-6) for cells in (high, low))
    return (high, low), known.ravel()


def _thumbnails(hr: np.ndarray, lr: np.ndarray, scale: float, shift: Shift) -> tuple[np.ndarray, np.ndarray]:
    """The same cells of the part that both images show."""
    turned = is_located(shift) and max(abs(shift.rotation), abs(shift.shear)) > _LEAST_ANGLE
    matrix = matrix_of(shift, scale, lr.shape, with_angles=turned) if is_located(shift) else scaling(scale)
    box = shared_box(Warp.of(matrix, whole(lr.shape)), hr.shape, lr.shape)
    if not min(sides(box)):
        matrix = scaling(scale)
        box = whole(lr.shape)
        turned = False
    if turned:
        hr = warp(hr, matrix, np.arange(lr.shape[0]) + 0.5, np.arange(lr.shape[1]) + 0.5, scale)
        matrix = np.eye(3)
    hr_tables, lr_tables = [], []
    for axis, (low, high) in enumerate((box[:2], box[2:])):
        zoom, start = matrix[1 - axis, 1 - axis], matrix[1 - axis, 2]
        width = max((high - low) / _CELLS, 2)
        inset = min(width, (high - low) // 2)
        cells = low + np.linspace(inset, max(inset, high - low - 1 - inset), _CELLS).astype(int)
        lr_tables.append(Kernel("normal", width / 2).at(cells, lr.shape[axis]))
        hr_tables.append(Kernel("normal", width / 2 * zoom).at(start + zoom * (cells + 0.5) - 0.5, hr.shape[axis]))
    return filtered(hr, *hr_tables), filtered(lr, *lr_tables)


def _offset(hr: np.ndarray, lr: np.ndarray) -> tuple[float, float]:
    """An offset and its doubt. Clipped noise moves the mean, and blur the mid-tones, so only what both show counts."""
    difference = lr - hr
    middle = difference[(hr > _MID_TONES[0]) & (hr < _MID_TONES[1])]
    if len(middle) < _CELLS:
        return float(difference.mean()), _CLIPPED_NOISE
    return float(np.median([0, difference.mean(), np.median(middle)])), float(difference.std())


def _unrelated(hr: np.ndarray, lr: np.ndarray, known: np.ndarray) -> bool:
    """Haze or a lamp can outweigh the broad shapes, so the finer ones must differ too."""
    hr, lr = (np.where(known, cells - cells[known].mean(), 0) for cells in (hr, lr))
    return _rms(hr - lr) > 4 * _VISIBLE and not (_alike(hr, lr) or np.mean(_bends(hr) * _bends(lr)) > _LEAST_AGREEMENT)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.mean(first * second) > _LEAST_CORRELATION * _rms(first) * _rms(second))


def _bends(cells: np.ndarray) -> np.ndarray:
    """The sign of each cell's bend along each axis, which neither a slope of light nor its strength changes."""
    return np.sign([np.diff(cells.reshape(_CELLS, _CELLS), 2, axis).ravel() for axis in (0, 1)])


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.mean(values**2))
