"""Reading a job inside a kernel. `_batch.jobs` describes the fields."""

import triton
import triton.language as tl

from srdata.torch._batch import jobs

OUT, HEIGHT, WIDTH, NUMBERS, IN, EXTRA, FIELDS = map(
    tl.constexpr, (jobs.OUT, jobs.HEIGHT, jobs.WIDTH, jobs.NUMBERS, jobs.IN, jobs.EXTRA, jobs.FIELDS)
)


@triton.jit
def field(job, index):
    return tl.load(job + index).to(tl.int32)


@triton.jit
def extra(job, index):
    return field(job, EXTRA + index)


@triton.jit
def read(arena, job, view, y, x, channel):
    return tl.load(arena + tl.load(job + view) + (y * field(job, view + 1) + x * field(job, view + 2) + channel))


@triton.jit
def limit(value, low, high):
    return tl.minimum(tl.maximum(value, low), high)


@triton.jit
def luma(arena, floats, job, y, x, COLOURS: tl.constexpr):
    total = read(arena, job, IN, y, x, 0) * tl.load(floats)
    for channel in range(1, COLOURS):
        total += read(arena, job, IN, y, x, channel) * tl.load(floats + channel)
    return total
