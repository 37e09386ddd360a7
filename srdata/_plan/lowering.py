"""From a plan's steps to its graph of operations."""

from srdata._base.arrays import INT16
from srdata._jit.linking import linked
from srdata._plan.graph import Graph, Node
from srdata._plan.ledger import BOTH, HR, LR, Script
from srdata._plan.ops import Offset
from srdata._plan.step import Step
from srdata._plan.steps.alpha import with_alpha_of
from srdata._plan.steps.codecs import Function


@linked()
def graph_of(script: Script) -> Graph:
    """While HR and LR are still one image, they share their operations."""
    graph = Graph(script.pixels, script.size, script.lr_size, script.ndim)
    graph.approximates_blurs = script.approximates_blurs
    for target, step in script.steps:
        is_shared = target == BOTH and graph.hr is graph.lr
        if target != LR:
            graph.hr = _lower(step, graph, graph.hr)
        if target != HR:
            graph.lr = graph.hr if is_shared else _lower(step, graph, graph.lr)
    graph.hr = _offset(graph, graph.hr, False)
    graph.lr = _offset(graph, graph.lr, False)
    return graph


@linked("step")
def _lower(step: Step, graph: Graph, image: Node) -> Node:
    # Black is moved to 0 only for steps that compute, so that a float HR that is merely cut keeps every bit.
    # A user's function gets the user's values.
    given = image if step.moves_only else _offset(graph, image, not isinstance(step, Function))
    pixels = graph.pixels
    spares_alpha = pixels.has_alpha and step.spares_alpha(pixels)
    # Codecs and sharpening read their neighbours, so what is hidden is cleared first.
    result = step.lower(graph, with_alpha_of(graph, given, given, False) if spares_alpha else given)
    if spares_alpha:
        result = with_alpha_of(graph, result, given, pixels.is_integer and step.leaves_integral(False, pixels))
    result.from_black = given.from_black
    return result


@linked()
def _offset(graph: Graph, image: Node, from_black: bool) -> Node:
    black = graph.pixels.levels.black
    if image.from_black == from_black or not (black or graph.pixels.dtype == INT16):
        return image
    moved = graph.add(Offset(-black if from_black else black), image)
    moved.from_black = from_black
    return moved
