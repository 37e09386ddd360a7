"""Changes to a graph that spare the CPU an image. They depend on no box, so a patch stays a crop."""

from typing import cast

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._jit.linking import linked
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import TURN


@linked()
def fuse(graph: Graph) -> None:
    for node in graph.nodes:
        if node.kind == ops.Correlate.kind and node.inputs[0].kind == node.kind:
            _join_filters(node.inputs[0], node)
        elif node.kind == ops.Quantize.kind and node.inputs[0].reach[0] == TURN:
            _round_before_turning(graph, node.inputs[0], node)
        elif node.kind in (ops.MarkEdges.kind, ops.BoostEdges.kind):
            for blur in node.inputs[1:]:  # nothing else reads these
                if blur is not None and blur.kind == ops.ResamplePass.kind and blur is not node.inputs[0]:
                    blur.is_deferred = cast(ops.ResamplePass, blur.op).axis == 0


def _round_before_turning(graph: Graph, turn: Node, rounding: Node) -> None:
    """The two trade places, since small integers turn faster than floats. Nothing else may read the turned image."""
    is_shared = False
    for port in graph.outputs:
        is_shared |= port.node is turn
    for node in graph.nodes:
        for each in node.inputs:
            is_shared |= each is turn and node is not rounding
    if not is_shared and not graph.has_host_op:
        turn.op, rounding.op = rounding.op, turn.op
        turn.kind, rounding.kind = rounding.kind, turn.kind
        turn.reach, rounding.reach = rounding.reach, turn.reach
        turn.size = turn.inputs[0].size


def _join_filters(first: Node, second: Node) -> None:
    """A column filter and the row filter after it become one kernel, which runs with no image between the two."""
    column = cast(ops.Correlate, first.op)
    row = cast(ops.Correlate, second.op)
    if column.wide == row.tall == 1 and column.border == row.border:
        kernel = np.empty((column.tall, row.wide), FLOAT32)
        for y in range(column.tall):
            for x in range(row.wide):
                kernel[y, x] = column.kernel[y, 0] * row.kernel[0, x]
        both = ops.Correlate(row.border, column.tall, row.wide, kernel, row.is_approximate)
        second.op = both
        second.reach = both.reach
        second.inputs = first.inputs
