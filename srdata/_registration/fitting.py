"""Fitting where an LR plane lies on an HR plane, without knowing the kernel that made it.

LR is modelled as a linear mix of HR read through several symmetric kernels. No such mix can move the picture, so
any move is left to the terms of the warp, which Gauss-Newton finds.
"""

import math
from typing import NamedTuple

import numpy as np

from srdata._registration.planes import Kernel, filtered
from srdata._registration.warps import SHIFT, SKEW, Size, inside, read, skewed

# All in LR pixels.
_SMOOTHING = 0.8  # both sides are compared below this blur, where kernels differ least
_WIDER_BLURS = (1.2, 2.4)
_MARGIN = 4  # beyond the reach of a resizer's border rule
_BLOCK = 8  # residuals further apart than this count as independent

_LEVEL_BLUR, _CONTRAST_BLUR = 1.5, 4  # in compared points: how fast uneven light may change each
_MOST_POINTS = 250_000
_FEWEST_POINTS = 8  # along an axis
_MOST_ITERATIONS = 20
_NUDGE = 0.02  # HR pixels, for derivatives
_LEAST_NOISE = 1e-3  # of the picture's contrast: what the model itself gets wrong
_LEAST_CORRELATION = 0.4
_LEAST_EVIDENCE = 4.0
_UNEVEN = 0.6  # the share of the misfit that is constant within blocks, above which the light is taken to vary
_MOST_PARALLEL = 0.995  # correlation of the two slopes, above which all edges run along one diagonal

# Skews that are not there would only loosen the other terms, so they are held at zero until they exceed both of these.
_SKEW_ERRORS = 3
_LEAST_SKEW = 0.1  # HR pixels. Below it, one linear step measures a skew as well as resampling HR would
# Where detail is scarce, the misfit of a skew swells its own error. Removing this share of the misfit shows it too.
_SKEW_SHARE = 0.25

_SKEWS = np.tile(np.arange(3) == SKEW, 2)  # among the terms of a flattened warp


class Fit(NamedTuple):
    """A warp or a change to one, and the covariance of its terms, row by row."""

    warp: np.ndarray
    covariance: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance)).reshape(self.warp.shape)

    @property
    def skew_covariance(self) -> np.ndarray:
        return self.covariance[np.ix_(_SKEWS, _SKEWS)]


def fit_warp(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray, start: np.ndarray, *, aliased: bool) -> Fit | None:
    """Refine a warp that is right to about one LR pixel. None if the planes do not show one scene there."""
    model, warp, pixel = None, start.copy(), spacing[:, None]
    # Aliasing pins the warp down, but has false optima half an LR pixel away, so unless the start was
    # found by it, it joins only near the end.
    for _ in range(_MOST_ITERATIONS):
        if model is None or (np.abs(warp - start)[:, SKEW] > _MARGIN * spacing).any():  # corners have left HR
            start = warp.copy()
            points = _inner_points(hr.shape, lr.shape, spacing, start)
            if min(map(len, points)) < _FEWEST_POINTS:
                return None
            model = _Model(hr, lr, spacing, points)
        equations, telling = model.linearise(warp, aliased)
        change, held = _next_change(equations, warp, telling)
        errors = change.errors
        step = np.where(held | (errors[:, [SHIFT]] > pixel), 0, change.warp)  # the picture may say nothing of an axis
        warp += np.clip(step, -pixel, pixel)  # a linear model holds for about a pixel
        if aliased and (np.abs(step) <= np.maximum(errors / 4, 0.002)).all():
            return Fit(np.where(held, change.warp, warp), change.covariance) if telling else None
        aliased = aliased or bool((np.abs(step) <= np.maximum(errors, pixel / 8)).all())
    return None


def _next_change(equations: "Equations", warp: np.ndarray, telling: bool) -> tuple[Fit, np.ndarray]:
    """A step of Gauss-Newton, and which terms are held. Those are estimated all the same."""
    change, rest = equations.solve(np.ones_like(_SKEWS)), equations.solve(~_SKEWS)
    explains = equations.misfit_after(change) < (1 - _SKEW_SHARE) * equations.misfit_after(rest)
    shown = np.abs(change.warp) > np.maximum(0 if explains else _SKEW_ERRORS * change.errors, _LEAST_SKEW)
    if warp[:, SKEW].any() or (telling and shown[:, SKEW].any()):
        return change, np.zeros(warp.shape, bool)
    held = _SKEWS.reshape(warp.shape)
    covariance = np.where(np.outer(_SKEWS, _SKEWS), change.covariance, rest.covariance)
    return Fit(np.where(held, change.warp, rest.warp), covariance), held


def _inner_points(hr_size: Size, lr_size: Size, spacing: np.ndarray, warp: np.ndarray) -> list[np.ndarray]:
    """The rows and columns of LR to compare: those well inside both images, thinned out if there are many."""
    stride = math.ceil(math.sqrt(math.prod(lr_size) / _MOST_POINTS))
    return [points[_MARGIN:-_MARGIN:stride] for points in inside(hr_size, lr_size, spacing, warp)]


def _least_squares(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mix of the rows that comes nearest to the target, and the inverse of their inner products."""
    inverse = np.linalg.pinv(features @ features.T, 1e-10, hermitian=True)
    return inverse @ (features @ target), inverse


class Equations(NamedTuple):
    """The normal equations for a change of the warp's terms, as each block of points has them."""

    information: np.ndarray
    pulls: np.ndarray
    noise: float  # the variance of a residual, times the number of points that share it
    misfit: float  # the sum of the squared residuals

    def misfit_after(self, change: Fit) -> float:
        return self.misfit - float(change.warp.ravel() @ self.pulls.sum(axis=0))

    def solve(self, free: np.ndarray) -> Fit:
        """The least-squares change of the terms that are free."""
        by_block, pulls = self.information[:, free][:, :, free], self.pulls[:, free]
        # The ridge gives a direction without information a huge error, where it would otherwise have none at all.
        information = by_block.sum(axis=0)
        information += 1e-12 * (1 + information.trace()) * np.eye(len(information))
        inverse = np.linalg.inv(information)
        # Leaving out each block in turn allows for uneven noise, and for a result that hangs on one detail.
        changes = np.linalg.solve(information - by_block, pulls[..., None])[..., 0]
        jackknife = changes.T @ changes
        shortfall = np.maximum(np.abs(np.diag(inverse)) * self.noise - np.diag(jackknife), 0)
        step, covariance = np.zeros(len(free)), np.zeros((len(free), len(free)))
        step[free], covariance[np.ix_(free, free)] = inverse @ pulls.sum(axis=0), jackknife + np.diag(shortfall)
        return Fit(step.reshape(2, -1), covariance)

    def tell_axes_apart(self) -> bool:
        """Whether a move down looks unlike a move across."""
        shifts = slice(SHIFT, None, self.pulls.shape[1] // 2)
        (down, both), (_, across) = self.information[:, shifts, shifts].sum(axis=0)
        ridge = 1e-12 * (1 + down + across)
        return bool(abs(both) < _MOST_PARALLEL * math.sqrt((down + ridge) * (across + ridge)))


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
        down, across = (rows.ravel() + 0.5) / lr.shape[0] - 0.5, (columns.ravel() + 0.5) / lr.shape[1] - 0.5
        self._terms = (1, down, across), (1, across, down)  # how far each term of a warp moves each point
        self._shape, self._side = rows.shape, min(_BLOCK, min(rows.shape) // 4)
        y, x = np.indices(rows.shape) // self._side
        self._block = (y * (x.max() + 1) + x).ravel()
        self._counts = np.bincount(self._block)
        self._uneven = False
        self._level_blur, self._contrast_blur = (
            [Kernel("normal", sigma).at(np.arange(length), length) for length in rows.shape]
            for sigma in (_LEVEL_BLUR, _CONTRAST_BLUR)
        )

    def linearise(self, warp: np.ndarray, aliased: bool) -> tuple[Equations, bool]:
        """The equations for a step from this warp, and whether the pictures can bear a result out there."""
        hr = skewed(self._hr, self._lr_size, self._spacing, warp)
        single = self._features(hr, warp, aliased)
        features, target, gain = single.astype(np.float64), self._target, np.ones(1)
        mix, inverse = _least_squares(features, target)
        prediction = mix @ features
        residual = target - prediction
        self._uneven = self._uneven or np.sum(self._detail(residual) ** 2) < (1 - _UNEVEN) * (residual @ residual)
        if self._uneven:  # haze or a lamp would pass for a move, so level and contrast are matched from place to place
            features, target = np.array([self._high_pass(row) for row in features]), self._high_pass(target)
            prediction = _least_squares(features, target)[0] @ features
            gain = self._gain(prediction, target)
            features *= gain
            mix, inverse = _least_squares(features, target)
            residual = target - mix @ features

        moves = []
        for axis, terms in enumerate(self._terms):
            nudged = warp.copy()
            nudged[axis, SHIFT] += _NUDGE
            slope = mix.astype(np.float32) @ (self._features(hr, nudged, aliased) - single) / _NUDGE
            slope = gain * self._high_pass(slope) if self._uneven else slope
            moves += [slope * term for term in terms]
        jacobian = np.array(moves)
        jacobian -= (jacobian @ features.T) @ inverse @ features  # what a new mix could do as well tells nothing
        products = self._block_products([*jacobian, residual])
        noise = max(float(np.mean(residual**2)), _LEAST_NOISE**2) * 2 * math.pi * _SMOOTHING**2
        equations = Equations(products[:, :-1, :-1], products[:, :-1, -1], noise, float(residual @ residual))
        return equations, equations.tell_axes_apart() and self._resembles(prediction, target)

    def _features(self, hr: np.ndarray, warp: np.ndarray, aliased: bool) -> np.ndarray:
        """The images that LR is a mix of, one to a row."""
        smooth, *wider = self._blurs
        grid = self._lr_size, self._spacing, warp
        shrunk = read(hr, [Kernel("bicubic", max(step, 1)) for step in self._spacing], *grid)
        plain = filtered(shrunk, *smooth)
        planes = [plain, plain**2, np.ones_like(plain)]  # the last two follow a change of tone
        planes.append(np.gradient(np.gradient(plain, axis=0), axis=1))  # a blur at an angle
        for rows, columns in wider:
            planes += [filtered(shrunk, *pair) for pair in ((rows, columns), (rows, smooth[1]), (smooth[0], columns))]
        # Without these, the aliasing of nearest neighbour and its like would pass for a shift. At scale 1 there is
        # none, and a mix of such near twins could feign a move, which would draw the fit to whole pixels.
        if aliased and self._spacing.max() > 1:
            planes += [filtered(read(hr, [Kernel(name, 1)] * 2, *grid), *smooth) for name in ("bicubic", "mitchell")]
        return np.array(planes).reshape(len(planes), -1)

    def _resembles(self, prediction: np.ndarray, target: np.ndarray) -> bool:
        """Whether the detail within blocks agrees beyond chance. Any two landscapes agree that the top is bright."""
        ours, theirs = self._detail(prediction), self._detail(target)
        energy = self._block_sums(ours**2)
        if min(energy.sum(), theirs @ theirs) < _LEAST_NOISE**2 * len(ours):
            return False
        correlation = min(ours @ theirs / math.sqrt(energy.sum() * (theirs @ theirs)), 1 - 1e-9)
        blocks_with_detail = energy.sum() ** 2 / (energy @ energy)
        return bool(
            correlation > _LEAST_CORRELATION
            and math.atanh(correlation) * math.sqrt(blocks_with_detail) > _LEAST_EVIDENCE
        )

    def _detail(self, values: np.ndarray) -> np.ndarray:
        """What is left without the mean of each block."""
        return values - (self._block_sums(values) / self._counts)[self._block]

    def _high_pass(self, values: np.ndarray) -> np.ndarray:
        return values - filtered(values.reshape(self._shape), *self._level_blur).ravel()

    def _gain(self, prediction: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The target's contrast about each point, against the prediction's. Where both are flat it stays near 1."""
        energy, shared = (
            filtered((prediction * other).reshape(self._shape), *self._contrast_blur).ravel()
            for other in (prediction, target)
        )
        prior = 0.01 * energy.mean() + 1e-12
        return np.maximum((shared + prior) / (energy + prior), 0)

    def _block_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._block, values)

    def _block_products(self, planes: list[np.ndarray]) -> np.ndarray:
        """For each block, the inner product of every two of these planes."""
        (height, width), side = self._shape, self._side
        padded = np.zeros((len(planes), height + -height % side, width + -width % side))
        for target, plane in zip(padded, planes, strict=True):
            target[:height, :width] = plane.reshape(height, width)
        blocks = padded.reshape(len(planes), -1, side, padded.shape[2] // side, side).transpose(1, 3, 0, 2, 4)
        blocks = blocks.reshape(-1, len(planes), side * side)
        return blocks @ blocks.transpose(0, 2, 1)
