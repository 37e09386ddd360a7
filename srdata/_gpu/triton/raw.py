"""Packing and unpacking a Bayer mosaic, as Triton functions."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, IN_LEFT, IN_TOP, LEFT, TOP, field, places, read
from srdata._plan import ops

(_COLOURS,) = places(ops.PackMosaic, "colours")


@triton.jit
def pack_mosaic(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    return read(job, FIRST, 2 * y + channel // 2, 2 * x + channel % 2, (field(job, _COLOURS) >> (2 * channel)) & 3)


@triton.jit
def unpack_mosaic(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    y, x = y + field(job, TOP), x + field(job, LEFT)
    return read(job, FIRST, y // 2 - field(job, IN_TOP), x // 2 - field(job, IN_LEFT), y % 2 * 2 + x % 2)
