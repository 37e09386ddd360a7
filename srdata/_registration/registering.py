"""The one way from two planes to a warp, which `measure_shift`, `check`, `align` and the opening of sources share."""

import math
from collections.abc import Iterable

import numpy as np

from srdata._registration.features import response
from srdata._registration.fitting import FEW_TILES, MANY_TILES, SHIFT, SIMILARITY, SMALLEST, Fit, Model, descend, polish
from srdata._registration.searching import Start, aliased_warp
from srdata._registration.tiles import Planes
from srdata._registration.warps import Warp, corners, outer_box, sides

FINEST = 0.0005  # HR pixels
_FIRST_CORRELATION = 0.6  # shrinking leaves little noise, so a wrong start shows early
_LATER_CORRELATION = 0.2
_CONVINCING = 0.9  # a correlation that no other start is tried after
_FAINT = 0.12  # the share of fine detail that a Gaussian of 1.3 pixels leaves
_EXACT = 0.998  # a correlation that leaves no room for a lopsided blur
_LOPSIDED_ERRORS, _CENTROID_TILES = 5, 64
_NO_ALIASING = 1.5  # up to this zoom, it has no false optima


def locate(planes: Planes, starts: Iterable[Start], model: Model) -> Fit | None:
    """A fit on a few tiles, from the start that leads to the best one. None if the planes do not show one scene."""
    if any(min(plane.shape) < SMALLEST or plane.black == plane.white for plane in planes):
        return None
    found = []
    for start in starts:
        if (fit := _from_start(planes, start, model)) and fit.shows_one_scene:
            found.append(fit)
            # A vague match may be a false one, so the search gets one more turn.
            if len(found) > 1 or fit.blocks.correlation() > _CONVINCING:
                break
    return max(found, key=lambda fit: fit.blocks.correlation(), default=None)


def refine(planes: Planes, fit: Fit, model: Model, precision: float = FINEST) -> Fit | None:
    """The exact fit. It compares no more tiles than give the corners to `precision`, in HR pixels."""
    while _is_blurred(fit) and (coarser := descend(planes, fit.warp, model, 2 * fit.blocks.tiles.factor)):
        fit = coarser
    tiles = fit.blocks.tiles
    error = fit.errors_at(corners(tiles.box) * tiles.factor).max()
    fit = polish(planes, fit, model, int(np.clip(tiles.size * (error / precision) ** 2, FEW_TILES, MANY_TILES)))
    return _at_centroid(planes, fit) if fit.shows_one_scene and fit.tells_axes_apart else None


def _at_centroid(planes: Planes, fit: Fit) -> Fit:
    """A fit settles on the core of a lopsided blur, but a pixel's content comes from the blur's centroid.

    Broad shapes lie there. They are far less certain, so the warp follows them only as far as they surely lie apart.
    """
    finer = fit
    at = list(SHIFT)
    while finer.blocks.correlation() < _EXACT and min(sides(finer.blocks.tiles.box)) > 3 * SMALLEST:
        coarser = descend(planes, fit.warp, Model(SHIFT), 2 * finer.blocks.tiles.factor, count=_CENTROID_TILES)
        if coarser is None:
            break
        apart = (coarser.warp.terms - fit.warp.terms)[at]
        covariance = coarser.covariance
        errors = math.sqrt(apart @ np.linalg.solve(covariance[np.ix_(at, at)], apart))
        if errors <= _LOPSIDED_ERRORS:
            break
        share = 1 - (_LOPSIDED_ERRORS / errors) ** 4  # without a jump, so that like pairs get like results
        x, y = share * apart
        centroid = fit.centroid[0] + x, fit.centroid[1] + y
        fit = fit._replace(
            warp=fit.warp.shifted(x, y), covariance=fit.covariance + share * covariance, centroid=centroid
        )
        finer = coarser
    return fit


def _is_blurred(fit: Fit) -> bool:
    """Whether half the size would lose nothing. There the kernels reach twice as far, as so wide a blur needs."""
    is_large = min(sides(fit.blocks.tiles.box)) > 5 * SMALLEST
    return is_large and not fit.aliased and response(fit.blocks.mix, 0.25) < _FAINT * response(fit.blocks.mix, 0.04)


def _from_start(planes: Planes, start: Start, model: Model) -> Fit | None:
    view = outer_box(start.matrix, planes.hr.shape, planes.lr.shape)
    if min(sides(view)) < SMALLEST:
        return None
    warp = Warp.of(start.matrix, view)
    levels = int(math.log2(min(1.25 * start.pixel, min(sides(view)) / SMALLEST)))
    for level in range(levels, 0, -1):
        # More terms than a similarity's need a fair start.
        terms, least = (Model(SIMILARITY), _FIRST_CORRELATION) if level == levels else (model, _LATER_CORRELATION)
        if not (fit := descend(planes, warp, terms, 2**level, least_correlation=least)):
            return None
        warp = fit.warp
    sampled = aliased_warp(planes, warp) if warp.zoom > _NO_ALIASING else None
    fit = descend(planes, sampled or warp, model, 1, aliased=bool(sampled), least_correlation=_LATER_CORRELATION)
    if (fit and fit.shows_one_scene) or min(sides(view)) < 3 * SMALLEST:
        return fit
    # Strong noise drowns the fine detail, and leaves broader shapes.
    return descend(planes, fit.warp if fit else warp, model, 2, least_correlation=_FIRST_CORRELATION)
