"""Computing the nodes of a graph that has been walked."""

from typing import cast

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._cpu import codecs, operations
from srdata._cpu.image import Image, as_floats, copy_values, new_image
from srdata._jit.linking import linked
from srdata._jit.memory import checkpoint, free_since
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat

_NO_IMAGE = Image(0, FLOAT32, 0, 0, 0, 0)


class Progress:
    """A graph on its way. Each image is the box of its node, and is dropped once its last reader has run."""

    graph: Graph
    images: list[Image]
    floats: list[Image]  # converted once, however many operations read them
    done: int  # so many nodes

    def __init__(self, graph: Graph, sources: list[Image]) -> None:
        self.graph = graph
        self.images = list(sources)
        self.floats = []
        self.done = len(sources)
        for index in range(len(graph.nodes)):
            self.floats.append(_NO_IMAGE)
            if index >= len(sources):
                self.images.append(_NO_IMAGE)

    @linked()
    def input_of(self, node: Node, parent: Node, wants_floats: bool) -> Image:
        if wants_floats and not self.floats[parent.index].address:
            self.floats[parent.index] = as_floats(self.images[parent.index])
        return (self.floats if wants_floats else self.images)[parent.index].cut(parent.box, node.needs)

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
def compute(frames: list[Progress]) -> None:
    """Compute the frames of a clip, which meet at each video codec. A still is a clip of one frame."""
    while True:
        for frame in frames:
            _advance(frame)
        if frames[0].done == len(frames[0].graph.nodes):
            return
        _code_stream(frames)


def _advance(progress: Progress) -> None:
    """To the end of the graph, or to its next video codec."""
    nodes = progress.graph.nodes
    held = np.empty(2 * len(nodes), np.int64)
    mark = checkpoint()
    while progress.done < len(nodes):
        node = nodes[progress.done]
        if not node.is_needed:
            progress.done += 1
            continue
        if node.kind == ops.VideoCodec.kind:
            return
        progress.finish_node(_run(node.op, node, progress))
        count = 0
        for index in range(progress.done):
            for image in (progress.images[index], progress.floats[index]):
                held[count] = image.address
                count += image.address != 0
        free_since(mark, held[:count])


@linked("op")
def _run(op: ops.Op, node: Node, progress: Progress) -> Image:
    function = getattr(operations, op.name)
    inputs = tuple(
        progress.input_of(node, parent, slot > 0 or function not in operations.TAKE_ANY_DTYPE)
        for slot, parent in enumerate(node.inputs[: op.input_count])
    )
    if function in operations.CALL_KERNELS:
        return function(op, node, progress.graph.pixels, *inputs)
    return _run_kernel(op, node, progress.graph.pixels, *inputs)


@linked("op", "first.dtype", is_hot=True)
def _run_kernel(
    op: ops.Op, node: Node, pixels: PixelFormat, first: Image, second: Image = _NO_IMAGE, third: Image = _NO_IMAGE
) -> Image:
    inputs = first, second._replace(dtype=FLOAT32), third._replace(dtype=FLOAT32)
    return getattr(operations, op.name)(op, node, pixels, *inputs[: op.input_count])


@linked()
def join_separated_blurs(graph: Graph) -> None:
    """A column filter and the row filter after it become one kernel, which runs with no image between the two."""
    for node in graph.nodes:
        if node.kind == ops.Correlate.kind and node.inputs[0].kind == node.kind:
            column, row = cast(ops.Correlate, node.inputs[0].op), cast(ops.Correlate, node.op)
            if column.wide == row.tall == 1 and column.border == row.border:
                kernel = np.empty((column.tall, row.wide), FLOAT32)
                for y in range(column.tall):
                    for x in range(row.wide):
                        kernel[y, x] = column.kernel[y, 0] * row.kernel[0, x]
                both = ops.Correlate(row.border, column.tall, row.wide, kernel)
                node.op, node.reach, node.inputs = both, both.reach, node.inputs[0].inputs


@linked()
def _code_stream(frames: list[Progress]) -> None:
    first = frames[0].graph.nodes[frames[0].done]
    (height, width), pixels = first.size, frames[0].graph.pixels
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
