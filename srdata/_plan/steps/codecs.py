"""Steps that hand the image to other code: a codec, or a user's function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, Step, stored
from srdata._tables.colour import has_colour

SUBSAMPLINGS = ("4:2:0", "4:4:4", "4:2:2")
BC1_QUALITIES = 3


@dataclass(frozen=True)
class Codec(ColourStep):
    """A round trip through 8-bit coding. RGB is coded as colour, and any other channel as a gray image of its own.

    With `keep_depth`, what rounding to 8 bits took away is added back afterwards.
    """

    quality: int = stored(checks.integer, 1, 100)
    keep_depth: bool = stored(checks.flag)

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return pixels.white == 255 and not self.keep_depth


@dataclass(frozen=True)
class Jpeg(Codec, kind="jpeg"):
    subsampling: str = stored(checks.one_of, SUBSAMPLINGS)
    parameters = ("quality", "subsampling")

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if self.subsampling != "4:4:4" and not has_colour(pixels.channels):
            raise ValueError(f"an image of {pixels.channels} channels has no chroma. Set subsampling to 4:4:4.")

    def lower(self, graph: Graph, image: Node) -> Node:
        white = graph.pixels.white
        halvings = (self.subsampling != "4:4:4", self.subsampling == "4:2:0")
        return graph.add(ops.Jpeg(self.quality, self.keep_depth, *halvings, 255 / white, white / 255), image)

    def caption(self) -> str:
        return f"JPEG {self.quality}"


@dataclass(frozen=True)
class WebP(Codec, kind="webp"):
    parameters = ("quality",)

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Webp(self.quality, self.keep_depth), image)

    def caption(self) -> str:
        return f"WebP {self.quality}"


@dataclass(frozen=True)
class Bc1(Codec, kind="bc1"):
    """Its `quality` is how hard the encoder searches."""

    quality: int = stored(checks.integer, 1, BC1_QUALITIES)
    parameters = ("quality",)

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Bc1(self.quality, self.keep_depth), image)

    def caption(self) -> str:
        return f"BC1 {self.quality}"


def check_name(name: str, value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= 1000:
        raise ValueError(f"{name} is {checks.brief(value)}. Give a text of 1 to 1,000 characters.")
    return value


def _seed(name: str, value: Any) -> int | None:
    return None if value is None else checks.integer(name, value, 0, 2**32 - 1)


@dataclass(frozen=True)
class Function(Step, kind="function"):
    """`function(image)`, or `function(image, seed)`. Only its name is stored, since a file must never hold code."""

    name: str = stored(check_name)
    seed: int | None = stored(_seed)
    function: Callable[..., Any] | None = field(default=None, compare=False)
    takes_own_values = True

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return True

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if pixels.is_integer and not integral:
            raise ValueError("its input does not hold whole numbers. Put a quantize step before it.")

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Call(self.name, self.function, self.seed, graph.ndim), image)
