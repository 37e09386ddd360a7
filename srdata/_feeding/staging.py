"""The host's part of a batch that a device degrades: drawing, compiling, and the operations that only the CPU has.

One rule holds for each sample: the CPU computes its graph up to the last such operation, and the device does the rest.
So a sample's values never depend on its batch-mates.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, WHITE, Floats1
from srdata._base.frames import Frames, Pixels
from srdata._base.limits import max_pixels
from srdata._base.nodata import is_masked, valid_values, with_nans
from srdata._base.notices import Tell
from srdata._cpu.compute import Evaluation, compute
from srdata._cpu.delivery import Form
from srdata._cpu.fusing import fuse
from srdata._cpu.image import copy_values
from srdata._cpu.run import SampleSources, begin, missing_as, with_blocks_read
from srdata._cpu.sources import SourcePixels, refuse_values
from srdata._feeding.delivery import ROLES, Allocate, Arrays, Delivery, Shape, add_fields
from srdata._feeding.inputs import Inputs
from srdata._feeding.pixels import blaming, drawn_rows, fields_of
from srdata._gpu.layout import SampleGraphs
from srdata._gpu.program import DeviceSample, Program, compile_samples
from srdata._jit.linking import linked
from srdata._jit.memory import address_of, checkpoint, free_since
from srdata._jit.transfer import Flat
from srdata._pipeline.rows import Rows, tell_of_layout
from srdata._plan.geometry import full_box
from srdata._plan.graph import Graph
from srdata._plan.operation import WHOLE, Op
from srdata._plan.ops import Call
from srdata._plan.pixels import PixelFormat
from srdata._plan.plan import ledger_of
from srdata._plan.script import Drawn
from srdata._plan.walk import NO_BLOCK, Wanted, walk, widened

# The images of a row of the batch, as from `as_sources`, and where to tell of their values.
ImagesOf = Callable[[int], tuple[Any, Tell | None]]


class Concatenation:
    """Arrays that go end to end. They are copied only once there is a place for them."""

    def __init__(self, parts: list[np.ndarray], dtype: np.dtype) -> None:
        self.parts = parts
        self.dtype = dtype
        self.size = sum(part.size for part in parts)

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
    """Samples whose sources have one pixel format, as do their results."""

    program: Program
    sources: Concatenation  # in their own dtype, and empty if they are on the device already
    made: Concatenation  # by the CPU, in float32
    places: list[int]  # in the batch
    host_steps: set[str]
    pixels: PixelFormat  # of the results
    shapes: dict[str, list[Shape]]  # of each HR and of each LR
    has_missing: bool


class StagedBatch(NamedTuple):
    parts: list[Staged]
    others: Arrays  # the index and the fields, without `lr_up`


def stage_inputs(inputs: Inputs, delivery: Delivery, allocate: Allocate) -> StagedBatch:
    """What `make_pixels` is to the CPU. The windows that go to the device lie in arrays from `allocate`."""
    with drawn_rows(inputs, delivery) as (rows, samples):
        formats = defaultdict(list)
        for place in range(len(rows)):
            origin = rows.origin(place)
            formats[origin.pixels, origin.extent(1).channels, rows.pixels(place)].append(place)
        with blaming(inputs, rows, samples):
            parts = [
                stage(rows, places, lambda place: samples[place][1:3], delivery.form, on_device=False)
                for places in formats.values()
            ]
        others = add_fields(Arrays(), fields_of(inputs, rows, samples), delivery, allocate)
    return StagedBatch([part._replace(sources=part.sources.joined(allocate)) for part in parts], others)


def stage(rows: Rows, places: list[int], images_of: ImagesOf, form: Form, *, on_device: bool) -> Staged:
    """Of these rows, which have one format. If the images are `on_device`, only the host's part reads them."""
    rows.place = places[0]
    pixels = rows.origin(places[0]).pixels
    weighs = [rows.has_missing(place) for place in places] if on_device else [False] * len(places)
    while True:
        drawn = list(map(rows.drawn, places))
        program, samples = compile_samples(rows.space, drawn, missing_as(form), full_sources=on_device)
        windows = list[np.ndarray]()
        host_steps = set[str]()
        made = np.empty(program.made_values, FLOAT32)
        made_count = 0
        is_done = True
        for at, (rows.place, sample) in enumerate(zip(places, samples, strict=True)):
            is_lacking = not on_device and _add_windows(rows, sample, *images_of(rows.place), windows)
            if sample.has_host_part:
                count = _run_host_part(rows, sample, *images_of(rows.place), made[made_count:])
                is_lacking |= count < 0
                made_count += max(count, 0)
                host_steps.update(rows.space.call(_names_of_host_steps, sample.graphs))
            if is_lacking and not weighs[at]:  # its graphs have to be made again
                rows.expect_missing(rows.place)
                weighs[at], is_done = True, False
        if is_done:
            break
    is_float = not pixels.is_integer or any(window.dtype != pixels.dtype for window in windows)
    shapes = {role: [each[place] for place in places] for role, each in zip(ROLES, rows.shapes(), strict=True)}
    sources = Concatenation(windows, FLOAT32 if is_float else pixels.dtype)
    result = rows.pixels(places[0])
    return Staged(program, sources, Concatenation([made], FLOAT32), places, host_steps, result, shapes, any(weighs))


def _add_windows(rows: Rows, sample: DeviceSample, images: Any, tell: Tell | None, windows: list[np.ndarray]) -> bool:
    """Add what the device reads of the present row's sources, checked. Returns whether that holds no-data."""
    pixels = rows.origin(rows.place).pixels
    first = len(windows)
    tell_of_layout(images[0].shape, tell)
    for image, block in zip(images, sample.blocks, strict=False):
        frames, *window = block.slices
        if type(image) is Frames:
            windows += [image[number][tuple(window)] for number in range(*block.frames)]
        elif frames.stop:
            windows.append(image[block.slices] if image.ndim == 4 else image[tuple(window)])
    black, white = pixels.levels
    is_plain = pixels.is_integer and pixels.nodata is None and (black, white) == (pixels.lowest, WHITE[pixels.dtype])
    is_lacking = False
    for place, pixels_read in enumerate(windows[first:], first):
        if is_masked(pixels_read):
            windows[place] = with_nans(pixels_read)
        elif is_plain:
            continue
        values = valid_values(pixels_read, pixels.nodata)
        is_lacking |= values.size < pixels_read.size
        low, high = (values.min(), values.max()) if values.size else (black, white)
        if np.isinf([low, high]).any() or (is_lacking and pixels.has_alpha):
            refuse_values(has_alpha=is_lacking and pixels.has_alpha)
        if low < black or high > white:
            for image in images:
                ledger_of(rows.plan(rows.place)).check_values(image)
    return is_lacking


def _run_host_part(
    rows: Rows, sample: DeviceSample, images: Sequence[Pixels], tell: Tell | None, made: np.ndarray
) -> int:
    listed = Flat()
    first = rows.list_sources(images, tell, listed)
    work = sample.graphs, rows.drawn(rows.place), listed, first, tell is not None
    return int(rows.space.call(_make_on_host, *work, max_pixels(), made))


@linked()
def _names_of_host_steps(sample: SampleGraphs) -> list[str]:
    names: list[str] = []
    for node in sample.graphs[0].nodes:
        if node.reach[0] == WHOLE:
            names.append(_name_of(node.op))
    return names


@linked("op")
def _name_of(op: Op) -> str:
    return op.label if isinstance(op, Call) else op.name


@linked()
def _make_on_host(
    sample: SampleGraphs,
    drawn: Drawn,
    listed: list[SourcePixels],
    first: tuple[int, int],
    checks_values: bool,
    most_pixels: int,
    made: Floats1,
) -> int:
    """Write what the device takes over of a sample's frames, one directly after another.

    Returns how many values; or -1 if it has met no-data that the graphs do not weigh.
    """
    mark = checkpoint()
    count = 0
    handed_over: list[Wanted] = []
    for graph in sample.graphs:
        wanted: Wanted = []
        for node in graph.nodes:
            if node.on_host and node.box[1] and not node.is_source:
                wanted.append((node, node.box))
        handed_over.append(wanted)
    sources = SampleSources(listed, first, drawn.scripts[0], checks_values)
    blocks = NO_BLOCK, NO_BLOCK
    for part, graph in enumerate(sample.graphs):
        fuse(graph)
        walk(graph, _with_stream(graph, handed_over[part]), most_pixels, False)
        blocks = widened(blocks[0], graph, 0), widened(blocks[1], graph, 1)
    sources = with_blocks_read(sources, blocks)
    frames: list[Evaluation] = []
    for part, graph in enumerate(sample.graphs):
        evaluation = begin(graph, _with_stream(graph, handed_over[part]), sources, most_pixels)
        if evaluation is None:
            return -1
        frames.append(evaluation)
    compute(frames)
    for part, evaluation in enumerate(frames):
        for node, box in handed_over[part]:
            image = evaluation.images[node.index].cut(node.box, box)
            copy_values(image, image._replace(address=address_of(made[count:]), dtype=FLOAT32, stride=4 * image.length))
            count += image.height * image.length
    free_since(mark)
    return count


def _with_stream(graph: Graph, wanted: Wanted) -> Wanted:
    """Other frames depend on this one's, even where the device takes nothing of it."""
    more = list(wanted)
    if graph.stream is not None:
        more.append((graph.stream, full_box(graph.stream.size)))
    return more
