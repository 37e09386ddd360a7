"""Turning a batch of plans into jobs. It needs no pixels and no device, so DataLoader workers can do it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srdata._filters import jpeg
from srdata._filters.borders import EXTENSIONS
from srdata._filters.colour import luma_weights
from srdata._plan import codecs, moves, ops, values
from srdata._plan.geometry import Box, Size
from srdata._plan.graph import Graph, Node, Pixels, Task, whole
from srdata._plan.lowering import graph_of
from srdata._plan.plan import Plan, ledger_of
from srdata.torch._batch.jobs import FIELDS, JPEG_GRID, Kind
from srdata.torch._batch.memory import Heap, Pool, View

_BLENDS = {ops.MarkEdges: Kind.MARK_EDGES, ops.BoostEdges: Kind.BOOST_EDGES, ops.SwapChroma: Kind.SWAP_CHROMA}
_PADDING = (0,) * FIELDS

Job = tuple[Kind, tuple[int, ...]]


class HostTask(NamedTuple):
    task: Task
    ndim: int


@dataclass
class Program:
    """The arena holds the sources' windows in order, then every HR result, every LR result, and working space."""

    pixels: Pixels
    windows: list[list[Box]]  # for each sample, the part of each source that the arena begins with
    source_values: int  # in all those windows
    hr_sizes: list[Size]
    lr_sizes: list[Size]
    arena_size: int
    launches: list[tuple[Kind, int]]  # each takes the next so many jobs
    tables: list[np.ndarray]  # as in jobs.Tables
    host_tasks: list[HostTask]


def compile_plans(plans: Sequence[Plan], *, whole_sources: bool) -> Program:
    """The program for plans of one dtype and channel count. Without `whole_sources`, it takes only what they read."""
    graphs = [graph_of(plan) for plan in plans]
    tasks = [graph.tasks() for graph in graphs]
    pixels = graphs[0].pixels
    windows = [
        [whole(node.size) if whole_sources else task.box for node, task in zip(graph.sources, work, strict=False)]
        for graph, work in zip(graphs, tasks, strict=True)
    ]
    compiler = _Compiler(pixels)
    sources = [[compiler.heap.reserve(box) for box in boxes] for boxes in windows]
    source_values = compiler.heap.size
    hr_results = [compiler.heap.reserve(whole(graph.hr.size)) for graph in graphs]
    lr_results = [compiler.heap.reserve(whole(graph.lr.size)) for graph in graphs]
    compiler.ndim = len(ledger_of(plans[0]).shape)
    chains = [compiler.chain(*sample) for sample in zip(graphs, tasks, sources, hr_results, lr_results, strict=True)]
    launches, rows = _schedule(chains)
    pools = compiler.integers, compiler.doubles, compiler.floats
    return Program(
        pixels,
        windows,
        source_values,
        [graph.hr.size for graph in graphs],
        [graph.lr.size for graph in graphs],
        compiler.heap.size,
        launches,
        [np.array(rows, np.int64), *(pool.gathered() for pool in pools)],
        compiler.host_tasks,
    )


def _schedule(chains: list[list[Job]]) -> tuple[list[tuple[Kind, int]], list[tuple[int, ...]]]:
    """Merge the samples' chains into launches.

    The sample with the most left to do names each launch's kind, and all that wait for that kind come along. So
    the count follows the length of the chains, and not how many there are.
    """
    left = [chain[::-1] for chain in chains]
    launches, rows = [], []
    while longest := max(left, key=len):
        kind = longest[-1][0]
        ready = [chain.pop()[1] for chain in left if chain and chain[-1][0] is kind]
        launches.append((kind, len(ready)))
        rows += ready
    return launches, rows


class _Compiler:
    def __init__(self, pixels: Pixels) -> None:
        self.pixels, self.ndim = pixels, 3
        self.heap = Heap(pixels.channels)
        self.integers, self.doubles, self.floats = Pool(np.int64), Pool(np.float64), Pool(np.float32)
        self.integers.add(jpeg.DCT)
        self.floats.add(luma_weights(pixels.channels))
        self.host_tasks: list[HostTask] = []
        self._jobs: list[Job] = []

    def chain(self, graph: Graph, tasks: list[Task], sources: list[View], hr: View, lr: View) -> list[Job]:
        """One sample's jobs, in order."""
        self._jobs = []
        self.heap.forget_free_space()  # samples run side by side, so each reuses only its own
        views: dict[Node, View] = dict(zip(graph.sources, sources, strict=True))
        for task in tasks[len(sources) :]:
            views[task.node] = self._compute(task, [views[parent].at(task.needs) for parent in task.node.inputs])
            for parent in task.releases:
                self.heap.release(views.pop(parent))
        for node, result in ((graph.lr, lr), (graph.hr, hr)):
            self._extend(views[node], result, node.size, "replicate")
        return self._jobs

    def _compute(self, task: Task, inputs: list[View]) -> View:
        node, box, needs, _ = task
        op, image, white = node.op, inputs[0], self.pixels.white
        match op:
            case moves.Window():
                return self.heap.share(image._replace(box=box))
            case moves.Orient(transpose, flip_rows, flip_columns):
                return self.heap.share(image.oriented(box, transpose, flip_rows, flip_columns))
        result = self.heap.allocate(box)
        match op:
            case ops.Sum((axis, taps, exact, rounds)):
                low, high = box[2:] if axis else box[:2]
                fields = axis, taps.count, self.integers.add(taps.start, low, high), needs[2 * axis], rounds
                weights = (self.doubles if exact else self.floats).add(taps.weights, low, high)
                self._add(Kind.EXACT_SUM if exact else Kind.SUM, result, image, fields, weights)
            case ops.Correlate(kernel, border):
                padded = self.heap.allocate(op.reach(box))
                self._extend(image, padded, node.size, border)
                self._add(Kind.CORRELATE, result, padded, kernel.shape, self.floats.add(kernel))
                self.heap.release(padded)
            case moves.Pad():
                self._extend(image, result, node.inputs[0].size, op.border)
            case values.Noise():
                self._noise(op, image, result)
            case codecs.Jpeg():
                self._jpeg(op, image, result)
            case values.Quantize(levels):
                numbers = self.floats.put(levels / white, levels)
                self._add(Kind.QUANTIZE, result, image, (self.pixels.is_integer,), numbers)
            case values.Tone(saturation, gain, offset, gamma):
                self._add(Kind.TONE, result, image, (), self.floats.put(saturation, gain, offset * white, gamma))
            case values.Clip():
                self._add(Kind.TONE, result, image, (), self.floats.put(1, 1, 0, 1))
            case ops.MarkEdges(number) | ops.BoostEdges(number):
                self._add(_BLENDS[type(op)], result, image, inputs[1][:3] + inputs[-1][:3], self.floats.put(number))
            case ops.SwapChroma():
                self._add(Kind.SWAP_CHROMA, result, image, inputs[1][:3])
            case ops.Offset(amount):
                self._add(Kind.OFFSET, result, image, (), self.floats.put(amount))
            case ops.Premultiply(rounds):
                self._add(Kind.PREMULTIPLY, result, image, (rounds,))
            case ops.Unpremultiply(bias):
                self._add(Kind.UNPREMULTIPLY, result, image, (), self.floats.put(bias))
            case ops.KeepAlpha():
                self._add(Kind.KEEP_ALPHA, result, image, inputs[1][:3])
            case _:
                self._add(Kind.HOST, result, image, (len(self.host_tasks),))
                self.host_tasks.append(HostTask(task, self.ndim))
        return result

    def _extend(self, image: View, result: View, size: Size, border: str) -> None:
        self._add(Kind.EXTEND, result, image, (*result.box[::2], *size, *image.box[::2], EXTENSIONS.index(border)))

    def _noise(self, step: values.Noise, image: View, result: View) -> None:
        white = self.pixels.white
        fields = step.key & 0xFFFFFFFF, step.key >> 32, *result.box[::2], step.gray
        limits = (0, white) if step.clip else (-np.inf, np.inf)
        numbers = self.floats.put(*limits, *step.constants(white))
        if isinstance(step, values.Normal):
            self.floats.put(*sum(step.mix or ((0,) * 9,), ()))
            self._add(Kind.NORMAL, result, image, (*fields, step.speckle, bool(step.mix)), numbers)
        else:
            self._add(
                Kind.POISSON if isinstance(step, values.Poisson) else Kind.IMPULSE, result, image, fields, numbers
            )

    def _jpeg(self, step: codecs.Jpeg, image: View, result: View) -> None:
        top, bottom, left, right = image.box
        height, width = bottom - top, right - left
        planes = self.heap.allocate((0, height + -height % JPEG_GRID, 0, width + -width % JPEG_GRID))
        shared = height, width, step.subsampling == "4:2:0"
        numbers = self.floats.put(255 / self.pixels.white, self.pixels.white / 255)
        self._add(Kind.JPEG_BLOCKS, planes, image, (*shared, self.integers.add(jpeg.tables(step.quality))), numbers)
        place = planes.first, result.box[0] - top, result.box[2] - left
        self._add(Kind.JPEG_PIXELS, result, image, (*shared, *place, step.keep_depth), numbers)
        self.heap.release(planes)

    def _add(self, kind: Kind, result: View, image: View, fields: tuple[int, ...], numbers: int = 0) -> None:
        top, bottom, left, right = result.box
        row = result.first, bottom - top, right - left, numbers, *image[:3], *fields, *_PADDING
        self._jobs.append((kind, row[:FIELDS]))
