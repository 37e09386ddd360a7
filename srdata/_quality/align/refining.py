"""From a rough matrix to an exact one, by Gauss-Newton from coarse to fine, and how far to trust it."""

import math
from typing import NamedTuple

import numpy as np

from srdata._plan.geometry import Box
from srdata._quality.align.geometry import Pyramid, corners, mapped, middle, outer_box, scaling, sides, zoom_of
from srdata._quality.align.model import MODELS, TERMS, Linearised, Model

SMALLEST = 16  # LR pixels along each side of the shared view
_FIRST_SIDE = 32  # the view is first fitted at this size, or up to twice that
_MOST_ITERATIONS = 12
_LEAST_CORRELATION = 0.25
_FIRST_CORRELATION = 0.6  # shrinking leaves little noise, so a wrong start shows early
_LEAST_EVIDENCE = 4.0
_LEAST_ZOOM = 0.8
_LEAST_CONFIRMED = 0.7  # pairs from real cameras have 0.84 or more


class Refined(NamedTuple):
    """Errors are in pixels of the given HR."""

    matrix: np.ndarray
    doubt: float  # the standard error at the worst corner; infinite if the scene leaves some move open
    misfit: float  # how far the parts of the picture are still off, as far as chance does not explain it

    @property
    def error(self) -> float:
        return math.hypot(self.doubt, self.misfit)


def refine(hr: Pyramid, lr: Pyramid, matrix: np.ndarray, model: str, scale: int | None) -> Refined | None:
    """None if the two do not show one scene near this matrix."""
    box = outer_box(matrix, hr.shape, lr.shape)
    levels = int(math.log2(max(1, min(math.sqrt(math.prod(sides(box))) / _FIRST_SIDE, min(sides(box)) / SMALLEST))))
    # A shift has no zoom of its own, so that is found first. More terms than a similarity's need a fair start.
    stages = [(2**levels, "similarity")]
    stages += [(2**level, "similarity" if model == "shift" else model) for level in range(levels - 1, 0, -1)]
    for stage, (factor, terms) in enumerate([*stages, (1, model)]):
        box = outer_box(matrix, hr.shape, lr.shape)
        if min(sides(box)) < SMALLEST or zoom_of(matrix, box) < _LEAST_ZOOM:
            return None
        if terms == "shift":
            whole = scale or round(zoom_of(matrix, box))
            matrix = scaling(whole, *(mapped(matrix, middle(box)) - whole * middle(box))[:, 0])
        level = Model(hr, lr, factor, matrix, box)
        matrix, found, covariance = _descend(level, matrix, box, MODELS[terms], exact=stage == len(stages))
        if found.correlation < (_FIRST_CORRELATION if stage == 0 and factor > 1 else _LEAST_CORRELATION):
            return None
    if math.atanh(min(found.correlation, 1 - 1e-9)) * math.sqrt(found.blocks) < _LEAST_EVIDENCE:
        return None
    zoom = zoom_of(matrix, box)
    doubt = _doubt(_moves(level, box), covariance) if found.confirmed() >= _LEAST_CONFIRMED else math.inf
    return Refined(matrix, zoom * doubt, zoom * _misfit(found))


def _descend(
    level: Model, matrix: np.ndarray, box: Box, terms: int, *, exact: bool
) -> tuple[np.ndarray, Linearised, np.ndarray]:
    """The best matrix, the last equations, and the covariance of the terms."""
    moves, free = _moves(level, box), np.arange(len(TERMS)) < terms
    for _ in range(_MOST_ITERATIONS):
        found = level.linearise(matrix, terms)
        change, covariance = found.equations.solve(free)
        step = change.ravel()
        furthest = float(np.linalg.norm(moves @ step, axis=1).max())
        step = step / max(1, furthest / level.factor)  # a linear model holds for about a pixel
        update = np.eye(3) + np.tensordot(step, TERMS, 1) / level.radius
        matrix = matrix @ np.linalg.inv(level.to_view) @ update @ level.to_view
        matrix /= matrix[2, 2]
        if furthest < (max(_doubt(moves, covariance) / 2, 0.002) if exact else level.factor / 8):
            return matrix, found, covariance
    return matrix, found, covariance + 4 * np.outer(step, step)  # it is still on its way


def _moves(level: Model, box: Box) -> np.ndarray:
    """How far each term moves each corner, as (corner, axis, term)."""
    points = mapped(level.to_view, corners(box))
    moved = TERMS @ np.vstack([points, np.ones(4)])
    return (moved[:, :2] - points * moved[:, 2:]).T


def _doubt(moves: np.ndarray, covariance: np.ndarray) -> float:
    return math.sqrt(np.abs(np.einsum("cat,tu,cau->c", moves, covariance, moves)).max())


def _misfit(found: Linearised) -> float:
    """The typical shift that regions ask for by themselves. A lens, depth, or too plain a model leaves some."""
    information, pulls, noise, _ = found.equations
    excesses, weights = [], []
    for within in found.regions:
        known = information[within, :2, :2].sum(axis=0) + noise * np.eye(2)
        shift = np.linalg.solve(known, pulls[within, :2].sum(axis=0))
        variance = noise * np.trace(np.linalg.inv(known))
        excesses.append(shift @ shift - 2 * variance)
        weights.append(1 / (variance + 0.05**2))
    # The median, so that a region which a moving object fills does not count.
    order = np.argsort(excesses)
    typical = order[np.searchsorted(np.cumsum(np.array(weights)[order]), sum(weights) / 2)]
    return math.sqrt(max(excesses[typical], 0))
