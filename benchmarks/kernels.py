"""What the Triton kernels compile to. It needs no card: `python -m benchmarks.kernels [sm_80] [part of a name]`."""

import collections
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from benchmarks.harness import Table
from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._gpu import dispatch
from srdata.torch import degrade, filter2d, resize

COUNTED = {"multiply-adds": "FFMA|DFMA", "loads": "LDG", "selects": "F?SEL", "shared": "LDS|STS", "barriers": "BAR"}


def launches_of(call):
    """The launches that `call()` would make, one for each binary, by name and variant. No kernel runs."""
    found = {}

    def record(name, variant, device, launch, error):
        found.setdefault((name, variant), launch)
        return True

    with mock.patch.dict(os.environ, SRDATA_TORCH_BACKEND="triton"), mock.patch.object(dispatch, "attempt", record):
        call()
    return found


def compile_for(card, launch):
    """Through Triton's own JIT, so that arguments are specialised as in a real launch. `card` is as sm_90 or gfx942."""
    target = GPUTarget("cuda", int(card[3:]), 32) if card.startswith("sm_") else GPUTarget("hip", card, 64)
    driver = SimpleNamespace(
        get_current_target=lambda: target, get_current_device=lambda: card, get_current_stream=lambda _: 0
    )
    with mock.patch("triton.runtime.jit.driver", SimpleNamespace(active=driver)):
        return launch.kernel.warmup(*launch.arguments, grid=launch.grid, **launch.constants, **launch.options)


def _dump(compiled, option):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, option, path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def resources(compiled):
    """A thread's registers, and the bytes that it spills."""
    if "amdgcn" in compiled.asm:
        fields = "vgpr_count", "private_segment_fixed_size"
        return tuple(int(re.search(rf"\.{name}:\s+(\d+)", compiled.asm["amdgcn"])[1]) for name in fields)
    return tuple(map(int, re.search(r"REG:(\d+) STACK:(\d+)", _dump(compiled, "-res-usage")).groups()))


def inner_loops(compiled):
    """The count of all instructions, and for each loop that holds no other, its counts by kind."""
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(\S+)(.*?);", _dump(compiled, "-sass"))
    code = {int(place, 16): (name, rest) for place, name, rest in lines}
    jumps = [(int(rest.split()[-1], 16), end) for end, (name, rest) in code.items() if name.startswith("BRA")]
    spans = [(start, end) for start, end in jumps if start < end]
    loops = []
    for start, end in spans:
        if not any(start <= other[0] and other[1] < end for other in spans):
            names = [name for place, (name, _) in code.items() if start <= place <= end]
            kinds = [kind for name in names for kind, pattern in COUNTED.items() if re.match(pattern, name)]
            kinds += ["multiply-adds"] * (0 if "multiply-adds" in kinds else names.count("IMAD"))  # else, addresses
            loops.append(collections.Counter(kinds, instructions=len(names)))
    return len(code), loops


def _calls():
    frames = torch.zeros(1, 3, 1080, 1920, dtype=torch.uint8)
    pipeline = Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
    yield (
        "Real-ESRGAN",
        lambda: degrade(pipeline, frames[..., :400, :400].expand(8, -1, -1, -1), indices=range(8), epoch=0),
    )
    yield "21×21", lambda: filter2d(torch.zeros(1, 3, 400, 400), np.ones((21, 21)))
    for dtype in (torch.uint8, torch.float32):
        for layout in (torch.contiguous_format, torch.channels_last):
            images = frames.to(dtype, memory_format=layout)
            yield f"×4 down, {dtype}, {layout}".replace("torch.", ""), lambda x=images: resize(x, factor=1 / 4)


def table(card, part):
    rows = []
    for work, call in _calls():
        for (name, _), launch in launches_of(call).items():
            if part in name and (name != "resize" or "down" in work):
                compiled = compile_for(card, launch)
                count, loops = inner_loops(compiled)
                loops = sorted(loops, key=lambda loop: -loop["multiply-adds"])[:3]
                counts = [" / ".join(str(loop[kind]) for loop in loops) for kind in ("instructions", *COUNTED)]
                rows.append([name, work, *resources(compiled), count, *counts])
    return Table(
        f"Compiled for {card} by Triton {triton.__version__}",
        "Counts, not timings. The last six columns are of the inner loops, up to three, with the most multiply-adds.",
        ["Kernel", "Work", "Registers", "Spilled bytes", "Instructions", "In loops", *COUNTED],
        rows,
    )


if __name__ == "__main__":
    print(table(*sys.argv[1:], *("sm_90", "")[len(sys.argv) - 1 :]))
