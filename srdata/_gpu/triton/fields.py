"""Reading a job inside a kernel. `_gpu.jobs` describes its row.

A job is passed as a tuple: its row, the arena, the pools of integers, doubles and floats, the value of white, and the
buffer of each input. A tail has one more item: the values that it takes, in place of reading them.
"""

import triton
import triton.language as tl

from srdata._gpu import jobs
from srdata._plan.operation import Op

OUT, HEIGHT, WIDTH, TOP, LEFT = map(tl.constexpr, (jobs.OUT, jobs.HEIGHT, jobs.WIDTH, jobs.TOP, jobs.LEFT))
FLOATS, TABLE, WEIGHTS, TAPS = map(tl.constexpr, (jobs.FLOATS, jobs.TABLE, jobs.WEIGHTS, jobs.TAPS))
FIRST, SECOND, THIRD, FIELDS = map(tl.constexpr, (jobs.FIRST, jobs.SECOND, jobs.THIRD, jobs.FIELDS))
IN_TOP, IN_LEFT, IN_HEIGHT, IN_WIDTH = map(tl.constexpr, (jobs.IN_TOP, jobs.IN_LEFT, jobs.IN_HEIGHT, jobs.IN_WIDTH))
FULL_HEIGHT, FULL_WIDTH = map(tl.constexpr, (jobs.FULL_HEIGHT, jobs.FULL_WIDTH))
TAIL, _TAIL_SHIFT = map(tl.constexpr, (jobs.TAIL, jobs.TAIL_SHIFT))


def places(op: type[Op], names: str) -> list[tl.constexpr]:
    """Where `field` finds these integers of an operation, and `number` these floats."""
    return [tl.constexpr(jobs.place_of(op, name)) for name in names.split()]


@triton.jit
def field(job, place):
    return tl.load(job[0] + place).to(tl.int32)


@triton.jit
def number(job, place):
    return tl.load(job[4] + field(job, FLOATS) + place)


@triton.jit
def result_of(job):
    return job[1] + tl.load(job[0] + OUT)


@triton.jit
def start_of(job, VIEW: tl.constexpr):
    return job[6][(VIEW - FIRST) // 3] + tl.load(job[0] + VIEW)


@triton.jit
def tail_of(job, values):
    return job[0] + _TAIL_SHIFT, job[1], job[2], job[3], job[4], job[5], job[6], values


@triton.jit
def integers_of(job):
    return job[2]


@triton.jit
def weights_of(job, EXACT: tl.constexpr = False):
    return (job[3] if EXACT else job[4]) + field(job, WEIGHTS)


@triton.jit
def white_of(job):
    return job[5]


@triton.jit
def read(job, VIEW: tl.constexpr, y, x, channel):
    if len(job) > 7:
        value = job[7]
    else:
        value = tl.load(start_of(job, VIEW) + (y * field(job, VIEW + 1) + x * field(job, VIEW + 2) + channel))
    return value.to(tl.float32)


@triton.jit
def limit(value, low, high):
    return tl.minimum(tl.maximum(value, low), high)


@triton.jit
def luma_weight(job, channel):
    return tl.load(job[4] + channel)


@triton.jit
def luma(job, y, x, COLOURS: tl.constexpr):
    total = read(job, FIRST, y, x, 0) * luma_weight(job, 0)
    for channel in range(1, COLOURS):
        total += read(job, FIRST, y, x, channel) * luma_weight(job, channel)
    return total
