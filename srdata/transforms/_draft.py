"""A plan in the making, as transforms see it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.limits import STAND_IN_SIDE
from srdata._base.rng import Item, Rng, derive
from srdata._jit.linking import linked
from srdata._plan.geometry import Size, format_size
from srdata._plan.ledger import Ledger
from srdata._plan.script import BOTH, HR, LR, Origin
from srdata._plan.step import Step
from srdata._plan.steps.crop import Orient, Pad, Window
from srdata._plan.steps.frames import FrameStep
from srdata._plan.steps.palette import Quantize
from srdata._plan.steps.video import VideoCodec
from srdata.transforms._ranges import FrameRng, Walk

Ratio = tuple[int, int]  # HR pixels, and the LR pixels that they cover, in lowest terms


class Variant(NamedTuple):
    """Which of a sample's plans to draw. All have the same degradation."""

    patch: int = 0  # any other than 0 has crops and flips of its own
    pads: bool = False  # whether every crop pads an image that is too small
    frame: int = 0  # of a clip; any other than 0 has noise of its own, and its parameters may have drifted


class Turn(NamedTuple):
    """The flips that are to be made before a pattern."""

    is_drawn: bool  # whether any transform draws one, even if it came out as none
    may_transpose: bool  # it may not if the pattern is unknown, since red and blue might trade places
    moves: tuple[bool, bool, bool]  # as the fields of `Orient`
    label: str | None

    def then(self, moves: tuple[bool, bool, bool], label: str | None) -> "Turn":
        transposes, rows, columns = self.moves
        rows, columns = (columns, rows) if moves[0] else (rows, columns)
        return Turn(True, self.may_transpose, (transposes != moves[0], rows != moves[1], columns != moves[2]), label)


NO_TURN = Turn(False, True, (False, False, False), None)


class Draft(Ledger):
    """Of a still, or of one frame of a clip. All frames draw with the same key, and later ones know the `first`."""

    rehearses: ClassVar[bool] = False
    variant: Variant
    multiple: int  # that the size is trimmed to before the first degradation
    needed_multiple: int  # if a Downscale needs another, the trim belongs before steps that are drawn already
    least_factor: float  # that a RandomShrink may have
    needed_factor: float  # if a crop lacks room, that shrink has to be drawn again
    shrunk_by: float  # the smallest factor of a RandomShrink since the last crop
    common_multiple: int  # of all the scales that might have been drawn, for advice that suits each
    rescaled_by: object  # set while LR has an arbitrary size
    cropped_by: object  # the crop whose size the user expects the pair to have
    lr_sized_by: object  # set once LR has the size that the user asked for
    frames_cropped_by: object  # likewise, for the number of frames
    patterned_by: object  # the first transform after which a flip would change a pattern: of colours, or of fields
    mosaic_by: object
    counts_lost_by: object  # the transform that has mapped the source's values to 0..1
    interlaced_at: int  # the place of that step, or -1
    turn: Turn  # the flips that come after the pattern in the pipeline, and are made before it
    needed_turn: Turn  # those that have been drawn. If they differ, the sample has to be drawn again
    breaks_stream: bool  # whether a video codec differs from the first frame's
    _is_elsewhere: bool  # whether a crop or flip has set this patch apart from patch 0
    _is_degraded: bool
    _varying: list[int]  # the places of the steps that differ from frame to frame, unless by a drift
    _broken_crop: tuple[object, Size] | None
    _walks: list[Walk]
    _walks_used: int
    _streams: list[tuple[VideoCodec, Size]]  # those of the first frame
    _stream_count: int

    def __init__(self, origin: Origin, multiple: int, variant: Variant, first: "Draft | None" = None) -> None:
        super().__init__(origin)
        self.variant = variant
        self.multiple = self.needed_multiple = multiple
        self.least_factor = self.needed_factor = 0.0
        self.shrunk_by = 1.0
        self.common_multiple = 1
        self.rescaled_by = self.cropped_by = self.lr_sized_by = self._broken_crop = None
        self.frames_cropped_by = self.patterned_by = self.mosaic_by = self.counts_lost_by = None
        self.interlaced_at = -1
        self.turn = self.needed_turn = NO_TURN
        self.breaks_stream = self._is_elsewhere = self._is_degraded = False
        self._varying = []
        self._stream_count = self._walks_used = 0
        if first is None:
            self._walks = []
            self._streams = []
        else:
            self._walks = first._walks
            self._streams = first._streams

    @property
    def must_redraw(self) -> bool:
        return self.needed_multiple != self.multiple or self.needed_factor > self.least_factor

    @property
    def suits_every_frame(self) -> bool:
        return not (self._varying or self._walks)

    @property
    def is_stand_in(self) -> bool:
        """Whether its source only stands for the real one, which may well have frames."""
        return self.size == (STAND_IN_SIDE, STAND_IN_SIDE) and not self.is_clip

    def stretches_that_vary(self) -> list[int]:
        """Those in which a frame needs a draft of its own."""
        stretches: list[int] = []
        for stretch in range(len(self.cuts) + 1):
            first, end = self.stretch(stretch)
            varies = first < end and len(self._walks) > 0
            for place in self._varying:
                varies |= first <= place < end
            if varies:
                stretches.append(stretch)
        return stretches

    def rearrange_frames(self, step: FrameStep, place: int) -> None:
        """As `insert_cut`."""
        self.insert_cut(step, place)
        self.interlaced_at += self.interlaced_at >= place
        for at, later in enumerate(self._varying):
            self._varying[at] = later + (later >= place)

    def new_rng(self, key: int) -> Rng:
        return FrameRng(key, self.variant.frame, self._walks)

    def rng_for_place(self, rng: Rng) -> Rng:
        """The stream from which a crop takes its position, or a flip its moves."""
        if not self.variant.patch:
            return rng
        self._is_elsewhere = True
        return self.new_rng(derive(derive(rng._key, -2), self.variant.patch))

    def noise_key(self, rng: Rng) -> int:
        """Noise follows positions in its own image, so patches that were cut before it would all get the same."""
        self._varying.append(len(self.steps))
        key = derive(rng.bits(), self.variant.patch) if self._is_elsewhere else rng.bits()
        return derive(derive(key, -2), self.variant.frame) if self.variant.frame else key

    def rng_for_frame(self, rng: Rng) -> Rng:
        """A stream that differs from frame to frame."""
        self._varying.append(len(self.steps))
        return self.new_rng(derive(rng.bits(), self.variant.frame))

    def may_need_percentiles(self, percentiles: Sequence[float]) -> None:
        """A rehearsal notes them, so that all can be measured in one look at an image."""

    def stream_size(self, codec: VideoCodec) -> Size:
        """The size at which this video codec takes LR: the one that it has in the first frame."""
        if not self.variant.frame:
            self._streams.append((codec, self.lr.size))
        first_codec, size = self._streams[self._stream_count]
        self._stream_count += 1
        self.breaks_stream |= codec != first_codec
        return size

    def _add_unlabelled(self, step: Step, target: str, author: object = None) -> None:
        label = self.label
        self.label = None
        self.add(step, target, author)
        self.label = label

    def degrade(self, step: Step, target: str = LR, author: object = None) -> None:
        self.begin_degrading()
        if self.mosaic_by is not None and not (step.is_per_value() or step.across_frames or step.takes_own_values):
            raise self.mixes_mosaic(author or f"`{step}`")
        if target != LR:
            self._check_on_hr(step, author)
        self._walks_used = len(self._walks)
        self.add(step, target, author)

    def mixes_mosaic(self, culprit: object) -> ValueError:
        return ValueError(f"{culprit} would mix the colours that {self.mosaic_by} has packed. Put it before that.")

    def _check_on_hr(self, step: Step, author: object) -> None:
        if self.hr_pixels.channels != self.pixels.channels and not step.is_per_value():
            raise ValueError(
                f"{author or f'`{step}`'} is on HR too, which has {self.hr_pixels.channels} channels where LR has "
                f"{self.pixels.channels}. Put it on LR alone."
            )
        if len(self._walks) > self._walks_used and self.hr_frames.length != self.lr_frames.length:
            raise AlignmentError(
                f"{author or f'`{step}`'} drifts on HR too, whose frames are no longer those of LR. Put it before the "
                "transform that changes the frames."
            )

    def begin_pattern(self, author: object) -> None:
        """Make the flips that come later in the pipeline now, since the step that follows must not be flipped."""
        if self.patterned_by is None:
            self.patterned_by = author
            if any(self.turn.moves):
                label = self.label
                self.label = self.turn.label
                self.add(Orient(*self.turn.moves), BOTH)
                self.label = label

    def begin_degrading(self) -> None:
        """Trim before the first degradation. A transform that reads LR's size calls this before it does."""
        if not self._is_degraded:
            self._is_degraded = True
            self.trim(self.multiple)

    def prepare_downscale(self, author: object, scale: Ratio) -> Size:
        """Make HR divisible by `scale`, and return LR's size at that scale."""
        if self.origin.extent(1).size != self.size:
            raise ValueError(
                f"{author} makes LR, but a ready-made LR was supplied. Pass HR alone, or take that transform out."
            )
        if self.lr_sized_by:
            raise ValueError(f"{self.lr_sized_by} has made LR, and {author} would change its size. Keep one of them.")
        hr, lr = scale
        if self.multiple % hr:
            self.needed_multiple = math.lcm(self.multiple, hr)
            return self.lr.size
        self.begin_degrading()
        self.trim(hr)  # a crop since the first degradation may have undone that trim
        self.rescaled_by = None
        return self.hr.size[0] // hr * lr, self.hr.size[1] // hr * lr

    def ratio(self, author: object) -> Ratio:
        """The fewest HR pixels that cover a whole number of LR pixels, and that number."""
        if self.rescaled_by:
            raise AlignmentError(
                f"{author} comes after {self.rescaled_by}, which leaves LR at an arbitrary size. Put Downscale between "
                "them, or use DownUp, which comes back to the same size."
            )
        hr = self.hr.size[0]
        lr = self.lr.size[0]
        common = math.gcd(hr, lr)
        return hr // common, lr // common

    @linked()
    def trim(self, multiple: int) -> None:
        height, width = self.hr.size
        if height % multiple or width % multiple:
            multiple = math.lcm(multiple, self.ratio("A trim to the scale")[0])
            if min(height, width) < multiple:
                raise ImageError(f"The image is {height}x{width}, and the scale needs at least {multiple} a side.")
            if self.cropped_by:
                self._broken_crop = self.cropped_by, self.hr.size
            label = self.label
            self.label = None
            self.window(0, 0, (height - height % multiple, width - width % multiple))
            self.label = label

    @linked()
    def window(self, top: int, left: int, size: Size) -> None:
        """Cut both images. The numbers are HR pixels, and cover whole LR pixels."""
        if size == self.hr.size:
            return
        hr = self.hr.size[0]
        lr = self.lr.size[0]
        self.add_pair(Window(top, left, size), Window(top * lr // hr, left * lr // hr, self.to_lr(size)))

    @linked()
    def pad(self, size: Size, border: str) -> None:
        if self.mosaic_by is not None:
            raise ImageError(
                f"The image is too small, and padding would break the pattern of {self.mosaic_by}. Crop before it."
            )
        self.add_pair(Pad(size, border=border), Pad(self.to_lr(size), border=border))

    def to_lr(self, size: Size) -> Size:
        hr = self.hr.size[0]
        lr = self.lr.size[0]
        return size[0] * lr // hr, size[1] * lr // hr

    def add_pair(self, on_hr: Step, on_lr: Step, author: object = None) -> None:
        if self.mosaic_by is not None and on_lr.is_linear:
            raise self.mixes_mosaic(author)
        are_alike = on_hr == on_lr
        self.add(on_hr, BOTH if are_alike else HR, author)
        if not are_alike:
            self._add_unlabelled(on_lr, LR, author)

    def fix_size(self, author: object) -> None:
        """Note that a crop has set the pair's size, so that any earlier crop was only a frame."""
        self.cropped_by = author
        self._broken_crop = None
        if author:
            self.shrunk_by = 1.0

    @linked()
    def make_integral(self, target: str) -> None:
        """Round what is not yet whole of an integer image."""
        hr = target != LR and not self.hr_integral
        lr = target != HR and not self.lr_integral
        if self.is_integer and (hr or lr):
            self._add_unlabelled(Quantize(int(self.pixels.white)), BOTH if hr and lr else HR if hr else LR)

    def finish(self, tolerance: float) -> None:
        if self._broken_crop is not None:
            raise indivisible(*self._broken_crop, math.lcm(self.multiple, self.common_multiple))
        if self.rescaled_by:
            raise AlignmentError(
                f"{self.rescaled_by} leaves LR at an arbitrary size. Follow it with Downscale(scale), which sets the "
                "final size, or use DownUp, which comes back to the same size."
            )
        self.make_integral(BOTH)
        self.check_alignment(tolerance)


def indivisible(author: object, size: Size, multiple: int) -> AlignmentError:
    side = next(side for side in size if side % multiple)
    below = side - side % multiple
    nearest = f"{below} or {below + multiple}" if below else str(multiple)
    return AlignmentError(
        f"{author} cuts {format_size(size)}, but the scale needs multiples of {multiple}. "
        f"Use {nearest} in place of {side}."
    )


class Rehearsal(Draft):
    """A draft that takes rare branches as often as common ones, to meet their faults before training does."""

    rehearses = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rngs: list[Rng] = []
        self.percentiles: set[float] = set()

    def may_need_percentiles(self, percentiles: Sequence[float]) -> None:
        self.percentiles.update(percentiles)

    def new_rng(self, key: int) -> Rng:
        self._rngs.append(_EvenRng(key))
        return self._rngs[-1]

    @property
    def was_random(self) -> bool:
        return any(rng._count for rng in self._rngs)


class _EvenRng(Rng):
    def chance(self, p: float) -> bool:
        return super().chance(0.5 if 0 < p < 1 else p)

    def choice(self, values: Sequence[Item], weights: Sequence[float] | None = None) -> Item:
        return super().choice(values, None if weights is None else [float(weight > 0) for weight in weights])
