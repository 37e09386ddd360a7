"""From the shifts that blocks ask for to a change of the warp: which terms to free, and how sure the result is."""

from typing import NamedTuple

import numpy as np

from srdata._base.rng import Rng
from srdata._registration.blocks import FEATURES, LEAST_NOISE, RESIDUAL, SLOPES, Blocks, regularised_inverse
from srdata._registration.tiles import REGIONS
from srdata._registration.warps import TERM_COUNT, Warp

Terms = tuple[int, ...]

_MOST_GROUPS = 600  # of blocks, that the jackknife leaves out in turn
_FEWEST_FOR_CONSENSUS = 36  # blocks
_CONCENTRATION_STEPS, _CANDIDATES, _INLIER_SHARE = 5, 4, 0.6
# Sets of four regions, of which some miss any object that covers a third of the view; and the set of all.
_SUBSETS = np.array([Rng(key).shuffled([1] * 4 + [0] * (REGIONS**2 - 4)) for key in range(48)] + [[1] * REGIONS**2])


class Solution(NamedTuple):
    """A change of the terms, and its covariance, which is zero for those that were not free."""

    change: np.ndarray
    covariance: np.ndarray
    misfit: float  # the sum of the squared residuals after the change


class Equations:
    """The normal equations for a change of the terms, as each group of blocks has them."""

    def __init__(self, blocks: Blocks, weights: np.ndarray, warp: Warp) -> None:
        groups = len(weights) // _group_size(blocks)
        products = blocks.products * weights[:, None, None]
        moves = warp.moves(blocks.points)
        size = TERM_COUNT + products.shape[1] - 2
        by_slope = np.concatenate([products[:, SLOPES, SLOPES] @ moves, products[:, SLOPES, 2:]], axis=2)
        joint = np.empty((groups, size, size))
        joint[:, :TERM_COUNT] = moves.reshape(groups, -1, TERM_COUNT).swapaxes(1, 2) @ by_slope.reshape(
            groups, -1, size
        )
        joint[:, TERM_COUNT:, :TERM_COUNT] = joint[:, :TERM_COUNT, TERM_COUNT:].swapaxes(1, 2)
        joint[:, TERM_COUNT:, TERM_COUNT:] = products[:, 2:, 2:].reshape(groups, -1, *products[0, 2:, 2:].shape).sum(1)

        # What a new mix could do as well tells nothing, so that part is projected out.
        total = joint.sum(axis=0)
        kept = [*range(TERM_COUNT), RESIDUAL]
        features = slice(TERM_COUNT, FEATURES.stop)
        projection = np.eye(size)[kept]
        projection[:, features] = -total[kept, features] @ regularised_inverse(total[features, features])
        projected = projection @ joint @ projection.T
        self._information = projected[:, :-1, :-1]
        self._pulls = projected[:, :-1, -1]
        self.information, self.pulls = self._information.sum(axis=0), self._pulls.sum(axis=0)
        self.misfit = float(projected[:, -1, -1].sum())
        self.noise = max(self.misfit / (weights @ blocks.counts + 1e-9), LEAST_NOISE**2)  # the variance of a residual
        self._damping = self.noise / (4 * warp.zoom * blocks.tiles.factor) ** 2

    def solve(self, free: Terms, forced: np.ndarray) -> Solution:
        """The least-squares change of the free terms, while the others change as `forced` says."""
        at = list(free)
        change = forced.copy()
        change[at] = 0
        by_group = self._information[:, at][:, :, at]
        information = by_group.sum(axis=0)
        # The ridge gives a direction without information a huge error, where it would otherwise have none at all.
        information += 1e-12 * (1 + information.trace()) * np.eye(len(at))
        damped = information + self._damping * np.eye(len(at))  # the picture may say nothing of a direction
        change[at] = np.linalg.solve(damped, (self.pulls - self.information @ change)[at])

        # Leaving out each group in turn allows for uneven noise, and for a result that hangs on one detail.
        left = (self._pulls - self._information @ change)[:, at]
        changes = np.linalg.solve(information - by_group, left[..., None])[..., 0]
        jackknife = changes.T @ changes
        least = np.linalg.inv(information) * self.noise
        covariance = np.zeros((TERM_COUNT, TERM_COUNT))
        covariance[np.ix_(at, at)] = _at_least(jackknife, least)
        return Solution(change, covariance, self.misfit - change @ (2 * self.pulls - self.information @ change))


def _group_size(blocks: Blocks) -> int:
    """A block, a row of blocks within a tile, or a tile."""
    tiles = blocks.tiles
    count = len(blocks.counts)
    sizes = 1, tiles.columns.shape[1] // tiles.block
    return next((size for size in sizes if count // size <= _MOST_GROUPS), count // tiles.size)


def _at_least(covariance: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The covariance, raised to the least one in each direction in which it falls short of that."""
    variances, directions = np.linalg.eigh(least)
    root = directions * np.sqrt(np.maximum(variances, 1e-30))
    inverse = (directions / np.sqrt(np.maximum(variances, 1e-30))).T
    ratios, directions = np.linalg.eigh(inverse @ covariance @ inverse.T)
    return root @ (directions * np.maximum(ratios, 1)) @ directions.T @ root.T


def misfit_at_consensus(blocks: Blocks, warp: Warp, free: Terms) -> np.ndarray:
    """Each block's misfit after the step that suits most blocks best, by least trimmed squares.

    Plain least squares would settle between the scene and an object that has moved a little, where neither stands out.
    """
    if len(blocks.counts) < _FEWEST_FOR_CONSENSUS:
        return blocks.misfit
    moves = warp.moves(blocks.points)[..., [term for term in free if term < TERM_COUNT]]
    count, _, terms = moves.shape
    information = (moves.swapaxes(1, 2) @ blocks.information @ moves).reshape(count, -1)
    pulls = (blocks.pulls[:, None] @ moves)[:, 0]
    ridge = 1e-9 * (1 + information.sum(axis=0)[:: terms + 1].sum()) * np.eye(terms)
    busy = blocks.predicted >= np.median(blocks.predicted)
    inliers = _SUBSETS[:, blocks.tiles.regions_of(blocks.points)].astype(float)
    for _ in range(_CONCENTRATION_STEPS):
        steps = np.linalg.solve((inliers @ information).reshape(-1, terms, terms) + ridge, (inliers @ pulls)[..., None])
        squares = (steps * steps.swapaxes(1, 2)).reshape(len(steps), -1)
        left = np.maximum(blocks.misfit - 2 * steps[..., 0] @ pulls.T + squares @ information.T, LEAST_NOISE**2)
        # The best few steps go on, each with the blocks that it suits best.
        kept = np.sort(left[:, busy], axis=1)[:, : round(_INLIER_SHARE * busy.sum())]
        best = kept.sum(axis=1).argsort()[:_CANDIDATES]
        left = left[best]
        inliers = 1.0 * busy * (left <= kept[best, -1:])
    return left[0]
