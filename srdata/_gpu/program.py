"""Turning a batch of plans into jobs. It needs no pixels and no device, so a loader's threads can do it."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import Ints2
from srdata._base.errors import ImageError
from srdata._base.limits import max_pixels
from srdata._gpu.jobs import Tables
from srdata._gpu.layout import ArenaLayout, lay_out, values_of
from srdata._gpu.pools import copy_pool, new_pools
from srdata._jit.linking import in_python, linked
from srdata._jit.memory import address_of
from srdata._jit.transfer import Address
from srdata._jit.workspace import Workspace
from srdata._plan.geometry import Size, full_box
from srdata._plan.graph import Graph
from srdata._plan.ledger import Drawn
from srdata._plan.lowering import graph_of
from srdata._plan.pixels import PixelFormat
from srdata._plan.walk import walk

_MOST_VALUES = 2**30  # offsets within one image are 32-bit
# A row for each frame: its graph's address, its sample, the source's frame, whether the host has a part, the sizes of
# HR and LR, and the boxes of its one or two sources.
_GRAPH, _SAMPLE, _NUMBER, _ON_HOST, _HR, _LR, _BOXES, _COLUMNS = 0, 1, 2, 3, 4, 6, 8, 16


class Program(NamedTuple):
    """The arena holds the inputs that the host has made, then every HR result, every LR result, and working space."""

    pixels: PixelFormat
    made_values: int
    hr_sizes: list[Size]
    lr_sizes: list[Size]
    arena_size: int
    launches: list[tuple[int, int, int]]  # a kind of operation, how many jobs it takes next, and their `from_sources`
    tables: Tables


class DeviceSample(NamedTuple):
    """To a device, the frames of a clip are just more samples."""

    graph: Any  # in compiled code's memory
    sample: int
    number: int  # in the source
    has_host_part: bool
    boxes: list[list[int]]  # that the program takes of each source. One that it does not read is empty


def compile_samples(space: Workspace, samples: list[Any], *, full_sources: bool) -> tuple[Program, list[DeviceSample]]:
    """For `Drawn` samples of one pixel format. Without `full_sources`, it takes only what the plans read."""
    pixels, layout, frames, pools = space.call(_compile, samples, full_sources, max_pixels())
    arrays = []
    for (pool, length), dtype in zip(pools, (np.int64, np.float64, np.float32), strict=True):
        arrays.append(np.empty(length, dtype))
        space.call(copy_pool, Address(pool), arrays[-1].ctypes.data)
    rows, launches = frames.tolist(), list(map(tuple, layout.launches.tolist()))
    hr_sizes, lr_sizes = ([(row[at], row[at + 1]) for row in rows] for at in (_HR, _LR))
    tables = Tables(layout.jobs.copy(), *arrays)
    return Program(pixels, layout.made_values, hr_sizes, lr_sizes, layout.arena_size, launches, tables), [
        DeviceSample(Address(row[_GRAPH]), row[_SAMPLE], row[_NUMBER], bool(row[_ON_HOST]), [row[_BOXES:-4], row[-4:]])
        for row in rows
    ]


@linked()
def _compile(
    samples: list[Drawn], full_sources: bool, most_pixels: int
) -> tuple[PixelFormat, ArenaLayout, Ints2, tuple[Size, Size, Size]]:
    """Each pool comes as its address and its length."""
    graphs: list[Graph] = []
    count = 0
    for drawn in samples:
        count += len(drawn.order)
    frames = np.zeros((count, _COLUMNS), np.int64)
    for sample, drawn in enumerate(samples):
        for frame, number in enumerate(drawn.order):
            graph, row = _walked(graph_of(drawn.script_of(frame)), full_sources, most_pixels), frames[len(graphs)]
            boxes = *graph.nodes[0].box, *(graph.nodes[1].box if graph.source_count > 1 else (0, 0, 0, 0))
            head = address_of(graph), sample, number, graph.has_host_op, *graph.hr.size, *graph.lr.size
            for column, value in enumerate(head + boxes):
                row[column] = value
            graphs.append(graph)
    pixels = graphs[0].pixels
    pools = new_pools(pixels.channels)
    layout = lay_out(graphs, pools)
    return pixels, layout, frames, tuple((address_of(pool), pool.length) for pool in pools)  # type: ignore[return-value]


def _walked(graph: Graph, full_sources: bool, most_pixels: int) -> Graph:
    """Each operation that needs the host, and so all that it is made from, is left to the host."""
    for node in reversed(graph.nodes):
        for each in node.inputs:
            if each is not None:
                each.on_host |= node.on_host
    walk(graph, [(graph.hr, full_box(graph.hr.size)), (graph.lr, full_box(graph.lr.size))], most_pixels, True)
    for node in graph.nodes:
        if full_sources and node.index < graph.source_count:
            node.box = full_box(node.size)
        if values_of(node, graph.pixels.channels) > _MOST_VALUES:
            _refuse(values_of(node, graph.pixels.channels))
    return graph


@in_python
def _refuse(count: int) -> None:
    raise ImageError(f"A step needs {count:,} values at once, too many for a batch. Crop before it.")
