"""From a plan's steps to its graph of operations."""

import math

from srdata._base.arrays import UINT8, WHITE
from srdata._base.levels import Levels
from srdata._jit.linking import linked
from srdata._plan.graph import Graph, Node
from srdata._plan.ledger import BOTH, HR, LR, Script
from srdata._plan.ops import Confine, Offset
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step
from srdata._plan.steps.alpha import with_alpha_of
from srdata._plan.steps.codecs import Function


@linked()
def graph_of(script: Script) -> Graph:
    """While HR and LR are still one image, they share their operations."""
    graph = Graph(script.pixels, script.size, script.lr_size, script.ndim)
    graph.keeps_any_range = script.version > 1
    graph.approximates_blurs = script.version > 1 and script.pixels.dtype == UINT8
    _clip_sources(graph, script)
    for target, step in script.steps:
        is_shared = target == BOTH and graph.hr is graph.lr
        if target != LR:
            graph.hr = _lower(step, graph, graph.hr)
        if target != HR:
            graph.lr = graph.hr if is_shared else _lower(step, graph, graph.lr)
    graph.hr = _offset(graph, graph.hr, 0)
    graph.lr = _offset(graph, graph.lr, 0)
    return graph


def _clip_sources(graph: Graph, script: Script) -> None:
    """What some step will cut off is cut off in HR and LR alike, or a network would learn to invent it."""
    pixels, below, above = graph.pixels, False, False
    black, white = pixels.levels
    if pixels.is_integer and black == pixels.lowest and white == WHITE[pixels.dtype]:
        return
    for _, step in script.steps:
        needs_levels, clips_below, clips_above = _use_of_levels(step, pixels)
        graph.needs_levels |= needs_levels
        below |= clips_below
        above |= clips_above
    if graph.keeps_any_range and pixels.is_integer and not pixels.has_alpha:
        graph.range = Levels(black if below else pixels.lowest, white if above else WHITE[pixels.dtype])
    if graph.keeps_any_range and (below or above):
        is_shared, limit = graph.hr is graph.lr, Confine(black if below else -math.inf, white if above else math.inf)
        graph.hr = graph.add(limit, graph.hr)
        graph.lr = graph.hr if is_shared else graph.add(limit, graph.lr)


@linked("step")
def _use_of_levels(step: Step, pixels: PixelFormat) -> tuple[bool, bool, bool]:
    if pixels.has_alpha and not step.moves_only:
        return True, True, True
    return step.needs_levels(pixels), *step.clips(pixels)


@linked("step")
def _lower(step: Step, graph: Graph, image: Node) -> Node:
    pixels = graph.pixels
    floor, ceiling = pixels.levels if step.needs_levels(pixels) else graph.range
    graph.top = ceiling - floor
    # Values are moved only for steps that compute, so that a float HR that is merely cut keeps every bit.
    # A user's function gets the user's values.
    origin = 0 if isinstance(step, Function) else floor
    given = image if step.moves_only else _offset(graph, image, origin)
    spares_alpha = pixels.has_alpha and step.spares_alpha(pixels)
    # Codecs and sharpening read their neighbours, so what is hidden is cleared first.
    result = step.lower(graph, with_alpha_of(graph, given, given, False) if spares_alpha else given)
    if spares_alpha:
        result = with_alpha_of(graph, result, given, pixels.is_integer and step.leaves_integral(False, pixels))
    result.origin = given.origin
    return result


@linked()
def _offset(graph: Graph, image: Node, origin: float) -> Node:
    if image.origin == origin:
        return image
    moved = graph.add(Offset(image.origin - origin), image)
    moved.origin = origin
    return moved
