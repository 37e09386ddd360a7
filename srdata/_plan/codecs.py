"""Steps that hand the image to other code: a codec, or a user's function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from srdata._base import checks
from srdata._filters.colour import has_colour
from srdata._plan.geometry import Box, Frame, Size
from srdata._plan.graph import Graph, Node, Op, Pixels, whole
from srdata._plan.step import ColourStep, Step, stored

SUBSAMPLINGS = ("4:2:0", "4:4:4")


@dataclass(frozen=True)
class Codec(ColourStep, Op):
    """A round trip through 8-bit coding. RGB is coded as colour, and any other channel as a gray image of its own.

    With `keep_depth`, what rounding to 8 bits took away is added back afterwards.
    """

    quality: int = stored(checks.integer, 1, 100)
    keep_depth: bool = stored(checks.flag)

    def leaves_whole(self, whole: bool, pixels: Pixels) -> bool:
        return pixels.white == 255 and not self.keep_depth


@dataclass(frozen=True)
class Jpeg(Codec, kind="jpeg"):
    subsampling: str = stored(checks.one_of, SUBSAMPLINGS)

    def check(self, frame: Frame, whole: bool, pixels: Pixels) -> None:
        if self.subsampling != "4:4:4" and not has_colour(pixels.channels):
            raise ValueError(f"an image of {pixels.channels} channels has no chroma. Set subsampling to 4:4:4.")

    def needs(self, box: Box, size: Size) -> Box:
        # Blocks are coded apart, but enlarging the chroma again reads one pixel into the next block.
        block, margin = (16, 1) if self.subsampling == "4:2:0" else (8, 0)
        top, left = (max(0, (edge - margin) // block * block) for edge in box[::2])
        bottom, right = (min(n, -((-edge - margin) // block) * block) for edge, n in zip(box[1::2], size, strict=True))
        if margin and right - left < 5:  # libjpeg does not smooth the chroma of so narrow an image
            left = max(0, left - block)
        return top, bottom, left, right


@dataclass(frozen=True)
class WebP(Codec, kind="webp"):
    is_local = False

    def needs(self, box: Box, size: Size) -> Box:
        return whole(size)


def check_name(name: str, value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= 1000:
        raise ValueError(f"{name} is {checks.shown(value)}. Give a text of 1 to 1,000 characters.")
    return value


def _seed(name: str, value: Any) -> int | None:
    return None if value is None else checks.integer(name, value, 0, 2**32 - 1)


@dataclass(frozen=True)
class Function(Step, Op, kind="function"):
    """`function(image)`, or `function(image, seed)`. Only its name is stored, since a file must never hold code."""

    name: str = stored(check_name)
    seed: int | None = stored(_seed)
    function: Callable[..., Any] | None = field(default=None, compare=False)
    is_local = False

    def leaves_whole(self, whole: bool, pixels: Pixels) -> bool:
        return True

    def check(self, frame: Frame, whole: bool, pixels: Pixels) -> None:
        if pixels.is_integer and not whole:
            raise ValueError("its input does not hold whole numbers. Put a quantize step before it.")

    def lower(self, graph: Graph, image: Node) -> Node:
        if self.function is None:
            raise ValueError(
                f"The plan calls a function named {self.name!r}, and JSON holds no code. "
                f"Supply it: Plan.from_json(text, functions={{{self.name!r}: ...}})."
            )
        return graph.add(self, image)

    def needs(self, box: Box, size: Size) -> Box:
        return whole(size)
