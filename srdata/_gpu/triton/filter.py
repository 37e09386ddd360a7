"""`filter2d`'s correlation, at each place where the kernel fits wholly."""

import torch
import triton
import triton.language as tl

from srdata._gpu.triton.blur import blocks_for, correlate
from srdata._gpu.triton.launch import KernelLaunch, traits


@triton.jit
def _as_it_is(_, sums):
    return sums


@triton.jit(do_not_specialize=["channels", "height", "width", "tall", "wide", "blocks"])
def _filter(images, weights, result, channels, height, width, tall, wide, blocks, IS_DOWN: tl.constexpr):
    plane, down = (tl.program_id(0) // blocks).to(tl.int64), width + wide - 1
    image, kernel = images + plane * (height + tall - 1) * down, weights + plane // channels * tall * wide
    rows, columns = (height, tall, down, wide, width), (width, wide, 1, 1, 1)
    out, block = result + plane * height * width, tl.program_id(0) % blocks
    if IS_DOWN:
        correlate(image, kernel, out, block, rows, columns, True, 0, _as_it_is, 1)
    else:
        correlate(image, kernel, out, block, columns, rows, False, 0, _as_it_is, 1)


def filter_launch(images: torch.Tensor, weights: torch.Tensor, result: torch.Tensor) -> KernelLaunch | None:
    """For contiguous tensors. None where offsets within a plane would not fit 32 bits."""
    (count, channels, height, width), (_, tall, wide) = result.shape, weights.shape
    if (images.shape[2] + 16) * (images.shape[3] + 16) > 2**30:
        return None
    is_down = tall > 1  # sliding down, a warp's loads and stores are contiguous
    blocks = blocks_for(height, width, 1) if is_down else blocks_for(width, height, 1)
    arguments = images, weights, result, channels, height, width, tall, wide, blocks
    variant = is_down, traits(images, weights, result)
    launch = KernelLaunch(_filter, count * channels * blocks, arguments, {"IS_DOWN": is_down}, variant, 4, True)
    # Left to choose, NVIDIA's assembler spills a register or two to fit another block. ROCm has no such option.
    if result.dtype == torch.float32 and not torch.version.hip:
        launch.options["maxnreg"] = 168
    return launch
