"""The kernel that runs a launch of jobs. It is compiled once for each kind and channel count."""

import triton
import triton.language as tl

from srdata._filters.borders import EXTENSIONS
from srdata._filters.colour import luma_weights
from srdata._filters.taps import HALF_UP
from srdata.torch._batch import jobs
from srdata.torch._batch.jobs import Kind, Launch
from srdata.torch._triton import jpeg, noise
from srdata.torch._triton.fields import (
    EXTRA,
    FIELDS,
    HEIGHT,
    IN,
    NUMBERS,
    OUT,
    WIDTH,
    extra,
    field,
    limit,
    luma,
    read,
)
from srdata.torch._triton.filter import LANES, correlate, correlate_blocks
from srdata.torch._triton.launch import KernelLaunch

_MIRROR, _REPLICATE = (tl.constexpr(EXTENSIONS.index(name)) for name in ("mirror", "replicate"))
_EXCESS = tl.constexpr(HALF_UP - 0.5)


@triton.jit
def _fold(index, length, border):
    mirror = (border == _MIRROR).to(tl.int32)
    period = tl.maximum(2 * (length - mirror), 1)
    turn = tl.where(index < 0, mirror - 1 - index, index) % period
    reflected = tl.minimum(turn, period - 1 + mirror - turn)
    return tl.where(border == _REPLICATE, limit(index, 0, length - 1), reflected)


@triton.jit
def _extend(arena, job, y, x, channel):
    y = _fold(y + extra(job, 0), extra(job, 2), extra(job, 6)) - extra(job, 4)
    x = _fold(x + extra(job, 1), extra(job, 3), extra(job, 6)) - extra(job, 5)
    return read(arena, job, IN, y, x, channel)


@triton.jit
def _sum(arena, integers, weights, job, y, x, channel):
    axis, count = extra(job, 0), extra(job, 1)
    output = tl.where(axis == 1, x, y)
    first = tl.load(integers + extra(job, 2) + output).to(tl.int32) - extra(job, 3)
    y, x = tl.where(axis == 1, y, first), tl.where(axis == 1, first, x)
    total = tl.zeros(y.shape, weights.dtype.element_ty)
    for tap in range(count):
        value = read(arena, job, IN, y + tap * (1 - axis), x + tap * axis, channel)
        total += value.to(total.dtype) * tl.load(weights + output * count + tap)
    return total


@triton.jit
def _correlate(arena, job, numbers, start, CHANNELS: tl.constexpr, BLOCK: tl.constexpr):
    image, result = arena + tl.load(job + IN), arena + tl.load(job + OUT)
    tall, wide, height, length = extra(job, 0), extra(job, 1), field(job, HEIGHT), field(job, WIDTH) * CHANNELS
    correlate(image, field(job, IN + 1), CHANNELS, numbers, tall, wide, result, height, length, start, BLOCK)


@triton.jit
def _quantize(value, job, numbers, white):
    levels = tl.load(numbers + 1)
    level = tl.floor(limit(value * tl.load(numbers), 0.0, levels) + 0.5)
    value = tl.div_rn(level, levels) * white
    return tl.where(extra(job, 0) == 1, tl.floor(value + 0.5), value)


@triton.jit
def _tone(arena, floats, job, numbers, y, x, channel, white, COLOURS: tl.constexpr):
    saturation, gamma = tl.load(numbers), tl.load(numbers + 3)
    value = read(arena, job, IN, y, x, channel)
    if saturation != 1:
        gray = luma(arena, floats, job, y, x, COLOURS)
        value = tl.where(channel < COLOURS, gray + saturation * (value - gray), value)
    value = limit(value * tl.load(numbers + 1) + tl.load(numbers + 2), 0.0, white)
    if gamma != 1:
        value = tl.where(value > 0, tl.exp2(gamma * tl.log2(tl.maximum(value / white, 1e-37))) * white, 0.0)
    return value


@triton.jit
def _boost_edges(arena, job, numbers, y, x, channel, white):
    value = read(arena, job, IN, y, x, channel)
    boosted = limit(value + tl.load(numbers) * (value - read(arena, job, EXTRA, y, x, channel)), 0.0, white)
    return value + read(arena, job, EXTRA + 3, y, x, channel) * (boosted - value)


@triton.jit
def _swap_chroma(arena, floats, job, y, x, channel, white):
    detail = tl.zeros(y.shape, tl.float32)
    for colour in tl.static_range(3):
        detail += (read(arena, job, IN, y, x, colour) - read(arena, job, EXTRA, y, x, colour)) * tl.load(
            floats + colour
        )
    swapped = limit(read(arena, job, EXTRA, y, x, channel) + detail, 0.0, white)
    return tl.where(channel < 3, swapped, read(arena, job, IN, y, x, channel))


@triton.jit
def _premultiply(arena, job, y, x, channel, white, ALPHA: tl.constexpr):
    value = read(arena, job, IN, y, x, channel)
    colour = value * tl.div_rn(read(arena, job, IN, y, x, ALPHA), white)
    return tl.where(channel < ALPHA, tl.where(extra(job, 0) == 1, tl.floor(colour + 0.5), colour), value)


@triton.jit
def _unpremultiply(arena, job, numbers, y, x, channel, white, ALPHA: tl.constexpr):
    share, bias = tl.div_rn(read(arena, job, IN, y, x, ALPHA), white), tl.load(numbers)
    share = tl.where((share > 0) & (channel < ALPHA), share, 1.0)
    value = limit(tl.div_rn(read(arena, job, IN, y, x, channel), share), 0.0, white)
    return tl.where(bias > 0, tl.floor(value + bias), value)


@triton.jit
def _keep_alpha(arena, job, y, x, channel, ALPHA: tl.constexpr):
    alpha = read(arena, job, EXTRA, y, x, ALPHA)
    return tl.where(channel < ALPHA, tl.where(alpha > 0, read(arena, job, IN, y, x, channel), 0.0), alpha)


@triton.jit(do_not_specialize=["blocks"])
def _run(
    arena,
    table,
    integers,
    doubles,
    floats,
    white,
    blocks,
    KIND: tl.constexpr,
    CHANNELS: tl.constexpr,
    COLOURS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Every job gets `blocks` programs, enough for the largest. Most kinds compute BLOCK values in each."""
    job = table + tl.program_id(0) // blocks * FIELDS
    start = tl.program_id(0) % blocks * BLOCK
    width = field(job, WIDTH)
    count = field(job, HEIGHT) * width * CHANNELS
    numbers = floats + field(job, NUMBERS)
    if KIND == "CORRELATE":
        _correlate(arena, job, numbers, start, CHANNELS, BLOCK)
    elif start < count:
        place = start + tl.arange(0, BLOCK)
        held = tl.minimum(place, count - 1)  # spare lanes repeat the last value, so that no load needs a mask
        y, x, channel = held // CHANNELS // width, held // CHANNELS % width, held % CHANNELS
        if KIND == "EXTEND":
            value = _extend(arena, job, y, x, channel)
        elif KIND == "SUM":
            value = _sum(arena, integers, numbers, job, y, x, channel)
        elif KIND == "EXACT_SUM":
            total = _sum(arena, integers, doubles + field(job, NUMBERS), job, y, x, channel)
            rounded = limit(tl.floor(total + 0.5 + _EXCESS).to(tl.float32), 0.0, white)
            value = tl.where(extra(job, 4) == 1, rounded, total.to(tl.float32))
        elif KIND == "NORMAL":
            value = noise.normal(arena, job, numbers, y, x, channel, CHANNELS)
        elif KIND == "POISSON":
            value = noise.poisson(arena, floats, job, numbers, y, x, channel, CHANNELS, COLOURS)
        elif KIND == "IMPULSE":
            value = noise.impulse(arena, job, numbers, y, x, channel, white, CHANNELS)
        elif KIND == "QUANTIZE":
            value = _quantize(read(arena, job, IN, y, x, channel), job, numbers, white)
        elif KIND == "TONE":
            value = _tone(arena, floats, job, numbers, y, x, channel, white, COLOURS)
        elif KIND == "MARK_EDGES":
            detail = read(arena, job, IN, y, x, channel) - read(arena, job, EXTRA, y, x, channel)
            value = tl.where(tl.abs(detail) > tl.load(numbers), 1.0, 0.0)
        elif KIND == "BOOST_EDGES":
            value = _boost_edges(arena, job, numbers, y, x, channel, white)
        elif KIND == "SWAP_CHROMA":
            value = _swap_chroma(arena, floats, job, y, x, channel, white)
        elif KIND == "OFFSET":
            value = read(arena, job, IN, y, x, channel) + tl.load(numbers)
        elif KIND == "PREMULTIPLY":
            value = _premultiply(arena, job, y, x, channel, white, CHANNELS - 1)
        elif KIND == "UNPREMULTIPLY":
            value = _unpremultiply(arena, job, numbers, y, x, channel, white, CHANNELS - 1)
        elif KIND == "KEEP_ALPHA":
            value = _keep_alpha(arena, job, y, x, channel, CHANNELS - 1)
        elif KIND == "JPEG_BLOCKS":
            value, place = jpeg.blocks(arena, integers, job, numbers, start, COLOURS == 3, BLOCK)
        else:
            tl.static_assert(KIND == "JPEG_PIXELS")
            value = jpeg.pixels(arena, job, numbers, y, x, channel, white, COLOURS == 3)
        tl.store(arena + tl.load(job + OUT) + place, value, mask=place < count)


def job_launch(launch: Launch) -> KernelLaunch:
    kind, table, rows, arena, tables, pixels = launch
    channels, white = pixels.channels, pixels.white
    heights, lengths = rows[:, jobs.HEIGHT], rows[:, jobs.WIDTH] * channels
    if kind is Kind.CORRELATE:
        block, blocks = LANES, correlate_blocks(int(heights.max()), int(lengths.max()))
    else:
        block = jobs.JPEG_GRID**2 if kind is Kind.JPEG_BLOCKS else 512
        blocks = triton.cdiv(int((heights * lengths).max()), block)
    constants = {"KIND": kind.name, "CHANNELS": channels, "COLOURS": len(luma_weights(channels)), "BLOCK": block}
    return KernelLaunch(_run, (blocks * len(rows),), (arena, table, *tables[1:], float(white), blocks), constants)
