"""From a rough warp to an exact one, by Gauss-Newton from coarse to fine."""

import math
from typing import NamedTuple

import numpy as np

from srdata._registration.blocks import LEAST_NOISE, Blocks, compare, robust_weights
from srdata._registration.equations import Equations, Solution, Terms, misfit_at_consensus
from srdata._registration.tiles import Planes, Tiles
from srdata._registration.warps import (
    K1,
    K2,
    P1,
    P2,
    ROTATION,
    SHEAR,
    STRETCH,
    TERM_COUNT,
    TILT_X,
    TILT_Y,
    ZOOM,
    Warp,
    X,
    Y,
    corners,
    sides,
)

SHIFT = X, Y
SIMILARITY = *SHIFT, ZOOM, ROTATION
AFFINE = *SIMILARITY, STRETCH, SHEAR
PERSPECTIVE = TILT_X, TILT_Y
LENS = (K1,), (P1, P2), (K2,)

SMALLEST = 16  # LR pixels along each side of the shared view
FEW_TILES, MANY_TILES = 24, 384
_MOST_ITERATIONS = 12
_LINEAR_STEP = 0.05  # HR pixels, which one step covers as exactly as two would
_LEAST_PROGRESS = 0.02  # in correlation, without which a poor match is given up
_LEAST_ZOOM = 0.8
_LEAST_CORRELATION = 0.2
_LEAST_EVIDENCE = 4.0
_MOST_PARALLEL = 0.995  # correlation of the two slopes, above which all edges run along one diagonal
_PLAINLY_APART = 0.75

# Terms that are not there would only loosen the others. So optional ones are held at zero until they exceed both of
# these, or a share of that where they are likely.
_SHOWN_ERRORS = 4.0
_LEAST_BEND = 0.1  # HR pixels
_LIKELY_SHARE = 0.6
# Where detail is scarce, the misfit of a term swells its own error. Removing this share of the misfit shows it too.
_EXPLAINED_SHARE = 0.25


class Model(NamedTuple):
    """Which terms are fitted. Those of neither kind keep the values that they start with."""

    always: Terms
    optional: tuple[Terms, ...] = ()  # groups that are fitted where the pictures show them, and are zero elsewhere


class Fit(NamedTuple):
    warp: Warp
    covariance: np.ndarray  # of its terms
    free: Terms
    aliased: bool  # whether the features included single pixels of HR
    # The next four are of the last step.
    blocks: Blocks
    weights: np.ndarray
    equations: Equations
    step: np.ndarray
    centroid: tuple[float, float] = (0, 0)  # how far the warp has moved on from the core of a lopsided blur

    @property
    def core(self) -> Warp:
        """The warp at which fine detail agrees best."""
        return self.warp.shifted(-self.centroid[0], -self.centroid[1])

    def errors_at(self, points: np.ndarray) -> np.ndarray:
        """The standard errors along x and y, in HR pixels, as (point, axis)."""
        moves = self.warp.moves(points)
        return np.sqrt(np.abs(((moves @ self.covariance) * moves).sum(axis=2)))

    def freeing(self, terms: Terms) -> Solution:
        """What the terms would still change by, if these terms were free as well."""
        solution = self.equations.solve(tuple(sorted({*self.free, *terms})), self.step)
        return solution._replace(change=solution.change - self.step)

    @property
    def shows_one_scene(self) -> bool:
        """Whether the detail within blocks agrees beyond chance. Any two landscapes agree that the top is bright."""
        blocks, weights = self.blocks, self.weights
        predicted = weights * blocks.predicted
        if min(predicted.sum(), weights @ blocks.observed) <= LEAST_NOISE**2 * (weights @ blocks.counts):
            return False
        correlation = min(blocks.correlation(weights), 1 - 1e-9)
        if correlation < _LEAST_CORRELATION:
            return False
        blocks_with_detail = predicted.sum() ** 2 / (predicted @ predicted)
        return math.atanh(correlation) * math.sqrt(blocks_with_detail) > _LEAST_EVIDENCE

    @property
    def tells_axes_apart(self) -> bool:
        """Whether a move down looks unlike a move across."""
        # Where LR is mostly aliasing, its own differences say nothing of the slopes, so those count by themselves too.
        of_slopes = np.tensordot(self.weights, self.blocks.information, 1)
        confirmed = np.tensordot(self.weights, self.blocks.confirming[:, :, 0], 1)
        return _parallelism(confirmed) < _MOST_PARALLEL or _parallelism(of_slopes) < _PLAINLY_APART


def _parallelism(products: np.ndarray) -> float:
    """From the products of what changes across and down: 1 if all edges run along one diagonal."""
    (across, first), (second, down) = np.abs(products)
    ridge = 1e-6 * (down + across) + 1e-30
    return math.sqrt(first * second / ((down + ridge) * (across + ridge)))


def descend(
    planes: Planes,
    warp: Warp,
    model: Model,
    factor: int,
    *,
    count: int = FEW_TILES,
    aliased: bool = False,
    least_correlation: float = 0,
) -> Fit | None:
    """Fit a few tiles at `1 / factor` of LR's size, from a warp that is right to about a pixel of that size."""
    view = planes.view(warp)
    if min(sides(view)) < SMALLEST or warp.zoom < _LEAST_ZOOM:
        return None
    tiles = Tiles.covering(view, factor).busiest(planes.lr, count)
    free = model.always + tuple(term for group in model.optional if warp.terms[list(group)].any() for term in group)
    pixel = warp.zoom * factor
    correlation = -1.0
    for _ in range(_MOST_ITERATIONS):
        blocks = compare(planes, tiles, warp, aliased=aliased)
        fit = _stepped(blocks, misfit_at_consensus(blocks, warp, free), warp, model, free, aliased)
        warp, free = fit.warp, fit.free
        before = correlation
        correlation = blocks.correlation(fit.weights)
        if warp.zoom < _LEAST_ZOOM or correlation < least_correlation / 2:
            return None
        if correlation < before + _LEAST_PROGRESS and not (correlation >= least_correlation and fit.shows_one_scene):
            fit = _unsettled(fit)
            break
        if _has_settled(fit, pixel / (8 if factor > 1 else 32)):
            break
    else:
        fit = _unsettled(fit)
    return fit if correlation >= least_correlation else None


def polish(planes: Planes, fit: Fit, model: Model, count: int) -> Fit:
    """Fit up to `count` tiles, with aliasing. That has false optima, so it joins only here."""
    factor = fit.blocks.tiles.factor
    tiles = Tiles.covering(planes.view(fit.warp), factor).busiest(planes.lr, count)
    for _ in range(_MOST_ITERATIONS):
        blocks = compare(planes, tiles, fit.warp, aliased=factor == 1)
        fit = _stepped(blocks, blocks.misfit, fit.warp, model, fit.free, aliased=factor == 1)
        if _has_settled(fit, _LINEAR_STEP):
            return fit
    return _unsettled(fit)


def _stepped(blocks: Blocks, misfit: np.ndarray, warp: Warp, model: Model, were_free: Terms, aliased: bool) -> Fit:
    weights = robust_weights(misfit, blocks.predicted, blocks.counts)
    equations = Equations(blocks, weights, warp)
    free, solution = _selected(equations, warp, model.always, model.optional, were_free)
    moves = warp.moves(blocks.points[:, weights > 0.5])
    furthest = np.abs(moves @ solution.change).max(initial=0) / (warp.zoom * blocks.tiles.factor)
    step = solution.change / max(1, furthest)  # a linear model holds for about a pixel
    held = [term for group in model.optional for term in group if term not in free]
    step[held] = solution.change[held]
    return Fit(warp.moved(step), solution.covariance, free, aliased, blocks, weights, equations, step)


def _selected(
    equations: Equations, warp: Warp, always: Terms, optional: tuple[Terms, ...], were_free: Terms
) -> tuple[Terms, Solution]:
    """The terms to free, by backward elimination, and the solution for them."""
    groups = list(optional)
    forced = np.zeros(TERM_COUNT)
    for group in optional:
        forced[list(group)] = -warp.terms[list(group)]

    def clearness(group: Terms) -> float:
        """Above 1 for a group that the pictures show."""
        at = list(group)
        estimate = (warp.terms + solution.change)[at]
        errors = math.sqrt(abs(estimate @ np.linalg.solve(solution.covariance[np.ix_(at, at)], estimate)))
        inverse = np.linalg.pinv(equations.information[np.ix_(free, free)], hermitian=True)
        among = [free.index(term) for term in group]
        explained = estimate @ np.linalg.pinv(inverse[np.ix_(among, among)], hermitian=True) @ estimate
        share = explained / (explained + max(solution.misfit, 0) + 1e-12)
        clear = max(errors / (_SHOWN_ERRORS + (len(group) - 1) / 3), share / _EXPLAINED_SHARE)
        clear = min(clear, float(np.abs(estimate).sum()) / _LEAST_BEND)
        is_likely = group[0] in were_free or (P1 in group and K1 in free)  # a lens is seldom centred on the view
        return clear / (_LIKELY_SHARE if is_likely else 1)

    while True:
        free = always + tuple(term for group in groups for term in group)
        solution = equations.solve(free, forced)
        scores = [clearness(group) for group in groups]
        if min(scores, default=1) >= 1:
            return free, solution
        del groups[int(np.argmin(scores))]


def _has_settled(fit: Fit, tolerance: float) -> bool:
    """Whether the last step moved no corner by more than its own error, or the tolerance in HR pixels."""
    tiles = fit.blocks.tiles
    points = corners(tiles.box) * tiles.factor
    moved = np.abs(fit.warp.moves(points) @ fit.step)
    return bool((moved <= np.maximum(fit.errors_at(points), tolerance)).all())


def _unsettled(fit: Fit) -> Fit:
    step = fit.step
    return fit._replace(covariance=fit.covariance + 4 * np.outer(step, step))  # it is still on its way
