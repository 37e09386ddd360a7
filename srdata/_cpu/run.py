"""Running plans on the CPU: from the sources' pixels to the batch, in one compiled call."""

from typing import NamedTuple

from srdata._base.arrays import Ints1
from srdata._cpu.compute import Evaluation, compute
from srdata._cpu.delivery import Destination, Form, deliver
from srdata._cpu.fusing import fuse
from srdata._cpu.image import ITEM_SIZES, Image
from srdata._cpu.sources import SourcePixels, in_memory, lacks_data, window_of
from srdata._jit.linking import linked
from srdata._jit.memory import checkpoint, free_since
from srdata._plan.geometry import Box, full_box
from srdata._plan.graph import Graph, Node
from srdata._plan.lowering import AS_BLACK, AS_MARKS, AS_NODATA, GraphSplit, graph_of, parts_of
from srdata._plan.script import Drawn, Script
from srdata._plan.walk import NO_BLOCK, SourceWindow, Wanted, walk, widened

# A larger source is worked through in strips of about this many values, so that memory does not grow with it.
STRIP_VALUES = 2**25
_FRAMES_AT_ONCE = 16  # of LR, where they share the work on the frames that they are made of
_DELIVERED_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
Targets = tuple[int, int]  # the addresses for HR and for LR. 0 leaves that one out


class Job(NamedTuple):
    drawn: Drawn
    first_sources: tuple[int, int]  # of HR, and of a ready-made LR
    checks_values: bool
    targets: Targets


class Limits(NamedTuple):
    pixels: int
    strip_values: int = STRIP_VALUES


class SampleSources(NamedTuple):
    """The pixels of one sample."""

    listed: list[SourcePixels]
    first: tuple[int, int]  # the places of HR and of a ready-made LR
    script: Script | None  # that is told of their values
    checks_values: bool

    def of(self, side: int, frame: int) -> SourcePixels:
        first = self.listed[self.first[side]]
        return first if first.is_volume else self.listed[self.first[side] + frame]


@linked()
def run_jobs(jobs: list[Job], sources: list[SourcePixels], form: Form, limits: Limits, done: Ints1) -> None:
    """`done` counts the finished jobs, and so names one that fails."""
    for job in jobs:
        mark = checkpoint()
        own = SampleSources(sources, job.first_sources, job.drawn.scripts[0], job.checks_values)
        while not _run_job(job, own, form, limits):
            job.drawn.has_missing = True
        free_since(mark)
        done[0] += 1


def missing_as(form: Form) -> int:
    """A network gets black for no-data, where NaN or -9999 would spoil its loss."""
    return AS_MARKS if form.marks_missing else AS_NODATA if form.floats is None else AS_BLACK


def _run_job(job: Job, sources: SampleSources, form: Form, limits: Limits) -> bool:
    """False if it has met no-data that its graphs do not weigh, so that it has to begin again."""
    parts = parts_of(job.drawn, _FRAMES_AT_ONCE, missing_as(form))
    if _is_unread(sources.of(0, 0)) or _is_unread(sources.of(1, 0)):
        sources = with_blocks_read(sources, _blocks_of(parts, job.targets, limits.pixels))
    waiting: list[Evaluation] = []
    for part in range(parts.graphs):
        mark = checkpoint()
        graph = graph_of(parts, part)
        fuse(graph)
        if graph.stream is not None and job.targets[1]:
            evaluation = begin(graph, _strip_of(graph, job.targets, 0, 1), sources, limits.pixels)
            if evaluation is None:
                return False
            waiting.append(evaluation)
        elif make_frames(graph, sources, job.targets, form, limits):
            free_since(mark)
        else:
            return False
    if waiting:
        compute(waiting)
    for evaluation in waiting:
        _deliver_strip(evaluation, job.targets, form, 0, 1)
    return True


@linked()
def _blocks_of(parts: GraphSplit, targets: Targets, most_pixels: int) -> tuple[SourceWindow, SourceWindow]:
    blocks = NO_BLOCK, NO_BLOCK
    for part in range(parts.graphs):
        mark = checkpoint()
        graph = graph_of(parts, part)
        walk(graph, _strip_of(graph, targets, 0, 1), most_pixels, False)
        blocks = widened(blocks[0], graph, 0), widened(blocks[1], graph, 1)
        free_since(mark)
    return blocks


@linked()
def with_blocks_read(sources: SampleSources, blocks: tuple[SourceWindow, SourceWindow]) -> SampleSources:
    """Of each volume that cannot be read where it lies, all that the sample needs is read at once."""
    assert sources.script is not None
    listed: list[SourcePixels] = []
    first = [0, 0]
    for side, block in enumerate(blocks):
        first[side] = len(listed)
        source = sources.of(side, 0)
        if _is_unread(source) and block.frames[1]:
            listed.append(in_memory(source, block))
        else:
            for frame in range(1 if source.is_volume else max(sources.script.origin.extent(side).length, 1)):
                listed.append(sources.of(side, frame))
    return sources._replace(listed=listed, first=(first[0], first[1]))


def _is_unread(source: SourcePixels) -> bool:
    return source.is_volume and not source.image.address


@linked()
def make_frames(graph: Graph, sources: SampleSources, targets: Targets, form: Form, limits: Limits) -> bool:
    """False if it has met no-data that the graph does not weigh."""
    walk(graph, _strip_of(graph, targets, 0, 1), limits.pixels, False)
    values = 0
    for port in graph.sources:
        top, bottom, left, right = port.node.box
        values += (bottom - top) * (right - left) * port.node.pixels.channels
    strips = 1 if graph.has_host_op else values // limits.strip_values + 1
    for port in graph.outputs:
        strips = min(strips, port.node.size[0])
    for strip in range(strips):
        mark = checkpoint()
        evaluation = begin(graph, _strip_of(graph, targets, strip, strips), sources, limits.pixels)
        if evaluation is None:
            return False
        compute([evaluation])
        _deliver_strip(evaluation, targets, form, strip, strips)
        free_since(mark)
    return True


def _rows_of(node: Node, strip: int, strips: int) -> Box:
    return node.size[0] * strip // strips, node.size[0] * (strip + 1) // strips, 0, node.size[1]


@linked()
def _strip_of(graph: Graph, targets: Targets, strip: int, strips: int) -> Wanted:
    wanted: Wanted = []
    for port in graph.outputs:
        if targets[port.side]:
            wanted.append((port.node, _rows_of(port.node, strip, strips)))
    if graph.stream is not None and targets[1]:
        wanted.append((graph.stream, full_box(graph.stream.size)))
    return wanted


@linked()
def _deliver_strip(evaluation: Evaluation, targets: Targets, form: Form, strip: int, strips: int) -> None:
    for node, side, frame in evaluation.graph.outputs:
        if targets[side]:
            box = _rows_of(node, strip, strips)
            pixels = node.pixels
            value_bytes = ITEM_SIZES[pixels.dtype] if form.floats is None else _DELIVERED_BYTES[form.floats]
            address = targets[side] + frame * node.size[0] * node.size[1] * pixels.channels * value_bytes
            image = evaluation.images[node.index].cut(node.box, box)
            deliver(image, box[0], pixels, form, Destination(address, node.size[0]))


@linked()
def begin(graph: Graph, wanted: Wanted, sources: SampleSources, most_pixels: int) -> Evaluation | None:
    """Walk a graph, and read what it needs. None if that holds no-data, and the graph does not weigh it."""
    walk(graph, wanted, most_pixels, False)
    windows: list[Image] = []
    for port in graph.sources:
        source = sources.of(port.side, port.frame)
        windows.append(window_of(source, port))
        if port.node.is_needed and sources.script is not None:
            is_lacking = lacks_data(windows[-1], source, graph, sources.script, sources.checks_values)
            if is_lacking and not graph.weighs_missing:
                return None
    return Evaluation(graph, windows)
