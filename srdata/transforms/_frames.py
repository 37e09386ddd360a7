"""Transforms along the first axis of a clip or a volume. Frame k covers [k, k+1), as a pixel does."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Annotated, Any, cast

from srdata._base import checks
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.limits import MAX_FRAMES
from srdata._base.rng import Rng
from srdata._jit.linking import linked
from srdata._plan.script import BOTH, HR, LR
from srdata._plan.steps import frames as steps
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft, Ratio
from srdata.transforms._ranges import Choice, choices, draw_name, mapped, names, optional, pick, probability
from srdata.transforms._resample import Resizer, as_fraction, check_scale

_FIELDS = ("top", "bottom")


def _has_frames(author: Builtin, draft: Draft) -> bool:
    """It refuses a real HR that has none."""
    if not (draft.hr_frames.length or draft.is_stand_in):
        if draft.is_clip:
            raise ValueError(
                f"{author} needs the frames of HR, which is one image by then. Put it earlier, or leave it out."
            )
        raise ValueError(
            f"{author} needs a clip or a volume, and the image is a still of shape {draft.shape}. Pass (T, H, W, C), "
            'as volume[..., None] is; or open the files with open_clips, or with pages="volume".'
        )
    return draft.hr_frames.length > 0


def _may_renumber(author: Builtin, draft: Draft) -> bool:
    """As `_has_frames`. Frames that meet, or that take on another's later steps, must all have one size."""
    draft.ratio(author)
    return _has_frames(author, draft)


def _ratio(draft: Draft) -> Ratio:
    """The fewest frames of HR that cover a whole number of LR's, and that number."""
    common = math.gcd(draft.hr_frames.length, draft.lr_frames.length)
    return draft.hr_frames.length // common, draft.lr_frames.length // common


@linked()
def _window(draft: Draft, first: int, count: int) -> None:
    """Cut both clips. The numbers are frames of HR, and cover whole frames of LR."""
    if count != draft.hr_frames.length:
        hr, lr = _ratio(draft)
        draft.add_pair(steps.FrameWindow(first, count), steps.FrameWindow(first // hr * lr, count // hr * lr))


def _indivisible(author: object, count: int, multiple: int) -> AlignmentError:
    below = count - count % multiple
    nearest = f"{below} or {below + multiple}" if below else str(multiple)
    return AlignmentError(f"{author} cuts {count} frames, but LR's need multiples of {multiple}. Use {nearest}.")


def _trim(author: Builtin, draft: Draft, multiple: int) -> None:
    """Drop the last frames, as Downscale drops the last rows."""
    length = draft.hr_frames.length
    if length % multiple and draft.frames_cropped_by is not None:
        raise _indivisible(draft.frames_cropped_by, length, multiple)
    if length < multiple:
        remedy = "If each slice is a file of its own, open them with open_clips." if length == 1 else "Leave it out."
        raise ImageError(f"{author} needs at least {multiple} frames, and the clip has {length}. {remedy}")
    label = draft.label
    draft.label = None
    _window(draft, 0, length - length % multiple)
    draft.label = label


def _after_last_cut(draft: Draft) -> int:
    """Where frames are rearranged, so that noise, drift and codecs follow the order in which they are shown."""
    return draft.stretch(len(draft.cuts))[0]


@dataclass(frozen=True, repr=False)
class RandomFrames(Builtin):
    """Crop in time or depth: take `count` frames of HR from a uniform position, with the LR frames that they cover.

    With `pad`, a shorter clip is continued backwards from its end.
    """

    count: Annotated[int, partial(checks.integer, low=1, high=MAX_FRAMES)]
    _: KW_ONLY
    pad: Annotated[bool, checks.flag] = False

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        share = draft.rng_for_place(rng).uniform()
        draft.frames_cropped_by = self
        if not _may_renumber(self, draft):
            return
        unit = _ratio(draft)[0]
        if self.count % unit:
            raise _indivisible(self, self.count, unit)
        spare = draft.hr_frames.length - self.count
        if spare < 0 and not ((self.pad or draft.variant.pads) and draft.interlaced_at < 0):
            raise ImageError(
                f"{self} needs {self.count} frames, but the clip has {draft.hr_frames.length} by then. Take fewer, "
                'leave the clip out (small="skip"), or pass pad=True, before any Interlace, to extend it.'
            )
        while draft.hr_frames.length < self.count:
            draft.add(steps.MirrorFrames(), BOTH)
        _window(draft, unit * int(share * (max(spare, 0) // unit + 1)), self.count)


@dataclass(frozen=True, repr=False)
class DownscaleFrames(Resizer):
    """Bring LR's first axis to HR's over `scale`, as Downscale does its height: thick slices, or a lower frame rate.

    The kernel "box" averages the frames that a new one covers, which gives motion blur. Where `scale` does not divide
    the frames, the last are dropped from both. An LR of whole numbers is rounded, unless `rounding` is "never".
    """

    scale: Annotated[float | Choice, choices(check_scale)]
    _: KW_ONLY
    rounding: Annotated[str | None, optional(partial(checks.one_of, known=("each", "once", "never")))] = None

    @cached_property
    def _ratio(self) -> Any:
        return mapped(self.scale, lambda scale: as_fraction(scale).as_integer_ratio())

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        hr, lr = cast(Ratio, pick(self._ratio, rng))
        method = self._method(rng)
        if not _may_renumber(self, draft):
            return
        if draft.origin.extent(1).length != draft.origin.hr.length:
            raise ValueError(f"{self} makes LR's frames, but a ready-made LR has fewer already. Take it out.")
        _trim(self, draft, math.lcm(hr, _ratio(draft)[0]))
        draft.begin_degrading()
        if self.rounding == "each":
            draft.make_integral(LR)
        rounds = draft.lr_integral and self.rounding != "never"
        draft.degrade(steps.ResampleFrames(draft.hr_frames.length // hr * lr, *method[:5], rounds), LR, self)
        if self.rounding == "once":
            draft.make_integral(LR)


@dataclass(frozen=True, repr=False)
class MiddleFrame(Builtin):
    """Make HR its middle frame, (H, W, C), and leave LR a clip. It needs an odd number of frames.

    A ready-made pair that has one target already stays as it is.
    """

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        has_one_target = draft.origin.extent(1).length > 0 and not draft.hr_frames.length
        if has_one_target or not _has_frames(self, draft):
            return
        length = draft.hr_frames.length
        if length % 2 == 0:
            raise AlignmentError(
                f"MiddleFrame gets {length} frames, of which none is in the middle. Give it an odd number, such as "
                f"with frames={length - 1} or T.RandomFrames({length - 1})."
            )
        draft.add(steps.TakeFrame(length // 2), HR)


@dataclass(frozen=True, repr=False)
class Interlace(Builtin):
    """Weave each two frames of LR into one, of the earlier one's even rows and the later one's odd rows.

    HR keeps all its frames, one for each field. With `first="bottom"`, the earlier frame gives the odd rows. Crops,
    flips and RandomReverse that follow keep the order of the fields.
    """

    first: Annotated[str | Choice, names(_FIELDS)] = "top"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        top_first = draw_name(self.first, rng) == "top"
        if not _may_renumber(self, draft):
            return
        if draft.mosaic_by is not None:
            raise draft.mixes_mosaic(self)
        hr, lr = _ratio(draft)
        _trim(self, draft, 2 * hr if lr % 2 else hr)
        draft.begin_degrading()
        draft.begin_pattern(self)
        if draft.interlaced_at < 0:
            draft.interlaced_at = len(draft.steps)
        draft.degrade(steps.Interlace(top_first), LR, self)


@dataclass(frozen=True, repr=False)
class RandomReverse(Builtin):
    """Play a clip backwards, with probability `p`. Degradations before it work on the reversed frames."""

    _: KW_ONLY
    p: Annotated[float, probability] = 0.5

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        length = draft.lr_frames.length
        if length and not draft.hr_frames.length and (length % 2 == 0 or not draft.origin.extent(1).length):
            raise AlignmentError(
                f"HR is not the middle one of LR's {length} frames, so {self} would move the frame that it belongs to. "
                "Leave that transform out."
            )
        if draft.interlaced_at >= 0:
            draft.rearrange_frames(steps.ReverseFrames(), draft.interlaced_at)
        elif length:
            draft.rearrange_frames(steps.ReverseFrames(), _after_last_cut(draft))


@dataclass(frozen=True, repr=False)
class MirrorTime(Builtin):
    """Play a clip forwards and then backwards, as 1 2 3 3 2 1. Degradations before it work on all those frames."""

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if draft.interlaced_at >= 0:
            raise ValueError("MirrorTime would play interlaced fields in the wrong order. Put it before Interlace.")
        if draft.is_clip and _has_frames(self, draft):
            draft.rearrange_frames(steps.MirrorFrames(), _after_last_cut(draft))
