"""The graph of operations behind a plan."""

from typing import NamedTuple

import numpy as np

from srdata._base.limits import check_pixels
from srdata._plan import walk
from srdata._plan.geometry import Box, Size, full_box
from srdata._plan.ops import GIVEN, Input, Op
from srdata._plan.pixels import PixelFormat

_pack, _INPUT = walk.ROW.pack, Input()


class Node:
    """An image on the way from a source to an output."""

    __slots__ = ("index", "inputs", "op", "size")

    def __init__(self, index: int, op: Op, size: Size, inputs: tuple["Node", ...]) -> None:
        self.index, self.op, self.size, self.inputs = index, op, size, inputs


class Task(NamedTuple):
    """Compute `box` of `node` from the part `needs` of each of its inputs."""

    node: Node
    box: Box
    needs: Box
    releases: int  # a bit for each input that no later task reads


class Graph:
    """Nodes in an order in which they can be computed, and the same as rows for the walk.

    `for_device` allows weights that differ in the last bit from the CPU's, which are quicker to make.
    """

    def __init__(self, pixels: PixelFormat, sizes: list[Size], ndim: int = 3, *, for_device: bool = False) -> None:
        self.pixels, self.ndim, self.for_device = pixels, ndim, for_device
        self.nodes: list[Node] = []
        self.rows = bytearray()
        self.has_host_op = False
        self.sources = [self.add(_INPUT, size=size) for size in sizes]
        self.hr, self.lr = self.sources[0], self.sources[-1]

    def add(self, op: Op, *inputs: Node, size: Size | None = None) -> Node:
        node = Node(index := len(self.nodes), op, size or inputs[0].size, inputs)
        self.nodes.append(node)
        if len(inputs) == 1:
            self.rows += _pack(op.kind, index - inputs[0].index, 0, 0, *node.size, *op.reach)
        else:
            above = [index - each.index for each in inputs] + [0] * (walk.MAX_INPUTS - len(inputs))
            self.rows += _pack(op.kind, *above, *node.size, *op.reach)
        self.has_host_op |= op.on_host
        return node

    def tasks(self, wanted: dict[Node, Box] | None = None) -> list[Task]:
        """The work for these parts of these nodes, sources included. By default, for the whole of both outputs."""
        wanted = wanted or {self.hr: full_box(self.hr.size), self.lr: full_box(self.lr.size)}
        found, largest = walk.walk(as_table(self.rows), {node.index: box for node, box in wanted.items()})
        boxes = found.tolist()
        self.check_growth(boxes[largest])
        return [
            Task(node, (top, bottom, left, right), (a, b, c, d), releases)
            for node, (top, bottom, left, right, a, b, c, d, releases) in zip(self.nodes, boxes, strict=True)
            if bottom
        ]

    def check_growth(self, box: list[int]) -> None:
        """Refuse to compute more pixels than the limit, unless the source has as many."""
        height, width, (source_height, source_width) = box[1] - box[0], box[3] - box[2], self.sources[0].size
        if height * width > source_height * source_width:
            check_pixels("An image within the plan", height, width, self.pixels.channels)

    def rows_for_device(self) -> bytearray:
        """The rows, with each operation that needs the host, and so all that it is made from, marked as given."""
        if not self.has_host_op:
            return self.rows
        table = as_table(rows := self.rows.copy())
        on_host: set[Node] = set()
        for node in reversed(self.nodes):
            if node.op.on_host or node in on_host:
                table[node.index, walk.FORM] = GIVEN
                on_host.update(node.inputs)
        return rows


def as_table(rows: bytearray) -> np.ndarray:
    return np.frombuffer(rows, np.int64).reshape(-1, walk.COLUMNS)
