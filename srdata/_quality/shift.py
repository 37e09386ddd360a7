"""`srdata.measure_shift`."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import as_image
from srdata._base.errors import AlignmentError, ImageError
from srdata._quality.fitting import Fit, fit_warp
from srdata._quality.planes import Kernel, filtered, gray_pair, positions
from srdata._quality.searching import aliased_warp, correlation_peak

QUANTITIES = ("dy", "dx", "drift_y", "drift_x")

_RELIABLE_ERROR = 0.1  # HR pixels
_NO_ALIASING = 2  # up to this scale, it has no false optima
_SEARCH_SIDE = 192  # a larger LR is first measured at a smaller size, where a stretch still leaves one peak


@dataclasses.dataclass(frozen=True)
class Shift:
    """How far LR is off, in HR pixels: where its content really comes from, minus where it should come from.

    `dy` and `dx` hold at the middle of the image. A drift is their change from the top to the bottom edge, or from
    the left to the right. Each error is one standard error. What cannot be measured is NaN, with an infinite error.
    """

    dy: float = math.nan
    dx: float = math.nan
    drift_y: float = math.nan
    drift_x: float = math.nan
    dy_error: float = math.inf
    dx_error: float = math.inf
    drift_y_error: float = math.inf
    drift_x_error: float = math.inf

    @property
    def reliable(self) -> bool:
        """Whether the images show one scene, with enough detail to give both shifts to 0.1 HR pixels."""
        return max(self.dy_error, self.dx_error) <= _RELIABLE_ERROR

    def __str__(self) -> str:
        if math.isnan(self.dy) and math.isnan(self.dx):
            return "unreliable: the images are too flat or too small, or do not show the same scene"
        dy, dx, drift_y, drift_x = (_with_error(*reading(self, name)) for name in QUANTITIES)
        return f"shift y {dy}, x {dx}; drift y {drift_y}, x {drift_x} HR px" + (
            "" if self.reliable else " (unreliable)"
        )


def measure_shift(hr: Any, lr: Any, *, scale: float | None = None) -> Shift:
    """Measure how far `lr` is shifted and stretched against `hr`, whatever kernel, blur or noise made it.

    Look at `.reliable` first. The images may differ in depth, channels and tone.

    Args:
        scale: The HR pixels to an LR pixel, counted from the top left. By default it is the whole number that fits
            the sizes to within one LR pixel, or else their ratio.

    >>> hr = np.random.default_rng(0).random((256, 256))
    >>> round(measure_shift(hr, hr[::4, ::4]).dx, 2)
    -1.5
    """
    hr, lr = as_image(hr, "hr"), as_image(lr, "lr")
    spacing = _spacing(hr.shape[:2], lr.shape[:2], scale)
    hr_plane, lr_plane = gray_pair(hr, lr)
    fit = _measure(_standardised(hr_plane, "hr"), _standardised(lr_plane, "lr"), spacing)
    if fit is None:
        return Shift()
    known = (fit.errors[:, 0] <= spacing)[:, None]
    warp, errors = np.where(known, fit.warp, math.nan), np.where(known, fit.errors, math.inf)
    return Shift(*warp.T.ravel().tolist(), *errors.T.ravel().tolist())


def reading(shift: Shift, quantity: str) -> tuple[float, float]:
    """One of the QUANTITIES, and its error."""
    return getattr(shift, quantity), getattr(shift, f"{quantity}_error")


def whole_scale(hr_size: tuple[int, ...], lr_size: tuple[int, ...]) -> int | None:
    """The whole scale at which these sizes agree to within one LR pixel, if there is one."""
    scale = round(sum(hr_size) / sum(lr_size))
    return scale if all(abs(hr - scale * lr) < scale for hr, lr in zip(hr_size, lr_size, strict=True)) else None


def signed(value: float) -> str:
    """A number of pixels with its sign, and never as -0.00."""
    return f"{round(value, 2) + 0.0:+.2f}"


def _with_error(value: float, error: float) -> str:
    return "unknown" if math.isnan(value) else f"{signed(value)} ±{error:.2f}"


def _spacing(hr_size: tuple[int, ...], lr_size: tuple[int, ...], scale: float | None) -> np.ndarray:
    if hr_size[0] < lr_size[0] or hr_size[1] < lr_size[1]:
        raise AlignmentError(
            f"hr is {hr_size[0]}x{hr_size[1]} and lr is {lr_size[0]}x{lr_size[1]}. HR comes first, and is the larger."
        )
    scale = whole_scale(hr_size, lr_size) if scale is None else checks.number("scale", scale, 1, max(hr_size))
    return np.divide(hr_size, lr_size) if scale is None else np.full(2, float(scale))


def _standardised(plane: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(plane).all():
        raise ImageError(f"{name} holds NaN or infinity. Replace those values, or crop them away.")
    plane -= plane.mean()
    plane /= plane.std() or 1
    return plane


def _measure(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray) -> Fit | None:
    fits = (fit_warp(hr, lr, spacing, start, aliased=aliased) for start, aliased in _starts(hr, lr, spacing))
    return next((fit for fit in fits if fit is not None), None)


def _starts(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """Warps to refine, the likeliest first, each with whether LR is known to be aliased."""
    rough = _rough_warp(_shrunk(hr, lr.shape, spacing), lr) * spacing[:, None]
    # Noise or a repeating pattern can mislead the search, so no warp at all is tried too.
    for warp in (rough, np.zeros((2, 2))) if rough.any() else (rough,):
        if spacing.min() > _NO_ALIASING:
            sampled = aliased_warp(hr, lr, _shrunk(hr, lr.shape, spacing, warp), spacing, warp)
            if sampled is not None:
                yield sampled, True
        yield warp, False


def _rough_warp(reference: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """The warp between two planes of one size, to about a pixel of theirs."""
    if max(moved.shape) > _SEARCH_SIDE:
        size = tuple(min(side, max(side // 4, _SEARCH_SIDE // 2)) for side in moved.shape)
        spacing = np.divide(moved.shape, size)
        fit = _measure(reference, _shrunk(moved, size, spacing), spacing)
        if fit is not None and fit.errors[:, 0].max() < 0.5:
            return np.where(np.abs(fit.warp) > 3 * fit.errors, fit.warp, 0)
    return np.column_stack([correlation_peak(reference, moved), np.zeros(2)])


def _shrunk(plane: np.ndarray, size: tuple[int, ...], spacing: np.ndarray, warp: Any = ((0, 0), (0, 0))) -> np.ndarray:
    tables = (
        Kernel("bicubic", step).at(positions(length_out, step, *line), length_in)
        for length_in, length_out, step, line in zip(plane.shape, size, spacing, warp, strict=True)
    )
    return filtered(plane, *tables)
