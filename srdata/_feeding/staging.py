"""The host's part of a batch that a device degrades: drawing, compiling, and the operations that only the CPU has.

One rule holds for each sample: the CPU computes its graph up to the last such operation, and the device does the rest.
So a sample's values never depend on its batch-mates.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64, WHITE, Floats1
from srdata._base.levels import check_finite
from srdata._base.limits import max_pixels
from srdata._base.notices import Tell
from srdata._cpu.compute import Evaluation, compute
from srdata._cpu.fusing import fuse
from srdata._cpu.image import copy_values
from srdata._cpu.run import SourcePixels, begin, frame_of
from srdata._feeding.delivery import Allocate, Arrays, Delivery, add_fields
from srdata._feeding.inputs import Inputs
from srdata._feeding.pixels import blaming, drawn_rows, fields_of
from srdata._gpu.program import DeviceSample, Program, compile_samples
from srdata._jit.linking import linked
from srdata._jit.memory import address_of, checkpoint, free_since
from srdata._pipeline.rows import Rows, tell_of_layout
from srdata._plan.graph import Graph
from srdata._plan.ledger import Drawn
from srdata._plan.operation import WHOLE, Op
from srdata._plan.ops import Call
from srdata._plan.plan import ledger_of
from srdata._plan.walk import Wanted

# The images of a row of the batch, as from `as_sources`, and where to tell of their values.
ImagesOf = Callable[[int], tuple[Any, Tell | None]]


class Concatenation:
    """Arrays that go end to end. They are copied only once there is a place for them."""

    def __init__(self, parts: list[np.ndarray], dtype: np.dtype) -> None:
        self.parts, self.dtype, self.size = parts, dtype, sum(part.size for part in parts)

    def copy_to(self, place: np.ndarray) -> None:
        end = 0
        for part in self.parts:
            place[end : (end := end + part.size)].reshape(part.shape)[...] = part

    def joined(self, allocate: Allocate) -> "Concatenation":
        """As one array, which keeps no whole picture in memory."""
        place = allocate((self.size,), self.dtype)
        self.copy_to(place)
        return Concatenation([place], self.dtype)


class Staged(NamedTuple):
    """Samples of one pixel format."""

    program: Program
    sources: Concatenation  # in their own dtype, and empty if they are on the device already
    made: Concatenation  # by the CPU, in float32
    places: list[int]  # in the batch
    host_steps: set[str]
    lengths: list[int] | None = None  # if they are clips, the frames of each


class StagedBatch(NamedTuple):
    parts: list[Staged]
    others: Arrays  # the index and the fields, without `lr_up`


def stage_inputs(inputs: Inputs, delivery: Delivery, allocate: Allocate) -> StagedBatch:
    """What `make_pixels` is to the CPU. The windows that go to the device lie in arrays from `allocate`."""
    with drawn_rows(inputs, delivery) as (rows, samples):
        formats = defaultdict(list)
        for place in range(len(rows)):
            formats[rows.pixels(place), rows.length(place) is None].append(place)
        with blaming(inputs, rows, samples):
            parts = [
                stage(rows, places, lambda place: samples[place][1:3], on_device=False) for places in formats.values()
            ]
        others = add_fields(Arrays(), fields_of(inputs, rows, samples), delivery, allocate)
    return StagedBatch([part._replace(sources=part.sources.joined(allocate)) for part in parts], others)


def stage(rows: Rows, places: list[int], images_of: ImagesOf, *, on_device: bool) -> Staged:
    """Of these rows, which have one pixel format. If the images are `on_device`, only the host's part reads them."""
    rows.place = places[0]
    program, frames = compile_samples(rows.space, list(map(rows.drawn, places)), full_sources=on_device)
    windows, host_steps = list[np.ndarray](), set[str]()
    made, made_count = np.empty(program.made_values, FLOAT32), 0
    for sample, grouped in itertools.groupby(frames, lambda frame: frame.sample):
        rows.place, own = places[sample], list(grouped)
        if not on_device:
            windows += _windows(rows, own, *images_of(rows.place))
        if own[0].has_host_part:
            images, tell = images_of(rows.place)
            work = (
                [frame.graph for frame in own],
                rows.drawn(rows.place),
                rows.sources_for(images, tell),
                tell is not None,
            )
            made_count += rows.space.call(_make_on_host, *work, max_pixels(), made[made_count:])
            host_steps.update(rows.space.call(_names_of_host_steps, own[0].graph))
    dtype = FLOAT32 if program.pixels.dtype == FLOAT64 else program.pixels.dtype
    lengths = [length for place in places if (length := rows.length(place))]
    return Staged(
        program, Concatenation(windows, dtype), Concatenation([made], FLOAT32), places, host_steps, lengths or None
    )


def _windows(rows: Rows, frames: list[DeviceSample], images: Any, tell: Any) -> list[np.ndarray]:
    """What the device reads of the present row's sources, checked."""
    pixels = rows.pixels(rows.place)
    levels = pixels.levels
    has_limits = not pixels.is_integer or levels != (pixels.lowest, WHITE[pixels.dtype])
    windows = []
    for frame in frames:
        for image, (top, bottom, left, right) in zip(images, frame.boxes, strict=False):
            if bottom:
                whole = image[frame.number] if image.ndim == 4 else image
                tell_of_layout(whole.shape, tell)
                windows.append(whole[top:bottom, left:right])
                check_finite(windows[-1])
                if has_limits and not levels.black <= windows[-1].min() <= windows[-1].max() <= levels.white:
                    ledger_of(rows.plan(rows.place)).check_values(whole)
    return windows


@linked()
def _names_of_host_steps(graph: Graph) -> list[str]:
    names: list[str] = []
    for node in graph.nodes:
        if node.reach[0] == WHOLE:
            names.append(_name_of(node.op))
    return names


@linked("op")
def _name_of(op: Op) -> str:
    return op.label if isinstance(op, Call) else op.name


@linked()
def _make_on_host(
    graphs: list[Graph], drawn: Drawn, sources: list[SourcePixels], checks_values: bool, most_pixels: int, made: Floats1
) -> int:
    """Write what the device takes over of a sample's frames, one directly after another. Returns how many values."""
    mark, count = checkpoint(), 0
    frames: list[Evaluation] = []
    handed_over: list[Wanted] = []
    for frame, graph in enumerate(graphs):
        wanted: Wanted = []
        for node in graph.nodes:
            if node.on_host and node.box[1] and node.index >= graph.source_count:
                wanted.append((node, node.box))
        fuse(graph)
        checked = drawn.script_of(frame) if checks_values else None
        frames.append(begin(graph, wanted, frame_of(sources, 0, drawn.order[frame], graph), checked, most_pixels))
        handed_over.append(wanted)
    compute(frames)
    for frame, progress in enumerate(frames):
        for part, box in handed_over[frame]:
            image = progress.images[part.index].cut(part.box, box)
            copy_values(image, image._replace(address=address_of(made[count:]), dtype=FLOAT32, stride=4 * image.length))
            count += image.height * image.length
    free_since(mark)
    return count
