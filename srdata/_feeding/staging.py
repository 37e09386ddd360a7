"""The host's part of a batch that a device degrades: drawing, compiling, and the operations that only the CPU has.

One rule holds for each sample: the CPU computes its graph up to the last such operation, and the device does the rest.
So a sample's values never depend on its batch-mates.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._base.telling import Tell
from srdata._cpu.run import run_tasks
from srdata._feeding.feed import Feed, with_flat_draws
from srdata._feeding.sampler import Key
from srdata._feeding.samples import fields_in_planes, named_error
from srdata._gpu.program import Program, compile_graphs
from srdata._pipeline.pair import check_window
from srdata._plan.geometry import Box
from srdata._plan.graph import Graph, Node
from srdata._plan.lowering import graph_of
from srdata._plan.plan import Plan, ledger_of


class Windows:
    """Arrays that go end to end. They are copied only once there is a place for them, such as pinned memory."""

    def __init__(self, parts: list[np.ndarray], dtype: np.dtype) -> None:
        self.parts, self.dtype, self.size = parts, dtype, sum(part.size for part in parts)

    def copy_to(self, place: np.ndarray) -> None:
        end = 0
        for part in self.parts:
            place[end : (end := end + part.size)].reshape(part.shape)[...] = part


class Staged(NamedTuple):
    """Samples of one pixel format."""

    program: Program
    sources: Windows  # in their own dtype, and empty if they are on the device already
    made: Windows  # by the CPU, in float32
    places: list[int]  # in the batch
    host_steps: set[str]


Row = tuple[int, dict[str, Any] | None]  # a sample's index, and its fields


def stage_keys(feed: Feed, keys: list[Key]) -> tuple[list[Staged], list[Row]]:
    """A batch of a source."""
    items: list[tuple[Key, list[np.ndarray], Tell]] = []
    plans: list[Plan] = []
    rows: list[Row] = []
    formats, blamed = defaultdict(list), keys[0]

    def sources_of(place: int, boxes: dict[int, Box]) -> list[np.ndarray]:
        nonlocal blamed
        blamed, images, tell = items[place]
        for number, box in boxes.items():
            check_window(plans[place], images[number], box, tell)
        return images

    try:
        for blamed in keys:
            images, drawn, tell, column = feed.read(blamed)
            for plan, flat in drawn:
                formats[ledger_of(plan).pixels].append(len(plans))
                items.append((blamed, images, tell))
                plans.append(plan)
                fields = feed.fields.of(plan, images, None, with_flat_draws(column, flat)) if feed.fields else None
                rows.append((blamed.index, fields_in_planes(fields)))
        return [stage(plans, places, sources_of, on_device=False) for places in formats.values()], rows
    except Exception as error:
        raise named_error(error, feed.name(blamed), *blamed) from error


def stage(
    plans: Sequence[Plan],
    places: list[int],
    sources_of: Callable[[int, dict[int, Box]], list[np.ndarray]],
    *,
    on_device: bool,
) -> Staged:
    """`sources_of(place, boxes)` gives a sample's images, of which those boxes will be read."""
    graphs = [graph_of(plans[place], for_device=True) for place in places]
    graphs = [
        graph_of(plans[place]) if graph.has_host_op else graph for place, graph in zip(places, graphs, strict=True)
    ]
    program, inputs = compile_graphs(graphs, full_sources=on_device)
    sources, made = [], []
    for (is_made, sample), wanted in itertools.groupby(inputs, lambda each: (bool(each.node.inputs), each.sample)):
        boxes = {node: box for _, node, box in wanted}
        if is_made:
            made += _made_on_host(graphs[sample], boxes, lambda read: sources_of(places[sample], read))  # noqa: B023
        elif not on_device:
            images = sources_of(places[sample], {node.index: box for node, box in boxes.items()})
            sources += [images[node.index][box[0] : box[1], box[2] : box[3]] for node, box in boxes.items()]
    host_ops = (node.op for graph in graphs if graph.has_host_op for node in graph.nodes if node.op.on_host)
    dtype = FLOAT32 if program.pixels.dtype == FLOAT64 else program.pixels.dtype
    names = {getattr(op, "label", op.name) for op in host_ops}
    return Staged(program, Windows(sources, dtype), Windows(made, FLOAT32), places, names)


def _made_on_host(
    graph: Graph, wanted: dict[Node, Box], sources_of: Callable[[dict[int, Box]], list[np.ndarray]]
) -> list[np.ndarray]:
    tasks = graph.tasks(wanted)
    sources = sources_of({node.index: box for node, box, _, _ in tasks if not node.inputs})
    return list(run_tasks(graph, tasks, sources, wanted).values())
