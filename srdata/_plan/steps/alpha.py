"""Lowering steps for an image with alpha, so that no colour shows from under a transparent pixel.

Between steps the colours are straight, since noise, tone and codecs are defined on those.
"""

from collections.abc import Callable

from srdata._plan.graph import Graph, Node
from srdata._plan.ops import KeepAlpha, Premultiply, Quantize, Unpremultiply
from srdata._plan.step import Step

# Pillow's division rounds down. This bias is less than any true fraction, and more than float32's error.
_BIASES = {"never": 0.0, "nearest": 0.5, "pillow": 1e-3}


def premultiplied(graph: Graph, image: Node, mix: Callable[[Node], Node], rounding: str = "never") -> Node:
    """Add `mix`, a weighted sum of neighbours, with each neighbour's colour weighted by its alpha too."""
    if not graph.pixels.has_alpha:
        return mix(image)
    return graph.add(Unpremultiply(_BIASES[rounding]), mix(graph.add(Premultiply(rounding == "pillow"), image)))


def sparing_alpha(graph: Graph, step: Step, image: Node) -> Node:
    """Add a step that may change only the colours."""
    pixels = graph.pixels
    if pixels.is_integer and step.leaves_integral(False, pixels):
        alpha = graph.add(Quantize(True, 1, pixels.white), image)
    else:
        alpha = image
    # Codecs and sharpening read their neighbours, so what is hidden is cleared first.
    return graph.add(KeepAlpha(), step.lower(graph, graph.add(KeepAlpha(), image, image)), alpha)
