"""Steps that change an image's palette: a cast, a turn of hue, dithering, and fewer colours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, stored
from srdata._tables.colour import has_colour, luma_weights
from srdata._tables.palette import DIFFUSIONS, bayer

DITHERS = ("ordered", *DIFFUSIONS)
MAX_COLOURS = 256


class _OfRgb(ColourStep):
    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if not has_colour(pixels.channels):
            raise ValueError(f"an image of {pixels.channels} channels has no colours to change. Remove the step.")


@dataclass(frozen=True)
class Cast(_OfRgb, kind="cast"):
    """Add these amounts, in 1/255 of white."""

    red: float = stored(checks.number, -255, 255)
    green: float = stored(checks.number, -255, 255)
    blue: float = stored(checks.number, -255, 255)
    parameters = ("red", "green", "blue")

    def lower(self, graph: Graph, image: Node) -> Node:
        amounts = tuple(amount * (graph.pixels.white / 255) for amount in (self.red, self.green, self.blue, 0))
        return graph.add(ops.Clip(), graph.add(ops.Mask(True, 1, 1, 4, np.array((amounts,), np.float32)), image))

    def caption(self) -> str:
        return f"cast {self.red:+.0f} {self.green:+.0f} {self.blue:+.0f}"


@dataclass(frozen=True)
class Hue(_OfRgb, kind="hue"):
    """Turn the colours about gray by `angle` degrees, from red towards green, and keep their luma."""

    angle: float = stored(checks.number, -360, 360)
    parameters = ("angle",)

    def lower(self, graph: Graph, image: Node) -> Node:
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        lean, luma = sin / math.sqrt(3), luma_weights(3)
        turn = (cos, -lean, lean), (lean, cos, -lean), (-lean, lean, cos)
        lost = tuple(sum(luma[y] * ((x == y) - turn[y][x]) for y in range(3)) for x in range(3))
        rows = tuple(tuple(row[x] + lost[x] for x in range(3)) for row in turn)
        return graph.add(ops.Clip(), graph.add(ops.Matrix(np.array(rows, np.float32)), image))

    def caption(self) -> str:
        return f"hue {self.angle:+.0f}"


def pattern_side(name: str, value: Any) -> int:
    if checks.integer(name, value) not in (2, 4, 8, 16):
        raise ValueError(f"{name} is {checks.brief(value)}. Give 2, 4, 8 or 16.")
    return int(value)


@dataclass(frozen=True)
class Dither(ColourStep, kind="dither"):
    """Leave each channel with `levels` values from black to white. `side` is that of the ordered pattern."""

    levels: int = stored(checks.integer, 2, 65536)
    method: str = stored(checks.one_of, DITHERS)
    side: int = stored(pattern_side)
    parameters = ("levels", "method", "side")

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        steps, white = self.levels - 1, graph.pixels.white
        if self.method == "ordered":
            thresholds, pattern = bayer(self.side), np.empty((self.side, self.side), np.float32)
            for y in range(self.side):
                for x in range(self.side):
                    pattern[y, x] = thresholds[y, x] * (white / steps)
            image = graph.add(ops.Mask(True, self.side, self.side, 1, pattern), image)
        else:
            image = graph.add(ops.ErrorDiffusion(steps, self.method), image)
        return graph.add(ops.Quantize(graph.pixels.is_integer, steps / white, steps, white), image)

    def caption(self) -> str:
        return f"{self.method} dither, {self.levels} levels"


@dataclass(frozen=True)
class Palette(ColourStep, kind="palette"):
    """Give each pixel the nearest of so many `colours`, chosen to suit the image, after an ordered `dither`."""

    colours: int = stored(checks.integer, 2, MAX_COLOURS)
    dither: float = stored(checks.number, 0, 1)
    parameters = ("colours", "dither")

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Palette(self.colours, self.dither), image)

    def caption(self) -> str:
        return f"{self.colours} colours" + ", dithered" * (self.dither > 0)
