"""Running a program on a device."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import torch

from srdata._gpu import dispatch
from srdata._gpu.eager import operations as eager
from srdata._gpu.jobs import HEIGHT, OUT, WIDTH, Launch, Tables, Work
from srdata._gpu.program import Program
from srdata._gpu.tables import widest_float
from srdata._plan.operation import OPS


def execute(program: Program, sources: torch.Tensor, made: torch.Tensor | None, dtype: torch.dtype) -> dict[str, Any]:
    """Run a program on its flat inputs. `hr` and `lr` are NCHW, or lists where their sizes differ."""
    launches = launches_of(program, sources, made)
    run(launches)
    return _results(program, launches[0].work.arena, dtype)


def launches_of(program: Program, sources: torch.Tensor, made: torch.Tensor | None) -> list[Launch]:
    # The spare last value takes what the eager operations compute beyond a job's size.
    arena = sources.new_empty(program.arena_size + 1, dtype=torch.float32)
    if made is not None:
        arena[: program.made_values] = made
    # Bytes are widened as they are read. Other types are too rare to compile kernels for.
    sources = arena if not len(sources) else sources if sources.dtype == torch.uint8 else sources.float()
    work = Work(sources, arena, _upload(program.tables, arena.device), program.tables.jobs, program.pixels)
    starts = itertools.accumulate((size for _, size, _ in program.launches), initial=0)
    return [
        Launch(OPS[kind], start, size, from_sources, work)
        for start, (kind, size, from_sources) in zip(starts, program.launches, strict=False)
    ]


def run(launches: list[Launch]) -> None:
    device = launches[0].work.arena.device
    kernels = dispatch.triton_kernels(device)
    for launch, fast in itertools.zip_longest(launches, kernels.job_launches(launches) if kernels else ()):
        if not (fast and dispatch.attempt(launch.op.name, fast.variant, device, fast, partial(_error, launch))):
            eager.run(launch)


def _results(program: Program, arena: torch.Tensor, dtype: torch.dtype) -> dict[str, Any]:
    _, channels, levels, _ = program.pixels
    black, span = (levels.black, levels.span) if dtype.is_floating_point else (0, 1)
    # A tensor, since torch would multiply by the reciprocal of a number, and differ from the CPU in the last bit.
    divisor = arena.new_full((), span)
    start = program.made_values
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


def _error(launch: Launch) -> float:
    """How far a launch's last job is from the eager result."""
    last = launch.start + launch.size - 1
    _, arena, _, rows, pixels = launch.work
    written = arena[rows[last, OUT] :][: rows[last, HEIGHT] * rows[last, WIDTH] * pixels.channels]
    result = written.clone()
    eager.run(launch._replace(start=last, size=1))
    # A last bit can tip a rounding or a count, so a rare difference proves nothing.
    share = float((~((result - written).abs() <= 1e-4 * pixels.white)).float().mean())
    written.copy_(result)
    return share / 1e-3
