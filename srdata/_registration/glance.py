"""A pair's shift and stretch from four small windows, at a cost that does not grow with the picture."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from srdata._registration.measure import measure_shift

_SIDE, _LEAST_LR_SIDE = 144, 40  # of a window
_SPOTS = (0.9, 0.9), (0.1, 0.1), (0.9, 0.1), (0.1, 0.9)  # as shares of the room that a window has
_VAGUEST_WINDOW, _VAGUEST_SHIFT = 0.5, 0.25  # errors, in HR pixels
_LEAST_ERROR = 0.02

Window = tuple[slice, ...]


class Glance(NamedTuple):
    """Each is (y, x), as in a `Shift`."""

    shift: Sequence[float] = (math.nan, math.nan)
    drift: Sequence[float] = (math.nan, math.nan)
    drift_error: Sequence[float] = (math.inf, math.inf)


def windows(lr_shape: Sequence[int], scale: Fraction, side: int, spot: Sequence[float]) -> tuple[Window, Window]:
    """The same part of HR and of LR, of about `side` HR pixels."""
    step, longest = scale.denominator, max(int(side / scale), _LEAST_LR_SIDE)
    lr = []
    for length, share in zip(lr_shape, spot, strict=False):
        size = min(length, longest) // step * step
        start = int((length - size) * share) // step * step
        lr.append(slice(start, start + size))
    return tuple(slice(int(part.start * scale), int(part.stop * scale)) for part in lr), tuple(lr)


def glance(hr: Any, lr: Any, scale: Fraction, *, is_unlikely: bool = False) -> Glance:
    """Only the windows are read. Searching in vain is slow, so a pair that `is_unlikely` to match gets one try."""
    if max(lr.shape[:2]) <= 2 * max(_SIDE / scale, _LEAST_LR_SIDE):
        whole = measure_shift(np.asarray(hr), np.asarray(lr), scale=float(scale))
        if max(whole.dy_error, whole.dx_error) > _VAGUEST_SHIFT:
            return Glance()
        return Glance((whole.dy, whole.dx), (whole.drift_y, whole.drift_x), (whole.drift_y_error, whole.drift_x_error))
    found = []
    for spot in _SPOTS:
        of_hr, of_lr = windows(lr.shape, scale, _SIDE, spot)
        shift = measure_shift(np.asarray(hr[of_hr]), np.asarray(lr[of_lr]), scale=float(scale))
        if max(shift.dy_error, shift.dx_error) <= _VAGUEST_WINDOW:
            middles = [(part.start + part.stop) / (2 * side) - 0.5 for part, side in zip(of_lr, lr.shape, strict=False)]
            found.append([middles, (shift.dy, shift.dx), (shift.dy_error, shift.dx_error)])
        elif is_unlikely and not found:
            break
    if len(found) < 2:
        return Glance()
    shifts, shift_errors, drifts, drift_errors = zip(*(_line(*axis) for axis in np.array(found).T), strict=True)
    return Glance(shifts, drifts, drift_errors) if max(shift_errors) <= _VAGUEST_SHIFT else Glance()


def _line(places: np.ndarray, shifts: np.ndarray, errors: np.ndarray) -> tuple[float, float, float, float]:
    """The shift in the middle and the drift, each with its error. Windows that disagree make the drift less sure."""
    weights = 1 / np.maximum(errors, _LEAST_ERROR) ** 2
    middle, mean = (float(np.average(values, weights=weights)) for values in (places, shifts))
    shift_error, spread = float(weights.sum() ** -0.5), float(weights @ (places - middle) ** 2)
    if np.ptp(places) == 0:
        return mean, shift_error, 0.0, math.inf
    drift = float(weights @ ((places - middle) * (shifts - mean))) / spread
    misfit = float(weights @ (shifts - mean - drift * (places - middle)) ** 2) / max(len(places) - 2, 1)
    return mean - drift * middle, shift_error, drift, math.sqrt(max(misfit, 1) / spread)
