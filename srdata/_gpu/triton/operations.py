"""Each operation as a Triton function, under its name. It gives the values at (y, x, channel) of a job's result."""

import triton
import triton.language as tl

from srdata._gpu.triton.burst import affine  # noqa: F401
from srdata._gpu.triton.fields import (
    FIRST,
    FULL_HEIGHT,
    FULL_WIDTH,
    IN_LEFT,
    IN_TOP,
    LEFT,
    SECOND,
    TABLE,
    TAPS,
    THIRD,
    TOP,
    field,
    integers_of,
    limit,
    number,
    places,
    read,
    weights_of,
    white_of,
)
from srdata._gpu.triton.frames import accumulate  # noqa: F401
from srdata._gpu.triton.general import add, curve, magnitude, mask, matrix  # noqa: F401
from srdata._gpu.triton.jpeg import jpeg  # noqa: F401  (`job_launches` finds these by name)
from srdata._gpu.triton.nodata import divide, mark_missing, replace, where  # noqa: F401
from srdata._gpu.triton.noise import gaussian_noise, impulse_noise, poisson_noise  # noqa: F401
from srdata._gpu.triton.raw import pack_mosaic, unpack_mosaic  # noqa: F401
from srdata._gpu.triton.tone import (  # noqa: F401
    clip,
    confine,
    keep_alpha,
    offset,
    premultiply,
    quantize,
    swap_chroma,
    tone,
    unpremultiply,
)
from srdata._plan import ops
from srdata._tables.borders import EXTENSIONS
from srdata._tables.taps import HALF_UP

MIRROR, REPLICATE, WRAP = (tl.constexpr(EXTENSIONS.index(name)) for name in ("mirror", "replicate", "wrap"))
_EXCESS = tl.constexpr(HALF_UP - 0.5)

(_BORDER,) = places(ops.Extend, "border")
_TALL, _WIDE = places(ops.CorrelateChannels, "tall wide")
(_SIDE,) = places(ops.Erode, "side")
_AXIS, _ROUNDS = places(ops.ResamplePass, "axis rounds")
(_PASS_TOP,) = places(ops.ExactPass, "top")
(_THRESHOLD,), (_BOOST,) = places(ops.MarkEdges, "threshold"), places(ops.BoostEdges, "amount")


@triton.jit
def _fold(index, length, border):
    mirror = (border == MIRROR).to(tl.int32)
    period = tl.maximum(2 * (length - mirror), 1)
    turn = tl.where(index < 0, mirror - 1 - index, index) % period
    reflected = tl.minimum(turn, period - 1 + mirror - turn)
    wrapped = (index % length + length) % length  # Triton's remainder has the sign of the dividend
    return tl.where(border == REPLICATE, limit(index, 0, length - 1), tl.where(border == WRAP, wrapped, reflected))


@triton.jit
def extend(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    y = _fold(y + field(job, TOP), field(job, FULL_HEIGHT), field(job, _BORDER)) - field(job, IN_TOP)
    x = _fold(x + field(job, LEFT), field(job, FULL_WIDTH), field(job, _BORDER)) - field(job, IN_LEFT)
    return read(job, FIRST, y, x, channel)


@triton.jit
def correlate_channels(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    tall, wide = field(job, _TALL), field(job, _WIDE)
    weights, total = weights_of(job) + channel * tall * wide, tl.zeros(y.shape, tl.float32)
    for row in range(tall):
        for column in range(wide):
            value = extend(job, y + (row - tall // 2), x + (column - wide // 2), channel, CHANNELS, COLOURS)
            total += value * tl.load(weights + row * wide + column)
    return total


@triton.jit
def erode(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    side, least = field(job, _SIDE), extend(job, y, x, channel, CHANNELS, COLOURS)
    for row in range(side):
        for column in range(side):
            value = extend(job, y + (row - side // 2), x + (column - side // 2), channel, CHANNELS, COLOURS)
            least = tl.minimum(least, value)
    return least


@triton.jit
def _sum(job, weights, y, x, channel):
    axis, count = field(job, _AXIS), field(job, TAPS)
    output, origin = tl.where(axis == 1, x, y), tl.where(axis == 1, field(job, IN_LEFT), field(job, IN_TOP))
    first = tl.load(integers_of(job) + field(job, TABLE) + output).to(tl.int32) - origin
    y, x = tl.where(axis == 1, y, first), tl.where(axis == 1, first, x)
    total = tl.zeros(y.shape, weights.dtype.element_ty)
    for tap in range(count):
        value = read(job, FIRST, y + tap * (1 - axis), x + tap * axis, channel)
        total += value.to(total.dtype) * tl.load(weights + output * count + tap)
    return total


@triton.jit
def resample_pass(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    return _sum(job, weights_of(job), y, x, channel)


@triton.jit
def exact_pass(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    total = _sum(job, weights_of(job, True), y, x, channel)
    rounded = limit(tl.floor(total + 0.5 + _EXCESS).to(tl.float32), 0.0, number(job, _PASS_TOP))
    return tl.where(field(job, _ROUNDS) == 1, rounded, total.to(tl.float32))


@triton.jit
def mark_edges(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    detail = read(job, FIRST, y, x, channel) - read(job, SECOND, y, x, channel)
    return tl.where(tl.abs(detail) > number(job, _THRESHOLD), 1.0, 0.0)


@triton.jit
def boost_edges(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    value = read(job, FIRST, y, x, channel)
    boosted = limit(value + number(job, _BOOST) * (value - read(job, SECOND, y, x, channel)), 0.0, white_of(job))
    return value + read(job, THIRD, y, x, channel) * (boosted - value)
