"""Turning a batch of graphs into jobs. It needs no pixels and no device, so DataLoader workers can do it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._gpu.jobs import Tables
from srdata._gpu.layout import lay_out
from srdata._plan import walk
from srdata._plan.geometry import Box, Size, full_box
from srdata._plan.graph import Graph, Node, as_table
from srdata._plan.ops import GIVEN, ExactPass
from srdata._plan.pixels import PixelFormat
from srdata._tables import jpeg
from srdata._tables.colour import luma_weights

_MOST_VALUES = 2**30  # offsets within one image are 32-bit


class Program(NamedTuple):
    """The arena holds the inputs that the host has made, then every HR result, every LR result, and working space."""

    pixels: PixelFormat
    made_values: int
    hr_sizes: list[Size]
    lr_sizes: list[Size]
    arena_size: int
    launches: list[tuple[int, int, int]]  # a kind of operation, how many jobs it takes next, and their `from_sources`
    tables: Tables


class Input(NamedTuple):
    """Part of a source, or of what the host has made of one."""

    sample: int
    node: Node
    box: Box


def compile_graphs(
    graphs: Sequence[Graph], *, full_sources: bool, shares_tables: bool = False
) -> tuple[Program, list[Input]]:
    """The program for graphs of one pixel format, and its inputs: first those that are sources.

    Without `full_sources`, it takes only what the graphs read of them. With `shares_tables`, equal tables are
    stored once, which pays for the frames of a clip.
    """
    pixels, nodes = graphs[0].pixels, [node for graph in graphs for node in graph.nodes]
    table = as_table(bytearray().join([graph.rows_for_device() for graph in graphs]))
    firsts = list(itertools.accumulate((len(graph.nodes) for graph in graphs), initial=0))
    outputs = [first + graph.hr.index for first, graph in zip(firsts, graphs, strict=False)]
    outputs += [first + graph.lr.index for first, graph in zip(firsts, graphs, strict=False)]
    found, largest = walk.walk(table, {index: full_box(nodes[index].size) for index in outputs})
    graphs[int(np.searchsorted(firsts, largest, "right")) - 1].check_growth(found[largest].tolist())
    is_given, is_source = table[:, walk.FORM] == GIVEN, table[:, walk.INPUTS] == 0
    if full_sources:
        found[is_source, :4:2], found[is_source, 1:4:2] = 0, table[is_source, walk.HEIGHT : walk.WIDTH + 1]
    counts = (found[:, 1] - found[:, 0]) * (found[:, 3] - found[:, 2]) * pixels.channels
    if counts.max() > _MOST_VALUES:
        raise ImageError(f"A step needs {counts.max():,} values at once, too many for a batch. Crop before it.")

    given = np.concatenate([np.flatnonzero(kind & (counts > 0)) for kind in (is_source, is_given & ~is_source)])
    samples = (np.searchsorted(firsts, given, "right") - 1).tolist()
    inputs = [
        Input(s, nodes[at], tuple(box))
        for s, at, box in zip(samples, given.tolist(), found[given, :4].tolist(), strict=True)
    ]
    computed = np.flatnonzero(~is_given & (counts > 0))
    places, pools = _pools(
        [nodes[index] for index in computed.tolist()], found[computed], pixels.channels, shares_tables
    )
    jobs, launches, arena_size = lay_out(
        table, found, np.array(firsts), given, np.array(outputs), places, pools.jobs, pixels.channels
    )
    sizes = [graph.hr.size for graph in graphs], [graph.lr.size for graph in graphs]
    made = int(counts[is_given & ~is_source].sum())
    return Program(pixels, made, *sizes, arena_size, launches, pools._replace(jobs=jobs)), inputs


def _pools(nodes: list[Node], found: np.ndarray, channels: int, shares_tables: bool) -> tuple[np.ndarray, Tables]:
    """For each node, the fields from FLOATS to TAPS; and the pools, with the operations' numbers in place of jobs."""
    ops, fields = [node.op for node in nodes], np.zeros((len(nodes), 4), np.int64)
    own = [luma_weights(channels).tolist(), *[op.numbers(op) for op in ops]]
    numbers = np.fromiter(itertools.chain.from_iterable(own), np.float64)
    fields[:, 0] = _ends(own)[:-1]

    owners = [at for at, op in enumerate(ops) if op.has_tables]
    made = [ops[at].tables(row[:4], row[4:8]) for at, row in zip(owners, found[owners].tolist(), strict=True)]
    integers = {at: table for at, (table, _) in zip(owners, made, strict=True) if table is not None}
    weights = {at: table for at, (_, table) in zip(owners, made, strict=True) if table is not None}
    fields[list(weights), 3] = [table.shape[1] for table in weights.values()]

    def pool(head: np.ndarray, tables: dict[int, np.ndarray], field: int) -> np.ndarray:
        parts = [head, *[table.ravel() for table in tables.values()]]
        places: Any = slice(-1)
        if shares_tables:
            known: dict[bytes, tuple[int, np.ndarray]] = {}
            places = [known.setdefault(part.tobytes(), (len(known), part))[0] for part in parts[1:]]
            parts = [head, *(part for _, part in known.values())]
        fields[list(tables), field] = _ends(parts)[places]
        return np.concatenate(parts)

    doubles = {at: weights.pop(at) for at in owners if ops[at].kind == ExactPass.kind}
    pools = (
        pool(jpeg.DCT.ravel(), integers, 1),
        pool(np.zeros(1), doubles, 2),
        pool(numbers.astype(FLOAT32), weights, 2),
    )
    return fields, Tables(numbers, *pools)  # the pool of doubles is never empty, since a kernel needs a real address


def _ends(parts: Sequence[Any]) -> np.ndarray:
    return np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
