"""`srdata.torch.resize`."""

from collections.abc import Sequence
from typing import Any

import torch

from srdata._base.limits import check_pixels
from srdata._gpu import dispatch
from srdata._tables import conventions
from srdata._tables.periodic import repeating
from srdata._tables.resample import passes
from srdata.torch import _tracing as tracing
from srdata.torch._inputs import DTYPES, WITH_CLIPS, check_images, outside_compiled_graphs
from srdata.torch._separable import run_passes


def resize(
    images: torch.Tensor,
    size: Sequence[int] | None = None,
    *,
    factor: float | Sequence[float] | None = None,
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> torch.Tensor:
    """Resize (C, H, W), (N, C, H, W) or (N, T, C, H, W) on any device, with the options and results of `srdata.resize`.

    The dtype and a channels-last layout are kept. Floats are differentiable, and half precision is summed in float32.

    >>> import torch
    >>> srdata.torch.resize(torch.rand(2, 3, 64, 48), factor=1 / 4).shape
    torch.Size([2, 3, 16, 12])
    """
    options = kernel, like, antialias, border, grid, rounding
    if torch.compiler.is_dynamo_compiling():
        from srdata.torch import _dynamo as dynamo  # noqa: F401

        if not all(isinstance(each, (int, float, type(None))) for each in _flat(size, factor)):
            # Values in arrays are not known until the graph runs.
            return outside_compiled_graphs(_resize)(images, size, factor, *options)
    return _resize(images, size, factor, *options)


@tracing.taken_whole
def _resize(images: torch.Tensor, size: Any, factor: Any, *options: Any) -> torch.Tensor:
    check_images("images", images, WITH_CLIPS)
    method = conventions.resolve(*options)
    dtype = DTYPES[images.dtype]
    batch = images[None] if images.ndim == 3 else images.flatten(0, -4)
    if dispatch.is_traced(images):
        batch = tracing.fixed(batch, *_flat(size, factor))
        size, factor = tracing.number((size, factor))
    size, factor = conventions.check_target(size, factor)
    sides = batch.shape[2:]  # symbols or tensors, where a graph may be run at other sizes
    periods = repeating(factor, method, dtype) if factor and not all(type(side) is int for side in sides) else None
    if periods is not None and not any(period.slips for _, period in periods):  # slips overwhelm torch's solver
        result = tracing.run_passes(batch, periods)
    else:
        rows, columns = map(int, tracing.number(sides))
        height, width = conventions.axes((rows, columns), size, factor, method)
        channels = 1 if isinstance(batch.shape[1], torch.SymInt) else int(batch.shape[1])
        check_pixels("The result of the resize", height.length_out, width.length_out, channels)
        result = run_passes(tracing.fixed(batch, *sides), passes(height, width, method, dtype))
    if images.ndim == 5:
        return result.unflatten(0, images.shape[:2])
    return result if images.ndim == 4 else result[0]


def _flat(*values: Any) -> list[Any]:
    return [each for value in values for each in (value if isinstance(value, (tuple, list)) else [value])]
