"""Turning a batch of plans into jobs. It needs no pixels and no device, so a loader's threads can do it."""

from typing import NamedTuple

import numpy as np

from srdata._base.arrays import Ints2
from srdata._base.errors import ImageError
from srdata._base.limits import max_pixels
from srdata._gpu.jobs import Tables
from srdata._gpu.layout import ArenaLayout, SampleGraphs, lay_out, values_of
from srdata._gpu.pools import copy_pool, new_pools
from srdata._jit.linking import in_python, linked
from srdata._jit.memory import address_of
from srdata._jit.transfer import Address
from srdata._jit.workspace import Workspace
from srdata._plan.geometry import Size, full_box
from srdata._plan.graph import Graph
from srdata._plan.lowering import graph_of, parts_of
from srdata._plan.script import Drawn
from srdata._plan.walk import NO_BLOCK, SourceWindow, Wanted, walk, widened

_MOST_VALUES = 2**30  # offsets within one image are 32-bit
_COLUMNS = 14  # for each sample: the address of its graphs, whether the host has a part, and its two blocks


class Program(NamedTuple):
    """The arena holds the inputs that the host has made, then every HR result, every LR result, and working space."""

    made_values: int
    arena_size: int
    # A kind of operation, how many jobs it takes next, their `from_sources`, their channels and their white.
    launches: list[tuple[int, int, int, int, float]]
    tables: Tables


class DeviceSample(NamedTuple):
    graphs: Address  # of its `SampleGraphs`
    has_host_part: bool
    blocks: list[
        SourceWindow
    ]  # that the program takes of HR and of a ready-made LR. One that it does not read is empty


def compile_samples(
    space: Workspace, samples: list[Address], missing_as: int, *, full_sources: bool
) -> tuple[Program, list[DeviceSample]]:
    """For `Drawn` samples whose sources have one format. Without `full_sources`, it takes only what the plans read."""
    white, layout, rows, pools = space.call(_compile, samples, missing_as, full_sources, max_pixels())
    arrays = []
    for (pool, length), dtype in zip(pools, (np.int64, np.float64, np.float32), strict=True):
        arrays.append(np.empty(length, dtype))
        space.call(copy_pool, Address(pool), arrays[-1].ctypes.data)
    launches = [
        (kind, size, from_sources, channels, 1.0 if is_normalized else white)
        for kind, size, from_sources, channels, is_normalized in layout.launches.tolist()
    ]
    program = Program(layout.made_values, layout.arena_size, launches, Tables(layout.jobs.copy(), *arrays))
    return program, [
        DeviceSample(
            Address(row[0]), bool(row[1]), [SourceWindow(row[at : at + 2], row[at + 2 : at + 6]) for at in (2, 8)]
        )
        for row in rows.tolist()
    ]


@linked()
def _compile(
    drawn: list[Drawn], missing_as: int, full_sources: bool, most_pixels: int
) -> tuple[float, ArenaLayout, Ints2, tuple[Size, Size, Size]]:
    """Each pool comes as its address and its length."""
    samples: list[SampleGraphs] = []
    rows = np.zeros((len(drawn), _COLUMNS), np.int64)
    for place, each in enumerate(drawn):
        sample = _graphs_of(each, missing_as, full_sources, most_pixels)
        hr, lr = sample.blocks
        has_host_part = False
        for graph in sample.graphs:
            has_host_part |= graph.has_host_op
        for column, value in enumerate((address_of(sample), has_host_part, *hr.frames, *hr.box, *lr.frames, *lr.box)):
            rows[place, column] = value
        samples.append(sample)
    origin = drawn[0].scripts[0].origin
    pools = new_pools(origin.extent(1).channels)
    layout = lay_out(samples, origin, pools)
    return origin.pixels.white, layout, rows, tuple((address_of(pool), pool.length) for pool in pools)  # type: ignore[return-value]


def _graphs_of(drawn: Drawn, missing_as: int, full_sources: bool, most_pixels: int) -> SampleGraphs:
    """Each frame of LR has a graph of its own, since a device runs those side by side."""
    parts = parts_of(drawn, 1, missing_as)
    origin = drawn.scripts[0].origin
    graphs: list[Graph] = []
    hr = lr = NO_BLOCK
    for part in range(parts.graphs):
        graphs.append(_walked(graph_of(parts, part), most_pixels))
        hr, lr = widened(hr, graphs[-1], 0), widened(lr, graphs[-1], 1)
    if full_sources:
        hr = SourceWindow((0, max(origin.hr.length, 1)), full_box(origin.hr.size))
    timeline = parts.timeline
    return SampleGraphs(graphs, (hr, lr), (timeline.count(0, timeline.last), timeline.count(1, timeline.last)))


def _walked(graph: Graph, most_pixels: int) -> Graph:
    """Each operation that needs the host, and so all that it is made from, is left to the host."""
    for node in reversed(graph.nodes):
        for each in node.inputs:
            if each is not None:
                each.on_host |= node.on_host
    wanted: Wanted = []
    for port in graph.outputs:
        wanted.append((port.node, full_box(port.node.size)))
    walk(graph, wanted, most_pixels, True)
    for node in graph.nodes:
        if values_of(node) > _MOST_VALUES:
            _refuse(values_of(node))
    return graph


@in_python
def _refuse(count: int) -> None:
    raise ImageError(f"A step needs {count:,} values at once, too many for a batch. Crop before it.")
