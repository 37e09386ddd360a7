"""Finding the pixels of a pair that hold no data, and filling them so that kernels can pass over them."""

from typing import NamedTuple

import numpy as np

from srdata._base.nodata import missing_in

_MARKERS = -999, -9999, -32767, -32768, -99999
_HUGE = 1e30  # GDAL and netCDF mark floats with values near the ends of their range
_SMEAR = 4  # LR pixels, that a resizer's kernel reaches


class Gaps(NamedTuple):
    """For each side, which pixels hold no data. It is None if none does."""

    hr: np.ndarray | None = None
    lr: np.ndarray | None = None
    smeared: bool = False  # whether a resizer has taken HR's marker for a value, and mixed it into LR

    @property
    def any(self) -> bool:
        return self.hr is not None or self.lr is not None

    def without(self, unwanted: np.ndarray) -> "Gaps":
        """With these pixels of LR as well."""
        return self._replace(lr=unwanted if self.lr is None else self.lr | unwanted) if unwanted.any() else self

    def on_lr(self, shape: tuple[int, ...]) -> np.ndarray:
        """The pixels of an LR of the same view that lack data, or cover a part of HR that does."""
        lacking = np.zeros(shape[:2], bool) if self.hr is None else covering(self.hr, shape)
        return lacking if self.lr is None else lacking | self.lr


def marked_by_nan(image: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """As floats with NaN, if a mask or this value marks any of it as no data. Otherwise it stays as it is."""
    missing = missing_in(image, nodata)
    return np.where(missing, np.float32(np.nan), np.asarray(image)) if missing.any() else np.asarray(image)


def gaps_in(hr: np.ndarray, lr: np.ndarray, declared: tuple[float | None, float | None] = (None, None)) -> Gaps:
    """No data is NaN, infinity, the value that a side has `declared`, or a usual marker such as -9999."""
    gaps = Gaps(_marked(hr, declared[0]), _marked(lr, declared[1]))
    if gaps.hr is None or gaps.hr.all() or hr.dtype != lr.dtype or not np.isfinite(hr[gaps.hr]).all():
        return gaps
    known = hr[~gaps.hr]
    low = float(known.min())
    high = float(known.max())
    beyond = in_any_band((lr < low - (high - low) / 4) | (lr > high + (high - low) / 4))
    if gaps.lr is not None:
        beyond &= ~gaps.lr
    near = covering(gaps.hr, lr.shape)
    for _ in range(_SMEAR):
        padded = np.pad(near, 1)
        rows = padded[:-2] | padded[1:-1] | padded[2:]
        near = rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
    # A side in other units lies beyond HR's range everywhere.
    if beyond.any() and np.count_nonzero(beyond & near) > 0.9 * np.count_nonzero(beyond):
        return gaps.without(beyond)._replace(smeared=True)
    return gaps


def in_any_band(marks: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce(np.atleast_3d(marks), axis=2)


def covering(marks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each pixel of the same view at a size no larger, whether it covers any mark."""
    for axis in (0, 1):
        starts = np.arange(shape[axis]) * marks.shape[axis] // shape[axis]
        marks = np.logical_or.reduceat(marks, starts, axis=axis)
    return marks


def filled(image: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    """The image, in its own dtype, with each missing pixel at the mean of the smallest square around it with data."""
    if missing is None:
        return image
    known = ~missing[..., None]
    values = np.where(known, np.atleast_3d(image), 0)
    means = _spread(values.astype(np.float32), known.astype(np.float32))
    return np.where(known, values, means.astype(image.dtype)).reshape(image.shape)


def _spread(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    height, width = sums.shape[:2]
    means = sums / np.maximum(counts, 1)
    if counts.all() or height == width == 1:
        return means
    coarse = _spread(_halved(sums), _halved(counts))
    return np.where(counts > 0, means, coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width])


def _halved(sums: np.ndarray) -> np.ndarray:
    even = np.pad(sums, [(0, sums.shape[0] % 2), (0, sums.shape[1] % 2), (0, 0)])
    return even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2]


def _marked(image: np.ndarray, declared: float | None) -> np.ndarray | None:
    is_plain = image.dtype.kind == "u" or max(_MARKERS) < float(image.min()) <= float(image.max()) < _HUGE
    if is_plain and declared is None:
        return None
    values = np.atleast_3d(image)
    missing = missing_in(values, declared)
    if image.dtype.kind == "f":
        missing = missing | (np.abs(values) > _HUGE)
    for marker in () if is_plain else np.array(_MARKERS, np.float32):
        marked = values == marker
        # In a CT scan or under the sea, the same number is one value among its neighbours.
        if marked.any() and 2 * np.count_nonzero(marked) > np.count_nonzero(np.abs(values - marker) < 5):
            missing = missing | marked
    return in_any_band(missing) if missing.any() else None
