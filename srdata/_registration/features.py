"""The images that LR is modelled as a mix of: HR, read through a warp and under several kernels.

Every kernel of the mix is symmetric. So no blur can pass for a move, and any move is left to the warp.
Lengths are in LR pixels. HR is read at twice LR's size, so that its aliasing is predicted too.
"""

import functools
from typing import NamedTuple

import numpy as np

from srdata._cpu.warp import warp as read
from srdata._registration.planes import Pyramid
from srdata._registration.tiles import Tiles
from srdata._registration.warps import Warp, scaling
from srdata._tables import kernels


class _Kernel(NamedTuple):
    """Along one axis: a Gaussian of this deviation, a resizer's `bicubic` or a `sinc`, differentiated `order` times."""

    shape: float | str
    order: int = 0

    @property
    def slope(self) -> "_Kernel":
        return _Kernel(self.shape, self.order + 1)


def _kernels(shape: float | str, *orders: tuple[int, int]) -> list[tuple[_Kernel, _Kernel]]:
    return [(_Kernel(shape, down), _Kernel(shape, across)) for down, across in orders or [(0, 0)]]


_ANY_ANGLE = (0, 0), (2, 0), (0, 2), (1, 1)
_SYMMETRIC = [
    *_kernels(0.6, *_ANY_ANGLE),
    *_kernels(1.2, *_ANY_ANGLE),
    *_kernels(0.35),
    *_kernels(2.0),
    *_kernels("bicubic"),
    *_kernels("sinc"),
]
_PLAIN = 0
_SINC = len(_SYMMETRIC) - 1

_REACH = 6
_DISTANCES = np.arange(-_REACH + 0.25, _REACH, 0.5)  # of the samples about a pixel
_ALIASED_WIDTHS = 1, 1.4  # of kernels that read single pixels of HR, as resizers without antialiasing do
_LEAST_ALIASED_ZOOM = 1.2  # below it, a mix of such near twins could feign a move, towards whole pixels
_NUDGE = 1 / 32  # HR pixels, for derivatives
_SLIGHT = 0.03  # a share of the mix whose slope is not worth reading
_NOISE_FLOOR = 0.3  # of the picture's contrast


class Features:
    """HR under some tiles of LR."""

    def __init__(self, hr: Pyramid, tiles: Tiles, warp: Warp, *, aliased: bool) -> None:
        self._hr = hr
        self._tiles = tiles
        self._warp = warp
        self._lens = warp.lens
        self._matrix = warp.matrix
        zooms = np.linalg.norm(warp.linear, axis=0) * tiles.factor
        shrink = np.maximum(np.round(zooms) / 2, 1)  # in steps, so that a zoom which changes a little keeps its copy
        fine = [
            at[:, :1] - _REACH + np.arange(0.25, at.shape[1] + 2 * _REACH, 0.5) for at in (tiles.rows, tiles.columns)
        ]
        # Between its samples, a cubic lags by up to a hundredth of their distance. So the last steps read a finer copy.
        width = min(float(shrink.min()), 2) if aliased else 1
        shrink /= width
        self._fine = self._read(hr.at(*shrink.tolist()), scaling(1 / shrink), fine[0], fine[1], width)
        self._widths = _ALIASED_WIDTHS if aliased and zooms.max() > _LEAST_ALIASED_ZOOM else ()
        self._sampled = [self._sample(width) for width in self._widths]

    def planes(self) -> list[np.ndarray]:
        """Each as (tile, row, column). The first is HR under a plain blur."""
        down = {kernel: self._down(kernel) for kernel in dict(_SYMMETRIC)}
        blurred = [down[rows] @ self._across(columns) for rows, columns in _SYMMETRIC]
        # Ringing below black is clipped, or folded up as in the magnitude of an MRI scan, whose noise also lifts black.
        # Either would move the outline of a bright object outwards, as would a change of gamma.
        ringing = blurred[_SINC] - self._hr.black
        tones = [blurred[_PLAIN] ** 2, np.minimum(ringing, 0), np.sqrt(ringing**2 + _NOISE_FLOOR**2) - ringing]
        return [*blurred, *self._sampled, *tones]

    def slopes(self, mix: np.ndarray) -> list[np.ndarray]:
        """How the mix changes as the warp moves by an HR pixel along x, and along y."""
        blurs, samples = np.split(mix[: len(_SYMMETRIC) + len(self._widths)].astype(np.float32), [len(_SYMMETRIC)])
        across = self._filtered(blurs, [(rows, columns.slope) for rows, columns in _SYMMETRIC])
        down = self._filtered(blurs, [(rows.slope, columns) for rows, columns in _SYMMETRIC])
        to_lr = np.linalg.inv(self._warp.linear * self._tiles.factor).astype(np.float32)
        slopes = [across * x + down * y for x, y in to_lr.T]
        for part, width, sampled in zip(samples, self._widths, self._sampled, strict=True):
            if np.abs(samples).sum() < _SLIGHT * response(mix, 0):
                break
            for slope, nudge in zip(slopes, np.eye(2) * _NUDGE, strict=True):
                slope += (self._sample(width, *nudge) - sampled) * (part / np.float32(_NUDGE))
        return slopes

    def _filtered(self, mix: np.ndarray, pairs: list[tuple[_Kernel, _Kernel]]) -> np.ndarray:
        """HR under a mix of kernels, which a few separable ones come close to."""
        rows, columns = (np.array([_weights(kernel) for kernel in axis]) for axis in zip(*pairs, strict=True))
        down, strengths, across = np.linalg.svd(rows.T * mix @ columns)
        height = self._tiles.rows.shape[1]
        width = self._tiles.columns.shape[1]
        parts = [
            _table(down[:, at] * strengths[at], height) @ self._fine @ _table(across[at], width).T for at in range(3)
        ]
        return np.sum(parts, axis=0)

    def _down(self, kernel: _Kernel) -> np.ndarray:
        return _kernel_table(kernel, self._tiles.rows.shape[1]) @ self._fine

    def _across(self, kernel: _Kernel) -> np.ndarray:
        return _kernel_table(kernel, self._tiles.columns.shape[1]).T

    def _sample(self, width: float, x: float = 0, y: float = 0) -> np.ndarray:
        return self._read(self._hr.at(1), scaling(1, x, y), self._tiles.rows + 0.5, self._tiles.columns + 0.5, width)

    def _read(
        self, plane: np.ndarray, after: np.ndarray, ys: np.ndarray, xs: np.ndarray, width: float = 1
    ) -> np.ndarray:
        matrix = after @ self._matrix
        factor = self._tiles.factor
        return read(plane[..., None], matrix, ys * factor, xs * factor, width, self._lens)[..., 0]


def response(mix: np.ndarray, frequency: float) -> float:
    """How much the mix passes of a wave of so many cycles to a pixel, along the axis where that is more."""
    wave = np.cos(2 * np.pi * frequency * _DISTANCES)
    rows, columns = (np.array([_weights(kernel) for kernel in axis]) for axis in zip(*_SYMMETRIC, strict=True))
    kernel = rows.T * mix[: len(_SYMMETRIC)] @ columns
    return float(max(abs(wave @ kernel.sum(axis=axis)) for axis in (0, 1)))


@functools.cache
def _weights(kernel: _Kernel) -> np.ndarray:
    return _curve(kernel, _DISTANCES) / _curve(kernel._replace(order=0), _DISTANCES).sum()


def _curve(kernel: _Kernel, distances: np.ndarray) -> np.ndarray:
    shape, order = kernel
    if not isinstance(shape, str):
        bell = np.exp(-((distances / shape) ** 2) / 2)
        return np.polynomial.HermiteE.basis(order)(distances / shape) * bell / shape**order
    if order:
        before, after = (_curve(_Kernel(shape), distances + step) for step in (-0.001, 0.001))
        return (before - after) / 0.002
    if shape == "sinc":
        return np.sinc(distances) * np.sqrt(np.cos(distances / _REACH * np.pi / 2))
    return kernels.evaluate(shape, distances)


@functools.lru_cache(maxsize=256)
def _kernel_table(kernel: _Kernel, length: int) -> np.ndarray:
    return _table(_weights(kernel), length)


def _table(weights: np.ndarray, length: int) -> np.ndarray:
    """The matrix from the samples about a run of pixels to those pixels."""
    table = np.zeros((length, 2 * (length + 2 * _REACH)), np.float32)
    pixels = np.arange(length)[:, None]
    table[pixels, 2 * pixels + 1 + np.arange(len(weights))] = weights
    return table
