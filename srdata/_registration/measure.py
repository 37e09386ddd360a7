"""`srdata.measure_shift`."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike

from srdata._base import checks
from srdata._base.arrays import as_image_with_mask
from srdata._base.errors import AlignmentError
from srdata._registration.fitting import SHIFT, Fit, Model
from srdata._registration.gaps import Gaps, marked_by_nan
from srdata._registration.planes import pyramids_of
from srdata._registration.registering import FINEST, locate, refine
from srdata._registration.searching import starts_at
from srdata._registration.tiles import Planes
from srdata._registration.warps import ROTATION, SHEAR, STRETCH, ZOOM, scaling

_RELIABLE_ERROR = 0.1  # HR pixels
_VAGUEST_SHIFT = 0.25
_VAGUEST_SKEW = 10  # LR pixels of error. A picture of rings, say, shows no rotation at all
_SKEWS = ROTATION, SHEAR
_MODEL = Model((*SHIFT, ZOOM, STRETCH), (_SKEWS,))


@dataclasses.dataclass(frozen=True)
class Shift:
    """This says how far LR is off, in HR pixels: where its content comes from, minus where it should come from.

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


def measure_shift(hr: ArrayLike, lr: ArrayLike, *, scale: float | None = None) -> Shift:
    """Measure how far `lr` is shifted, stretched, rotated and sheared against `hr`, whatever kernel or noise made it.

    Look at `.reliable` first. The images may differ in depth, channels and tone. Pixels without data, which are masked
    or hold NaN or a usual marker such as -9999, are left out.

    Args:
        scale: An LR pixel covers this many HR pixels, counted from the top left. By default it is the whole number that
            fits the sizes to within one LR pixel, or else their ratio.

    >>> hr = np.random.default_rng(0).random((256, 256))
    >>> round(measure_shift(hr, hr[::4, ::4]).dx, 2)
    -1.5
    """
    high, low = (marked_by_nan(as_image_with_mask(image, name)) for name, image in (("hr", hr), ("lr", lr)))
    return measure(high, low, scale)


def measure(
    hr: np.ndarray, lr: np.ndarray, scale: float | None, *, gaps: Gaps | None = None, precision: float = FINEST
) -> Shift:
    """`gaps` marks the pixels that do not count. A `precision`, in HR pixels, saves time on pairs that reach it."""
    zoom = _spacing(hr.shape[:2], lr.shape[:2], scale)[::-1]
    planes = Planes(*pyramids_of(hr, lr, gaps))
    fit = locate(planes, starts_at(planes, zoom), _MODEL)
    fit = fit and refine(planes, fit, _MODEL, precision)
    return _as_shift(fit, zoom, np.array(lr.shape[1::-1])) if fit else Shift()


def _as_shift(fit: Fit, zoom: np.ndarray, size: np.ndarray) -> Shift:
    """`zoom` is what is expected, and `size` is LR's. Both are along x and y."""
    middle = size / 2
    shifts = fit.warp(middle) - zoom * middle
    errors = fit.errors_at(middle)[0]
    spans = fit.warp.moves(np.diag(size)) - fit.warp.moves(np.zeros(2))  # from edge to edge, along x and along y
    drifts = (np.diag(fit.warp.linear) - zoom) * size
    drift_errors = _errors(spans[[0, 1], [0, 1]], fit.covariance)
    known = errors <= zoom
    values = [
        *np.where(known, [shifts, drifts], math.nan)[:, ::-1].ravel(),
        *np.where(known, [errors, drift_errors], math.inf)[:, ::-1].ravel(),
    ]

    # Skews that were held at zero are estimated all the same.
    change, covariance, _ = fit.freeing(_SKEWS)
    skews = spans[[0, 1], [1, 0]]
    if known.all() and (_errors(skews, covariance) <= _VAGUEST_SKEW * zoom[::-1]).all():
        (xx, xy), (yx, yy) = fit.warp.moved(change).linear / zoom
        angles = math.atan2(yx - xy, yy + xx), math.atan2(yy * yx + xy * xx, yy * xx - yx * xy)
        gradients = np.array([[0.5, -0.5], [1, 1]]) / (zoom * size) @ skews
        values += [*np.degrees([*angles, *_errors(gradients, covariance)])]
    return Shift(*map(float, values))


def _errors(gradients: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.abs(((gradients @ covariance) * gradients).sum(axis=1)))


def matrix_of(shift: Shift, scale: float, lr_shape: tuple[int, ...], *, with_angles: bool) -> np.ndarray:
    """The matrix that takes (x, y, 1) in LR to HR."""
    size = np.array(lr_shape[1::-1])
    matrix = scaling(scale + (shift.drift_x, shift.drift_y) / size)
    if with_angles:
        turns = np.radians([shift.shear / 2 - shift.rotation, shift.shear / 2 + shift.rotation])
        matrix[[0, 1], [1, 0]] = scale * np.sin(turns)
    matrix[:2, 2] = scale * size / 2 + (shift.dx, shift.dy) - matrix[:2, :2] @ size / 2
    return matrix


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
