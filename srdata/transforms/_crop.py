"""Crops and flips. They treat HR and LR alike, and their sizes are in HR pixels."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Annotated, cast

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_SIDE
from srdata._base.rng import Rng
from srdata._jit.linking import linked
from srdata._plan.geometry import Size, format_size
from srdata._plan.script import BOTH, LR
from srdata._plan.steps.crop import PADDINGS, Orient
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft, indivisible
from srdata.transforms._ranges import LogUniform, Range, draw_number, largest, numbers, optional
from srdata.transforms._resample import Resizer, resample_step

_PAD = "pass pad=True to extend it by reflection"


def _unit(author: Builtin, draft: Draft, size: Size) -> int:
    """The grid that a window must lie on, in HR pixels."""
    unit, _ = draft.ratio(author)
    if size[0] % unit or size[1] % unit:
        raise indivisible(author, size, math.lcm(unit, draft.common_multiple))
    return unit


def _make_room(author: Builtin, draft: Draft, size: Size, pad: bool, border: str, remedy: str = _PAD) -> None:
    height, width = draft.hr.size
    if height >= size[0] and width >= size[1]:
        return
    if draft.shrunk_by < 1:
        draft.needed_factor = min(1.0, draft.shrunk_by * max(size[0] / height, size[1] / width))
    elif not (pad or draft.variant.pads):
        raise ImageError(
            f"{author} needs {format_size(size)}, but the image is {height}x{width} by then. "
            f'Use a smaller crop, leave the image out (small="skip"), or {remedy}.'
        )
    draft.pad((max(height, size[0]), max(width, size[1])), border)


def _row_unit(draft: Draft, unit: int) -> int:
    """A window of interlaced frames begins on a row of the first field."""
    return unit if draft.interlaced_at < 0 else math.lcm(unit, 2 * draft.ratio("A crop")[0])


def _cut_anywhere(draft: Draft, size: Size, unit: int, rng: Rng, first: Size = (0, 0)) -> None:
    """Its corner lies a whole number of units from `first`."""
    height, width = draft.hr.size
    rng = draft.rng_for_place(rng)
    row_unit = _row_unit(draft, unit)
    top = first[0] + row_unit * rng.integer(0, (height - first[0] - size[0]) // row_unit)
    left = first[1] + unit * rng.integer(0, (width - first[1] - size[1]) // unit)
    draft.window(top, left, size)


@dataclass(frozen=True, repr=False)
class _SizedCrop(Builtin):
    size: Annotated[int | Sequence[int], checks.size]
    _: KW_ONLY
    pad: Annotated[bool, checks.flag] = False
    border: Annotated[str, partial(checks.one_of, known=PADDINGS)] = "symmetric"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        size = cast(Size, self.size)
        unit = _unit(self, draft, size)
        _make_room(self, draft, size, self.pad, self.border)
        self._cut(draft, size, unit, rng)
        draft.fix_size(self)

    def _cut(self, draft: Draft, size: Size, unit: int, rng: Rng) -> None:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class RandomCrop(_SizedCrop):
    """Cut a window of `size` at a uniform position.

    With `pad`, a smaller image is reflected at its bottom and right, or repeated there with `border="wrap"`.

    Its top and left are multiples of `multiple`. Where that spans two pixels of an LR that is one plane, as 2 does for
    a Bayer mosaic, flips keep the pattern's phase too: the window moves by a pixel, and is not transposed.
    """

    _: KW_ONLY
    multiple: Annotated[int, partial(checks.integer, low=1, high=MAX_SIDE)] = 1

    def _cut(self, draft: Draft, size: Size, unit: int, rng: Rng) -> None:
        is_plane = draft.pixels.channels == 1 and (draft.has_lr or unit == 1) and draft.patterned_by is None
        first = self._begin_mosaic(draft, size, unit) if is_plane and self.multiple == 2 * unit else (0, 0)
        _cut_anywhere(draft, size, math.lcm(unit, self.multiple), rng, first)

    @linked()
    def _begin_mosaic(self, draft: Draft, size: Size, unit: int) -> Size:
        """The first place at which a window has the source's phase. A flip that leaves no room for that is undone."""
        draft.needed_turn = draft.needed_turn._replace(may_transpose=False)
        draft.begin_pattern(self)
        phase = draft.lr.phase()
        rows, columns = (phase[axis] > 0 and draft.hr.size[axis] == size[axis] for axis in (0, 1))
        if rows or columns:
            draft.add(Orient(False, rows, columns), BOTH)
            phase = draft.lr.phase()
        top, left = (min(phase[axis] * unit, draft.hr.size[axis] - size[axis]) for axis in (0, 1))
        return top, left


@dataclass(frozen=True, repr=False)
class CenterCrop(_SizedCrop):
    """Cut the window of `size` nearest to the middle that covers whole LR pixels."""

    def _cut(self, draft: Draft, size: Size, unit: int, rng: Rng) -> None:
        units = _row_unit(draft, unit), unit
        top, left = ((draft.hr.size[axis] - size[axis]) // units[axis] // 2 * units[axis] for axis in (0, 1))
        draft.window(top, left, size)


@dataclass(frozen=True, repr=False)
class ModCrop(Builtin):
    """Trim the bottom and right to a multiple of `multiple`. Downscale does this by itself for its own scale."""

    multiple: Annotated[int, partial(checks.integer, low=1, high=MAX_SIDE)]

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.fix_size(None)
        draft.trim(self.multiple)


@dataclass(frozen=True, repr=False)
class RandomFlip(Builtin):
    """Apply one of the 8 flips and quarter turns. Each of the three moves that is allowed is made half the time.

    `transpose` swaps height and width. By default it is left out after a crop that is not square, so that all
    samples have one shape. After Mosaic or Interlace, the moves are made before that, and so keep its pattern.
    """

    _: KW_ONLY
    horizontal: Annotated[bool, checks.flag] = True
    vertical: Annotated[bool, checks.flag] = True
    transpose: Annotated[bool | None, optional(checks.flag)] = None

    @cached_property
    def _may_transpose(self) -> bool:
        return self.transpose is not False

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        bits = draft.rng_for_place(rng).bits()
        keeps_shape = not draft.cropped_by or draft.hr.size[0] == draft.hr.size[1]
        keeps_colours = draft.turn.may_transpose and draft.needed_turn.may_transpose
        transposes = self._may_transpose and (bool(self.transpose) or (keeps_shape and keeps_colours))
        moves = transposes and bits & 1 > 0, self.vertical and bits & 2 > 0, self.horizontal and bits & 4 > 0
        if draft.patterned_by is not None:
            draft.needed_turn = draft.needed_turn.then(moves, draft.label)
        elif any(moves):
            draft.add(Orient(*moves), BOTH)


@dataclass(frozen=True, repr=False)
class RandomResizedCrop(Resizer):
    """Cut a window of random `area` (a share of the image) and `aspect` (width over height), and resize it to `size`.

    A range of aspects is drawn log-uniformly. A window that would not fit shrinks until it does. One that is smaller
    than `size` grows, since an enlarged HR is a blurred target, unless you allow that with `enlarge`.
    """

    size: Annotated[int | Sequence[int], checks.size]
    _: KW_ONLY
    area: Annotated[Range, numbers(0, 1, above=True)] = (0.08, 1.0)
    aspect: Annotated[Range, numbers(0.01, 100)] = (3 / 4, 4 / 3)
    enlarge: Annotated[bool, checks.flag] = False

    @cached_property
    def _aspect(self) -> Range:
        return LogUniform(*self.aspect) if isinstance(self.aspect, tuple) else self.aspect

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        size = cast(Size, self.size)
        unit = _unit(self, draft, size)
        if not self.enlarge:
            _make_room(self, draft, size, False, "symmetric", "pass enlarge=True")
        height, width = draft.hr.size
        least = (unit, unit) if self.enlarge else size
        aspect = draw_number(self._aspect, rng)
        drawn = math.sqrt(draw_number(self.area, rng) * height * width / aspect)
        tall = min(drawn if self.enlarge else max(drawn, size[0], size[1] / aspect), height, width / aspect)
        window = max(least[0], round(tall / unit) * unit), max(least[1], round(tall * aspect / unit) * unit)
        _cut_anywhere(draft, window, unit, rng)
        method = self._method(rng)
        on_hr = resample_step(size, method, draft.hr_integral)
        draft.add_pair(on_hr, resample_step(draft.to_lr(size), method, draft.lr_integral), self)
        draft.fix_size(self)


@dataclass(frozen=True, repr=False)
class ScaledCrop(Resizer):
    """Make an LR patch of fixed `lr_size` from an HR window that is larger by a continuous `scale`.

    HR's size differs from sample to sample, and is exactly `plan.scale` times LR's on both axes. So the scale is
    rounded to a multiple of 1/n, where n is the greatest common divisor of LR's sides. The image must hold the window
    of the largest scale, so that whether it fits does not depend on the draw.
    """

    lr_size: Annotated[int | Sequence[int], checks.size]
    scale: Annotated[Range, numbers(1, 1000)] = (1, 4)
    _: KW_ONLY
    pad: Annotated[bool, checks.flag] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        lr_size = cast(Size, self.lr_size)
        if math.gcd(*lr_size) < min(8, *lr_size):
            raise ValueError(
                f"ScaledCrop: lr_size is {lr_size}, whose sides keep their ratio at too few scales. "
                "Give a square, or sides that are multiples of 8."
            )

    @cached_property
    def _padding(self) -> str:
        return "wrap" if self.border == "wrap" else "symmetric"

    @cached_property
    def _largest(self) -> float:
        return largest(self.scale)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if draft.has_lr or draft.ratio(self) != (1, 1):
            raise ValueError(f"{self} makes LR from a full-size image. Use it without Downscale or a ready-made LR.")
        lr_size = cast(Size, self.lr_size)
        size = _scaled(lr_size, draw_number(self.scale, rng))
        _make_room(self, draft, size if self.pad else _scaled(lr_size, self._largest), self.pad, self._padding)
        _cut_anywhere(draft, size, 1, rng)
        draft.degrade(resample_step(lr_size, self._method(rng), draft.lr_integral), LR, self)
        draft.fix_size(self)
        draft.lr_sized_by = self


def _scaled(size: Size, scale: float) -> Size:
    """The nearest size that is one and the same multiple of both sides."""
    common = math.gcd(*size)
    times = round(common * scale)
    return size[0] // common * times, size[1] // common * times
