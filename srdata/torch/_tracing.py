"""What compilers and exporters record: standard operations, none of them in place, on sizes that may be symbols."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from srdata._gpu.tables import bounds, widest_float
from srdata._tables.periodic import GatherTable, Operations, Period, fold, table_of
from srdata._tables.resample import Pass
from srdata._tables.taps import HALF_UP

TAKEN_WHOLE: list[Callable[..., torch.Tensor]] = []


def taken_whole(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """List a function for the module `dynamo`, which its caller must import while Dynamo traces."""
    TAKEN_WHOLE.append(function)
    return function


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
    layout = torch.channels_last if is_interleaved(images) else torch.contiguous_format
    return values.to(images.dtype).contiguous(memory_format=layout)


def sum_dtype(images: torch.Tensor, step: Pass) -> torch.dtype:
    return widest_float(images.device) if step.exact or images.dtype == torch.float64 else torch.float32


def is_interleaved(images: torch.Tensor) -> bool:
    return images.stride(1) == 1 and images.stride(3) == images.shape[1] and not images.is_contiguous()


def _table(values: torch.Tensor, step: Pass, period: Period | None) -> GatherTable:
    if period is None:
        return GatherTable(*(_constant(part, values) for part in table_of(step.taps)))
    return period.table(values.shape[2 + step.axis], _operations(values))


def _constant(array: np.ndarray, values: torch.Tensor) -> torch.Tensor:
    return torch.tensor(array, dtype=values.dtype if array.dtype.kind == "f" else torch.int64, device=values.device)


def _operations(values: torch.Tensor) -> Operations:
    return Operations(
        arange=lambda count: torch.arange(count, device=values.device),
        rows=lambda array, index: _constant(array, values).index_select(0, index),
        row_sums=lambda table: table.sum(1, keepdim=True),
        where=torch.where,
    )


def _windows(values: torch.Tensor, dim: int, indices: torch.Tensor) -> torch.Tensor:
    return values[(slice(None),) * dim + (indices,)]


def extend(images: torch.Tensor, sides: tuple[int, ...], border: str) -> torch.Tensor:
    """Pad (N, C, H, W) by as much as a kernel with these odd sides reaches."""
    for dim, side in enumerate(sides, 2):
        index = torch.arange(images.shape[dim] + side - 1, device=images.device) - side // 2
        images = images.index_select(dim, fold(index, images.shape[dim], border, _operations(images)))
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
    return sum(others, first).contiguous()


def number(value: Any) -> Any:
    """Symbols' present values. A compiler then makes another graph when they change."""
    if isinstance(value, (tuple, list)):
        return tuple(map(number, value))
    if not isinstance(value, (torch.SymInt, torch.SymFloat)):
        return value
    from torch.fx.experimental.symbolic_shapes import has_free_symbols  # slow to import, unless there are symbols

    present = int(value) if isinstance(value, torch.SymInt) else float(value)
    # A size such as h // 2 can be pinned only by an assertion, and ONNX drops those.
    if hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting() and has_free_symbols(value):
        raise ValueError(
            f"A size or factor is {present} in the example but dynamic in the export, and srdata's weights depend on "
            'it. Export with a static height and width, or resize by a fixed factor with like="matlab".'
        )
    return present


def fixed(images: torch.Tensor, *values: Any) -> torch.Tensor:
    """The images, in a graph that fails if any of these values changes.

    torch.jit.trace gives sizes as tensors, but keeps no check on those that are then read as numbers.
    """
    for value in values if torch.jit.is_tracing() else ():
        if isinstance(value, torch.Tensor):
            images = images[_fail_unless_size_is_as_traced(value) :]
    return images


def _fail_unless_size_is_as_traced(value: torch.Tensor) -> torch.Tensor:
    """0, or after any change an index out of range, in ONNX too. TorchScript's error gives this function's name."""
    changes = (value != value.new_tensor(value.tolist())).sum().reshape(1)
    return (0 * changes).index_select(0, changes)[0]
