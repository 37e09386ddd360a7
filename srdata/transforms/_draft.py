"""A plan in the making, as transforms see it."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.rng import Item, Rng, derive
from srdata._plan.geometry import Size, format_size
from srdata._plan.ledger import BOTH, HR, LR, Ledger
from srdata._plan.pixels import PixelFormat
from srdata._plan.plan import Plan
from srdata._plan.step import Step
from srdata._plan.steps.moves import Pad, Window
from srdata._plan.steps.values import Quantize


class Redraw(Exception):
    """A Downscale needs sizes that are multiples of `multiple`, and the trim belongs before steps already drawn."""

    def __init__(self, multiple: int) -> None:
        self.multiple = multiple


class Variant(NamedTuple):
    """Which of a sample's plans to draw. All have the same degradation."""

    patch: int = 0  # any other than 0 has crops and flips of its own
    pads: bool = False  # whether every crop pads an image that is too small
    frame: int = 0  # of a clip; any other than 0 has noise of its own, and its parameters may have drifted


class Draft(Ledger):
    new_rng: Any = Rng
    time_moves: tuple[Callable[[list[int]], list[int]], ...] = ()  # each picks from the frames of a clip

    def __init__(
        self, shape: tuple[int, ...], pixels: PixelFormat, lr_shape: Any, multiple: int, variant: Variant
    ) -> None:
        super().__init__(shape, pixels, lr_shape)
        self.multiple, self.variant = multiple, variant
        self._is_elsewhere = False  # whether a crop or flip has set this patch apart from patch 0
        self.common_multiple = 1  # of all the scales that might have been drawn, for advice that suits each
        self.rescaled_by: object = None  # set while LR has an arbitrary size
        self.cropped_by: object = None  # the crop whose size the user expects the pair to have
        self.lr_sized_by: object = None  # set once LR has the size that the user asked for
        self._is_degraded = False
        self._broken_crop: tuple[object, Size] | None = None

    def rng_for_place(self, rng: Rng) -> Rng:
        """The stream from which a crop takes its position, or a flip its moves."""
        if not self.variant.patch:
            return rng
        self._is_elsewhere = True
        return self.new_rng(derive(derive(rng._key, -2), self.variant.patch))

    def noise_key(self, rng: Rng) -> int:
        """Noise follows positions in its own image, so patches that were cut before it would all get the same."""
        key = derive(rng.bits(), self.variant.patch) if self._is_elsewhere else rng.bits()
        return derive(derive(key, -2), self.variant.frame) if self.variant.frame else key

    def stream_size(self) -> Size:
        """The size at which a video codec takes LR now: the one that it has in the first frame."""
        return self.lr.size

    def _add_unlabelled(self, step: Step, target: str, author: object = None) -> None:
        label, self.label = self.label, None
        self.add(step, target, author)
        self.label = label

    def degrade(self, step: Step, target: str = LR, author: object = None) -> None:
        self.begin_degrading()
        self.add(step, target, author)

    def begin_degrading(self) -> None:
        """Trim before the first degradation. A transform that reads LR's size calls this before it does."""
        if not self._is_degraded:
            self._is_degraded = True
            self.trim(self.multiple)

    def prepare_downscale(self, author: object, scale: Fraction) -> Size:
        """Make HR divisible by `scale`, and return LR's size at that scale."""
        if self.lr_shape is not None and self.lr_shape[:2] != self.shape[:2]:
            raise ValueError(
                f"{author} makes LR, but a ready-made LR was supplied. Pass HR alone, or take that transform out."
            )
        if self.lr_sized_by:
            raise ValueError(f"{self.lr_sized_by} has made LR, and {author} would change its size. Keep one of them.")
        if self.multiple % scale.numerator:
            raise Redraw(math.lcm(self.multiple, scale.numerator))
        self.begin_degrading()
        self.trim(scale.numerator)  # a crop since the first degradation may have undone that trim
        self.rescaled_by = None
        height, width = self.hr.size
        return height // scale.numerator * scale.denominator, width // scale.numerator * scale.denominator

    def ratio(self, author: object) -> tuple[int, int]:
        """The fewest HR pixels that cover a whole number of LR pixels, and that number."""
        if self.rescaled_by:
            raise AlignmentError(
                f"{author} comes after {self.rescaled_by}, which leaves LR at an arbitrary size. Put Downscale between "
                "them, or use DownUp, which comes back to the same size."
            )
        hr, lr = self.hr.size[0], self.lr.size[0]
        common = math.gcd(hr, lr)
        return hr // common, lr // common

    def trim(self, multiple: int) -> None:
        height, width = self.hr.size
        if height % multiple or width % multiple:
            multiple = math.lcm(multiple, self.ratio("A trim to the scale")[0])
            if min(height, width) < multiple:
                raise ImageError(f"The image is {height}x{width}, and the scale needs at least {multiple} a side.")
            if self.cropped_by:
                self._broken_crop = self.cropped_by, self.hr.size
            label, self.label = self.label, None
            self.window(0, 0, (height - height % multiple, width - width % multiple))
            self.label = label

    def window(self, top: int, left: int, size: Size) -> None:
        """Cut both images. The numbers are HR pixels, and cover whole LR pixels."""
        if size == self.hr.size:
            return
        hr, lr = self.hr.size[0], self.lr.size[0]
        self.add_pair(Window(top, left, size), Window(top * lr // hr, left * lr // hr, self.to_lr(size)))

    def pad(self, size: Size) -> None:
        self.add_pair(Pad(size), Pad(self.to_lr(size)))

    def to_lr(self, size: Size) -> Size:
        hr, lr = self.hr.size[0], self.lr.size[0]
        return size[0] * lr // hr, size[1] * lr // hr

    def add_pair(self, on_hr: Step, on_lr: Step, author: object = None) -> None:
        if on_hr == on_lr:
            self.add(on_hr, BOTH, author)
        else:
            self.add(on_hr, HR, author)
            self._add_unlabelled(on_lr, LR, author)

    def fix_size(self, author: object) -> None:
        """Note that a crop has set the pair's size, so that any earlier crop was only a frame."""
        self.cropped_by, self._broken_crop = author, None

    def make_integral(self, target: str) -> None:
        """Round what is not yet whole of an integer image."""
        hr, lr = target != LR and not self.hr_integral, target != HR and not self.lr_integral
        if self.is_integer and (hr or lr):
            self._add_unlabelled(Quantize(int(self.pixels.white)), BOTH if hr and lr else HR if hr else LR)

    def finish(self, allow_shift: bool) -> Plan:
        if self._broken_crop:
            raise indivisible(*self._broken_crop, math.lcm(self.multiple, self.common_multiple))
        if self.rescaled_by:
            raise AlignmentError(
                f"{self.rescaled_by} leaves LR at an arbitrary size. Follow it with Downscale(scale), which sets the "
                "final size, or use DownUp, which comes back to the same size."
            )
        self.make_integral(BOTH)
        return Plan(self, allow_shift)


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

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._streams: list[Rng] = []

    def new_rng(self, key: int) -> Rng:
        self._streams.append(_EvenRng(key))
        return self._streams[-1]

    @property
    def was_random(self) -> bool:
        return any(stream._count for stream in self._streams)


class _EvenRng(Rng):
    def chance(self, p: float) -> bool:
        return super().chance(0.5 if 0 < p < 1 else p)

    def choice(self, values: Sequence[Item], weights: Sequence[float] | None = None) -> Item:
        return super().choice(values, None if weights is None else [float(weight > 0) for weight in weights])
