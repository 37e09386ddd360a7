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
from srdata._cpu.clips import run_together
from srdata._feeding.delivery import Allocate, Arrays, Delivery, add_fields
from srdata._feeding.inputs import Inputs, Origin
from srdata._feeding.pixels import draw_plans
from srdata._gpu.program import Program, compile_graphs
from srdata._pipeline.pair import check_window
from srdata._plan.geometry import Box
from srdata._plan.graph import Graph, Node
from srdata._plan.lowering import graph_of
from srdata._plan.plan import ClipPlan, Plan, ledger_of


class Windows:
    """Arrays that go end to end. They are copied only once there is a place for them."""

    def __init__(self, parts: list[np.ndarray], dtype: np.dtype) -> None:
        self.parts, self.dtype, self.size = parts, dtype, sum(part.size for part in parts)

    def copy_to(self, place: np.ndarray) -> None:
        end = 0
        for part in self.parts:
            place[end : (end := end + part.size)].reshape(part.shape)[...] = part

    def joined(self, allocate: Allocate) -> "Windows":
        """As one array, which keeps no whole picture in memory."""
        place = allocate((self.size,), self.dtype)
        self.copy_to(place)
        return Windows([place], self.dtype)


class Staged(NamedTuple):
    """Samples of one pixel format."""

    program: Program
    sources: Windows  # in their own dtype, and empty if they are on the device already
    made: Windows  # by the CPU, in float32
    places: list[int]  # in the batch
    host_steps: set[str]
    lengths: list[int] | None = None  # if they are clips, the frames of each


class StagedBatch(NamedTuple):
    parts: list[Staged]
    others: Arrays  # the index and the fields, without `lr_up`


def stage_inputs(inputs: Inputs, delivery: Delivery, allocate: Allocate) -> StagedBatch:
    """What `make_pixels` is to the CPU. The windows that go to the device lie in arrays from `allocate`."""
    owners: list[tuple[list[Any], Origin]] = []
    plans: list[Plan] = []
    rows = []
    formats, origin = defaultdict(list), inputs.origin(0)

    def sources_of(place: int, frame: int, boxes: dict[int, Box]) -> list[np.ndarray]:
        nonlocal origin
        images, origin = owners[place]
        if isinstance(plan := plans[place], ClipPlan):
            images = [clip[plan.order[frame]] for clip in images]
        for number, box in boxes.items():
            check_window(plans[place], images[number], box, origin.tell)
        return images

    try:
        for visit, index in enumerate(inputs.indices.tolist()):
            images, origin = list(inputs.images[visit]), inputs.origin(visit)
            for plan, flat_draws in draw_plans(inputs, visit, origin.tell):
                formats[ledger_of(plan).pixels, type(plan)].append(len(plans))
                owners.append((images, origin))
                plans.append(plan)
                fields = inputs.fields.of(plan, images, None, origin.column, flat_draws) if inputs.fields else None
                rows.append((index, fields))
        parts = [stage(plans, places, sources_of, on_device=False) for places in formats.values()]
    except Exception as error:
        raise origin.blamed(error) from error
    parts = [part._replace(sources=part.sources.joined(allocate)) for part in parts]
    return StagedBatch(parts, add_fields(Arrays(), rows, delivery, allocate))


def stage(
    plans: Sequence[Plan],
    places: list[int],
    sources_of: Callable[[int, int, dict[int, Box]], list[np.ndarray]],
    *,
    on_device: bool,
) -> Staged:
    """`sources_of(place, frame, boxes)` gives the images of a sample's frame, of which those boxes will be read.

    To the device, the frames of a clip are just more samples.
    """
    each = [_graphs_of(plans[place]) for place in places]
    graphs = list(itertools.chain.from_iterable(each))
    owners = [(place, frame) for place, own in zip(places, each, strict=True) for frame in range(len(own))]
    lengths = list(map(len, each)) if isinstance(plans[places[0]], ClipPlan) else None
    program, inputs = compile_graphs(graphs, full_sources=on_device, shares_tables=bool(lengths))

    def read(sample: int, boxes: dict[int, Box]) -> list[np.ndarray]:
        return sources_of(*owners[sample], boxes)

    sources, for_host = [], {}
    for (is_made, sample), wanted in itertools.groupby(inputs, lambda each: (bool(each.node.inputs), each.sample)):
        boxes = {node: box for _, node, box in wanted}
        if is_made:
            for_host[sample] = boxes
        elif not on_device:
            images = read(sample, {node.index: box for node, box in boxes.items()})
            sources += [images[node.index][box[0] : box[1], box[2] : box[3]] for node, box in boxes.items()]
    host_ops = (node.op for graph in graphs if graph.has_host_op for node in graph.nodes if node.op.on_host)
    names, made = {getattr(op, "label", op.name) for op in host_ops}, list[np.ndarray]()
    for _, together in itertools.groupby(for_host, lambda sample: owners[sample][0]):
        work = [(graphs[at], read(at, _read_for(graphs[at], for_host[at])), for_host[at]) for at in together]
        made += itertools.chain.from_iterable(run_together(*zip(*work, strict=True)))
    dtype = FLOAT32 if program.pixels.dtype == FLOAT64 else program.pixels.dtype
    return Staged(program, Windows(sources, dtype), Windows(made, FLOAT32), places, names, lengths)


def _graphs_of(plan: Plan) -> list[Graph]:
    """One for each frame. Frames with one plan share theirs, unless the host is to run it."""
    frames = plan.frames if isinstance(plan, ClipPlan) else (plan,)
    first = graph_of(frames[0], for_device=True)
    if first.has_host_op:
        return [graph_of(frame) for frame in frames]
    return [first if frame is frames[0] else graph_of(frame, for_device=True) for frame in frames]


def _read_for(graph: Graph, wanted: dict[Node, Box]) -> dict[int, Box]:
    return {node.index: box for node, box, _, _ in graph.tasks(wanted) if not node.inputs}
