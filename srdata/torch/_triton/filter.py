"""Correlation at each place where the kernel fits wholly."""

import torch
import triton
import triton.language as tl

from srdata.torch._triton.launch import KernelLaunch

_BLOCK = 1024


@triton.jit
def correlate(image, offsets, down, across, weights, tall, wide):
    """The weighted sums of the neighbourhoods that begin at `image + offsets`, row by row."""
    total = tl.zeros(offsets.shape, image.dtype.element_ty)
    for y in range(tall):
        for x in tl.range(wide, loop_unroll_factor=4):
            values = tl.load(image + (y * down + x * across) + offsets)
            total = tl.fma(values, tl.load(weights + y * wide + x), total)
    return total


@triton.jit
def _filter(images, weights, result, channels, height, width, tall, wide, BLOCK: tl.constexpr):
    blocks = tl.cdiv(height * width, BLOCK)
    plane = (tl.program_id(0) // blocks).to(tl.int64)
    place = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    held = tl.minimum(place, height * width - 1)
    down = width + wide - 1
    image, kernel = images + plane * (height + tall - 1) * down, weights + plane // channels * tall * wide
    total = correlate(image, held // width * down + held % width, down, 1, kernel, tall, wide)
    tl.store(result + plane * height * width + place, total, mask=place < height * width)


def filter_launch(images: torch.Tensor, weights: torch.Tensor, result: torch.Tensor) -> KernelLaunch | None:
    """For contiguous tensors. None where offsets within a plane would not fit 32 bits."""
    count, channels, height, width = result.shape
    if images.shape[2] * images.shape[3] > 2**30:
        return None
    grid = (count * channels * triton.cdiv(height * width, _BLOCK),)
    arguments = images, weights, result, channels, height, width, *weights.shape[1:]
    return KernelLaunch(_filter, grid, arguments, {"BLOCK": _BLOCK}, fuses=True)
