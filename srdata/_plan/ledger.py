"""Following HR and LR through their steps, to prove that they end aligned."""

from typing import Any

from srdata._base.errors import AlignmentError
from srdata._base.limits import MAX_STEPS
from srdata._base.pairs import pair_scale
from srdata._plan.geometry import Frame, format_size
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step

HR, LR, BOTH = TARGETS = ("hr", "lr", "both")


class Ledger:
    """The steps so far, and the state that they leave each image in."""

    def __init__(self, shape: tuple[int, ...], pixels: PixelFormat, lr_shape: Any, *, warped: bool = False) -> None:
        self.shape, self.pixels, self.lr_shape = shape, pixels, lr_shape
        self.hr = self.lr = Frame((shape[0], shape[1]), (0, shape[0]), (0, shape[1]))
        if lr_shape is not None:
            pair_scale((*lr_shape[:2], *shape[2:]) if warped else shape, lr_shape)
            self.lr = self.hr.resized(lr_shape[:2])
        self.is_integer = self.hr_integral = self.lr_integral = pixels.is_integer
        self.is_one_image = lr_shape is None  # until a step treats the two differently
        self.steps: list[tuple[str, Step]] = []
        self.label: str | None = None  # for the steps that are added from now on
        self.labels: dict[int, str] = {}  # by a step's place
        self._culprit: object = None

    def add(self, step: Step, target: str, author: object = None) -> None:
        """Append a step. `author` is what to blame, in place of the step, if it is the one that misaligns."""
        steps, pixels = self.steps, self.pixels
        if len(steps) == MAX_STEPS:
            raise ValueError(f"The plan has more than {MAX_STEPS} steps. Use fewer transforms.")
        if self.label:
            self.labels[len(steps)] = self.label
        steps.append((target, step))
        if target != LR:
            self.hr_integral = self.is_integer and step.leaves_integral(self.hr_integral, pixels)
        if target != HR:
            self.lr_integral = self.is_integer and step.leaves_integral(self.lr_integral, pixels)
        if target != BOTH:
            self.is_one_image = False
        if step.may_move:
            if step.defines_grid and (len(steps) > 1 or target != HR or self.lr_shape is None):
                raise ValueError(f"a {step.kind} can only be the first step, on a ready-made pair's HR. Put it there.")
            hr, lr = self.hr, self.lr
            self.hr = hr if target == LR else step.move(hr)
            self.lr = lr if target == HR else self.hr if target == BOTH and lr is hr else step.move(lr)
            if not step.moves_only and (self.hr[1:] != hr[1:] or self.lr[1:] != lr[1:]):
                self._culprit = author or step

    def check_alignment(self, allow_shift: bool) -> None:
        hr, lr = self.hr, self.lr
        if hr.size[0] * lr.size[1] != hr.size[1] * lr.size[0] or hr.transposed != lr.transposed:
            raise AlignmentError(
                f"HR ends as {format_size(hr.size)} and LR as {format_size(lr.size)}, which is not one scale on both "
                "axes. Bring LR to its final size with Downscale."
            )
        if hr[1:] == lr[1:] or allow_shift:
            return
        (dy, drift_y), (dx, drift_x) = hr.misfit(lr)
        amounts = [f"shifts LR by ({dy:+.3g}, {dx:+.3g}) HR pixels"] if dy or dx else []
        if drift_y or drift_x:
            amounts.append(f"stretches LR by ({drift_y:+.3g}, {drift_x:+.3g}) HR pixels from edge to edge")
        culprit = self._culprit or "A window or flip of only one image"
        raise AlignmentError(
            f"{culprit} {' and '.join(amounts)}, as (y, x). Resize with grid='center' "
            "and a kernel other than nearest or box, and let blur kernels be recentred. "
            "If the shift is wanted, give the pipeline allow_shift=True."
        )
