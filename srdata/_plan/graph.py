"""The graph of operations behind a plan. It exists only in compiled code."""

from typing import NamedTuple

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
    pixels: PixelFormat
    inputs: "tuple[Node, Node, Node]"  # those that the operation lacks are None
    missing: "Node"  # 1 where it has no data, and 0 elsewhere; None unless the graph weighs that
    origin: float  # what has been taken from its values, so that black, or its dtype's lowest value, is 0
    is_deferred: bool  # whether the CPU leaves it to its readers to make it, row by row
    # What the walk finds:
    box: Box  # to compute. It is empty if nothing reads the node
    needs: Box  # of each input
    readers: int  # how many nodes read it, and one more if it is wanted itself

    @property
    def is_needed(self) -> bool:
        return self.readers > 0

    @property
    def is_source(self) -> bool:
        return self.kind == Input.kind


class Port(NamedTuple):
    """Where a frame enters or leaves a graph."""

    node: Node
    side: int  # 0 for HR, 1 for LR
    frame: int


class Graph:
    """Nodes in an order in which they can be computed. It makes some frames of one sample."""

    nodes: list[Node]
    sources: list[Port]
    outputs: list[Port]
    stream: Node | None  # its last video codec, which other graphs' frames depend on even if it has no output
    has_host_op: bool
    approximates_blurs: bool
    keeps_any_range: bool  # whether values beyond black and white pass the steps that need neither
    needs_levels: bool
    weighs_missing: bool  # whether it keeps no-data out of valid pixels
    range: Levels  # within which the steps that need no levels keep what they round
    # For the step that is being lowered:
    pixels: PixelFormat
    ndim: int
    top: float  # to which it clips what it rounds
    rounds: bool  # off while its sums are yet to be divided by their valid weight

    def __init__(self, pixels: PixelFormat) -> None:
        self.nodes = []
        self.sources = []
        self.outputs = []
        self.stream = None
        self.has_host_op = self.approximates_blurs = self.keeps_any_range = False
        self.needs_levels = self.weighs_missing = False
        self.range = pixels.levels
        self.pixels = pixels
        self.ndim = 3
        self.top = pixels.white
        self.rounds = True

    def add_source(self, size: Size, side: int, frame: int) -> Node:
        node = self.add(Input(), size=size)
        self.sources.append(Port(node, side, frame))
        return node

    def add(self, op: Op, *inputs: Node, size: Size | None = None) -> Node:
        padded = inputs + (None,) * (MOST_INPUTS - len(inputs))
        return self._append(op, op.kind, op.on_host, op.reach, size or inputs[0].size, padded)  # type: ignore[arg-type]

    @linked()
    def _append(
        self, op: Op, kind: int, on_host: bool, reach: Reach, size: Size, inputs: tuple[Node, Node, Node]
    ) -> Node:
        node = Node()
        node.index = len(self.nodes)
        node.op = op
        node.kind = kind
        node.on_host = on_host
        node.reach = reach
        node.size = size
        node.pixels = self.pixels
        node.inputs = inputs
        node.missing = None  # type: ignore[assignment]
        node.origin = 0
        node.is_deferred = False
        self.nodes.append(node)
        self.has_host_op |= on_host
        return node
