"""Running a program on a device."""

import itertools
from functools import partial

import numpy as np
import torch

from srdata._gpu import dispatch
from srdata._gpu.eager import operations as eager
from srdata._gpu.jobs import HEIGHT, OUT, WIDTH, Launch, Tables, Work
from srdata._gpu.program import Program
from srdata._gpu.tables import widest_float
from srdata._plan.operation import OPS


def execute(program: Program, sources: torch.Tensor, made: torch.Tensor | None) -> torch.Tensor:
    """Run a program on its flat inputs. Returns the arena from its first result on."""
    launches = launches_of(program, sources, made)
    run(launches)
    return launches[0].work.arena[program.made_values :]


def launches_of(program: Program, sources: torch.Tensor, made: torch.Tensor | None) -> list[Launch]:
    # The spare last value takes what the eager operations compute beyond a job's size.
    arena = sources.new_empty(program.arena_size + 1, dtype=torch.float32)
    if made is not None:
        arena[: program.made_values] = made
    # Bytes are widened as they are read. Other types are too rare to compile kernels for.
    sources = arena if not len(sources) else sources if sources.dtype == torch.uint8 else sources.float()
    work = Work(sources, arena, _upload(program.tables, arena.device), program.tables.jobs)
    starts = itertools.accumulate((launch[1] for launch in program.launches), initial=0)
    return [
        Launch(OPS[kind], start, size, from_sources, channels, white, work)
        for start, (kind, size, from_sources, channels, white) in zip(starts, program.launches, strict=False)
    ]


def run(launches: list[Launch]) -> None:
    device = launches[0].work.arena.device
    kernels = dispatch.triton_kernels(device)
    for launch, fast in itertools.zip_longest(launches, kernels.job_launches(launches) if kernels else ()):
        if not (fast and dispatch.attempt(launch.op.name, fast.variant, device, fast, partial(_error, launch))):
            eager.run(launch)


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
    _, arena, _, rows = launch.work
    written = arena[rows[last, OUT] :][: rows[last, HEIGHT] * rows[last, WIDTH] * launch.channels]
    result = written.clone()
    eager.run(launch._replace(start=last, size=1))
    # A last bit can tip a rounding or a count, so a rare difference proves nothing.
    share = float((~((result - written).abs() <= 1e-4 * launch.white)).float().mean())
    written.copy_(result)
    return share / 1e-3
