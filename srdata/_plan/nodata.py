"""Lowering steps for an image that lacks data in places, so that no valid pixel takes anything from those.

As with premultiplied alpha, a sum is taken of the valid pixels, and divided by their weight. A pixel whose sum reads
nothing missing gets the very bits that it would get without all this. So only a patch that holds no-data pays for it,
and that patch is still a crop of the whole.
"""

import math

import numpy as np

from srdata._jit.linking import in_python, linked
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.step import Step
from srdata._plan.steps.frames import FrameStep, FrameTaps
from srdata._plan.weights import filtering
from srdata._tables.borders import SYMMETRIC

_LEAST_SHARE = 0.01  # of its area that a new pixel needs to be valid. Below it, float32 would show in the quotient
# The valid weight below which a kernel's negative lobes could blow its quotient up. The plain mean then stands in.
_LEAST_FOR_BLUR, _LEAST_FOR_RESIZE = 0.1, 0.5
_FILL_RADIUS = 26  # sharpening reads 25 pixels, and JPEG 17
_FILL = np.exp(-0.6 * np.abs(np.arange(-_FILL_RADIUS, _FILL_RADIUS + 1)))[None]


@linked()
def marked(graph: Graph, source: Node) -> Node:
    """The source with black for what it lacks, and the marks of that."""
    nodata = graph.pixels.nodata
    missing = graph.add(ops.MarkMissing(math.nan if nodata is None else nodata, math.inf), source)
    image = graph.add(ops.Replace(graph.pixels.levels.black, 0), source, missing)
    image.missing = missing
    return image


@linked()
def unmarked(graph: Graph, image: Node, to_black: bool) -> Node:
    """With black for what is missing, or with the value that stands for that. No valid pixel then has that value."""
    pixels = graph.pixels
    nodata = pixels.nodata
    if to_black or nodata is None:
        value = pixels.levels.black if to_black or pixels.is_integer else math.nan
        return graph.add(ops.Replace(value, 0), image, image.missing)
    nudge = 1.0 if pixels.is_integer else max(1e-6 * abs(nodata), 1e-30)
    return graph.add(ops.Replace(nodata, nudge if nodata < pixels.levels.white else -nudge), image, image.missing)


@linked()
def marks_of(graph: Graph, image: Node) -> Node:
    """As an image of the same format."""
    return graph.add(ops.Offset(0), image.missing)


@linked("step")
def lower_with_missing(step: Step, graph: Graph, image: Node) -> Node:
    missing = image.missing
    pixels = graph.pixels
    if step.is_linear:
        known = _zeroed(graph, image)
        plain = _lowered(step, graph, known)
        if plain is known:
            return image
        graph.rounds = False
        sums = _lowered(step, graph, known), _lowered(step, graph, missing)
        means = step.lower_mean(graph, known), step.lower_mean(graph, missing)
        least = _LEAST_FOR_BLUR if means[0] is known else _LEAST_FOR_RESIZE
        return _weighed(graph, plain, sums, means, least, pixels.is_integer and step.leaves_integral(False, pixels))
    if step.defines_grid:
        missing = graph.add(ops.MarkMissing(math.nan, 0.5), step.lower_mean(graph, missing))
    if step.moves_only:
        missing = _lowered(step, graph, missing)
        graph.pixels = pixels
    result = _lowered(step, graph, image if step.moves_only or step.is_per_value() else _filled(graph, image))
    if result.size != missing.size:
        _refuse(step.kind)
    result.missing = missing
    return result


@linked("step")
def join_with_missing(
    step: FrameStep, graph: Graph, frames: list[Node], taps: FrameTaps, covered: list[Node], mean_taps: FrameTaps
) -> Node:
    """`covered` are the frames of `mean_taps`."""
    if not step.is_linear:
        result = step.join(graph, frames, taps)
        result.missing = step.join(graph, _all_marks(frames), taps)
        return result
    known = _all_zeroed(graph, frames)
    plain = step.join(graph, known, taps)
    graph.rounds = False
    sums = step.join(graph, known, taps), step.join(graph, _all_marks(frames), taps)
    means = step.join(graph, _all_zeroed(graph, covered), mean_taps), step.join(graph, _all_marks(covered), mean_taps)
    return _weighed(graph, plain, sums, means, _LEAST_FOR_RESIZE, step.leaves_integral(False, graph.pixels))


@linked("step")
def _lowered(step: Step, graph: Graph, image: Node) -> Node:
    return step.lower(graph, image)


@linked()
def _weighed(
    graph: Graph, plain: Node, sums: tuple[Node, Node], means: tuple[Node, Node], least: float, rounds: bool
) -> Node:
    """Each pair is the result for the valid pixels, and that for the marks: the weight of what is missing."""
    graph.rounds = True
    quotient = graph.add(ops.Divide(1, -1, least / 2), *sums)
    mean = graph.add(ops.Divide(1, -1, _LEAST_SHARE / 2), *means)
    weighed = graph.add(ops.Where(-math.inf, 1 - least), sums[1], quotient, mean)
    if rounds:
        weighed = graph.add(ops.Quantize(True, 1, graph.top, graph.top), weighed)
    result = graph.add(ops.Where(0, 0), sums[1], plain, weighed)
    result.missing = graph.add(ops.MarkMissing(math.nan, 1 - _LEAST_SHARE), means[1])
    return result


def _zeroed(graph: Graph, image: Node) -> Node:
    return graph.add(ops.Replace(0, 0), image, image.missing)


def _all_zeroed(graph: Graph, frames: list[Node]) -> list[Node]:
    zeroed: list[Node] = []
    for frame in frames:
        zeroed.append(_zeroed(graph, frame))
    return zeroed


def _all_marks(frames: list[Node]) -> list[Node]:
    marks: list[Node] = []
    for frame in frames:
        marks.append(frame.missing)
    return marks


@linked()
def _filled(graph: Graph, image: Node) -> Node:
    """With the nearest valid pixels spread over what is missing, for a step that is no weighted sum, as JPEG is not."""
    sums = _zeroed(graph, image)
    weights = graph.add(ops.Add(-1, 0), graph.add(ops.Offset(-1), image.missing), image.missing)
    for axis, length in enumerate(image.size):
        spread = ops.ResamplePass(axis, False, filtering(length, length, _FILL, 1, -_FILL_RADIUS, SYMMETRIC))
        sums = graph.add(spread, sums)
        weights = graph.add(spread, weights)
    return graph.add(ops.Where(0, 0), image.missing, image, graph.add(ops.Divide(0, 1, 1e-30), sums, weights))


@in_python
def _refuse(kind: str) -> None:
    raise ValueError(f"The image lacks data in places, which the step {kind} cannot take. Fill those places first.")
