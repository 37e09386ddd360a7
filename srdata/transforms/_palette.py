"""Transforms that leave an image fewer colours or levels."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.rng import Rng
from srdata._plan.steps import palette
from srdata._plan.steps.palette import MAX_COLOURS
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    Choice,
    Range,
    choices,
    draw_integer,
    draw_name,
    draw_number,
    integers,
    names,
    numbers,
)


@dataclass(frozen=True, repr=False)
class Palette(Builtin):
    """Leave at most so many `colours`, chosen to suit the image, as GIF, 8-bit PNG and old games do.

    `dither`, from 0 to 1, is the strength of an ordered pattern that hides the bands. The second of two channels and
    the fourth of four stay. It runs on the CPU and needs its whole input, so crop before it for speed.
    """

    colours: Annotated[Range, integers(2, MAX_COLOURS)] = (16, 256)
    _: KW_ONLY
    dither: Annotated[Range, numbers(0, 1)] = 0

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(palette.Palette(draw_integer(self.colours, rng), draw_number(self.dither, rng)))


@dataclass(frozen=True, repr=False)
class BitDepth(Builtin):
    """Round to 2^`bits` levels that span black to white. The dtype stays."""

    bits: Annotated[Range, integers(1, 16)] = (4, 7)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(palette.Quantize(2 ** draw_integer(self.bits, rng) - 1))


@dataclass(frozen=True, repr=False)
class Dither(Builtin):
    """Leave each channel with `levels` values from black to white, arranged so that the mean tone stays.

    `method` is "ordered", with Bayer's pattern of side `size`, or an error diffusion: "floyd_steinberg", "jarvis",
    "stucki", "burkes" or "sierra". Those run on the CPU and need their whole input, so crop before them for speed.
    """

    levels: Annotated[Range, integers(2, 65536)] = (2, 10)
    _: KW_ONLY
    method: Annotated[str | Choice, names(palette.DITHERS)] = "ordered"
    size: Annotated[int | Choice, choices(palette.pattern_side)] = 8

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        levels = draw_integer(self.levels, rng)
        method = draw_name(self.method, rng)
        draft.degrade(palette.Dither(levels, method, draw_integer(self.size, rng)))
