"""From a sample's steps to graphs of operations, each of which makes some of its frames."""

import math
from typing import NamedTuple

from srdata._base.arrays import UINT8, WHITE
from srdata._base.levels import Levels
from srdata._jit.linking import linked
from srdata._plan import nodata
from srdata._plan.graph import Graph, Node, Port
from srdata._plan.ops import Confine, Offset, VideoCodec
from srdata._plan.pixels import PixelFormat
from srdata._plan.script import Drawn, Script, is_on
from srdata._plan.step import Step
from srdata._plan.steps.alpha import with_alpha_of
from srdata._plan.steps.frames import FrameStep, FrameTaps
from srdata._plan.timeline import Timeline

# What the results hold where they have no data: the value that stands for that; black; or 1, with 0 everywhere else.
AS_NODATA, AS_BLACK, AS_MARKS = range(3)
_SHARED = 2  # in place of a side, while HR and LR are still one image


class GraphSplit(NamedTuple):
    """How one sample is divided into graphs."""

    drawn: Drawn
    timeline: Timeline
    graphs: int
    missing_as: int


@linked()
def parts_of(drawn: Drawn, most_frames: int, missing_as: int) -> GraphSplit:
    """Frames of LR that may share work are put together, up to `most_frames`. Each frame of a stream is apart."""
    timeline = Timeline(drawn.scripts[0])
    frames = timeline.count(1, timeline.last)
    if timeline.stream >= 0:
        return GraphSplit(drawn, timeline, timeline.count(1, timeline.stream), missing_as)
    shares_work = timeline.lengths[-1][0] != timeline.lengths[-1][1]
    return GraphSplit(drawn, timeline, -(-frames // most_frames) if shares_work else frames, missing_as)


@linked()
def graph_of(parts: GraphSplit, part: int) -> Graph:
    lowering = _Lowering(parts)
    timeline = parts.timeline
    for side in range(2):
        count = timeline.count(side, timeline.last)
        if side and timeline.stream >= 0:
            lowering.add_frame_of_stream(part)
        else:
            for frame in range(count * part // parts.graphs, count * (part + 1) // parts.graphs):
                lowering.add_output(side, frame)
    return lowering.graph


class _Made(NamedTuple):
    key: tuple[int, int, int]  # a side, a stretch and a frame
    node: Node


class _Lowering:
    """It goes backwards from each result, so it meets only the frames that are needed, and lowers each of them once."""

    graph: Graph
    drawn: Drawn
    timeline: Timeline
    missing_as: int
    made: list[_Made]
    parted_in: int  # the stretch in which HR and LR cease to be one image, or -1 if they never were
    source_limit: Confine | None
    normalized_limit: Confine | None

    def __init__(self, parts: GraphSplit) -> None:
        script = parts.drawn.scripts[0]
        pixels = script.origin.pixels
        self.graph = Graph(pixels)
        self.graph.keeps_any_range = script.version > 1
        self.graph.approximates_blurs = script.version > 1 and pixels.dtype == UINT8 and script.normalized_at < 0
        self.graph.weighs_missing = parts.drawn.has_missing
        self.drawn = parts.drawn
        self.timeline = parts.timeline
        self.missing_as = parts.missing_as
        self.made = []
        self.parted_in = -1 if script.has_lr else script.stretch_at(script.shared_steps())
        self.source_limit = _limit_of_source(self.graph, script)
        self.normalized_limit = _limit_once_normalized(script) if script.normalized_at >= 0 else None

    @linked()
    def add_output(self, side: int, frame: int) -> None:
        graph = self.graph
        node = self.image(side, self.timeline.last, frame)
        graph.pixels = node.pixels
        node = _offset(graph, node, 0)
        if graph.weighs_missing:
            is_marks = self.missing_as == AS_MARKS
            node = (
                nodata.marks_of(graph, node) if is_marks else nodata.unmarked(graph, node, self.missing_as == AS_BLACK)
            )
        graph.outputs.append(Port(node, side, frame))

    def add_frame_of_stream(self, number: int) -> None:
        """With all the frames of LR that are picked from it, which may be none."""
        timeline = self.timeline
        self.image(1, timeline.stream, number)
        for node in self.graph.nodes:
            if node.kind == VideoCodec.kind:
                self.graph.stream = node
        if timeline.stream == timeline.last:
            self.add_output(1, number)
            return
        for frame in range(timeline.count(1, timeline.last)):
            if timeline.coded_as(frame) == number:
                self.add_output(1, frame)

    @linked()
    def image(self, side: int, stretch: int, frame: int) -> Node:
        """A frame as it is at the end of a stretch."""
        side = _SHARED if stretch < self.parted_in else side
        for made in reversed(self.made):
            if made.key == (side, stretch, frame):
                return made.node
        script = self.drawn.script_of(frame)
        first, end = script.stretch(stretch)
        if stretch != self.parted_in:
            node = self._entering(side, stretch, frame)
        elif side == _SHARED:
            node = self._entering(side, stretch, frame)
            end = script.shared_steps()
        else:
            node = self.image(_SHARED, stretch, frame)
            first = script.shared_steps()
        self.graph.ndim = script.origin.extent(side).ndim
        for place in range(first, end):
            target, step = script.steps[place]
            if is_on(target, side):
                node = _lower(step, self.graph, node, self.normalized_limit)
        self.made.append(_Made((side, stretch, frame), node))
        return node

    @linked()
    def _entering(self, side: int, stretch: int, frame: int) -> Node:
        """A frame as it is at the start of a stretch."""
        if stretch == 0:
            return self._source(side, frame)
        step = self.timeline.step_before(side, stretch)
        if step is None:
            return self.image(side, stretch - 1, frame)
        return _across_frames(step, self, side, stretch, frame)

    def _source(self, side: int, frame: int) -> Node:
        graph = self.graph
        origin = self.timeline.script.origin
        extent = origin.extent(side)
        graph.pixels = origin.pixels.with_channels(extent.channels)
        node = graph.add_source(extent.size, side % _SHARED, frame)
        if graph.weighs_missing:
            node = nodata.marked(graph, node)
        return _limited(graph, node, self.source_limit)

    @linked()
    def frames(self, side: int, stretch: int, taps: FrameTaps) -> list[Node]:
        nodes: list[Node] = []
        for frame, _ in taps:
            nodes.append(self.image(side, stretch, frame))
        return nodes


def _limit_of_source(graph: Graph, script: Script) -> Confine | None:
    """What some step will cut off is cut off in HR and LR alike, or a network would learn to invent it."""
    pixels = graph.pixels
    black, white = pixels.levels
    if pixels.is_integer and black == pixels.lowest and white == WHITE[pixels.dtype]:
        return None
    graph.needs_levels, below, above = _use_of_levels(script, 0, script.steps_on_source_levels, pixels)
    if graph.keeps_any_range and pixels.is_integer and not pixels.has_alpha:
        graph.range = Levels(black if below else pixels.lowest, white if above else WHITE[pixels.dtype])
    return _limit(pixels.levels, below, above) if graph.keeps_any_range else None


def _limit_once_normalized(script: Script) -> Confine | None:
    """The same, for the values that lie beyond percentiles."""
    pixels = script.origin.pixels.normalized(True)
    _, below, above = _use_of_levels(script, script.steps_on_source_levels, len(script.steps), pixels)
    return _limit(pixels.levels, below, above)


def _limit(levels: Levels, below: bool, above: bool) -> Confine | None:
    if not (below or above):
        return None
    return Confine(levels.black if below else -math.inf, levels.white if above else math.inf)


def _limited(graph: Graph, image: Node, limit: Confine | None) -> Node:
    if limit is None:
        return image
    limited = graph.add(limit, image)
    limited.missing = image.missing
    return limited


@linked()
def _use_of_levels(script: Script, first: int, end: int, pixels: PixelFormat) -> tuple[bool, bool, bool]:
    """Whether any of these steps needs the levels, whether any clips below them, and whether any clips above."""
    needs_levels = below = above = False
    for place in range(first, end):
        use = _use_by_step(script.steps[place][1], pixels)
        needs_levels |= use[0]
        below |= use[1]
        above |= use[2]
    return needs_levels, below, above


@linked("step")
def _use_by_step(step: Step, pixels: PixelFormat) -> tuple[bool, bool, bool]:
    if pixels.has_alpha and not step.moves_only:
        return True, True, True
    return step.needs_levels(pixels), *step.clips(pixels)


def _prepare(step: Step, graph: Graph, image: Node) -> float:
    """Tell the graph what the step is about to get. Returns the value that the step takes for 0."""
    pixels = graph.pixels = image.pixels
    floor, ceiling = pixels.levels if step.needs_levels(pixels) or not pixels.is_integer else graph.range
    graph.top = ceiling - floor
    # Values are moved only for steps that compute, so that a float HR that is merely cut keeps every bit.
    return image.origin if step.moves_only else 0 if step.takes_own_values else floor


@linked("step")
def _lower(step: Step, graph: Graph, image: Node, normalized_limit: Confine | None) -> Node:
    given = _offset(graph, image, _prepare(step, graph, image))
    pixels = image.pixels
    if graph.weighs_missing:
        result = nodata.lower_with_missing(step, graph, given)
    else:
        spares_alpha = pixels.has_alpha and step.spares_alpha(pixels)
        # Codecs and sharpening read their neighbours, so what is hidden is cleared first.
        result = step.lower(graph, with_alpha_of(graph, given, given, False) if spares_alpha else given)
        if spares_alpha:
            result = with_alpha_of(graph, result, given, pixels.is_integer and step.leaves_integral(False, pixels))
    if step.normalizes:
        return _limited(graph, result, normalized_limit) if result.pixels.is_open else result
    result.origin = given.origin
    return result


@linked("step")
def _across_frames(step: FrameStep, lowering: _Lowering, side: int, stretch: int, frame: int) -> Node:
    graph = lowering.graph
    length = lowering.timeline.lengths[stretch - 1][side % _SHARED]
    taps = step.taps(frame, length)
    frames = lowering.frames(side, stretch - 1, taps)
    if step.picks_only:
        return frames[0]
    mean_taps = step.mean_taps(frame, length) if graph.weighs_missing else taps
    covered = lowering.frames(side, stretch - 1, mean_taps)
    origin = _prepare(step, graph, frames[0])
    for place, node in enumerate(frames):
        frames[place] = _offset(graph, node, origin)
    if graph.weighs_missing:
        for place, node in enumerate(covered):
            covered[place] = _offset(graph, node, origin)
        result = nodata.join_with_missing(step, graph, frames, taps, covered, mean_taps)
    else:
        result = step.join(graph, frames, taps)
    result.origin = origin
    return result


@linked()
def _offset(graph: Graph, image: Node, origin: float) -> Node:
    if image.origin == origin:
        return image
    moved = graph.add(Offset(image.origin - origin), image)
    moved.origin = origin
    moved.missing = image.missing
    return moved
