"""The step that registers a supplied HR on its LR."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Doubles2
from srdata._base.limits import MAX_CHANNELS
from srdata._plan import ops
from srdata._plan.geometry import Frame, Size
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, matrix, stored
from srdata._plan.steps.alpha import premultiplied, straightened
from srdata._tables.matrices import Rows
from srdata._tables.warp import Lens

MAX_WIDTH = 64


def _homography(name: str, value: Any) -> Rows:
    if np.shape(rows := matrix(name, value, 3)) != (3, 3):
        raise ValueError(f"{name} is {checks.brief(value)}. Give three rows of three numbers.")
    return rows


def _colours(name: str, value: Any) -> Rows:
    return matrix(name, value, MAX_CHANNELS)


def _lens(name: str, value: Any) -> Rows:
    if np.shape(rows := matrix(name, value, len(Lens._fields))) != (1, len(Lens._fields)):
        raise ValueError(f"{name} is {checks.brief(value)}. Give one row with the numbers {', '.join(Lens._fields)}.")
    checks.number(f"the radius of {name}", Lens(*rows[0]).radius, 0, above=True)
    return rows


@dataclass(frozen=True)
class Warp(Step, kind="warp"):
    """Read HR at `matrix · (x, y, 1)`, on a grid of `size` that covers LR exactly. The proof of alignment starts here.

    The kernel is widened `width` times. `colours` has a row for each channel, which ends with an offset from black.
    Before that stands one gain, or a weight for every channel. `lens` is one row with the fields of a Lens, which
    moves each point before the matrix does.
    """

    matrix: Rows = stored(_homography)
    size: Size = stored(checks.size)
    width: float = stored(checks.number, 1, MAX_WIDTH)
    colours: Rows | None = stored(_colours, default=None)
    lens: Rows | None = stored(_lens, default=None)
    defines_grid = True

    def move(self, frame: Frame) -> Frame:
        return frame.resized(self.size)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        count = pixels.channels
        if self.colours and np.shape(self.colours) not in ((count, 2), (count, count + 1)):
            raise ValueError(f"its colours do not fit {count} channels. Give {count} rows of 2 or of {count + 1}.")

    def lower(self, graph: Graph, image: Node) -> Node:
        colours, lens = cast(Doubles2, self.colours), cast(Doubles2, self.lens)
        warp = ops.Warp(cast(Doubles2, self.matrix), self.width, colours, lens)
        return straightened(graph, graph.add(warp, premultiplied(graph, image), size=self.size))

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        warp = ops.Warp(cast(Doubles2, self.matrix), self.width, None, cast(Doubles2, self.lens))
        return graph.add(warp, image, size=self.size)
