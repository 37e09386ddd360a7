"""Following HR and LR through their steps, to prove that they end aligned."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.levels import check_values, thinned
from srdata._base.limits import MAX_STEPS
from srdata._base.pairs import pair_scale
from srdata._plan.geometry import Frame, Size, format_size, whole_frame
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step

HR, LR, BOTH = TARGETS = ("hr", "lr", "both")
VERSION = 2  # of what a plan's steps mean
_SLACK = 1e-6  # pixels, for the rounding of floats


def tolerance_of(name: str, allow_shift: Any) -> float:
    """In HR pixels. As a number it can be compared, where True would equal 1."""
    if isinstance(allow_shift, (bool, np.bool_)):
        return math.inf if allow_shift else 0.0
    if not isinstance(allow_shift, Real):
        raise TypeError(f"{name} is {checks.brief(allow_shift)}. Give a tolerance in HR pixels, True or False.")
    return float(checks.number(name, allow_shift, 0))


def allow_shift_of(tolerance: float) -> bool | float:
    return tolerance if 0 < tolerance < math.inf else bool(tolerance)


class Origin(NamedTuple):
    """The image, or the ready-made pair, that a plan is drawn for."""

    size: Size
    lr_size: Size | None
    ndim: int
    pixels: PixelFormat


def origin_of(shape: tuple[int, ...], pixels: PixelFormat, lr_shape: Any = None, *, warped: bool = False) -> Origin:
    if lr_shape is not None:
        pair_scale((*lr_shape[:2], *shape[2:]) if warped else shape, lr_shape)
    return Origin((shape[0], shape[1]), lr_shape and (lr_shape[0], lr_shape[1]), len(shape), pixels)


class Script:
    """Steps on a source, which is all that a backend needs of a plan."""

    size: Size
    lr_size: Size | None
    ndim: int
    pixels: PixelFormat
    steps: list[tuple[str, Step]]
    version: int  # under version 1, no blur is approximated, and all that is rounded is clipped to the levels

    def __init__(self, origin: Origin) -> None:
        self.size, self.lr_size, self.ndim, self.pixels = origin
        self.steps = []
        self.version = VERSION

    @property
    def origin(self) -> Origin:
        return Origin(self.size, self.lr_size, self.ndim, self.pixels)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.pixels.channels)[: self.ndim]

    @property
    def lr_shape(self) -> tuple[int, ...] | None:
        return self.lr_size and self.lr_size + self.shape[2:]

    def check_values(self, image: Any) -> None:
        """Refuse a source whose values the steps would ruin. Beginning with a clip of both sides asks for that."""
        users = [
            (target, step) for target, step in self.steps if self.pixels.has_alpha or step.needs_levels(self.pixels)
        ]
        if users and (users[0][0], users[0][1].kind) != (BOTH, "clip"):
            keeps_dark = self.pixels.is_integer and not any(step.clips(self.pixels)[0] for _, step in users)
            check_values(thinned(image), self.pixels.levels, may_be_darker=keeps_dark)


class Drawn:
    """A sample, as backends take it: for each frame that it makes, a frame of the source and a script.

    A still is a clip of one frame. One script may stand for all frames.
    """

    order: list[int]
    scripts: list[Script]

    def __init__(self, order: list[int], scripts: list[Any]) -> None:
        self.order = order
        self.scripts = scripts

    def script_of(self, frame: int) -> Script:
        return self.scripts[min(frame, len(self.scripts) - 1)]


class Ledger(Script):
    """The steps so far, and the state that they leave each image in."""

    hr: Frame
    lr: Frame
    hr_integral: bool
    lr_integral: bool
    label: str | None  # for the steps that are added from now on
    labels: list[str | None]  # one for each step
    _culprit: object

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self.hr = whole_frame(origin.size)
        self.lr = self.hr if origin.lr_size is None else self.hr.resized(origin.lr_size)
        self.hr_integral = self.lr_integral = origin.pixels.is_integer
        self.label = None
        self.labels = []
        self._culprit = None

    @property
    def is_integer(self) -> bool:
        return self.pixels.is_integer

    def add(self, step: Step, target: str, author: object = None) -> None:
        """Append a step. `author` is what to blame, in place of the step, if it is the one that misaligns."""
        pixels = self.pixels
        if len(self.steps) == MAX_STEPS:
            raise ValueError(f"The plan has more than {MAX_STEPS} steps. Use fewer transforms.")
        self.steps.append((target, step))
        self.labels.append(self.label)
        if target != LR:
            self.hr_integral = pixels.is_integer and step.leaves_integral(self.hr_integral, pixels)
        if target != HR:
            self.lr_integral = pixels.is_integer and step.leaves_integral(self.lr_integral, pixels)
        if step.defines_grid and (len(self.steps) > 1 or target != HR or self.lr_size is None):
            raise ValueError(f"a {step.kind} can only be the first step, on a ready-made pair's HR. Put it there.")
        if step.may_move:
            hr, lr = self.hr, self.lr
            if target != LR:
                self.hr = step.move(hr)
            if target != HR:
                self.lr = step.move(lr)
            if not step.moves_only and (self.hr[1:] != hr[1:] or self.lr[1:] != lr[1:]):
                self._culprit = author or step

    def check_alignment(self, tolerance: float) -> None:
        hr, lr = self.hr, self.lr
        if hr.size[0] * lr.size[1] != hr.size[1] * lr.size[0] or hr.transposed != lr.transposed:
            raise AlignmentError(
                f"HR ends as {format_size(hr.size)} and LR as {format_size(lr.size)}, which is not one scale on both "
                "axes. Bring LR to its final size with Downscale."
            )
        if hr[1:] != lr[1:] and not (tolerance and hr.distance(lr) <= tolerance + _SLACK):
            raise self._misalignment(tolerance)

    def _misalignment(self, tolerance: float) -> AlignmentError:
        (dy, drift_y), (dx, drift_x) = self.hr.misfit(self.lr)
        amounts = [f"shifts LR by ({dy:+.3g}, {dx:+.3g}) HR pixels"] if dy or dx else []
        if drift_y or drift_x:
            amounts.append(f"stretches LR by ({drift_y:+.3g}, {drift_x:+.3g}) HR pixels from edge to edge")
        culprit = self._culprit or "A window or flip of only one image"
        beyond = f", which is more than allow_shift={tolerance:g}" if tolerance else ""
        enough = math.ceil(100 * (self.hr.distance(self.lr) - _SLACK / 2)) / 100 or 0.01
        return AlignmentError(
            f"{culprit} {' and '.join(amounts)}, as (y, x){beyond}. Resize with grid='center' "
            "and a kernel other than nearest or box (point is an aligned nearest), and let blur kernels be recentred. "
            f"If the shift is wanted, give the pipeline allow_shift={enough:g}, or allow_shift=True for any."
        )
