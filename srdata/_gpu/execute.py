"""Running a program on a device."""

from typing import Any

import numpy as np
import torch

from srdata._gpu import dispatch
from srdata._gpu.eager import operations as eager
from srdata._gpu.jobs import HEIGHT, OUT, WIDTH, Launch, Tables
from srdata._gpu.program import Program
from srdata._gpu.tables import widest_float
from srdata._plan.ops import OPS


def new_arena(program: Program, device: torch.device) -> torch.Tensor:
    # The spare last value takes what the eager operations compute beyond a job's size.
    return torch.empty(program.arena_size + 1, dtype=torch.float32, device=device)


def execute(program: Program, arena: torch.Tensor, dtype: torch.dtype) -> dict[str, Any]:
    """Run a program whose inputs are in the arena. `hr` and `lr` are NCHW, or lists where their sizes differ."""
    tables = _upload(program.tables, arena.device)
    kernels = dispatch.triton_kernels(arena.device)
    first = 0
    for kind, count in program.launches:
        jobs = slice(first, first := first + count)
        launch = Launch(OPS[kind], tables.jobs[jobs], program.tables.jobs[jobs], arena, tables, program.pixels)
        if not (kernels and _attempt(kernels, launch)):
            eager.run(launch)
    return _results(program, arena, dtype)


def _results(program: Program, arena: torch.Tensor, dtype: torch.dtype) -> dict[str, Any]:
    _, channels, levels, _ = program.pixels
    black, span = (levels.black, levels.span) if dtype.is_floating_point else (0, 1)
    # A tensor, since torch would multiply by the reciprocal of a number, and differ from the CPU in the last bit.
    divisor = arena.new_full((), span)
    start = program.input_values
    batch: dict[str, Any] = {}
    for role, sizes in (("hr", program.hr_sizes), ("lr", program.lr_sizes)):
        counts = [height * width * channels for height, width in sizes]
        values = arena[start : (start := start + sum(counts))]
        values = ((values - black if black else values) / divisor).to(dtype)
        if len(set(sizes)) == 1:
            batch[role] = values.view(len(sizes), *sizes[0], channels).permute(0, 3, 1, 2).contiguous()
        else:
            images = zip(values.split(counts), sizes, strict=True)
            batch[role] = [image.view(*size, channels).permute(2, 0, 1) for image, size in images]
    return batch


def _upload(tables: Tables, device: torch.device) -> Tables:
    """Send all tables in one copy that the host does not wait for."""
    arrays = tables if widest_float(device) == torch.float64 else tables._replace(doubles=tables.doubles.astype("f4"))
    starts = np.cumsum([0] + [array.nbytes + -array.nbytes % 16 for array in arrays]).tolist()
    packed = torch.empty(starts[-1], dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")
    for start, array in zip(starts, arrays, strict=False):
        packed.numpy()[start : start + array.nbytes] = array.reshape(-1).view(np.uint8)
    packed = packed.to(device, non_blocking=device.type == "cuda")
    return Tables(
        *(
            packed[start : start + array.nbytes].view(getattr(torch, array.dtype.name)).view(array.shape)
            for start, array in zip(starts, arrays, strict=False)
        )
    )


def _attempt(kernels: Any, launch: Launch) -> bool:
    fast = kernels.job_launch(launch)

    def error() -> float:
        last = launch._replace(jobs=launch.jobs[-1:], rows=launch.rows[-1:])
        row = last.rows[0]
        written = launch.arena[row[OUT] : row[OUT] + row[HEIGHT] * row[WIDTH] * launch.pixels.channels]
        result = written.clone()
        eager.run(last)
        # A last bit can tip a rounding or a count, so a rare difference proves nothing.
        share = float((~((result - written).abs() <= 1e-4 * launch.pixels.white)).float().mean())
        written.copy_(result)
        return share / 1e-3

    return dispatch.attempt(launch.op.name, fast.variant, launch.arena.device, fast, error)
