"""Running plans on the CPU: from the sources' pixels to the batch, in one compiled call."""

import math
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import Ints1
from srdata._base.levels import check_finite
from srdata._cpu.compute import Evaluation, compute
from srdata._cpu.delivery import Destination, Form, deliver
from srdata._cpu.fusing import fuse
from srdata._cpu.image import CACHE_LINE, ITEM_SIZES, Image, array_of, has_rows, new_image
from srdata._jit import simd
from srdata._jit.layouts import Held
from srdata._jit.linking import in_python, linked
from srdata._jit.memory import array_at, checkpoint, free_since
from srdata._jit.symbols import symbol
from srdata._jit.transfer import data_address
from srdata._jit.workspace import kernel
from srdata._plan.geometry import Box, full_box
from srdata._plan.graph import Graph, Node
from srdata._plan.ledger import Drawn, Script
from srdata._plan.lowering import graph_of
from srdata._plan.ops import VideoCodec
from srdata._plan.walk import Wanted, walk

# A larger source is worked through in strips of about this many values, so that memory does not grow with it.
STRIP_VALUES = 2**25
_FETCHED_VALUES = 2**18  # a window so small fits the second cache
_DELIVERED_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}


class SourcePixels(NamedTuple):
    image: Image  # its address is 0 if compiled code cannot read it where it lies
    array: Held  # or anything that gives one for two slices


def source_words(array: Any) -> tuple[int, ...]:
    """A `SourcePixels`, spelt out. The caller keeps the array alive."""
    height, width, channels = (*array.shape, 1)[:3]
    address, stride = (
        (data_address(array), array.strides[0]) if type(array) is np.ndarray and has_rows(array) else (0, 0)
    )
    return address, symbol(array.dtype), height, width, channels, stride, id(array)


class Job(NamedTuple):
    drawn: Drawn
    first_source: int  # it has one or two for each frame of its source
    checks_values: bool
    targets: tuple[int, int]  # the addresses for HR and for LR. 0 leaves that one out


class Limits(NamedTuple):
    pixels: int
    strip_values: int = STRIP_VALUES


@linked()
def run_jobs(jobs: list[Job], sources: list[SourcePixels], form: Form, limits: Limits, done: Ints1) -> None:
    """`done` counts the finished jobs, and so names one that fails."""
    for job in jobs:
        mark = checkpoint()
        _run_job(job, sources, form, limits)
        free_since(mark)
        done[0] += 1


def _run_job(job: Job, all_sources: list[SourcePixels], form: Form, limits: Limits) -> None:
    waiting: list[Evaluation] = []
    for frame, number in enumerate(job.drawn.order):
        mark, script = checkpoint(), job.drawn.script_of(frame)
        graph = graph_of(script)
        fuse(graph)
        sources, checked = frame_of(all_sources, job.first_source, number, graph), script if job.checks_values else None
        if _has_video_codec(graph):
            wanted = _strip_of(graph, job.targets, 0, 1)
            waiting.append(begin(graph, wanted, sources, checked, limits.pixels))
        else:
            make_pair(graph, sources, checked, _targets_of(job, frame, graph, form), form, limits)
            free_since(mark)
    if waiting:
        compute(waiting)
    for frame, progress in enumerate(waiting):
        _deliver_strip(progress, _targets_of(job, frame, progress.graph, form), form, 0, 1)


def frame_of(sources: list[SourcePixels], first: int, number: int, graph: Graph) -> list[SourcePixels]:
    own: list[SourcePixels] = []
    for side in range(graph.source_count):
        own.append(sources[first + number * graph.source_count + side])
    return own


def _has_video_codec(graph: Graph) -> bool:
    found = False
    for node in graph.nodes:
        found |= node.kind == VideoCodec.kind
    return found


def _targets_of(job: Job, frame: int, graph: Graph, form: Form) -> tuple[int, int]:
    pixels = graph.pixels
    size = pixels.channels * (ITEM_SIZES[pixels.dtype] if form.floats is None else _DELIVERED_BYTES[form.floats])
    hr, lr = (frame * size * node.size[0] * node.size[1] for node in (graph.hr, graph.lr))
    return job.targets[0] and job.targets[0] + hr, job.targets[1] and job.targets[1] + lr


@linked()
def make_pair(
    graph: Graph,
    sources: list[SourcePixels],
    checked: Script | None,
    targets: tuple[int, int],
    form: Form,
    limits: Limits,
) -> None:
    walk(graph, _strip_of(graph, targets, 0, 1), limits.pixels, False)
    top, bottom, left, right = graph.nodes[0].box
    wished = (bottom - top) * (right - left) * graph.pixels.channels // limits.strip_values + 1
    strips = 1 if graph.has_host_op else min(wished, graph.hr.size[0], graph.lr.size[0])
    for strip in range(strips):
        mark = checkpoint()
        progress = begin(graph, _strip_of(graph, targets, strip, strips), sources, checked, limits.pixels)
        compute([progress])
        _deliver_strip(progress, targets, form, strip, strips)
        free_since(mark)


def _rows_of(node: Node, strip: int, strips: int) -> Box:
    return node.size[0] * strip // strips, node.size[0] * (strip + 1) // strips, 0, node.size[1]


@linked()
def _strip_of(graph: Graph, targets: tuple[int, int], strip: int, strips: int) -> Wanted:
    wanted: Wanted = []
    for node, target in zip((graph.hr, graph.lr), targets, strict=True):
        if target:
            wanted.append((node, _rows_of(node, strip, strips)))
    return wanted


@linked()
def _deliver_strip(progress: Evaluation, targets: tuple[int, int], form: Form, strip: int, strips: int) -> None:
    graph = progress.graph
    for node, target in zip((graph.hr, graph.lr), targets, strict=True):
        if target:
            box = _rows_of(node, strip, strips)
            image = progress.images[node.index].cut(node.box, box)
            deliver(image, box[0], graph.pixels, form, Destination(target, node.size[0]))


@linked()
def begin(
    graph: Graph, wanted: Wanted, sources: list[SourcePixels], checked: Script | None, most_pixels: int
) -> Evaluation:
    """Walk a graph, and read what it needs of its sources. Their values are `checked` against a script."""
    walk(graph, wanted, most_pixels, False)
    windows: list[Image] = []
    for side, source in enumerate(sources):
        node, whole = graph.nodes[side], source.image
        assert (whole.height, whole.width, whole.channels) == (*node.size, graph.pixels.channels)
        top, bottom, left, right = node.box
        window = whole.cut(full_box(node.size), node.box)
        if node.is_needed and not whole.address:
            window = new_image(bottom - top, right - left, whole.channels, whole.dtype)
            _read(source.array, node.box, window)
        elif window.height * window.length <= _FETCHED_VALUES:
            _fetch(window)
        if node.is_needed and checked is not None:
            _check(window, source, graph, checked)
        windows.append(window)
    return Evaluation(graph, windows)


@kernel()
def _fetch(window: Image) -> None:
    """Ask for all of a patch at once. Each row lies in another page, and in turn each would be waited for."""
    memory = array_at(window.address, np.uint8, 1)
    for x in range(0, window.width * window.pixel_bytes + CACHE_LINE - 1, 8 * CACHE_LINE):
        for y in range(window.height):
            simd.prefetch(memory, y * window.stride + x)


@in_python
def _read(array: Held, box: Box, target: Image) -> None:
    array_of(target)[:] = np.atleast_3d(array[box[0] : box[1], box[2] : box[3]])


def _check(window: Image, source: SourcePixels, graph: Graph, script: Script) -> None:
    if graph.needs_levels or not graph.pixels.is_integer:
        (low, high), (black, white) = _extremes(window), graph.pixels.levels
        if max(-low, high) == math.inf or (graph.needs_levels and (low < black or high > white)):
            _judge(script, source.array, (low, high))


@kernel("image.dtype")
def _extremes(image: Image) -> tuple[float, float]:
    """Both are infinite if there is a NaN."""
    rows = image.rows()
    lows, highs = np.full(image.length, rows[0, 0], image.dtype), np.full(image.length, rows[0, 0], image.dtype)
    has_nan = False
    for y in range(image.height):
        for x, value in enumerate(rows[y]):
            lows[x], highs[x] = min(lows[x], value), max(highs[x], value)
            has_nan |= value != value
    low, high = lows[0], highs[0]
    for x in range(image.length):
        low, high = min(low, lows[x]), max(high, highs[x])
    return (-math.inf, math.inf) if has_nan else (float(low), float(high))


@in_python
def _judge(script: Script, array: Held, extremes: tuple[float, float]) -> None:
    check_finite(np.array(extremes))
    script.check_values(array)
