"""Tone, rounding and alpha as Triton functions."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, SECOND, field, limit, luma, luma_weight, number, places, read, white_of
from srdata._plan import ops

_INTEGRAL, _TO_LEVELS, _LEVELS, _TOP = places(ops.Quantize, "integral to_levels levels top")
_LOW, _HIGH = places(ops.Confine, "low high")
_SATURATION, _GAIN, _OFFSET, _GAMMA = places(ops.Tone, "saturation gain offset gamma")
(_AMOUNT,) = places(ops.Offset, "amount")
(_ROUNDS_COLOURS,) = places(ops.Premultiply, "rounds")
(_BIAS,) = places(ops.Unpremultiply, "bias")


@triton.jit
def quantize(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    levels = number(job, _LEVELS)
    level = tl.floor(limit(read(job, FIRST, y, x, channel) * number(job, _TO_LEVELS), 0.0, levels) + 0.5)
    value = tl.div_rn(level, levels) * number(job, _TOP)
    return tl.where(field(job, _INTEGRAL) == 1, tl.floor(value + 0.5), value)


@triton.jit
def tone(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    saturation, gamma, white = number(job, _SATURATION), number(job, _GAMMA), white_of(job)
    value = read(job, FIRST, y, x, channel)
    if saturation != 1:
        gray = luma(job, y, x, COLOURS)
        value = tl.where(channel < COLOURS, gray + saturation * (value - gray), value)
    value = limit(value * number(job, _GAIN) + number(job, _OFFSET), 0.0, white)
    if gamma != 1:
        value = tl.where(value > 0, tl.exp2(gamma * tl.log2(tl.maximum(value / white, 1e-37))) * white, 0.0)
    return value


@triton.jit
def clip(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    return limit(read(job, FIRST, y, x, channel), 0.0, white_of(job))


@triton.jit
def confine(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    return limit(read(job, FIRST, y, x, channel), number(job, _LOW), number(job, _HIGH))


@triton.jit
def swap_chroma(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    detail = tl.zeros(y.shape, tl.float32)
    for colour in tl.static_range(3):
        detail += (read(job, FIRST, y, x, colour) - read(job, SECOND, y, x, colour)) * luma_weight(job, colour)
    swapped = limit(read(job, SECOND, y, x, channel) + detail, 0.0, white_of(job))
    return tl.where(channel < 3, swapped, read(job, FIRST, y, x, channel))


@triton.jit
def offset(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    return read(job, FIRST, y, x, channel) + number(job, _AMOUNT)


@triton.jit
def premultiply(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    value = read(job, FIRST, y, x, channel)
    colour = value * tl.div_rn(read(job, FIRST, y, x, CHANNELS - 1), white_of(job))
    colour = tl.where(field(job, _ROUNDS_COLOURS) == 1, tl.floor(colour + 0.5), colour)
    return tl.where(channel < CHANNELS - 1, colour, value)


@triton.jit
def unpremultiply(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    share, bias = tl.div_rn(read(job, FIRST, y, x, CHANNELS - 1), white_of(job)), number(job, _BIAS)
    share = tl.where((share > 0) & (channel < CHANNELS - 1), share, 1.0)
    value = limit(tl.div_rn(read(job, FIRST, y, x, channel), share), 0.0, white_of(job))
    return tl.where(bias > 0, tl.floor(value + bias), value)


@triton.jit
def keep_alpha(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    alpha = read(job, SECOND, y, x, CHANNELS - 1)
    return tl.where(channel < CHANNELS - 1, tl.where(alpha > 0, read(job, FIRST, y, x, channel), 0.0), alpha)
