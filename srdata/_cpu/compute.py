"""Computing the nodes of a graph that has been walked."""

from typing import cast

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._cpu import codecs, operations
from srdata._cpu.image import Image, as_floats, copy_values, new_image
from srdata._cpu.resample import Lines
from srdata._jit.linking import linked
from srdata._jit.memory import checkpoint, free_since
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.operation import Op
from srdata._plan.pixels import PixelFormat

_NO_IMAGE = Image(0, FLOAT32, 0, 0, 0, 0)
# Freeing takes time by the square of the images that are alive, so with many frames it waits for several nodes.
_ALIVE_FOR_EACH_NODE = 6


class Evaluation:
    """A graph on its way. Each image is the box of its node, and is dropped once its last reader has run."""

    graph: Graph
    images: list[Image]
    floats: list[Image]  # converted once, however many operations read them
    done: int  # so many nodes

    def __init__(self, graph: Graph, sources: list[Image]) -> None:
        """`sources` has an image for each of the graph's."""
        self.graph = graph
        self.images = []
        self.floats = []
        self.done = 0
        for _ in range(len(graph.nodes)):
            self.images.append(_NO_IMAGE)
            self.floats.append(_NO_IMAGE)
        for place, port in enumerate(graph.sources):
            self.images[port.node.index] = sources[place]

    @property
    def is_finished(self) -> bool:
        return self.done == len(self.graph.nodes)

    @linked()
    def input_of(self, node: Node, parent: Node, wants_floats: bool) -> Image:
        if wants_floats and not self.floats[parent.index].address:
            self.floats[parent.index] = as_floats(self.images[parent.index])
        return (self.floats if wants_floats else self.images)[parent.index].cut(parent.box, node.needs)

    @linked()
    def lines_of(self, node: Node, parent: Node) -> Lines:
        if not parent.is_deferred:
            return Lines(self.input_of(node, parent, True))
        top, bottom, left, right = node.needs
        first, end, origin, _ = parent.needs
        start, weights = cast(ops.ResamplePass, parent.op).weights.in_floats((top, bottom), (first, end))
        return Lines(self.images[parent.index].window(-first, left - origin, end, right - left), start, weights)

    def finish_node(self, image: Image) -> None:
        node = self.graph.nodes[self.done]
        self.images[node.index] = image
        for parent in node.inputs:
            if parent is not None:
                parent.readers -= 1
                if not parent.readers:
                    self.images[parent.index] = self.floats[parent.index] = _NO_IMAGE
        self.done += 1


@linked()
def compute(frames: list[Evaluation]) -> None:
    """Compute the frames of a clip, which meet at each video codec. A still is a clip of one frame."""
    while True:
        for frame in frames:
            _advance(frame)
        if frames[0].is_finished:
            return
        _code_stream(frames)


def _advance(progress: Evaluation) -> None:
    """To the end of the graph, or to its next video codec."""
    nodes = progress.graph.nodes
    held = np.empty(2 * len(nodes), np.int64)
    alive = np.empty(len(nodes), np.int64)
    alive_count = 0  # the nodes that may still hold an image
    for index in range(progress.done):
        alive[alive_count] = index
        alive_count += nodes[index].is_needed
    mark = checkpoint()
    unswept = 0
    while not progress.is_finished:
        node = nodes[progress.done]
        if not node.is_needed:
            progress.done += 1
            continue
        if node.kind == ops.VideoCodec.kind:
            return
        alive[alive_count] = node.index
        alive_count += 1
        if node.is_source:
            progress.done += 1
            continue
        is_deferred = node.is_deferred  # it then stands for its input, from which its readers make it
        progress.finish_node(
            progress.input_of(node, node.inputs[0], True) if is_deferred else _run(node.op, node, progress)
        )
        unswept += 1
        if alive_count > _ALIVE_FOR_EACH_NODE * unswept:
            continue
        count = 0
        candidates = alive_count
        alive_count = 0
        unswept = 0
        for place in range(candidates):
            index = alive[place]
            alive[alive_count] = index
            alive_count += nodes[index].is_needed
            for image in (progress.images[index], progress.floats[index]):
                held[count] = image.address
                count += image.address != 0
        free_since(mark, held[:count])


@linked("op")
def _run(op: Op, node: Node, progress: Evaluation) -> Image:
    function = getattr(operations, op.name)
    pixels = node.pixels
    others = node.inputs[1 : op.input_count]
    first = progress.input_of(node, node.inputs[0], function not in operations.TAKE_ANY_DTYPE)
    if function in operations.TAKE_LINES:
        return function(op, node, pixels, first, *(progress.lines_of(node, parent) for parent in others))
    if function in operations.TAKE_BOTH_AS_THEY_ARE:
        return function(op, node, pixels, first, *(progress.input_of(node, parent, False) for parent in others))
    if function in operations.CALL_KERNELS:
        return function(op, node, pixels, first)
    return _run_loops(op, node, pixels, first, *(progress.input_of(node, parent, True) for parent in others))


@linked("op", is_hot=True)
def _run_loops(
    op: Op, node: Node, pixels: PixelFormat, first: Image, second: Image = _NO_IMAGE, third: Image = _NO_IMAGE
) -> Image:
    inputs = tuple(image._replace(dtype=FLOAT32) for image in (first, second, third)[: op.input_count])
    return getattr(operations, op.name)(op, node, pixels, *inputs)


@linked()
def _code_stream(frames: list[Evaluation]) -> None:
    first = frames[0].graph.nodes[frames[0].done]
    height, width = first.size
    pixels = first.pixels
    stream = new_image(len(frames) * height, width, pixels.channels)
    for number, frame in enumerate(frames):
        node = frame.graph.nodes[frame.done]
        assert node.kind == first.kind and node.size == first.size
        copy_values(frame.input_of(node, node.inputs[0], False), stream.window(number * height, 0, height, width))
    op = first.op
    assert isinstance(op, ops.VideoCodec)
    op.frames = len(frames)
    coded = codecs.round_trip(stream, op, pixels)
    for number, frame in enumerate(frames):
        node = frame.graph.nodes[frame.done]
        frame.finish_node(coded.window(number * height, 0, height, width).cut(node.needs, node.box))
