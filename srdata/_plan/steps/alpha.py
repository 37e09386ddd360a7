"""Lowering steps for an image with alpha, so that no colour shows from under a transparent pixel.

Between steps the colours are straight, since noise, tone and codecs are defined on those.
"""

from srdata._jit.linking import linked
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import KeepAlpha, Premultiply, Quantize, Unpremultiply

# Pillow's division rounds down. This bias is less than any true fraction, and more than float32's error.
_BIASES = {"never": 0.0, "nearest": 0.5, "pillow": 1e-3}


def premultiplied(graph: Graph, image: Node, rounding: str = "never") -> Node:
    """Before a weighted sum of neighbours, so that each neighbour's colour is weighted by its alpha too."""
    return graph.add(Premultiply(rounding == "pillow"), image) if graph.pixels.has_alpha else image


def straightened(graph: Graph, image: Node, rounding: str = "never") -> Node:
    """After that sum."""
    return graph.add(Unpremultiply(_BIASES[rounding]), image) if graph.pixels.has_alpha else image


@linked()
def with_alpha_of(graph: Graph, colours: Node, image: Node, rounds: bool) -> Node:
    """Black where that alpha is 0."""
    alpha = graph.add(Quantize(True, 1, graph.pixels.white, graph.pixels.white), image) if rounds else image
    return graph.add(KeepAlpha(), colours, alpha)
