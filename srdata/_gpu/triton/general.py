"""The general operations from which steps are built, as Triton functions."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import (
    FIRST,
    LEFT,
    SECOND,
    TAPS,
    TOP,
    field,
    limit,
    number,
    places,
    read,
    weights_of,
    white_of,
)
from srdata._plan import ops

_OF_FIRST, _OF_SECOND = places(ops.Add, "first second")
_ADDS, _TALL, _WIDE, _DEEP = places(ops.Mask, "adds tall wide deep")
(_TO_INDEX,) = places(ops.Curve, "to_index")


@triton.jit
def add(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    first = read(job, FIRST, y, x, channel) * number(job, _OF_FIRST)
    return first + read(job, SECOND, y, x, channel) * number(job, _OF_SECOND)


@triton.jit
def magnitude(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    real, imaginary = read(job, FIRST, y, x, channel), read(job, SECOND, y, x, channel)
    return tl.sqrt_rn(real * real + imaginary * imaginary)


@triton.jit
def mask(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    wide, deep = field(job, _WIDE), field(job, _DEEP)
    pixel = (y + field(job, TOP)) % field(job, _TALL) * wide + (x + field(job, LEFT)) % wide
    value, other = read(job, FIRST, y, x, channel), tl.load(weights_of(job) + pixel * deep + channel % deep)
    return tl.where(field(job, _ADDS) == 1, value + other, value * other)


@triton.jit
def matrix(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    total = tl.zeros(y.shape, tl.float32)
    for colour in tl.static_range(3):
        total += tl.load(weights_of(job) + 3 * tl.minimum(channel, 2) + colour) * read(job, FIRST, y, x, colour)
    return tl.where(channel < 3, total, read(job, FIRST, y, x, channel))


@triton.jit
def curve(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    steps = field(job, TAPS) - 1
    place = limit(read(job, FIRST, y, x, channel) * number(job, _TO_INDEX), 0.0, steps.to(tl.float32))
    at = limit(place.to(tl.int32), 0, steps - 1)
    below = tl.load(weights_of(job) + at)
    return (below + (place - at.to(tl.float32)) * (tl.load(weights_of(job) + at + 1) - below)) * white_of(job)
