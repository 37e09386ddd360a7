"""The weighted sum of frames, as a Triton function."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, SECOND, field, limit, number, places, read
from srdata._plan import ops

_IS_FIRST, _ROUNDS, _WEIGHT, _TOP = places(ops.Accumulate, "is_first rounds weight top")


@triton.jit
def accumulate(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    total = tl.where(field(job, _IS_FIRST) == 1, 0.0, read(job, SECOND, y, x, channel))
    total += number(job, _WEIGHT) * read(job, FIRST, y, x, channel)
    return tl.where(field(job, _ROUNDS) == 1, limit(tl.floor(total + 0.5), 0.0, number(job, _TOP)), total)
