"""From a plan's steps to its graph of operations."""

from functools import partial

from srdata._plan.graph import Graph, Node
from srdata._plan.ledger import BOTH, HR, LR
from srdata._plan.ops import Offset
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.step import Step
from srdata._plan.steps.alpha import sparing_alpha
from srdata._plan.steps.codecs import Function


def graph_of(plan: Plan, *, for_device: bool = False) -> Graph:
    """The operations of a plan. While HR and LR are still one image, they share them."""
    ledger = ledger_of(plan)
    sizes = [(shape[0], shape[1]) for shape in (ledger.shape, ledger.lr_shape) if shape]
    graph = Graph(ledger.pixels, sizes, len(ledger.shape), for_device=for_device)
    _, _, (black, _), has_alpha = ledger.pixels
    careful = _Careful(graph) if black or has_alpha or ledger.pixels.dtype.kind == "i" else None
    hr, lr = graph.hr, graph.lr
    for target, step in ledger.steps:
        lower = partial(careful.lower, step) if careful else step.lower
        if target == BOTH and hr is lr:
            hr = lr = lower(graph, hr)
            continue
        if target != LR:
            hr = lower(graph, hr)
        if target != HR:
            lr = lower(graph, lr)
    graph.hr, graph.lr = (careful.offset(hr, False), careful.offset(lr, False)) if careful else (hr, lr)
    return graph


class _Careful:
    """Lowers steps for images with alpha, or whose black is not 0."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # Black is moved to 0 only for steps that compute, so that a float HR that is merely cut keeps every bit.
        self._from_black: set[Node] = set()

    def lower(self, step: Step, graph: Graph, image: Node) -> Node:
        if not step.moves_only:
            image = self.offset(image, not isinstance(step, Function))  # a user's function gets the user's values
        spares_alpha = graph.pixels.has_alpha and step.spares_alpha(graph.pixels)
        result = sparing_alpha(graph, step, image) if spares_alpha else step.lower(graph, image)
        if image in self._from_black:
            self._from_black.add(result)
        return result

    def offset(self, image: Node, from_black: bool) -> Node:
        dtype, _, (black, _), _ = self._graph.pixels
        if (image in self._from_black) == from_black or not (black or dtype.kind == "i"):
            return image
        image = self._graph.add(Offset(-black if from_black else black), image)
        if from_black:
            self._from_black.add(image)
        return image
