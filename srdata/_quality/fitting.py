"""Fitting where an LR plane lies on an HR plane, without knowing the kernel that made it.

LR is modelled as a linear mix of HR read through several symmetric kernels. No such mix can move the picture, so
any move is left to the four numbers of the warp, which Gauss-Newton finds.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from srdata._quality.planes import Kernel, filtered, positions

# All in LR pixels.
_SMOOTHING = 0.8  # both sides are compared below this blur, where kernels differ least
_WIDER_BLURS = (1.2, 2.4)
_MARGIN = 4  # beyond the reach of a resizer's border rule
_BLOCK = 8  # residuals further apart than this count as independent

_MOST_POINTS = 250_000
_FEWEST_POINTS = 8  # along an axis
_MOST_ITERATIONS = 20
_NUDGE = 0.02  # HR pixels, for derivatives
_LEAST_NOISE = 1e-3  # of the picture's contrast: what the model itself gets wrong
_LEAST_CORRELATION = 0.4
_LEAST_EVIDENCE = 4.0
_MOST_PARALLEL = 0.995  # correlation of the two slopes, above which all edges run along one diagonal


class Fit(NamedTuple):
    """A warp is [[dy, drift_y], [dx, drift_x]], in HR pixels."""

    warp: np.ndarray
    errors: np.ndarray  # the standard error of each


def fit_warp(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray, start: np.ndarray, *, aliased: bool) -> Fit | None:
    """Refine a warp that is right to about one LR pixel. None if the planes do not show one scene there."""
    points = _inner_points(hr.shape, lr.shape, spacing, start)
    if min(map(len, points)) < _FEWEST_POINTS:
        return None
    model, warp = _Model(hr, lr, spacing, points), start.copy()
    # Aliasing pins the warp down, but has false optima half an LR pixel away, so unless the start was
    # found by it, it joins only near the end.
    for _ in range(_MOST_ITERATIONS):
        step, errors, telling = model.improve(warp, aliased)
        step[errors[:, 0] > spacing] = 0  # the picture says nothing about this axis
        warp += np.clip(step, -spacing[:, None], spacing[:, None])  # a linear model holds for about a pixel
        if aliased and (np.abs(step) <= np.maximum(errors / 4, 0.002)).all():
            return Fit(warp, errors) if telling else None
        aliased = aliased or bool((np.abs(step) <= np.maximum(errors, spacing[:, None] / 8)).all())
    return None


def _inner_points(
    hr_size: tuple[int, ...], lr_size: tuple[int, ...], spacing: np.ndarray, warp: np.ndarray
) -> list[np.ndarray]:
    """The rows and columns of LR to compare: those well inside both images, thinned out if there are many."""
    stride = math.ceil(math.sqrt(math.prod(lr_size) / _MOST_POINTS))
    points = []
    for axis in (0, 1):
        source = positions(lr_size[axis], spacing[axis], *warp[axis])
        inside = np.flatnonzero((source > -1) & (source < hr_size[axis]))
        points.append(inside[_MARGIN:-_MARGIN:stride])
    return points


class _Model:
    """Smoothed LR at some points, and what HR predicts for it."""

    def __init__(self, hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray, points: list[np.ndarray]) -> None:
        self._hr, self._lr_size, self._spacing = hr, lr.shape, spacing
        self._blurs = [
            [Kernel("normal", sigma).at(points[axis], lr.shape[axis]) for axis in (0, 1)]
            for sigma in (_SMOOTHING, *_WIDER_BLURS)
        ]
        self._target = filtered(lr, *self._blurs[0]).ravel().astype(np.float64)
        rows, columns = np.meshgrid(*points, indexing="ij")
        self._from_middle = [(rows.ravel() + 0.5) / lr.shape[0] - 0.5, (columns.ravel() + 0.5) / lr.shape[1] - 0.5]
        side = min(_BLOCK, min(rows.shape) // 4)
        y, x = np.indices(rows.shape) // side
        self._block = (y * (x.max() + 1) + x).ravel()

    def improve(self, warp: np.ndarray, aliased: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """One step of Gauss-Newton, the standard errors there, and whether the pictures can bear a result out."""
        single = self._features(warp, aliased)
        features = single.astype(np.float64)
        inverse = np.linalg.pinv(features @ features.T, 1e-10, hermitian=True)
        mix = inverse @ (features @ self._target)
        prediction = mix @ features
        residual = self._target - prediction

        moves = []
        for axis in (0, 1):
            nudged = warp.copy()
            nudged[axis, 0] += _NUDGE
            slope = mix.astype(np.float32) @ (self._features(nudged, aliased) - single) / _NUDGE
            moves += [slope, slope * self._from_middle[axis]]
        jacobian = np.array(moves)
        jacobian -= (jacobian @ features.T) @ inverse @ features  # what a new mix could do as well tells nothing
        step, errors, correlation = self._solve(jacobian, residual)
        return step.reshape(2, 2), errors.reshape(2, 2), correlation < _MOST_PARALLEL and self._resembles(prediction)

    def _solve(self, jacobian: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The least-squares step, its standard errors, and how alike a move down and a move across look."""
        by_block = np.empty((self._block[-1] + 1, 4, 4))
        for i, j in itertools.combinations_with_replacement(range(4), 2):
            by_block[:, i, j] = by_block[:, j, i] = self._block_sums(jacobian[i] * jacobian[j])
        pulls = np.array([self._block_sums(row * residual) for row in jacobian]).T
        # The ridge gives a direction without information a huge error, where it would otherwise have none at all.
        information = by_block.sum(axis=0)
        information += 1e-12 * (1 + information.trace()) * np.eye(4)
        covariance = np.linalg.inv(information)
        # Leaving out each block in turn allows for uneven noise, and for a result that hangs on one detail.
        jackknife = (np.linalg.solve(information - by_block, pulls[..., None]) ** 2).sum(axis=(0, 2))
        noise = max(float(np.mean(residual**2)), _LEAST_NOISE**2) * 2 * math.pi * _SMOOTHING**2
        errors = np.sqrt(np.maximum(jackknife, np.abs(np.diag(covariance)) * noise))
        correlation = abs(information[0, 2]) / math.sqrt(information[0, 0] * information[2, 2])
        return covariance @ pulls.sum(axis=0), errors, correlation

    def _features(self, warp: np.ndarray, aliased: bool) -> np.ndarray:
        """The images that LR is a mix of, one to a row."""
        smooth, *wider = self._blurs
        shrunk = self._read("bicubic", np.maximum(self._spacing, 1), warp)
        plain = filtered(shrunk, *smooth)
        planes = [plain, plain**2, np.ones_like(plain)]  # the last two follow a change of tone
        planes.append(np.gradient(np.gradient(plain, axis=0), axis=1))  # a blur at an angle
        for rows, columns in wider:
            planes += [filtered(shrunk, *pair) for pair in ((rows, columns), (rows, smooth[1]), (smooth[0], columns))]
        if aliased:  # without these, the aliasing of nearest neighbour and its like would pass for a shift
            planes += [filtered(self._read(name, np.ones(2), warp), *smooth) for name in ("bicubic", "mitchell")]
        return np.array(planes).reshape(len(planes), -1)

    def _read(self, kernel: str, widths: np.ndarray, warp: np.ndarray) -> np.ndarray:
        tables = (
            Kernel(kernel, width).at(positions(length, spacing, *line), hr_length)
            for width, length, spacing, line, hr_length in zip(
                widths, self._lr_size, self._spacing, warp, self._hr.shape, strict=True
            )
        )
        return filtered(self._hr, *tables)

    def _resembles(self, prediction: np.ndarray) -> bool:
        """Whether the detail within blocks agrees beyond chance. Any two landscapes agree that the top is bright."""
        count = self._block_sums(np.ones_like(prediction))
        ours, theirs = (plane - (self._block_sums(plane) / count)[self._block] for plane in (prediction, self._target))
        energy = self._block_sums(ours**2)
        if min(energy.sum(), theirs @ theirs) < _LEAST_NOISE**2 * len(ours):
            return False
        correlation = min(ours @ theirs / math.sqrt(energy.sum() * (theirs @ theirs)), 1 - 1e-9)
        blocks_with_detail = energy.sum() ** 2 / (energy @ energy)
        return bool(
            correlation > _LEAST_CORRELATION
            and math.atanh(correlation) * math.sqrt(blocks_with_detail) > _LEAST_EVIDENCE
        )

    def _block_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._block, values)
