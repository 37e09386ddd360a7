"""Trying the functions of `T.Apply` on a test picture, since no plan can prove that they leave it in place."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from srdata._base.arrays import UINT8
from srdata._plan.ledger import Ledger
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.script import LR
from srdata._plan.steps.codecs import Function
from srdata._registration.probe import TOLERANCE, check_stays_in_place

_REMEDY = (
    "Centre its kernel, as an odd size does, or use one of srdata.transforms, which stay aligned. If the move is "
    "wanted, give the pipeline allow_shift=True."
)
_UNSEEDED_DRAWS = 2  # such a function is seldom random
_TO_TWELVE_BITS = 16  # which suits any white level of a deeper image


class _Unfit(Exception):
    """The function does not take the test picture. It may be made for one size, and is left unverified."""


def calls_functions(plan: Plan) -> bool:
    return any(isinstance(step, Function) for _, step in ledger_of(plan).steps)


def try_functions(plans: Iterable[Plan], channels: tuple[int, ...], dtype: np.dtype, allowed: float) -> None:
    """Raise AlignmentError if one moves a picture of this kind, by more than is `allowed` in HR pixels."""
    # By their ids, since a user's callable object need not be hashable.
    calls = {(id(step.function), on, scale): step for plan in plans for on, scale, step in _calls(ledger_of(plan))}
    for (_, on, scale), step in calls.items():
        # A wrapper with a trial of its own says so. What moves two images of one size alike leaves them aligned.
        if getattr(step.function, "_has_own_trial", False) or (on != LR and scale == 1):
            continue
        draws = {"draws": _UNSEEDED_DRAWS} if step.seed is None else {}
        with contextlib.suppress(_Unfit), np.errstate(all="ignore"):
            check_stays_in_place(
                partial(_call, step, channels, dtype),
                f"The function {step.name} in T.Apply",
                _REMEDY,
                tolerance=max(TOLERANCE, allowed / scale),
                # A flip of both images is sound at any scale, and a threshold may leave the picture flat.
                may_vanish="always" if on != LR else "if flat",
                **draws,
            )


def _calls(ledger: Ledger) -> Iterator[tuple[str, float, Function]]:
    """Each function, with the image that it is on, and the scale at that point."""
    so_far = Ledger(ledger.origin)
    for on, step in ledger.steps:
        if isinstance(step, Function):
            yield on, round(so_far.hr.size[0] / so_far.lr.size[0], 1 if on != LR else 0) or 1, step
        so_far.add(step, on)


def _call(step: Function, channels: tuple[int, ...], dtype: np.dtype, picture: np.ndarray, seed: int) -> np.ndarray:
    """From an RGB uint8 picture to one of its shape and levels, through the function, on its own kind of image."""
    unit = 1 if dtype == UINT8 else 1 / 255 if dtype.kind == "f" else _TO_TWELVE_BITS
    planes = picture[..., np.arange(channels[0]) % 3] if channels else picture[..., 0]
    image = np.ascontiguousarray(planes * np.float64(unit), dtype)
    function: Callable[..., np.ndarray] = step.function  # type: ignore[assignment]
    try:
        result = np.asarray(function(image) if step.seed is None else function(image, seed), np.float64)
    except Exception as error:
        raise _Unfit from error
    if result.shape != planes.shape or not np.isfinite(result).all():
        raise _Unfit
    return np.broadcast_to(np.atleast_3d(result).mean(axis=2, keepdims=True) / unit, picture.shape)
