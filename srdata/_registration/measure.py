"""`srdata.measure_shift`."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import as_image
from srdata._base.errors import AlignmentError, ImageError
from srdata._registration.fitting import Fit, fit_warp
from srdata._registration.planes import Kernel, gray_pair
from srdata._registration.searching import aliased_warp, rotated_warp, shifted_warp
from srdata._registration.warps import SHIFT, SKEW, angles, read, skewed

_RELIABLE_ERROR = 0.1  # HR pixels
_VAGUEST_SHIFT = 0.25
_NO_WARP = np.zeros((2, 3))
_NO_ALIASING = 2  # up to this scale, it has no false optima
_SEARCH_SIDE = 192  # a larger LR is first measured at a smaller size, where a stretch still leaves one peak
_VAGUEST_SKEW = 10  # LR pixels of error. A picture of rings, say, shows no rotation at all


@dataclasses.dataclass(frozen=True)
class Shift:
    """How far LR is off, in HR pixels: where its content really comes from, minus where it should come from.

    `dy` and `dx` hold at the middle of the image. A drift is their change from the top to the bottom edge, or from
    the left to the right. `rotation` is in degrees, and positive if LR's picture is turned counterclockwise. `shear`
    is the degrees by which the top left corner of a square has opened in LR. Each error is one standard error. What
    cannot be measured is NaN, with an infinite error.
    """

    dy: float = math.nan
    dx: float = math.nan
    drift_y: float = math.nan
    drift_x: float = math.nan
    dy_error: float = math.inf
    dx_error: float = math.inf
    drift_y_error: float = math.inf
    drift_x_error: float = math.inf
    rotation: float = math.nan
    shear: float = math.nan
    rotation_error: float = math.inf
    shear_error: float = math.inf

    @property
    def reliable(self) -> bool:
        """Whether the images show one scene, with enough detail to give both shifts to 0.1 HR pixels."""
        return max(self.dy_error, self.dx_error) <= _RELIABLE_ERROR

    def __str__(self) -> str:
        if math.isnan(self.dy) and math.isnan(self.dx):
            return "unreliable: the images are too flat or too small, or do not show the same scene"
        dy, dx, drift_y, drift_x = (_with_error(*reading(self, name)) for name in ("dy", "dx", "drift_y", "drift_x"))
        rotation, shear = (_with_error(*reading(self, name), 3, "°") for name in ("rotation", "shear"))
        return f"shift y {dy}, x {dx}; drift y {drift_y}, x {drift_x} HR px; rotation {rotation}, shear {shear}" + (
            "" if self.reliable else " (unreliable)"
        )


def exact_shift(dy: float = 0.0, dx: float = 0.0, drift_y: float = 0.0, drift_x: float = 0.0) -> Shift:
    """What is known without measuring, of an LR image that was made one axis at a time."""
    return Shift(dy, dx, drift_y, drift_x, *[0.0] * 8)


def measure_shift(hr: Any, lr: Any, *, scale: float | None = None) -> Shift:
    """Measure how far `lr` is shifted, stretched, rotated and sheared against `hr`, whatever kernel or noise made it.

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
    extent = spacing * lr.shape[:2]
    fit = _measure(standardised(hr_plane, "hr"), standardised(lr_plane, "lr"), spacing, extent)
    if fit is None:
        return Shift()
    known = (fit.errors[:, SHIFT] <= spacing)[:, None]
    warp, errors = np.where(known, fit.warp, math.nan), np.where(known, fit.errors, math.inf)
    values = [*warp.T[:SKEW].ravel(), *errors.T[:SKEW].ravel()]
    if (errors[:, SKEW] <= _VAGUEST_SKEW * spacing).all():
        values += [*np.degrees(angles(warp, fit.skew_covariance, extent))]
    return Shift(*map(float, values))


def is_located(shift: Shift) -> bool:
    """Whether LR was surely found in HR, if less exactly than `reliable` asks."""
    return max(shift.dy_error, shift.dx_error) <= _VAGUEST_SHIFT


def reading(shift: Shift, quantity: str) -> tuple[float, float]:
    """One of the quantities, such as `dy`, and its error."""
    return getattr(shift, quantity), getattr(shift, f"{quantity}_error")


def whole_scale(hr_size: tuple[int, ...], lr_size: tuple[int, ...]) -> int | None:
    """The whole scale at which these sizes agree to within one LR pixel, if there is one."""
    scale = round(sum(hr_size) / sum(lr_size))
    return scale if all(abs(hr - scale * lr) < scale for hr, lr in zip(hr_size, lr_size, strict=True)) else None


def signed(value: float, places: int = 2) -> str:
    """A number with its sign, and never as -0.00."""
    return f"{round(value, places) + 0.0:+.{places}f}"


def _with_error(value: float, error: float, places: int = 2, unit: str = "") -> str:
    return "unknown" if math.isnan(value) else f"{signed(value, places)}{unit} ±{error:.{places}f}"


def _spacing(hr_size: tuple[int, ...], lr_size: tuple[int, ...], scale: float | None) -> np.ndarray:
    if hr_size[0] < lr_size[0] or hr_size[1] < lr_size[1]:
        raise AlignmentError(
            f"hr is {hr_size[0]}x{hr_size[1]} and lr is {lr_size[0]}x{lr_size[1]}. HR comes first, and is the larger."
        )
    scale = whole_scale(hr_size, lr_size) if scale is None else checks.number("scale", scale, 1, max(hr_size))
    return np.divide(hr_size, lr_size) if scale is None else np.full(2, float(scale))


def standardised(plane: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(plane).all():
        raise ImageError(f"{name} holds NaN or infinity. Replace those values, or crop them away.")
    plane -= plane.mean()
    plane /= plane.std() or 1
    return plane


def _measure(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray, extent: np.ndarray) -> Fit | None:
    """`extent` is the height and width of the picture, which a smaller copy of it may not keep in proportion."""
    for warp in _rough_warps(_shrunk(hr, lr.shape, spacing), lr, extent):
        for start, aliased in _starts(hr, lr, spacing, warp * spacing[:, None]):
            if fit := fit_warp(hr, lr, spacing, start, aliased=aliased):
                return fit
    return None


def _starts(hr: np.ndarray, lr: np.ndarray, spacing: np.ndarray, near: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """Warps to refine, each with whether LR is known to be aliased."""
    if spacing.min() > _NO_ALIASING:
        source = skewed(hr, lr.shape, spacing, near)
        sampled = aliased_warp(source, lr, _shrunk(source, lr.shape, spacing, near), spacing, near)
        if sampled is not None:
            yield sampled, True
    yield near, False


def _rough_warps(reference: np.ndarray, moved: np.ndarray, extent: np.ndarray) -> Iterator[np.ndarray]:
    """Warps between two planes of one size, to about a pixel of theirs, the likeliest first."""
    small, rough = max(moved.shape) <= _SEARCH_SIDE, None
    if not small:
        size = tuple(min(side, max(side // 4, _SEARCH_SIDE // 2)) for side in moved.shape)
        spacing = np.divide(moved.shape, size)
        fit = _measure(reference, _shrunk(moved, size, spacing), spacing, extent)
        if fit is not None and fit.errors[:, SHIFT].max() < 0.5:
            rough = np.where(np.abs(fit.warp) > 3 * fit.errors, fit.warp, 0)
    yield (rough := shifted_warp(reference, moved) if rough is None else rough)
    if rough.any():  # noise or a repeating pattern can mislead the search
        yield _NO_WARP
    if small and (rotated := rotated_warp(reference, moved, extent))[:, SKEW].any():
        yield rotated


def _shrunk(plane: np.ndarray, size: tuple[int, ...], spacing: np.ndarray, warp: np.ndarray = _NO_WARP) -> np.ndarray:
    return read(plane, [Kernel("bicubic", step) for step in spacing], size, spacing, warp)
