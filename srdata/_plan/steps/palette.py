"""Steps that leave an image fewer values: rounding, dithering and palettes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, stored
from srdata._tables.palette import DIFFUSIONS, bayer

DITHERS = ("ordered", *DIFFUSIONS)
MAX_COLOURS = 256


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

    def is_per_value(self) -> bool:
        return self.method == "ordered"

    def lower(self, graph: Graph, image: Node) -> Node:
        steps = self.levels - 1
        white = graph.pixels.white
        if self.method == "ordered":
            thresholds = bayer(self.side)
            pattern = np.empty((self.side, self.side), np.float32)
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


@dataclass(frozen=True)
class Quantize(ColourStep, kind="quantize"):
    """Clip, and round half up to `levels` equal steps from black to white. An integer image ends whole."""

    levels: int = stored(checks.integer, 1, 65535)
    parameters = ("levels",)

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return True

    def is_per_value(self) -> bool:
        return True

    def needs_levels(self, pixels: PixelFormat) -> bool:
        return not (pixels.is_integer and self.levels == pixels.white)  # that is plain rounding

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        return self.needs_levels(pixels)

    def lower(self, graph: Graph, image: Node) -> Node:
        pixels, top = graph.pixels, graph.top
        levels = self.levels if self.needs_levels(pixels) else top
        return graph.add(ops.Quantize(pixels.is_integer, levels / top, levels, top), image)

    def caption(self) -> str:
        return f"{self.levels + 1} levels"
