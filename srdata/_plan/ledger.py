"""Following HR and LR through their steps, to prove that they end aligned."""

import math
from numbers import Real
from typing import Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.limits import MAX_STEPS
from srdata._jit.linking import linked
from srdata._plan.geometry import FirstAxis, Frame, Span, format_size, whole_frame
from srdata._plan.pixels import PixelFormat
from srdata._plan.script import BOTH, HR, LR, Extent, Origin, Script
from srdata._plan.step import Step
from srdata._plan.steps.frames import FrameStep, along_frames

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


class Ledger(Script):
    """The steps so far, and the state that they leave each image in."""

    hr: Frame
    lr: Frame
    hr_frames: FirstAxis
    lr_frames: FirstAxis
    hr_pixels: PixelFormat
    pixels: PixelFormat  # of LR. HR's differ at most in their channels
    hr_integral: bool
    lr_integral: bool
    label: str | None  # for the steps that are added from now on
    labels: list[str | None]  # one for each step
    _culprit: object

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self.hr = whole_frame(origin.hr.size)
        self.lr = self.hr.resized(origin.extent(1).size)
        self._retrace_frames()
        self.hr_pixels = origin.pixels
        self.pixels = origin.pixels.with_channels(origin.extent(1).channels)
        self.hr_integral = self.lr_integral = origin.pixels.is_integer
        self.label = None
        self.labels = []
        self._culprit = None

    @property
    def is_integer(self) -> bool:
        return self.pixels.is_integer

    @property
    def is_clip(self) -> bool:
        """Whether a source or a result has frames."""
        return bool(self.origin.hr.length or self.origin.extent(1).length or self.lr_frames.length)

    def result(self, side: int) -> Extent:
        """Of HR (0) or LR (1), as it is by now."""
        length = self.lr_frames.length if side else self.hr_frames.length
        channels = self.pixels.channels if side else self.hr_pixels.channels
        ndim = 3 if channels > 1 else self.origin.extent(side).ndim
        return Extent(length, self.lr.size if side else self.hr.size, channels, ndim)

    def add(self, step: Step, target: str, author: object = None) -> None:
        """Append a step. `author` is what to blame, in place of the step, if it is the one that misaligns."""
        place = len(self.steps)
        if place == MAX_STEPS:
            raise ValueError(f"The plan has more than {MAX_STEPS} steps. Use fewer transforms.")
        self.steps.append((target, step))
        self.labels.append(self.label)
        if step.may_convert:
            self._convert(step, target)
        pixels = self.pixels
        if target != LR:
            self.hr_integral = pixels.is_integer and step.leaves_integral(self.hr_integral, pixels)
        if target != HR:
            self.lr_integral = pixels.is_integer and step.leaves_integral(self.lr_integral, pixels)
        if step.defines_grid and (place or target != HR or not self.has_lr):
            raise ValueError(f"a {step.kind} can only be the first step, on a ready-made pair's HR. Put it there.")
        if step.is_stream:
            self._join_stream(target, place)
        if step.across_frames:
            self._cut(step, target, author)  # type: ignore[arg-type]  # a cast would hide its class from the compiler
        if step.may_move:
            hr, lr = self.hr, self.lr
            if target != LR:
                self.hr = step.move(hr)
            if target != HR:
                self.lr = step.move(lr)
            if not step.moves_only and (self.hr[1:] != hr[1:] or self.lr[1:] != lr[1:]):
                self._culprit = author or step

    @linked()
    def insert_cut(self, step: FrameStep, place: int) -> None:
        """Put a step that only rearranges the frames of both images before others."""
        self.steps.append((BOTH, step))
        self.labels.append(self.label)
        for later in range(len(self.steps) - 1, place, -1):
            self.steps[later], self.steps[later - 1] = self.steps[later - 1], self.steps[later]
            self.labels[later], self.labels[later - 1] = self.labels[later - 1], self.labels[later]
        before = self.stretch_at(place)
        self.cuts.append(place)
        for later in range(len(self.cuts) - 1, before, -1):
            self.cuts[later] = self.cuts[later - 1] + 1
        self.cuts[before] = place
        self.stream_at += self.stream_at >= place
        self.normalized_at += self.normalized_at >= place
        self._retrace_frames()

    def _convert(self, step: Step, target: str) -> None:
        if target != LR:
            self.hr_pixels = step.converted(self.hr_pixels)
        if target != HR:
            self.pixels = step.converted(self.pixels)
        if step.normalizes and self.normalized_at < 0:
            self.normalized_at = len(self.steps) - 1

    def _join_stream(self, target: str, place: int) -> None:
        if target != LR:
            raise ValueError(f"A video codec is on {target}, and codes only the LR of a clip. Put it on lr.")
        for cut in self.cuts:
            if 0 <= self.stream_at < cut and self.steps[cut][0] != HR:
                raise ValueError("Frames are picked between two video codecs. Pick them before the first.")
        self.stream_at = place

    def _cut(self, step: FrameStep, target: str, author: object) -> None:
        if self.stream_at >= 0 and not step.picks_only:
            raise ValueError(f"{author or step} mixes frames that a video codec has coded. Put the codec after it.")
        self.cuts.append(len(self.steps) - 1)
        self._follow_frames(step, target)
        if not step.moves_only:
            self._culprit = author or step

    def _follow_frames(self, step: FrameStep, target: str) -> None:
        if target != LR:
            self.hr_frames = along_frames(step, self.hr_frames)
        if target != HR:
            self.lr_frames = along_frames(step, self.lr_frames)

    def _retrace_frames(self) -> None:
        self.hr_frames = FirstAxis(self.origin.hr.length, Span(0, max(self.origin.hr.length, 1)))
        self.lr_frames = FirstAxis(self.origin.extent(1).length, self.hr_frames.span)
        for cut in self.cuts:
            target, step = self.steps[cut]
            self._follow_frames(cast(FrameStep, step), target)

    def check_alignment(self, tolerance: float) -> None:
        hr, lr = self.hr, self.lr
        if hr.size[0] * lr.size[1] != hr.size[1] * lr.size[0] or hr.transposed != lr.transposed:
            raise AlignmentError(
                f"HR ends as {format_size(hr.size)} and LR as {format_size(lr.size)}, which is not one scale on both "
                "axes. Bring LR to its final size with Downscale."
            )
        if hr[1:] != lr[1:] and not (tolerance and hr.distance(lr) <= tolerance + _SLACK):
            raise self._misalignment(tolerance)
        if self.cuts and abs(self.frame_shift()) > tolerance + _SLACK:
            raise AlignmentError(
                f"{self._culprit or 'A step on only one image'} shifts LR by {self.frame_shift():+.3g} frames of HR. "
                "Use a kernel that is centred, such as the default or box. If the shift is wanted, give the pipeline "
                f"allow_shift={math.ceil(100 * abs(self.frame_shift())) / 100:g}."
            )

    @linked()
    def frame_shift(self) -> float:
        """Where LR's frames come from, minus where they should, in HR's frames, at the end that is further off.

        One frame of HR belongs to the middle of LR.
        """
        hr = self.hr_frames.span
        lr = self.lr_frames.span
        at_first = lr.first / lr.denominator - hr.first / hr.denominator
        at_last = lr.last / lr.denominator - hr.last / hr.denominator
        frame = (hr.last - hr.first) / hr.denominator / max(self.hr_frames.length, 1)
        if not self.hr_frames.length:
            return (at_first + at_last) / 2 / frame
        return (at_first if abs(at_first) > abs(at_last) else at_last) / frame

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
