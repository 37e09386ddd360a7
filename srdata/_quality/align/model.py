"""What HR predicts for LR through a matrix, and the equations for a better matrix.

As in `measure_shift`, LR is a linear mix of HR under several symmetric kernels, so that no blur can pass for a move.
Here LR is compared unsmoothed, the warp is a homography, and blocks that disagree lose their say.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srdata._base.rng import Rng
from srdata._cpu.warp import warp
from srdata._plan.geometry import Box
from srdata._quality.align.geometry import Pyramid, mapped, middle, scaling, sides, zoom_of
from srdata._registration.fitting import Equations
from srdata._registration.planes import filtered
from srdata._tables.taps import Taps

# A change of the matrix is a mix of these, about the middle of the shared view. Each model uses the first few.
TERMS = np.zeros((8, 3, 3))
TERMS[0, 0, 2] = TERMS[1, 1, 2] = TERMS[6, 2, 0] = TERMS[7, 2, 1] = 1
TERMS[2:6, :2, :2] = [[1, 0], [0, 1]], [[0, -1], [1, 0]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]
MODELS = {"shift": 2, "similarity": 4, "affine": 6, "homography": 8}

# Lengths are in LR pixels. HR is read at twice LR's size, so that its aliasing is predicted too.
# Each kernel is a Gaussian, and how often it is differentiated down and across. The first one also drives the tone.
_KERNELS = [(sigma, *orders) for sigma in (0.6, 1.2) for orders in ((0, 0), (2, 0), (0, 2), (1, 1))]
_KERNELS += [(0.35, 0, 0), (2.0, 0, 0)]
_REACH = 7
_MARGIN = 2  # from either image's edge
_BLOCK = 8  # residuals further apart than this count as independent
_RUN = 40  # a long side is sampled in runs of so many pixels
_RUNS, _ROUGH_RUNS = 16, 5  # at full size, and at smaller ones
_LEAST_NOISE = 1e-3  # of the picture's contrast: what the model itself gets wrong
_OUTLIER = 4  # times the misfit that is expected of a block
_LEAST_SHARE = 0.001  # of a block's detail, which it may leave unexplained
_REGIONS = 4  # along each side
_FEWEST_VOTERS = 36  # blocks
_APPEALS, _MAJORITY = 6, 0.6
# Sets of four regions, of which some miss any object that covers a third of the view; and the set of all.
_JURIES = np.array([Rng(key).shuffled([1] * 4 + [0] * 12) for key in range(48)] + [[1] * 16], float)


class Linearised(NamedTuple):
    equations: Equations  # in LR pixels at the edge of the view
    regions: np.ndarray  # a row for each, which marks its blocks
    correlation: float  # of the detail that was predicted, and LR's own
    blocks: float  # how many have a real part in that
    confirmed: Callable[[], float]  # see `_confirmed`


class Model:
    """A box of LR, at `1 / factor` of its size. Matrices and boxes are those of the full sizes."""

    def __init__(self, hr: Pyramid, lr: Pyramid, factor: int, matrix: np.ndarray, box: Box) -> None:
        shrink = max(1.0, factor * zoom_of(matrix, box) / 2)
        self._hr, self._to_hr, self._from_lr = hr.at(shrink), scaling(1 / shrink), scaling(factor)
        plane, radius = lr.at(factor), max(sides(box)) / 2
        self.to_view = np.linalg.inv(scaling(radius, *middle(box)[:, 0]))
        self.radius, self.factor = radius, factor
        most = _RUNS if factor == 1 else _ROUGH_RUNS
        runs = [_runs(box[2 * a] // factor, box[2 * a + 1] // factor, plane.shape[a], most) for a in (0, 1)]
        self._runs = [run.shape for run in runs]
        self._fine = [(run[:, :1] - _REACH + np.arange(0.25, run.shape[1] + 2 * _REACH, 0.5)).ravel() for run in runs]
        rows, columns = (run.ravel() for run in runs)
        target = plane.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        inner = [(at >= _MARGIN) & (at < side - _MARGIN) for at, side in zip((rows, columns), plane.shape, strict=True)]
        # Clipped pixels tell nothing of the scene.
        self._usable = _blocks(np.outer(*inner) & (target > plane.min()) & (target < plane.max()))
        self._target = _blocks(target)
        self._points = np.array([_blocks(grid).ravel() for grid in np.meshgrid(columns + 0.5, rows + 0.5)])
        self._view = mapped(self.to_view @ self._from_lr, self._points).reshape(2, *self._target.shape).astype("f")
        self._weights = np.ones(len(self._target))
        down, across = (np.arange(len(at) // _BLOCK) * _BLOCK * _REGIONS // len(at) for at in (rows, columns))
        self._regions = np.add.outer(down * _REGIONS, across).ravel() == np.arange(_REGIONS**2)[:, None]

    def linearise(self, matrix: np.ndarray, terms: int) -> Linearised:
        """The equations for a step from this matrix. Blocks are judged by how well so many terms can fit them."""
        matrix = self._to_hr @ matrix @ self._from_lr
        fine = warp(self._hr[..., None], matrix, self._fine[0], self._fine[1])[..., 0]
        (x, y), (height, width) = mapped(matrix, self._points), self._hr.shape
        edge = _MARGIN * math.sqrt(abs(np.linalg.det(matrix[:2, :2])))
        inside = (np.minimum(x, y) > edge) & (x < width - edge) & (y < height - edge)
        mask = (self._usable & inside.reshape(self._usable.shape)).astype("f")
        counts = mask.sum(axis=1, dtype=float)

        def read(sigma: float, down: int, across: int) -> np.ndarray:
            return filtered(fine, _table(*self._runs[0], sigma, down), _table(*self._runs[1], sigma, across))

        x, y = self._view
        planes = [_blocks(read(*kernel)) for kernel in _KERNELS]
        light = [planes[0] * shape for shape in (planes[0], x, y, x * x, x * y, y * y)]  # gamma, and vignetting
        features = _centred([*planes, *light, self._target], mask)
        products = features @ features.transpose(0, 2, 1)
        for _ in range(3):
            total = np.tensordot(self._weights, products, 1)
            inverse = np.linalg.pinv(total[:-1, :-1], 1e-11, hermitian=True)
            mix = np.append(-inverse @ total[:-1, -1], 1)  # of the features and the target, it leaves the residual
            misfit = np.maximum(products @ mix @ mix, 0)
            self._weights = _weights(misfit, products[:, 0, 0], counts)

        def slope(dy: int, dx: int) -> Any:
            return sum(float(-part) * read(s, a + dy, b + dx) for part, (s, a, b) in zip(mix, _KERNELS, strict=False))

        down, across = _blocks(slope(1, 0)), _blocks(slope(0, 1))
        outward = across * x + down * y
        moves = [across, down, outward, down * x - across * y, across * x - down * y, across * y + down * x]
        jacobian = _centred([*moves, -outward * x, -outward * y], mask) / self.factor
        # What a new mix could do as well tells nothing.
        shared = np.tensordot(self._weights, jacobian @ features[:, :-1].transpose(0, 2, 1), 1)
        jacobian -= (shared @ inverse) @ features[:, :-1]
        information, pulls = jacobian @ jacobian.transpose(0, 2, 1), (jacobian @ (mix @ features)[..., None])[..., 0]
        if len(counts) >= _FEWEST_VOTERS:
            own = information[:, :terms, :terms], pulls[:, :terms], misfit
            left = _consensus(*own, products[:, 0, 0], self._regions)
            self._weights = _weights(left, products[:, 0, 0], counts)
        weights, residual = self._weights, float(self._weights @ misfit)
        noise = max(residual / (self._weights @ counts + 1e-9), _LEAST_NOISE**2)
        predicted = self._weights * np.maximum(products[:, :-1, :-1] @ mix[:-1] @ mix[:-1], 0)
        return Linearised(
            Equations(information * self._weights[:, None, None], pulls * self._weights[:, None], noise, residual),
            self._regions,
            math.sqrt(predicted.sum() / (predicted.sum() + residual + 1e-9)),
            predicted.sum() ** 2 / (predicted @ predicted + 1e-18),
            lambda: _confirmed(jacobian[:, :terms], -mix[:-1] @ features[:, :-1], features[:, -1], weights, self._view),
        )


def _confirmed(
    jacobian: np.ndarray, predicted: np.ndarray, target: np.ndarray, weights: np.ndarray, view: np.ndarray
) -> float:
    """Of the detail that pins a move down, the share that LR has too; for the move where that is least.

    It is near 1 for a scene, and near 0 where the detail is only HR's noise, as along stripes or around rings.
    """
    moves = np.linalg.eigh(np.tensordot(weights, jacobian @ jacobian.transpose(0, 2, 1), 1))[1].T
    points, shares = np.array([*view, np.ones_like(view[0])]), []
    slopes = np.gradient(np.stack([predicted, target]).reshape(2, -1, _BLOCK, _BLOCK), axis=(3, 2))
    across, down = (np.pad(each[..., 1:-1, 1:-1], [(0, 0), (0, 0), (1, 1), (1, 1)]).reshape(2, -1) for each in slopes)
    for move in moves[:3]:
        moved = np.tensordot(np.tensordot(move, TERMS[: len(move)], 1), points, 1)
        x, y = ((moved[:2] - view * moved[2]) * weights[:, None] * (move @ jacobian)).reshape(2, -1)
        ours, theirs = across @ x + down @ y
        shares.append(theirs / ours if ours > 0 else 0.0)
    return float(min(shares))


def _runs(low: int, high: int, length: int, most: int) -> np.ndarray:
    """The pixels to compare along one axis, as rows of neighbours in whole blocks."""
    low, high = max(low, _MARGIN), min(high, length - _MARGIN)
    if high - low <= most * _RUN:
        return low + np.arange(max(1, math.ceil((high - low) / _BLOCK)) * _BLOCK)[None]
    return np.linspace(low, high - _RUN, most).astype(int)[:, None] + np.arange(_RUN)


@functools.lru_cache(maxsize=256)
def _table(runs: int, length: int, sigma: float, order: int) -> Taps:
    """From the fine grid about each run to its pixels, through a Gaussian or a derivative of one."""
    half = min(math.ceil(8 * sigma), 2 * _REACH)
    distance = (np.arange(-half, half) + 0.5) / 2 / sigma
    bell = np.exp(-(distance**2) / 2)
    weights = np.polynomial.HermiteE.basis(order)(distance) * bell / bell.sum() / sigma**order
    fine = 2 * (length + 2 * _REACH)
    start = (np.arange(runs)[:, None] * fine + 2 * (np.arange(length) + _REACH) + 1 - half).ravel()
    return Taps(runs * fine, start, np.tile(weights, (len(start), 1)))


def _blocks(plane: np.ndarray) -> np.ndarray:
    """A row for each block."""
    return plane.reshape(-1, _BLOCK, plane.shape[1] // _BLOCK, _BLOCK).swapaxes(1, 2).reshape(-1, _BLOCK**2)


def _centred(planes: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """(block, plane, pixel), less the mean of each block: haze or a lamp would otherwise pass for a move."""
    stack = np.stack(planes, axis=1)
    stack -= stack @ (mask / np.maximum(mask.sum(axis=1, keepdims=True), 1))[..., None]
    stack *= mask[:, None]
    return stack.astype(float)


def _consensus(
    information: np.ndarray, pulls: np.ndarray, misfit: np.ndarray, detail: np.ndarray, regions: np.ndarray
) -> np.ndarray:
    """Each block's misfit after the step that suits most blocks best.

    Least squares would settle between the scene and an object that has moved a little, where neither stands out.
    """
    flat, terms = information.reshape(len(pulls), -1), pulls.shape[1]
    ridge = 1e-9 * (1 + information.sum(axis=0).trace()) * np.eye(terms)
    busy, says = detail >= np.median(detail), _JURIES @ regions
    for _ in range(_APPEALS):
        steps = np.linalg.solve((says @ flat).reshape(-1, terms, terms) + ridge, (says @ pulls)[..., None])
        squares = (steps * steps.transpose(0, 2, 1)).reshape(len(steps), -1)
        left = np.maximum(misfit - 2 * steps[..., 0] @ pulls.T + squares @ flat.T, _LEAST_NOISE**2)
        # Least trimmed squares: the best few steps go on, each with the blocks that it suits best.
        kept = np.sort(left[:, busy], axis=1)[:, : round(_MAJORITY * busy.sum())]
        best = kept.sum(axis=1).argsort()[:4]
        left = left[best]
        says = 1.0 * busy * (left <= kept[best, -1:])
    return left[0]


def _weights(misfit: np.ndarray, detail: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Near 0 for a block that fits far worse than its like. Detail raises the misfit of sound blocks too."""
    filled = counts > _BLOCK
    if not filled.any():
        return np.zeros(len(counts))
    misfit, detail = misfit / np.maximum(counts, 1), detail / np.maximum(counts, 1)
    busy = filled & (detail >= np.median(detail[filled]))
    noise = max(float(np.median(misfit[filled])), _LEAST_NOISE**2)
    share = max(float(np.median((misfit[busy] - noise) / (detail[busy] + 1e-12))), _LEAST_SHARE)
    return filled / (1 + (misfit / (_OUTLIER * (noise + share * detail))) ** 4)
