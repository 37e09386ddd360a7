"""Fitting the warp of a pair, and judging how far it can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from srdata._cpu.warp import warp as read
from srdata._plan.geometry import Box
from srdata._registration.equations import Terms
from srdata._registration.fitting import AFFINE, LENS, PERSPECTIVE, SHIFT, SIMILARITY, SMALLEST, Fit, Model
from srdata._registration.planes import pyramids_of
from srdata._registration.regions import LOCAL_TOLERANCE, survey
from srdata._registration.registering import locate, refine
from srdata._registration.searching import starts_near
from srdata._registration.tiles import Planes
from srdata._registration.warps import STRETCH, Shape, Warp, corners, scaling, shared_box, sides

MODELS = {
    "auto": Model(AFFINE, (PERSPECTIVE, *LENS)),
    "shift": Model(SHIFT),
    "similarity": Model(SIMILARITY, LENS),
    "affine": Model(AFFINE, LENS),
    "homography": Model(AFFINE + PERSPECTIVE, LENS),
}
NO_MATCH = (
    f"No match was found: the images are too flat, have detail in one direction only, share less than {SMALLEST} LR "
    "pixels a side, or do not show one scene. HR comes first, and is the closer view."
)

# In pixels of the aligned HR. They keep the valid part of a reliable pair within LOCAL_TOLERANCE.
_MOST_DOUBT = 0.45  # a standard error
_MOST_MISFIT = 0.7  # of a region as a whole, parts of which are further off
_MOST_UNMODELLED = 0.15  # at the corners, by a turn, stretch or shear that the model lacks. `check` allows no more
_LEAST_VALID = 0.5
_LEAST_CONFIRMED = 0.7  # of HR's detail, that LR has too. Pairs from real cameras have 0.9 or more
_PLACES = 33  # along each side, at which the standard error is worked out
_PRECISION = 0.003


class Verdict(NamedTuple):
    warp: Warp
    box: Box  # the part of LR that HR shows all of
    scale: int
    valid: np.ndarray  # for each pixel of the given LR
    error: float
    fault: str | None  # why the pair is not reliable


def rough_box(hr: np.ndarray, lr: np.ndarray, scale: int | None) -> Box | None:
    """The part of LR that HR shows all of, to about a pixel, at a fraction of the cost of `judge`."""
    planes = Planes(*pyramids_of(hr, lr))
    fit = locate(planes, starts_near(planes, scale), MODELS["auto"])
    return fit and shared_box(fit.warp, hr.shape, lr.shape)


def judge(hr: np.ndarray, lr: np.ndarray, model: str, scale: int | None) -> Verdict | None:
    """None if no match is found."""
    planes = Planes(*pyramids_of(hr, lr))
    fit = _fit(planes, model, scale)
    if fit is None or not _is_confirmed(fit):
        return None
    box = shared_box(fit.warp, hr.shape, lr.shape)
    if min(sides(box)) < SMALLEST:
        return None
    scale = scale or round(fit.warp.zoom)
    pixel = fit.warp.zoom / scale  # of the aligned HR, in pixels of the given one
    valid, share, misfit, lost_corners = survey(planes, fit, LOCAL_TOLERANCE * pixel)
    doubt = _corner_error(fit, MODELS[model], box) / pixel
    if doubt <= _MOST_DOUBT:
        sure, doubt = _surely_placed(fit, valid.shape, box, pixel)
        valid &= sure
    unmodelled = _unmodelled(fit, AFFINE, box) / pixel
    if model != "auto":
        misfit = max(misfit, _unmodelled(fit, AFFINE + PERSPECTIVE, box))
    misfit /= pixel
    valid &= _with_data(planes, fit.warp, box)

    remedy = "Crop to one flat part of the scene." if model == "auto" else "Try the model auto or homography."
    fault = None
    if misfit > _MOST_MISFIT or unmodelled > _MOST_UNMODELLED:
        fault = f"Parts of the picture stay {max(misfit, unmodelled):.2f} HR px off. {remedy}"
    elif share < _LEAST_VALID or lost_corners > 2:
        fault = f"Only {share:.0%} of the picture agrees, and {lost_corners} of its corners do not. {remedy}"
    elif doubt > _MOST_DOUBT:
        fault = f"Too little detail: the corners are known only to ±{doubt:.2f} HR px. A model with fewer terms may do."
    return Verdict(fit.warp, box, scale, valid, max(doubt, misfit, unmodelled), fault)


def _fit(planes: Planes, model: str, scale: int | None) -> Fit | None:
    # A shift has no zoom of its own, so that is found first.
    fit = locate(planes, starts_near(planes, scale), MODELS["similarity" if model == "shift" else model])
    if fit and model == "shift":
        middle = fit.warp.middle
        zoom = scale or round(fit.warp.zoom)
        matrix = scaling(zoom, *(fit.warp(middle) - zoom * middle))
        fit = fit._replace(warp=Warp.of(matrix, planes.view(fit.warp)))
    if fit and model == "similarity":  # a start may be stretched
        fit = fit._replace(warp=fit.warp.moved(-fit.warp.terms * (np.arange(len(fit.warp.terms)) == STRETCH)))
    return fit and refine(planes, fit, MODELS[model], _PRECISION)


def _corner_error(fit: Fit, model: Model, box: Box) -> float:
    """The standard error at the worst corner, of the terms that the model always fits."""
    always = fit.equations.solve(model.always, fit.step).covariance
    covariance = fit.covariance if set(fit.free) == set(model.always) else always
    return float(np.linalg.norm(fit._replace(covariance=covariance).errors_at(corners(box)), axis=1).max())


def _surely_placed(fit: Fit, shape: Shape, box: Box, pixel: float) -> tuple[np.ndarray, float]:
    """The pixels of LR whose place is known well enough, and the largest standard error among them.

    A lens or a perspective that was found in one part of the picture says little about a corner of empty sky.
    """
    top, bottom, left, right = box
    ys = np.linspace(top, bottom, _PLACES)
    xs = np.linspace(left, right, _PLACES)
    errors = np.linalg.norm(fit.errors_at(np.array(np.meshgrid(xs, ys))), axis=1).reshape(_PLACES, _PLACES) / pixel
    sure = errors <= _MOST_DOUBT
    rows, columns = (
        np.rint(np.interp(np.arange(length), places, np.arange(_PLACES))).astype(int)
        for length, places in zip(shape, (ys, xs), strict=True)
    )
    return sure[rows][:, columns], float(errors[sure].max(initial=0))


def _with_data(planes: Planes, warp: Warp, box: Box) -> np.ndarray:
    """The pixels of LR that lie in the box, and where neither side lacks data."""
    top, bottom, left, right = box
    kept = np.zeros(planes.lr.shape, bool)
    kept[top:bottom, left:right] = True
    if planes.lr.missing:
        kept &= planes.lr.missing.at(1) == 0
    if planes.hr.missing:
        ys, xs = np.arange(top, bottom) + 0.5, np.arange(left, right) + 0.5
        touched = read(planes.hr.missing.at(1)[..., None], warp.matrix, ys, xs, 2 * warp.zoom, warp.lens)
        kept[top:bottom, left:right] &= touched[..., 0] == 0
    return kept


def _unmodelled(fit: Fit, terms: Terms, box: Box) -> float:
    """How far the corners would surely move, if these terms were fitted too."""
    if set(terms) <= set(fit.free):
        return 0.0
    change, covariance, _ = fit.freeing(terms)
    moves = fit.warp.moves(corners(box))
    variances = np.einsum("pat,tu,pau->p", moves, covariance, moves)
    return math.sqrt(max(np.max(((moves @ change) ** 2).sum(axis=1) - 9 * variances), 0))


def _is_confirmed(fit: Fit) -> bool:
    """Whether LR has the detail that pins each move down. Along stripes or around rings, that is only HR's noise."""
    terms = [term for term in fit.free if term in AFFINE]
    directions = np.linalg.eigh(fit.equations.information[np.ix_(terms, terms)])[1][:, :3]
    in_hr = fit.warp.moves(fit.blocks.points)[..., terms] @ directions
    in_lr = np.linalg.inv(fit.warp.linear) @ in_hr
    ours, theirs = np.einsum("b,bsm,bspd,bdm->pbm", fit.weights, in_hr, fit.blocks.confirming, in_lr)
    shares = theirs.sum(axis=0) / (np.abs(ours.sum(axis=0)) + 1e-30)
    errors = np.linalg.norm(theirs - shares * ours, axis=0)
    return bool(((shares >= _LEAST_CONFIRMED) & (theirs.sum(axis=0) > 3 * errors)).all())
