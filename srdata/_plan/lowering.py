"""From a plan's steps to its graph of operations."""

from typing import NamedTuple

from srdata._plan.alpha import sparing_alpha
from srdata._plan.codecs import Function
from srdata._plan.graph import Graph, Node
from srdata._plan.ledger import BOTH, HR, LR
from srdata._plan.ops import Offset
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.step import Step


class _Image(NamedTuple):
    node: Node
    # Black is moved to 0 only for steps that compute, so that a float HR that is merely cut keeps every bit.
    is_offset: bool = False


def graph_of(plan: Plan) -> Graph:
    """The operations of a plan. While HR and LR are still one image, they share them."""
    ledger = ledger_of(plan)
    graph = Graph(ledger.pixels, [(shape[0], shape[1]) for shape in (ledger.shape, ledger.lr_shape) if shape])
    hr, lr = _Image(graph.hr), _Image(graph.lr)
    for target, step in ledger.steps:
        if target == BOTH and hr.node is lr.node:
            hr = lr = _lower(graph, step, hr)
            continue
        if target != LR:
            hr = _lower(graph, step, hr)
        if target != HR:
            lr = _lower(graph, step, lr)
    graph.hr, graph.lr = _offset(graph, hr, False).node, _offset(graph, lr, False).node
    return graph


def _lower(graph: Graph, step: Step, image: _Image) -> _Image:
    if not step.moves_only:
        image = _offset(graph, image, not isinstance(step, Function))  # a user's function gets the user's values
    if graph.pixels.has_alpha and step.spares_alpha(graph.pixels):
        return _Image(sparing_alpha(graph, step, image.node), image.is_offset)
    return _Image(step.lower(graph, image.node), image.is_offset)


def _offset(graph: Graph, image: _Image, wanted: bool) -> _Image:
    black = graph.pixels.levels.black
    if image.is_offset == wanted or not (black or graph.pixels.dtype.kind == "i"):
        return image
    return _Image(graph.add(Offset(-black if wanted else black), image.node), wanted)
