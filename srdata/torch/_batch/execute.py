"""Running a program on a device."""

import warnings
from typing import Any

import numpy as np
import torch

from srdata._cpu.run import compute
from srdata.torch import _device
from srdata.torch._batch import plain
from srdata.torch._batch.jobs import EXTRA, HEIGHT, IN, OUT, WIDTH, Kind, Launch, Tables
from srdata.torch._batch.program import HostTask, Program

_told: set[str] = set()


def new_arena(program: Program, device: torch.device) -> torch.Tensor:
    # The spare last value takes what the plain operations compute beyond a job's size.
    return torch.empty(program.arena_size + 1, dtype=torch.float32, device=device)


def execute(program: Program, arena: torch.Tensor, dtype: torch.dtype) -> dict[str, Any]:
    """Run a program whose sources are in the arena. `hr` and `lr` are NCHW, or lists where their sizes differ."""
    tables = _upload(program.tables, arena.device)
    kernels = _device.triton_kernels(arena.device)
    first = 0
    for kind, count in program.launches:
        jobs = slice(first, first := first + count)
        launch = Launch(kind, tables.jobs[jobs], program.tables[0][jobs], arena, tables, program.pixels)
        if kind is Kind.HOST:
            _run_on_host(launch, program.host_tasks)
        elif not (kernels and _attempt(kernels, launch)):
            plain.run(launch)
    return _results(program, arena, dtype)


def _results(program: Program, arena: torch.Tensor, dtype: torch.dtype) -> dict[str, Any]:
    _, channels, levels, _ = program.pixels
    black, span = (levels.black, levels.span) if dtype.is_floating_point else (0, 1)
    # A tensor, since torch would multiply by the reciprocal of a number, and differ from the CPU in the last bit.
    divisor = arena.new_full((), span)
    start = program.source_values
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


def _upload(arrays: list[np.ndarray], device: torch.device) -> Tables:
    """Send all tables in one copy that the host does not wait for."""
    if _device.widest_float(device) == torch.float32:
        arrays = [array.astype(np.float32) if array.dtype == np.float64 else array for array in arrays]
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
        plain.run(last)
        # A last bit can tip a rounding or a count, so a rare difference proves nothing.
        share = float((~((result - written).abs() <= 1e-4 * launch.pixels.white)).float().mean())
        written.copy_(result)
        return share / 1e-3

    return _device.attempt(launch.kind.name.lower(), fast.variant, launch.arena.device, fast, error)


def _run_on_host(launch: Launch, tasks: list[HostTask]) -> None:
    arena, pixels = launch.arena, launch.pixels
    for row in launch.rows.tolist():
        task, ndim = tasks[row[EXTRA]]
        tell_about_host_step(getattr(task.node.op, "name", "webp"))
        top, bottom, left, right = task.needs
        y, x, channel = np.ogrid[: bottom - top, : right - left, : pixels.channels]
        image = arena[torch.from_numpy(row[IN] + y * row[IN + 1] + x * row[IN + 2] + channel)].cpu().numpy()
        result = torch.from_numpy(compute(task, [image], pixels, ndim).astype(np.float32).ravel())
        arena[row[OUT] : row[OUT] + len(result)] = result


def tell_about_host_step(name: str) -> None:
    if name not in _told:
        _told.add(name)
        warnings.warn(
            f"The step {name} cannot run on the device, so it runs on the CPU: slower, with the same results.",
            RuntimeWarning,
            stacklevel=2,
        )
