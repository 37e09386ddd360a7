"""Steps that rearrange pixels."""

from dataclasses import dataclass

from srdata._base import checks
from srdata._base.limits import MAX_SIDE
from srdata._filters import borders
from srdata._plan.geometry import Box, Frame, Size, shown
from srdata._plan.graph import Graph, Node, Op, Pixels
from srdata._plan.step import Step, stored


@dataclass(frozen=True)
class Window(Step, Op, kind="window"):
    top: int = stored(checks.integer, 0, MAX_SIDE)
    left: int = stored(checks.integer, 0, MAX_SIDE)
    size: Size = stored(checks.size)
    moves_only = True

    def move(self, frame: Frame) -> Frame:
        return frame.window(self.top, self.top + self.size[0], self.left, self.left + self.size[1], self.size)

    def check(self, frame: Frame, whole: bool, pixels: Pixels) -> None:
        if self.top + self.size[0] > frame.size[0] or self.left + self.size[1] > frame.size[1]:
            raise ValueError(f"it leaves an image of {shown(frame.size)}. Keep the window inside the image.")

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(self, image, size=self.size)

    def needs(self, box: Box, size: Size) -> Box:
        return box[0] + self.top, box[1] + self.top, box[2] + self.left, box[3] + self.left


@dataclass(frozen=True)
class Pad(Step, Op, kind="pad"):
    """Grow to `size` at the bottom and right, by reflection about the edge: the one axis that HR and LR share."""

    size: Size = stored(checks.size)
    moves_only = True
    border = "symmetric"

    def move(self, frame: Frame) -> Frame:
        return frame.window(0, self.size[0], 0, self.size[1], self.size)

    def lower(self, graph: Graph, image: Node) -> Node:
        graph.check_growth(image, self.size)
        return graph.add(self, image, size=self.size)

    def needs(self, box: Box, size: Size) -> Box:
        return borders.reach(box[0], box[1], size[0]) + borders.reach(box[2], box[3], size[1])


@dataclass(frozen=True)
class Orient(Step, Op, kind="orient"):
    """Swap the axes if asked, and then reverse the order of the rows or the columns."""

    transpose: bool = stored(checks.flag)
    flip_rows: bool = stored(checks.flag)
    flip_columns: bool = stored(checks.flag)
    moves_only = True

    def move(self, frame: Frame) -> Frame:
        size, rows, columns, transposed = frame
        if self.transpose:
            size, rows, columns, transposed = size[::-1], columns, rows, not transposed
        return Frame(
            size, rows[::-1] if self.flip_rows else rows, columns[::-1] if self.flip_columns else columns, transposed
        )

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(self, image, size=image.size[::-1] if self.transpose else image.size)

    def needs(self, box: Box, size: Size) -> Box:
        top, bottom, left, right = box
        height, width = size[::-1] if self.transpose else size
        if self.flip_rows:
            top, bottom = height - bottom, height - top
        if self.flip_columns:
            left, right = width - right, width - left
        return (left, right, top, bottom) if self.transpose else (top, bottom, left, right)
