"""Steps that change an image's palette: a cast, a turn of hue, and dithering."""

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
from srdata._tables.dither import DIFFUSIONS, bayer

DITHERS = ("ordered", *DIFFUSIONS)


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
        amounts = np.array([[[self.red, self.green, self.blue, 0]]]) * (graph.pixels.white / 255)
        return graph.add(ops.Clip(), graph.add(ops.Mask.of(amounts, adds=True), image))

    def caption(self) -> str:
        return f"cast {self.red:+.0f} {self.green:+.0f} {self.blue:+.0f}"


@dataclass(frozen=True)
class Hue(_OfRgb, kind="hue"):
    """Turn the colours about gray by `angle` degrees, from red towards green, and keep their luma."""

    angle: float = stored(checks.number, -360, 360)
    parameters = ("angle",)

    def lower(self, graph: Graph, image: Node) -> Node:
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        turn = cos * np.eye(3) + sin / math.sqrt(3) * np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
        rows = turn + luma_weights(3) @ (np.eye(3) - turn)
        return graph.add(ops.Clip(), graph.add(ops.Matrix(rows.astype(np.float32)), image))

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
            image = graph.add(ops.Mask.of(bayer(self.side) * (white / steps), adds=True), image)
        else:
            image = graph.add(ops.ErrorDiffusion(steps, self.method), image)
        return graph.add(ops.Quantize(graph.pixels.is_integer, steps / white, steps), image)

    def caption(self) -> str:
        return f"{self.method} dither, {self.levels} levels"
