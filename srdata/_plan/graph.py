"""The graph of operations behind a plan. It exists only in compiled code."""

from srdata._base.levels import Levels
from srdata._jit.linking import linked
from srdata._plan.geometry import Box, Size
from srdata._plan.operation import MOST_INPUTS, Op, Reach
from srdata._plan.ops import Input
from srdata._plan.pixels import PixelFormat


class Node:
    """An image on the way from a source to an output."""

    index: int
    op: Op
    kind: int
    on_host: bool
    reach: Reach
    size: Size
    inputs: "tuple[Node, Node, Node]"  # those that the operation lacks are None
    origin: float  # what has been taken from its values, so that black, or its dtype's lowest value, is 0
    is_deferred: bool  # whether the CPU leaves it to its readers to make it, row by row
    # What the walk finds:
    box: Box  # to compute. It is empty if nothing reads the node
    needs: Box  # of each input
    readers: int  # how many nodes read it, and one more if it is wanted itself

    @property
    def is_needed(self) -> bool:
        return self.readers > 0


class Graph:
    """Nodes in an order in which they can be computed. The sources come first."""

    pixels: PixelFormat
    ndim: int
    nodes: list[Node]
    source_count: int
    has_host_op: bool
    approximates_blurs: bool
    keeps_any_range: bool  # whether values beyond black and white pass the steps that need neither
    needs_levels: bool
    range: Levels  # within which the steps that need no levels keep what they round
    top: float  # to which the step that is being lowered clips what it rounds
    hr: Node
    lr: Node

    def __init__(self, pixels: PixelFormat, size: Size, lr_size: Size | None, ndim: int) -> None:
        self.pixels = pixels
        self.ndim = ndim
        self.nodes = []
        self.has_host_op = self.approximates_blurs = self.keeps_any_range = self.needs_levels = False
        self.range = pixels.levels
        self.top = pixels.white
        self.hr = self.add(Input(), size=size)
        self.lr = self.hr if lr_size is None else self.add(Input(), size=lr_size)
        self.source_count = len(self.nodes)

    def add(self, op: Op, *inputs: Node, size: Size | None = None) -> Node:
        padded = inputs + (None,) * (MOST_INPUTS - len(inputs))
        return self._append(op, op.kind, op.on_host, op.reach, size or inputs[0].size, padded)  # type: ignore[arg-type]

    @linked()
    def _append(
        self, op: Op, kind: int, on_host: bool, reach: Reach, size: Size, inputs: tuple[Node, Node, Node]
    ) -> Node:
        node = Node()
        node.index = len(self.nodes)
        node.op, node.kind, node.on_host, node.reach = op, kind, on_host, reach
        node.size = size
        node.inputs = inputs
        node.origin = 0
        node.is_deferred = False
        self.nodes.append(node)
        self.has_host_op |= on_host
        return node
