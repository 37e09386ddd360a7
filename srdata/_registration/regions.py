"""Where a fitted warp holds, and where it does not: under moving objects, under parallax, or in a whole region."""

from typing import NamedTuple

import numpy as np

from srdata._registration.blocks import LEAST_NOISE, Blocks, compare, expected_misfit
from srdata._registration.fitting import SHIFT, Fit, Model, descend
from srdata._registration.tiles import REGIONS, Planes, Tiles
from srdata._registration.warps import Shape

LOCAL_TOLERANCE = 1.0  # pixels of the aligned HR, beyond which a part of the picture is not valid
_MOST_TILES, _TILES_AT_ONCE = 4000, 128
_LOCAL_ERRORS = 5  # standard errors by which a block's own shift must show, since thousands are tested
_REGION_ERRORS = 3.5
_MOVED_SHARE = 0.15
_SUSPECT = 0.3  # of the evidence that makes a block faulty by itself
# Blocks show something else if they leave so many times the misfit of their like, and this share of their detail.
_DIFFERENT, _PLAINLY_DIFFERENT, _DIFFERENT_SHARE = 2, 12, 0.3
_FAINT = 0.1  # of the noise
_VISIBLE, _VISIBLE_LEVEL = 0.1, 0.3  # of the picture's contrast: within a block, and in its mean
_LEVEL_DEVIATIONS = 6


class RegionFit(NamedTuple):
    valid: np.ndarray  # for each pixel of LR, whether it shows what HR shows there
    agreeing: float  # the share of the view, without the margins that `valid` leaves around objects
    misfit: float  # the HR pixels by which the valid part of the worst region is off, beyond chance
    lost_corners: int  # how many of the four corner regions are mostly not valid


class _Grid(NamedTuple):
    """What `Blocks` holds, for all blocks of the view, as (row, column, ...)."""

    counts: np.ndarray
    information: np.ndarray
    pulls: np.ndarray
    misfit: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    levels: np.ndarray


def survey(planes: Planes, fit: Fit, tolerance: float) -> RegionFit:
    """Compare all of the shared view. A part that is off by more than `tolerance`, in HR pixels, is not valid."""
    view = planes.view(fit.warp)
    sampled = fit
    tiles = Tiles.covering(view, fit.blocks.tiles.factor)
    while tiles.size > _MOST_TILES and (coarser := descend(planes, fit.warp, Model(SHIFT), 2 * tiles.factor)):
        tiles = Tiles.covering(view, 2 * tiles.factor)
        sampled = coarser
    grid = _compare_all(planes, tiles, fit, sampled)
    faulty = _faulty(grid, tolerance)
    # An object's plain parts lie between its faulty blocks, and its faint outline in the blocks around them.
    clear = _grown(~_grown(_grown(np.pad(faulty, 2))))
    clear, objects = clear[2:-2, 2:-2], ~_grown(clear)[2:-2, 2:-2]
    valid = ~_grown(objects.repeat(2, axis=0).repeat(2, axis=1))

    rows, columns = (np.arange(side) * REGIONS // side for side in clear.shape)
    regions = [np.outer(rows == row, columns == column) for row, column in np.ndindex(REGIONS, REGIONS)]
    misfit = max(_sure_shift(grid, region & clear) for region in regions)
    corners = [regions[at] for at in (0, REGIONS - 1, -REGIONS, -1)]
    lost = sum(2 * np.count_nonzero(corner & faulty) > np.count_nonzero(corner) for corner in corners)
    return RegionFit(_per_pixel(valid, tiles, planes.lr.shape), 1 - float(faulty.mean()), misfit, int(lost))


def _compare_all(planes: Planes, tiles: Tiles, fit: Fit, sampled: Fit) -> _Grid:
    """With the warp of `fit`, and the mix of `sampled`."""
    top, bottom, left, right = tiles.box
    shape = -(-(bottom - top) // tiles.block), -(-(right - left) // tiles.block)
    grid = _Grid(*(np.zeros((*shape, *rest)) for rest in ((), (2, 2), (2,), (), (), (), (2,))))
    for first in range(0, tiles.size, _TILES_AT_ONCE):
        part = tiles.part(slice(first, first + _TILES_AT_ONCE))
        blocks = compare(planes, part, fit.core, aliased=sampled.aliased, mix=sampled.blocks.mix)
        columns, rows = ((blocks.points / tiles.factor - [[left], [top]]) // tiles.block).astype(int)
        inside = (rows < shape[0]) & (columns < shape[1])
        for plane, values in zip(grid, _grid_values(blocks), strict=True):
            plane[rows[inside], columns[inside]] = values[inside]
    return grid


def _grid_values(blocks: Blocks) -> _Grid:
    return _Grid(
        blocks.counts,
        blocks.information,
        blocks.pulls,
        blocks.misfit,
        blocks.predicted,
        blocks.observed,
        blocks.levels.T,
    )


def _faulty(grid: _Grid, tolerance: float) -> np.ndarray:
    """The blocks that surely have moved or show something else, and the suspect ones that are joined to those."""
    evidence = np.maximum(_movement(grid, tolerance), _difference(grid))
    faulty = (evidence > 1) | _differs_in_level(grid)
    suspect = evidence > _SUSPECT
    while (joined := _grown(faulty) & suspect & ~faulty).any():
        faulty |= joined
    return faulty


def _movement(grid: _Grid, tolerance: float) -> np.ndarray:
    """Above 1 for a block that, with its neighbours, surely asks for a shift beyond the tolerance."""
    information, pulls, misfit, counts = map(_around, (grid.information, grid.pulls, grid.misfit, grid.counts))
    noise = np.maximum(misfit / np.maximum(counts, 1), LEAST_NOISE**2)
    inverse = np.linalg.inv(information + noise[..., None, None] * np.eye(2) / tolerance**2)
    shifts = (inverse @ pulls[..., None])[..., 0]
    lengths = np.linalg.norm(shifts, axis=-1)
    explained = (shifts * pulls).sum(axis=-1)
    left = np.maximum((misfit - explained) / np.maximum(counts, 1), LEAST_NOISE**2)
    errors = np.sqrt(left * _quadratic(inverse, shifts)) / (lengths + 1e-9)
    takes_part = 2 * (shifts * grid.pulls).sum(axis=-1) > _quadratic(grid.information, shifts)
    # Real noise is seldom white, so the shift must also explain a good part of the misfit.
    signs = lengths / tolerance, lengths / (_LOCAL_ERRORS * errors + 1e-9), explained / (_MOVED_SHARE * misfit + 1e-9)
    return takes_part * np.minimum.reduce(signs) * (lengths > tolerance / 2)


def _difference(grid: _Grid) -> np.ndarray:
    """Above 1 for a block whose detail is plainly not HR's, or that has faint such detail as its neighbours do."""
    expected = expected_misfit(grid.misfit.ravel(), grid.predicted.ravel(), grid.counts.ravel())
    expected = expected.reshape(grid.misfit.shape)
    detail = np.maximum(grid.predicted, grid.observed)
    least = np.maximum(_DIFFERENT_SHARE * detail, _VISIBLE**2 * grid.counts)
    alone = grid.misfit / np.maximum(_PLAINLY_DIFFERENT * expected, least)
    # Only detail on both sides counts here. In LR alone it may be noise, and in HR alone a denoiser may have taken it.
    excess = _around(grid.misfit - expected)
    usual = _around(expected)
    least = np.maximum(_DIFFERENT * usual, _DIFFERENT_SHARE * _around(detail))
    on_both_sides = np.minimum(_around(grid.predicted) / (_FAINT * usual), _around(grid.observed) / usual) > 1
    together = np.minimum(excess / least, (grid.misfit - expected) / expected) * on_both_sides
    return np.maximum(alone, together)


def _quadratic(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...a,...ab,...b", vectors, matrices, vectors)


def _differs_in_level(grid: _Grid) -> np.ndarray:
    """Blocks whose mean neither a tone curve nor vignetting explains, as within a plain object that one side lacks."""
    filled = ~np.isnan(grid.levels[..., 0])
    y, x = (np.indices(filled.shape).T / filled.shape - 0.5).T[:, filled]
    hr, lr = grid.levels[filled].T
    shading = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    design = np.vstack([shading, shading * hr, hr**2, hr**3])
    weights = 1e-3 + (grid.counts[filled] > 0)
    if len(lr) < 4 * len(design):
        return np.zeros(filled.shape, bool)
    for _ in range(8):
        weighted = design * weights
        expected = np.linalg.solve(weighted @ design.T + 1e-6 * np.eye(len(design)), weighted @ lr) @ design
        apart = np.abs(lr - expected.clip(lr.min(), lr.max()))
        deviation = 1.48 * np.median(apart) + LEAST_NOISE
        weights = 1 / (1 + (apart / (3 * deviation)) ** 4)
    blur = 0.3 * np.sqrt(
        grid.predicted[filled] / (grid.counts[filled] + 1)
    )  # carries detail from one block to the next
    differs = np.zeros(filled.shape, bool)
    differs[filled] = apart > max(_LEVEL_DEVIATIONS * deviation, _VISIBLE_LEVEL) + blur
    return differs


def _sure_shift(grid: _Grid, chosen: np.ndarray) -> float:
    """The length of the shift that these blocks ask for together, less what chance explains."""
    information = grid.information[chosen]
    pulls = grid.pulls[chosen]
    if len(pulls) < 4:
        return 0.0
    noise = max(grid.misfit[chosen].sum() / (grid.counts[chosen].sum() + 1), LEAST_NOISE**2)
    total = information.sum(axis=0) + noise * np.eye(2)
    shift = np.linalg.solve(total, pulls.sum(axis=0))
    changes = np.linalg.solve(total - information, (pulls - information @ shift)[..., None])[..., 0]
    direction = shift / (np.linalg.norm(shift) + 1e-12)
    variance = max(np.sum((changes @ direction) ** 2), noise * direction @ np.linalg.solve(total, direction))
    return float(np.sqrt(max(shift @ shift - _REGION_ERRORS**2 * variance, 0)))


def _around(values: np.ndarray) -> np.ndarray:
    """The sum over each block and its eight neighbours."""
    padded = np.pad(values, [(1, 1), (1, 1)] + [(0, 0)] * (values.ndim - 2)).astype(float)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def _grown(marks: np.ndarray) -> np.ndarray:
    return _around(marks) > 0


def _per_pixel(valid: np.ndarray, tiles: Tiles, shape: Shape) -> np.ndarray:
    """`valid` has two values for the side of a block. Pixels beyond the blocks take after the nearest."""
    rows, columns = (
        (2 * (np.arange(length) // tiles.factor - first) // tiles.block).clip(0, count - 1)
        for length, first, count in zip(shape, tiles.box[::2], valid.shape, strict=True)
    )
    return valid[rows][:, columns]
