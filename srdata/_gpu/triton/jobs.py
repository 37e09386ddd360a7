"""The kernel that runs a launch of jobs. It is compiled once for each operation, channel count and type of input."""

from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl

from srdata._gpu import jobs
from srdata._gpu.triton import operations
from srdata._gpu.triton.blur import blocks_for, border, correlate
from srdata._gpu.triton.fields import (
    FIELDS,
    FIRST,
    FULL_HEIGHT,
    HEIGHT,
    IN_TOP,
    TAIL,
    TOP,
    WIDTH,
    field,
    places,
    result_of,
    start_of,
    tail_of,
    weights_of,
)
from srdata._gpu.triton.jpeg import jpeg_blocks
from srdata._gpu.triton.launch import KernelLaunch, traits
from srdata._gpu.triton.operations import MIRROR, REPLICATE
from srdata._gpu.triton.tone import clip, quantize
from srdata._plan import ops
from srdata._tables.colour import luma_weights

_BORDER, _TALL, _WIDE = places(ops.Correlate, "border tall wide")
_CLIP, _QUANTIZE = (tl.constexpr(op.kind) for op in jobs.TAILS)
_VALUES, _SQUARE = tl.constexpr(512), tl.constexpr(jobs.JPEG_GRID**2)  # in a block


@triton.jit
def _with_tail(job, values):
    if field(job, TAIL) == _CLIP:
        values = clip(tail_of(job, values), 0, 0, 0, 0, 0)
    elif field(job, TAIL) == _QUANTIZE:
        values = quantize(tail_of(job, values), 0, 0, 0, 0, 0)
    return values


@triton.jit
def _by_value(job, block, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    width = field(job, WIDTH)
    count = field(job, HEIGHT) * width * CHANNELS
    if block * _VALUES < count:
        place = block * _VALUES + tl.arange(0, _VALUES)
        held = tl.minimum(place, count - 1)  # spare lanes repeat the last value, so that no load needs a mask
        values = VALUES(job, held // CHANNELS // width, held // CHANNELS % width, held % CHANNELS, CHANNELS, COLOURS)
        tl.store(result_of(job) + place, _with_tail(job, values), mask=place < count)


@triton.jit
def _axis(job, axis, CHANNELS: tl.constexpr):
    """The height (0) or the width (1), as `correlate` takes it. Each of the width's fields follows the height's."""
    taps, kind = field(job, _TALL + axis), field(job, _BORDER)
    steps = tl.where(axis == 0, field(job, _WIDE), 1), tl.where(axis == 0, field(job, WIDTH), 1) * CHANNELS
    first, origin, length = (
        field(job, TOP + axis) - taps // 2,
        field(job, IN_TOP + axis),
        field(job, FULL_HEIGHT + axis),
    )
    edges = border(first, origin, length, (kind != REPLICATE).to(tl.int32), (kind != MIRROR).to(tl.int32))
    return field(job, HEIGHT + axis), taps, field(job, FIRST + 1 + axis), steps[0], steps[1], edges


@triton.jit
def _correlate(job, block, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    axis = (field(job, _WIDE) > 1).to(tl.int32)  # along the rows, which is the CPU's order, unless they have one tap
    along, other = _axis(job, axis, CHANNELS), _axis(job, 1 - axis, CHANNELS)
    image, result = start_of(job, FIRST), result_of(job)
    correlate(image, weights_of(job), result, block, along, other, axis == 0, job, _with_tail, CHANNELS)


@triton.jit
def _by_square(job, block, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    if block * _SQUARE < field(job, HEIGHT) * field(job, WIDTH) * CHANNELS:
        values, place = jpeg_blocks(job, block * _SQUARE, COLOURS == 3, _SQUARE)
        tl.store(result_of(job) + place, values)


@triton.jit(do_not_specialize=["start", "blocks"])
def _run(
    arena,
    first,
    second,
    third,
    table,
    integers,
    doubles,
    floats,
    white,
    start,
    blocks,
    FILL: tl.constexpr,
    VALUES: tl.constexpr,
    CHANNELS: tl.constexpr,
    COLOURS: tl.constexpr,
):
    """Every job gets `blocks` programs, enough for the largest. In each, FILL computes a block of the result."""
    row = table + (start + tl.program_id(0) // blocks) * FIELDS
    job = row, arena, integers, doubles, floats, white, (first, second, third)
    FILL(job, tl.program_id(0) % blocks, VALUES, CHANNELS, COLOURS)


def job_launches(launches: list[jobs.Launch]) -> Iterator[KernelLaunch]:
    """For all launches of a batch, since what they share is most of the host's work."""
    work = launches[0].work
    shared = traits(work.arena, work.sources, *work.tables)
    shapes = {
        count: {"CHANNELS": count, "COLOURS": len(luma_weights(count))}
        for count in {each.channels for each in launches}
    }

    channels = np.repeat([launch.channels for launch in launches], [launch.size for launch in launches])
    heights, widths, wide = work.rows[launches[0].start :][: len(channels), [jobs.HEIGHT, jobs.WIDTH, _WIDE.value]].T
    slides = np.where(wide > 1, blocks_for(widths, heights, channels), blocks_for(heights, widths, channels))
    spans = [end for launch in launches for end in (launch.start, launch.start + launch.size)]
    spans = [end - spans[0] for end in spans]
    most = np.maximum.reduceat(np.c_[[heights * widths * channels, slides], [0, 0]], spans, axis=1)[:, ::2]
    for launch, (values, blocks) in zip(launches, most.T.tolist(), strict=True):
        if launch.op is ops.Correlate:
            fill = {"FILL": _correlate, "VALUES": None}
        elif launch.op is ops.JpegBlocks:
            fill, blocks = {"FILL": _by_square, "VALUES": None}, values // _SQUARE.value
        else:
            fill = {"FILL": _by_value, "VALUES": getattr(operations, launch.op.name)}
            blocks = -(-values // _VALUES.value)
        arguments = work.arena, *launch.inputs, *work.tables, float(launch.white), launch.start, blocks
        variant = launch.op.kind, launch.from_sources, launch.channels, shared
        yield KernelLaunch(_run, blocks * launch.size, arguments, fill | shapes[launch.channels], variant, 4, False)
