"""The blur between two aligned images, as free taps under a penalty on their roughness."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srdata import transforms as T
from srdata._tables.colour import luma_weights

BLOCK = 8  # LR pixels. Means over blocks are left out, since uneven light is no blur
_MOST_POINTS = 40_000
_LEAST_RADIUS, _MOST_RADIUS = 7, 18  # HR pixels
_BOLD = 75  # the percentile of the blocks' contrast
_CAUTION = 3  # each degree of freedom counts so many times, since real noise is not white
_ALIKE = 1.05  # a kernel serves a pair if it leaves at most this times the misfit of the pair's own


class Evidence(NamedTuple):
    """The normal equations of the taps."""

    products: np.ndarray
    pulls: np.ndarray
    energy: float  # of LR
    points: float

    def misfit(self, taps: np.ndarray) -> float:
        """The mean squared residual, at the best gain."""
        return (self.energy - (taps @ self.pulls) ** 2 / (taps @ self.products @ taps + 1e-30)) / self.points


class KernelFit(NamedTuple):
    evidence: Evidence
    taps: np.ndarray
    misfit: float  # to expect on other points

    @property
    def kernel(self) -> np.ndarray:
        return (self.taps / self.taps.sum()).reshape(math.isqrt(len(self.taps)), -1).round(5) + 0.0


def shrinking(scale: int) -> list[T.Transform]:
    """The sharpest shrinking that shifts nothing: the middle of each block. All the blur is then the kernel's."""
    return [T.Downscale(scale, kernel="bilinear", antialias=False)] if scale > 1 else []


def radius_for(scale: int) -> int:
    return min(max(3 * scale, _LEAST_RADIUS), _MOST_RADIUS)


def gather(hr: np.ndarray, lr: np.ndarray, scale: int) -> Evidence | None:
    """Of the luma, which JPEG and demosaicing blur least. None if the images are too small."""
    luma = luma_weights(hr.shape[2])
    hr = hr[..., : len(luma)] @ luma
    lr = lr[..., : len(luma)] @ luma
    radius = radius_for(scale)
    margin = math.ceil(radius / scale)
    rows, columns = ((side - 2 * margin) // BLOCK for side in lr.shape)
    if min(rows, columns) < 2:
        return None
    if scale % 2 == 0:
        hr = (hr[1:, 1:] + hr[:-1, 1:] + hr[1:, :-1] + hr[:-1, :-1]) / 4
    first = margin * scale + (scale - 1) // 2 - radius
    side = 2 * radius + 1
    windows = sliding_window_view(hr, (side, side))[first::scale, first::scale, ::-1, ::-1]
    lr = lr[margin:, margin:]
    places = [np.s_[y * BLOCK : (y + 1) * BLOCK, x * BLOCK : (x + 1) * BLOCK] for y, x in np.ndindex(rows, columns)]
    places = sorted(places, key=lambda at: -lr[at].var())[: _MOST_POINTS // BLOCK**2]
    # JPEG and sharpening err most at bold edges. With a full say, a few of those would have the taps fit their errors.
    bold = np.percentile([lr[at].var() for at in places], _BOLD) + 1e-9
    total = np.zeros((side**2 + 1,) * 2)
    for start in range(0, len(places), 64):
        some = places[start : start + 64]
        table = np.array([np.column_stack([windows[at].reshape(BLOCK**2, -1), lr[at].ravel()]) for at in some], float)
        table -= table.mean(axis=1, keepdims=True)
        table /= np.sqrt(1 + table[..., side**2 // 2].var(axis=1) / bold)[:, None, None]
        table = table.reshape(-1, len(total))
        total += table.T @ table
    return Evidence(total[:-1, :-1], total[:-1, -1], total[-1, -1], len(places) * (BLOCK**2 - 1))


def solve(evidence: Evidence) -> KernelFit:
    """Generalised cross-validation weighs the penalty."""
    smooth = _smooth_basis(math.isqrt(len(evidence.pulls)))
    strengths, axes = np.linalg.eigh(smooth.T @ evidence.products @ smooth)
    strengths = np.maximum(strengths, 0)
    pulls = axes.T @ (smooth.T @ evidence.pulls)
    inverses = 1 / (strengths + (strengths[-1] + 1e-30) * np.logspace(-12, -2, 61)[:, None])
    misfits = np.maximum(evidence.energy - (inverses * (2 - strengths * inverses)) @ pulls**2, 1e-9 * evidence.energy)
    scores = misfits * evidence.points / np.maximum(evidence.points - _CAUTION * inverses @ strengths, 1) ** 2
    best = int(scores.argmin())
    return KernelFit(evidence, smooth @ (axes @ (inverses[best] * pulls)), float(scores[best]))


@functools.lru_cache(maxsize=2)
def _smooth_basis(side: int) -> np.ndarray:
    """Columns whose mixes cost their squared length: bends cost, and the more the further out they lie."""
    bend = 2 * np.eye(side) - np.eye(side, k=1) - np.eye(side, k=-1)
    laplacian = np.kron(bend, np.eye(side)) + np.kron(np.eye(side), bend)
    squares = np.linspace(-3, 3, side) ** 2
    return np.linalg.inv((1 + np.add.outer(squares, squares)).reshape(-1, 1) * laplacian)


def shared_kernels(pairs: Sequence[KernelFit]) -> tuple[list[np.ndarray], list[int]]:
    """A few kernels that serve all these pairs, and which is each pair's."""
    groups: list[list[int]] = []
    # A pair with much detail tells kernels apart best, so those found the groups.
    for index in sorted(range(len(pairs)), key=lambda at: -pairs[at].evidence.energy / pairs[at].misfit):
        evidence, _, own = pairs[index]
        misfits = [evidence.misfit(pairs[group[0]].taps) for group in groups]
        if misfits and min(misfits) <= _ALIKE * own:
            groups[int(np.argmin(misfits))].append(index)
        else:
            groups.append([index])
    kernels = []
    for group in groups:
        # Each pair counts by its precision, and as if its gain were 1.
        parts = [
            (e.products * taps.sum() ** 2 / own, e.pulls * taps.sum() / own, e.energy / own, e.points)
            for e, taps, own in (pairs[index] for index in group)
        ]
        kernels.append(solve(Evidence._make(map(sum, zip(*parts, strict=True)))).kernel)
    return kernels, [next(at for at, group in enumerate(groups) if index in group) for index in range(len(pairs))]
