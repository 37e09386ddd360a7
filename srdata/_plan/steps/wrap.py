"""Lowering the border `wrap`. The image gets margins from its far sides, so that no filter has to know of it."""

from srdata._jit.linking import linked
from srdata._plan.geometry import Size
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import SHIFT
from srdata._plan.ops import Extend, View
from srdata._plan.weights import Weights
from srdata._tables.borders import WRAP


def window_of(graph: Graph, image: Node, top: int, left: int, size: Size) -> Node:
    return graph.add(View((SHIFT, top, left, 0, 0, 0, 0)), image, size=size)


@linked()
def with_margins(graph: Graph, image: Node, rows: tuple[int, int], columns: tuple[int, int]) -> Node:
    """Each pair is the margin before the image and the one after it."""
    size = image.size[0] + sum(rows), image.size[1] + sum(columns)
    if size == image.size:
        return image
    return window_of(graph, graph.add(Extend(WRAP), image), -rows[0], -columns[0], size)


def source_of(graph: Graph, image: Node, axis: int, weights: Weights) -> Node:
    """What a pass with these weights reads."""
    return with_margins(graph, image, (0, 0) if axis else weights.margins, weights.margins if axis else (0, 0))
