"""Giving HR the brightness or the colours of LR."""

import numpy as np

from srdata._cpu.warp import warp as read
from srdata._plan.geometry import Box
from srdata._registration.planes import Kernel, filtered, positions
from srdata._registration.warps import Warp, scaling, sides, whole

MATCHES = ("brightness", "colour")
_CELLS = 96  # along the longer side
_LEAST_CELL = 4  # LR pixels. In smaller cells, blur would pass for a loss of contrast


def colours(hr: np.ndarray, lr: np.ndarray, warp: Warp, box: Box, match: str, black: float) -> np.ndarray:
    """The `colours` of a warp step: one gain and offset for all channels, or a mix of them for each."""
    cell = max(_LEAST_CELL, max(sides(box)) / _CELLS)
    ys, xs = (np.arange(box[at] + 1.5 * cell, box[at + 1] - 1.5 * cell + 1e-9, cell) for at in (0, 2))
    if not (len(ys) and len(xs)):
        ys, xs = np.array([sum(box[:2]) / 2]), np.array([sum(box[2:]) / 2])
    ours = _cells(hr, warp, ys, xs, cell) - black
    theirs = _cells(lr, Warp.of(np.eye(3), whole(lr.shape)), ys, xs, cell) - black
    if match == "brightness":
        return np.tile(_regression(ours.reshape(-1, 1), theirs.reshape(-1, 1)), (ours.shape[1], 1))
    return _regression(ours, theirs)


def _cells(image: np.ndarray, warp: Warp, ys: np.ndarray, xs: np.ndarray, cell: float) -> np.ndarray:
    """The mean colour about each point, one to a row."""
    step = cell * warp.zoom / 2
    tables = (Kernel("normal", step).at(positions(int(side / step), step), side) for side in image.shape[:2])
    small = filtered(np.atleast_3d(image), *tables)
    return (
        read(small, scaling(1 / step) @ warp.matrix, ys, xs, lens=warp.lens).reshape(-1, small.shape[2]).astype(float)
    )


def _regression(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Rows of weights and an offset. Cells that disagree, as under a moving object, lose their say."""
    design = np.column_stack([ours, np.ones(len(ours))])
    # A scene with few colours says nothing of the others, which should then stay as they are.
    ridge = np.diag([1e-5 * ours.var(axis=0).sum() + 1e-12] * ours.shape[1] + [0])
    weights = np.ones(len(ours))
    for _ in range(10):
        weighted = design.T * weights / weights.sum()
        change = np.linalg.solve(weighted @ design + ridge, weighted @ (theirs - ours))
        misfit = ((ours + design @ change - theirs) ** 2).sum(axis=1)
        weights = 1 / (1 + misfit / (9 * np.median(misfit) + 1e-18))
    return change.T + np.eye(*change.T.shape)
