"""Gray float32 planes, and reading them between their pixels."""

import functools
import math
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, INT16
from srdata._cpu.resample import resample
from srdata._registration.bands import gray_pair
from srdata._registration.gaps import Gaps, filled, gaps_in
from srdata._tables import kernels
from srdata._tables.resample import Pass
from srdata._tables.taps import Taps


class Kernel(NamedTuple):
    """One of the resampling kernels, or `normal` for a Gaussian, widened `width` times."""

    name: str
    width: float

    def at(self, positions: np.ndarray, length: int) -> Taps:
        """The table that reads an axis of `length` pixels at these positions. Pixel centres are whole."""
        radius = math.ceil(self.width * (3 if self.name == "normal" else kernels.RADIUS[self.name]))
        first = np.floor(positions).astype(np.int64) - radius
        distance = ((first - positions)[:, None] + np.arange(2 * radius + 1)) / self.width
        weights = np.exp(-0.5 * distance**2) if self.name == "normal" else kernels.evaluate(self.name, distance)
        return Taps.bordered(length, first, weights, "symmetric")


def filtered(image: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    """A plane or (H, W, C) image passed through one table for each axis, as floats."""
    result = np.atleast_3d(image)[slice(*rows.span(0, rows.length_out)), slice(*columns.span(0, columns.length_out))]
    if result.dtype == INT16:  # the kernels take no signed integers
        result = result.astype(FLOAT32)
    for axis, taps in enumerate((rows, columns)):
        result = resample(result, (Pass(axis, taps, exact=False, rounds=False),), FLOAT32)
    return result if image.ndim == 3 else result[..., 0]


def positions(length: int, spacing: float, shift: float = 0, drift: float = 0) -> np.ndarray:
    """Where along one axis of HR each LR pixel's content comes from. HR's pixel centres are whole."""
    centres = np.arange(length) + 0.5
    return centres * spacing - 0.5 + shift + drift * (centres / length - 0.5)


class Pyramid:
    """A plane, and smaller copies of it. Each is smaller by exactly its factors, counted from the top left."""

    def __init__(self, plane: np.ndarray, missing: np.ndarray | None = None) -> None:
        self.shape = plane.shape
        self.missing = None if missing is None else Pyramid(missing.astype(FLOAT32))  # 1 where it holds no data
        self._copies = {(1.0, 1.0): np.ascontiguousarray(plane)}

    def at(self, across: float, down: float | None = None) -> np.ndarray:
        factors = (across if down is None else down, across)
        if factors not in self._copies:
            base = 2.0 ** max(0, math.ceil(math.log2(min(factors))) - 2)
            plane = self.at(base)
            tables = (_shrinking(side, factor / base) for side, factor in zip(plane.shape, factors, strict=True))
            self._copies[factors] = filtered(plane, *tables)
        return self._copies[factors]

    @functools.cached_property
    def black(self) -> float:
        return float(self.at(1).min())

    @functools.cached_property
    def white(self) -> float:
        return float(self.at(1).max())

    @functools.cached_property
    def clipped(self) -> float:
        """The share of the pixels that are black or white."""
        some = self.at(1)[:: 1 + self.shape[0] // 256]
        return np.count_nonzero((some == self.black) | (some == self.white)) / some.size


def _shrinking(length: int, factor: float) -> Taps:
    return Kernel("bicubic", max(factor, 1)).at(positions(max(1, int(length / factor)), factor), length)


def pyramids_of(hr: np.ndarray, lr: np.ndarray, gaps: Gaps | None = None) -> tuple[Pyramid, Pyramid]:
    """Both images in gray, with a mean of 0 and a deviation of 1. Images that come with their `gaps` are filled."""
    if gaps is None:
        gaps = gaps_in(hr, lr)
        hr, lr = filled(hr, gaps.hr), filled(lr, gaps.lr)
    hr_plane, lr_plane = gray_pair(hr, lr)
    return Pyramid(standardised(hr_plane), gaps.hr), Pyramid(standardised(lr_plane), gaps.lr)


def standardised(plane: np.ndarray) -> np.ndarray:
    """The plane itself is changed."""
    plane -= plane.mean()
    plane /= plane.std() or 1
    return plane
