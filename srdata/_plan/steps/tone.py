"""Steps that change tone and colour, each pixel by itself."""

import math
from dataclasses import dataclass

import numpy as np

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, stored
from srdata._tables.colour import has_colour, luma_weights


@dataclass(frozen=True)
class Tone(ColourStep, kind="tone"):
    """Scale the distance from luma, apply gain and offset (a share of white), clip, and raise to `gamma`."""

    saturation: float = stored(checks.number, 0, 100)
    gain: float = stored(checks.number, 0, 1e4)
    offset: float = stored(checks.number, -1e4, 1e4)
    gamma: float = stored(checks.number, 0.01, 100)
    parameters = ("saturation", "gain", "offset", "gamma")
    channel_fields = ("gain", "offset", "gamma")

    def is_per_value(self) -> bool:
        return self.saturation == 1

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Tone(self.saturation, self.gain, self.offset * graph.pixels.white, self.gamma), image)

    def caption(self) -> str:
        changes = {"saturation": self.saturation, "contrast" if self.offset else "gain": self.gain, "gamma": self.gamma}
        changed = ", ".join(f"{name} {value:.2f}" for name, value in changes.items() if value != 1)
        return (changed or "same tone") if self.saturation else "gray"


@dataclass(frozen=True)
class Clip(ColourStep, kind="clip"):
    """Limit to the range from black to white."""

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return integral

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        return False

    def is_per_value(self) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Clip(), image)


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
        cos = math.cos(math.radians(self.angle))
        sin = math.sin(math.radians(self.angle))
        lean = sin / math.sqrt(3)
        luma = luma_weights(3)
        turn = (cos, -lean, lean), (lean, cos, -lean), (-lean, lean, cos)
        lost = tuple(sum(luma[y] * ((x == y) - turn[y][x]) for y in range(3)) for x in range(3))
        rows = tuple(tuple(row[x] + lost[x] for x in range(3)) for row in turn)
        return graph.add(ops.Clip(), graph.add(ops.Matrix(np.array(rows, np.float32)), image))

    def caption(self) -> str:
        return f"hue {self.angle:+.0f}"
