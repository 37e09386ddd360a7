"""`srdata.torch.resize`."""

from collections.abc import Sequence

import torch

from srdata._base.limits import check_pixels
from srdata._filters import conventions
from srdata._filters.resampling import passes
from srdata.torch._inputs import DTYPES, check_images, outside_compiled_graphs
from srdata.torch._separable import run_passes


@outside_compiled_graphs
def resize(
    images: torch.Tensor,
    size: Sequence[int] | None = None,
    *,
    factor: float | None = None,
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> torch.Tensor:
    """`srdata.resize`, with the same options and results, for (N, C, H, W) or (C, H, W) on any device.

    The dtype and a channels-last layout are kept. Floats are differentiable, and half precision is summed in float32.
    """
    check_images("images", images)
    method = conventions.resolve(kernel, like, antialias, border, grid, rounding)
    size_in = int(images.shape[-2]), int(images.shape[-1])
    height, width = conventions.axes(size_in, *conventions.check_target(size, factor), method)
    check_pixels("The result of the resize", height.length_out, width.length_out, int(images.shape[-3]))
    steps = passes(height, width, method, DTYPES[images.dtype])
    return run_passes(images, steps) if images.ndim == 4 else run_passes(images[None], steps)[0]
