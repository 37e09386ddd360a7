"""Correlation at each place where the kernel fits wholly."""

import torch
import triton
import triton.language as tl

from srdata._gpu.triton.launch import KernelLaunch

LANES = 512
_ROWS = tl.constexpr(4)  # loads limit the speed, so each one serves a band of this many output rows


@triton.jit
def _add_tap(total, values, weights, y, x, tall, wide):
    is_inside = (y >= 0) & (y < tall)
    return tl.where(is_inside, tl.fma(values, tl.load(weights + y * wide + x, mask=is_inside), total), total)


@triton.jit
def correlate(image, down, across, weights, tall, wide, result, height, length, start, LANES: tl.constexpr):
    """Fill LANES columns of the bands of a (height, length) result, from number `start` on. Taps add up row by row."""
    count = tl.cdiv(height, _ROWS) * length
    if start >= count:
        return
    place = start + tl.arange(0, LANES)
    held = tl.minimum(place, count - 1)
    top, column = held // length * _ROWS, held % length
    zero = tl.zeros((LANES,), image.dtype.element_ty)
    first, second, third, fourth = zero, zero, zero, zero
    for y in range(tall + _ROWS - 1):
        row = image + (tl.minimum(top + y, height + tall - 2) * down + column)
        for x in tl.range(wide, loop_unroll_factor=4):
            values = tl.load(row + x * across)
            first = _add_tap(first, values, weights, y, x, tall, wide)
            second = _add_tap(second, values, weights, y - 1, x, tall, wide)
            third = _add_tap(third, values, weights, y - 2, x, tall, wide)
            fourth = _add_tap(fourth, values, weights, y - 3, x, tall, wide)
    totals = first, second, third, fourth
    for y in tl.static_range(_ROWS):
        tl.store(result + ((top + y) * length + column), totals[y], mask=(place < count) & (top + y < height))


def correlate_blocks(height: int, length: int) -> int:
    """How many calls of `correlate` fill a result."""
    return triton.cdiv(triton.cdiv(height, _ROWS.value) * length, LANES)


@triton.jit(do_not_specialize=["blocks"])
def _filter(images, weights, result, channels, height, width, tall, wide, blocks, LANES: tl.constexpr):
    plane, down = (tl.program_id(0) // blocks).to(tl.int64), width + wide - 1
    image, kernel = images + plane * (height + tall - 1) * down, weights + plane // channels * tall * wide
    start = tl.program_id(0) % blocks * LANES
    correlate(image, down, 1, kernel, tall, wide, result + plane * height * width, height, width, start, LANES)


def filter_launch(images: torch.Tensor, weights: torch.Tensor, result: torch.Tensor) -> KernelLaunch | None:
    """For contiguous tensors. None where offsets within a plane would not fit 32 bits."""
    count, channels, height, width = result.shape
    if (images.shape[2] + _ROWS.value) * images.shape[3] > 2**30:
        return None
    blocks = correlate_blocks(height, width)
    arguments = images, weights, result, channels, height, width, *weights.shape[1:], blocks
    return KernelLaunch(_filter, (count * channels * blocks,), arguments, {"LANES": LANES}, fuses=True)
