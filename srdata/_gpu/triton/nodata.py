"""The operations that keep no-data out of valid pixels, as Triton functions."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, SECOND, THIRD, number, places, read
from srdata._plan import ops

_NODATA, _ABOVE = places(ops.MarkMissing, "nodata above")
_VALUE, _NUDGE = places(ops.Replace, "value nudge")
_LOW, _HIGH = places(ops.Where, "low high")
_OFFSET, _GAIN, _LEAST = places(ops.Divide, "offset gain least")


@triton.jit
def mark_missing(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    value = read(job, FIRST, y, x, channel)
    is_known = value <= number(job, _ABOVE)  # which NaN is not
    return tl.where(is_known, tl.where(value == number(job, _NODATA), 1.0, 0.0), 1.0)


@triton.jit
def replace(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    own, value = read(job, FIRST, y, x, channel), number(job, _VALUE)
    kept = tl.where(own == value, value + number(job, _NUDGE), own)
    return tl.where(read(job, SECOND, y, x, channel) != 0, value, kept)


@triton.jit
def where(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    test = read(job, FIRST, y, x, channel)
    is_within = (test >= number(job, _LOW)) & (test <= number(job, _HIGH))
    return tl.where(is_within, read(job, SECOND, y, x, channel), read(job, THIRD, y, x, channel))


@triton.jit
def divide(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    weight = number(job, _OFFSET) + number(job, _GAIN) * read(job, SECOND, y, x, channel)
    is_enough = weight > number(job, _LEAST)
    return tl.where(is_enough, tl.div_rn(read(job, FIRST, y, x, channel), tl.where(is_enough, weight, 1.0)), 0.0)
