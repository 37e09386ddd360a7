"""Steps that coarsen or move the colour, and leave luma in place."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._jit.linking import tabulated
from srdata._plan.geometry import Frame, Size
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import SwapChroma
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.resample import add_passes
from srdata._plan.weights import Sums, filtering, tabled
from srdata._tables import borders, conventions, resample
from srdata._tables.colour import has_colour
from srdata._tables.conventions import Axis

CHROMA_STRIDES = {"4:2:0": (2, 2), "4:2:2": (1, 2), "4:4:0": (2, 1), "4:1:1": (1, 4), "4:1:0": (2, 4)}
MAX_CHROMA_SHIFT = 100


class _OfChroma(Step):
    def needs_levels(self, pixels: PixelFormat) -> bool:
        return True

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if not has_colour(pixels.channels):
            raise ValueError(f"an image of {pixels.channels} channels has no chroma. Leave the step out.")


@dataclass(frozen=True)
class Chroma(_OfChroma, kind="chroma"):
    """Average the colour over blocks and interpolate it again, sited at their centres. Luma stays."""

    subsampling: str = stored(checks.one_of, CHROMA_STRIDES)
    parameters = ("subsampling",)

    def lower(self, graph: Graph, image: Node) -> Node:
        down, up = _chroma_sums(image.size, self.subsampling)
        smooth = add_passes(graph, add_passes(graph, image, down), up)
        return graph.add(SwapChroma(), image, smooth)

    def caption(self) -> str:
        return f"chroma {self.subsampling}"


@dataclass(frozen=True)
class ChromaShift(_OfChroma, kind="chroma_shift"):
    """Move the colour by these distances in pixels, interpolating linearly. Luma stays."""

    right: float = stored(checks.number, -MAX_CHROMA_SHIFT, MAX_CHROMA_SHIFT)
    down: float = stored(checks.number, -MAX_CHROMA_SHIFT, MAX_CHROMA_SHIFT)
    border: str = stored(checks.one_of, borders.EXTENSIONS)
    parameters = ("right", "down")

    def lower(self, graph: Graph, image: Node) -> Node:
        passes: list[Sums] = []
        for axis, distance in enumerate((self.down, self.right)):
            if distance:
                first = math.floor(-distance)
                length = image.size[axis]
                line = np.empty((1, 2))
                line[0, 0], line[0, 1] = 1 + distance + first, -distance - first
                weights = filtering(length, length, line, 1, first, borders.EXTENSIONS.index(self.border))
                passes.append(Sums(axis, False, False, weights))
        return graph.add(SwapChroma(), image, add_passes(graph, image, passes))

    def caption(self) -> str:
        return f"chroma shift {self.right:+.1f} {self.down:+.1f}"


@tabulated
def _chroma_sums(size: Size, subsampling: str) -> tuple[list[Sums], list[Sums]]:
    strides = CHROMA_STRIDES[subsampling]
    down = [Axis(length, -(-length // stride), Fraction(stride)) for length, stride in zip(size, strides, strict=True)]
    up = [Axis(axis.length_out, axis.length_in, 1 / axis.ratio) for axis in down]
    average, interpolate = (
        tabled(resample.passes(rows, columns, conventions.resolve(kernel, border="replicate"), FLOAT32), FLOAT32)
        for (rows, columns), kernel in ((down, "area"), (up, "bilinear"))
    )
    return average, interpolate
