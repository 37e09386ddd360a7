"""The kernel that runs a launch of jobs. It is compiled once for each operation and channel count."""

import triton
import triton.language as tl

from srdata._gpu import jobs
from srdata._gpu.triton import operations
from srdata._gpu.triton.fields import (
    FIELDS,
    FIRST,
    HEIGHT,
    OUT,
    WIDTH,
    field,
    places,
    start_of,
    weights_of,
)
from srdata._gpu.triton.filter import LANES, correlate, correlate_blocks
from srdata._gpu.triton.jpeg import jpeg_blocks
from srdata._gpu.triton.launch import KernelLaunch
from srdata._plan import ops
from srdata._tables.colour import luma_weights

_TALL, _WIDE = places(ops.Correlate, "tall wide")


@triton.jit
def _by_value(job, start, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr, BLOCK: tl.constexpr):
    width = field(job, WIDTH)
    count = field(job, HEIGHT) * width * CHANNELS
    if start < count:
        place = start + tl.arange(0, BLOCK)
        held = tl.minimum(place, count - 1)  # spare lanes repeat the last value, so that no load needs a mask
        values = VALUES(job, held // CHANNELS // width, held // CHANNELS % width, held % CHANNELS, CHANNELS, COLOURS)
        tl.store(start_of(job, OUT) + place, values, mask=place < count)


@triton.jit
def _correlate(job, start, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr, BLOCK: tl.constexpr):
    image, down, result = start_of(job, FIRST), field(job, FIRST + 1), start_of(job, OUT)
    tall, wide, height, length = field(job, _TALL), field(job, _WIDE), field(job, HEIGHT), field(job, WIDTH) * CHANNELS
    correlate(image, down, CHANNELS, weights_of(job), tall, wide, result, height, length, start, BLOCK)


@triton.jit
def _by_block(job, start, VALUES: tl.constexpr, CHANNELS: tl.constexpr, COLOURS: tl.constexpr, BLOCK: tl.constexpr):
    if start < field(job, HEIGHT) * field(job, WIDTH) * CHANNELS:
        values, place = jpeg_blocks(job, start, COLOURS == 3, BLOCK)
        tl.store(start_of(job, OUT) + place, values)


@triton.jit(do_not_specialize=["blocks"])
def _run(
    arena,
    table,
    integers,
    doubles,
    floats,
    white,
    blocks,
    FILL: tl.constexpr,
    VALUES: tl.constexpr,
    CHANNELS: tl.constexpr,
    COLOURS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Every job gets `blocks` programs, enough for the largest. In each, FILL computes a block of the result."""
    job = table + tl.program_id(0) // blocks * FIELDS, arena, integers, doubles, floats, white
    FILL(job, tl.program_id(0) % blocks * BLOCK, VALUES, CHANNELS, COLOURS, BLOCK)


def job_launch(launch: jobs.Launch) -> KernelLaunch:
    op, table, rows, arena, tables, pixels = launch
    heights, lengths = rows[:, jobs.HEIGHT], rows[:, jobs.WIDTH] * pixels.channels
    if op is ops.Correlate:
        fill, block, blocks = _correlate, LANES, correlate_blocks(int(heights.max()), int(lengths.max()))
    else:
        fill, block = (_by_block, jobs.JPEG_GRID**2) if op is ops.JpegBlocks else (_by_value, 512)
        blocks = triton.cdiv(int((heights * lengths).max()), block)
    constants = {"FILL": fill, "VALUES": getattr(operations, op.name) if fill is _by_value else None}
    constants |= {"CHANNELS": pixels.channels, "COLOURS": len(luma_weights(pixels.channels)), "BLOCK": block}
    return KernelLaunch(
        _run, (blocks * len(rows),), (arena, table, *tables[1:], float(pixels.white), blocks), constants
    )
