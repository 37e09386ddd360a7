"""Steps that crop, pad, flip and turn."""

from dataclasses import dataclass

from srdata._base import checks
from srdata._base.limits import MAX_SIDE
from srdata._plan import ops
from srdata._plan.geometry import Frame, Size, format_size
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import SHIFT, TURN
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._tables.borders import EXTENSIONS

PADDINGS = ("symmetric", "wrap")  # a mirror through the last pixel would lie elsewhere in LR than in HR


@dataclass(frozen=True)
class Window(Step, kind="window"):
    top: int = stored(checks.integer, 0, MAX_SIDE)
    left: int = stored(checks.integer, 0, MAX_SIDE)
    size: Size = stored(checks.size)
    moves_only = True
    parameters = ("top", "left", "size")

    def move(self, frame: Frame) -> Frame:
        return frame.window(self.top, self.left, self.size)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if self.top + self.size[0] > frame.size[0] or self.left + self.size[1] > frame.size[1]:
            raise ValueError(f"it leaves an image of {format_size(frame.size)}. Keep the window inside the image.")

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.View((SHIFT, self.top, self.left, 0, 0, 0, 0)), image, size=self.size)


@dataclass(frozen=True)
class Pad(Step, kind="pad"):
    """Grow to `size` at the bottom and right, by reflection about the edge or by repeating the image."""

    size: Size = stored(checks.size)
    border: str = stored(checks.one_of, PADDINGS, default="symmetric")
    moves_only = True

    def move(self, frame: Frame) -> Frame:
        return frame.window(0, 0, self.size)

    def lower(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Extend(EXTENSIONS.index(self.border)), image, size=self.size)


@dataclass(frozen=True)
class Orient(Step, kind="orient"):
    """Swap the axes if asked, and then reverse the order of the rows or the columns."""

    transpose: bool = stored(checks.flag)
    flip_rows: bool = stored(checks.flag)
    flip_columns: bool = stored(checks.flag)
    moves_only = True
    parameters = ("transpose", "flip_rows", "flip_columns")

    def move(self, frame: Frame) -> Frame:
        size, rows, columns, transposed = frame
        if self.transpose:
            size, rows, columns, transposed = size[::-1], columns, rows, not transposed
        rows = rows.flipped() if self.flip_rows else rows
        return Frame(size, rows, columns.flipped() if self.flip_columns else columns, transposed)

    def lower(self, graph: Graph, image: Node) -> Node:
        turn = ops.View((TURN, self.transpose, self.flip_rows, self.flip_columns, 0, 0, 0))
        return graph.add(turn, image, size=image.size[::-1] if self.transpose else image.size)
