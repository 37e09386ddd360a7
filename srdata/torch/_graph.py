"""What compilers and exporters record: standard operations, none of them in place, on sizes that may be symbols."""

from typing import Any

import numpy as np
import torch

from srdata._filters.periodic import Operations, Period, Table, fold, table_of
from srdata._filters.resampling import Pass
from srdata._filters.taps import HALF_UP
from srdata.torch._device import widest_float
from srdata.torch._inputs import bounds


def run_passes(images: torch.Tensor, steps: Any) -> torch.Tensor:
    """Apply passes to (N, C, H, W). Each comes with its period, or with None to use its table as it is."""
    if not steps:
        return images.clone()
    values = images.to(sum_dtype(images, steps[0][0]))
    for step, period in steps:
        indices, weights = _table(values, step, period)
        windows = _windows(values, 2 + step.axis, indices)
        values = (windows * (weights if step.axis else weights[..., None])).sum(3 + step.axis)
        if step.rounds:
            # As a plain number, it would reach ONNX in single precision.
            half = torch.tensor(HALF_UP, dtype=values.dtype, device=values.device)
            values = (values + half).floor().clamp(*bounds(images.dtype))
    values = values.to(images.dtype)
    return values.contiguous(memory_format=torch.channels_last) if is_interleaved(images) else values


def sum_dtype(images: torch.Tensor, step: Pass) -> torch.dtype:
    return widest_float(images.device) if step.exact or images.dtype == torch.float64 else torch.float32


def is_interleaved(images: torch.Tensor) -> bool:
    return images.stride(1) == 1 and images.stride(3) == images.shape[1] and not images.is_contiguous()


def _table(values: torch.Tensor, step: Pass, period: Period | None) -> Table:
    def constant(array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=values.dtype if array.dtype.kind == "f" else torch.int64, device=values.device)

    if period is None:
        return Table(*map(constant, table_of(step.taps)))
    operations = Operations(
        arange=lambda count: torch.arange(count, device=values.device),
        rows=lambda array, index: constant(array).index_select(0, index),
        row_sums=lambda table: table.sum(1, keepdim=True),
        where=torch.where,
    )
    return period.table(values.shape[2 + step.axis], operations)


def _windows(values: torch.Tensor, dim: int, indices: torch.Tensor) -> torch.Tensor:
    return values[(slice(None),) * dim + (indices,)]


def extend(images: torch.Tensor, sides: tuple[int, ...], border: str) -> torch.Tensor:
    """Pad (N, C, H, W) by as much as a kernel with these odd sides reaches."""
    for dim, side in enumerate(sides, 2):
        index = torch.arange(images.shape[dim] + side - 1, device=images.device) - side // 2
        images = images.index_select(dim, fold(index, images.shape[dim], border, torch.where))
    return images


def correlate(images: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """At each place where the (N, h, w) kernels fit wholly. A step for each tap would take minutes to compile."""
    tall, wide = map(int, weights.shape[1:])
    down, across, taps = (
        torch.arange(count, device=images.device)
        for count in (images.shape[2] - tall + 1, images.shape[3] - wide + 1, wide)
    )
    first, *others = (
        (_windows(images.index_select(2, down + y), 3, across[:, None] + taps) * weights[:, y, None, None, None]).sum(4)
        for y in range(tall)
    )
    return sum(others, first)


def fixed(images: torch.Tensor, *values: Any) -> torch.Tensor:
    """The images, in a graph that fails if any of these values changes.

    torch.jit.trace gives sizes as tensors, but keeps no check on those that are then read as numbers.
    """
    for value in values if torch.jit.is_tracing() else ():
        if isinstance(value, torch.Tensor):
            changes = (value != value.new_tensor(value.tolist())).sum().reshape(1)
            # Any change is an index out of range, in ONNX too. TorchScript's error quotes the line.
            zero = (0 * changes).index_select(0, changes)  # srdata was traced at another size. Trace it at this one.
            images = images[zero[0] :]
    return images
