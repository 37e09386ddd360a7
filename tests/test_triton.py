"""The Triton kernels without a card: interpreted on the CPU, and compiled for real ones."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from srdata import Pipeline
from srdata import transforms as T
from srdata.torch import degrade, filter2d, resize
from tests.device.test_kernels import ON_DEVICE, case_for, dtype_for
from tests.device.test_science import CASE_OF, batch_of

if sys.platform != "linux":
    pytest.skip("Triton is made for Linux only", allow_module_level=True)

from benchmarks.kernels import compile_for, inner_loops, launches_of, resources
from srdata._gpu.triton import launch as launching


def interpret(*modules, only="interpreted"):
    # A kernel that was defined for the interpreter cannot be compiled, so this takes a process of its own.
    environment = os.environ | {"TRITON_INTERPRET": "1", "SRDATA_TEST_BACKENDS": "interpreted"}
    paths = [Path(__file__).with_name("device") / f"test_{module}.py" for module in modules]
    command = [sys.executable, "-m", "pytest", "-q", "-k", only, "-p", "no:cacheprovider", *paths]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-5000:]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_each_kernel_is_right_in_the_interpreter():
    interpret("kernels", "science", only="interpreted and not crossed")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_more_device_tests_pass_in_the_interpreter():
    """For all of them: TRITON_INTERPRET=1 SRDATA_TEST_BACKENDS=interpreted pytest tests/device"""
    interpret("filter", "resize", "degrade", only="interpreted and not each_step and not autocast")


def each_operation():
    for op in ON_DEVICE:
        pipeline, shape = case_for(op)
        images = torch.from_numpy(np.zeros((2, *shape), dtype_for(shape))).permute(0, 3, 1, 2)
        degrade(pipeline, images, indices=[5, 6], epoch=2)
    for name in set(CASE_OF.values()):
        batch_of(name, device="cpu")
    filter2d(torch.zeros(1, 3, 64, 1024), np.ones((3, 3)))
    resize(torch.zeros(1, 3, 64, 1024, dtype=torch.uint8), factor=1 / 4)


def other_variants():
    steps = [T.GaussianBlur(), T.Downscale(2), T.Saturation(), T.PoissonNoise(), T.JPEG()]
    degrade(Pipeline(steps, seed=0), torch.zeros(2, 1, 48, 48), indices=[0, 1], epoch=0)
    filter2d(torch.zeros(1, 3, 64, 1024, dtype=torch.float64), np.ones((1, 3)))
    layouts = [torch.contiguous_format, torch.channels_last]
    for dtype in (torch.uint8, torch.int16, torch.float16, torch.float32, torch.float64):
        images = torch.zeros(1, 3, 64, 1024, dtype=dtype)
        for factor, layout in zip((1 / 64, 1 / 3, 1 / 2, 4), layouts * 2, strict=True):
            resize(images.contiguous(memory_format=layout), factor=factor)
        layouts.reverse()


def check_compiled(card, launches):
    for key, launch in launches.items():
        compiled = compile_for(card, launch)
        assert resources(compiled)[1] == 0, f"{key} spills"
        code = compiled.asm.get("ptx") or compiled.asm["amdgcn"]
        assert "mma" not in code and "mfma" not in code  # the matrix units would round to TF32


@pytest.mark.slow
@pytest.mark.parametrize("card", ["sm_90", "sm_80", "gfx942"])
def test_each_kernel_compiles_without_spills(card, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "6.4" if card.startswith("gfx") else None)
    launches = launches_of(each_operation)
    assert {name for name, _ in launches} == {"resize", "filter2d", *(op.name for op in (*ON_DEVICE, *CASE_OF))}
    check_compiled(card, launches)


@pytest.mark.slow
def test_other_variants_compile_without_spills():
    check_compiled("sm_90", launches_of(other_variants))


@pytest.mark.slow
def test_the_hot_loops_stay_lean():
    for (name, _), launch in launches_of(each_operation).items():
        if name in ("correlate", "filter2d", "resize"):
            _, loops = inner_loops(compile_for("sm_90", launch))
            hottest = max(loops, key=lambda loop: loop["multiply-adds"])
            assert hottest["instructions"] <= (5 if name == "resize" else 2) * hottest["multiply-adds"]
            assert not any(loop["barriers"] for loop in loops)


@pytest.mark.slow
def test_launches_that_share_a_variant_share_a_binary():
    """The first-use check, and the cache of binaries, both go by the variant."""
    binaries, memory = {}, torch.zeros(2**16)
    for height, width, offset in [(64, 64, 0), (32, 128, 0), (64, 66, 0), (34, 70, 0), (64, 64, 1), (2, 64, 0)]:
        images = memory[offset : offset + 2 * height * width].view(2, 1, height, width)
        for key, launch in launches_of(lambda x=images: resize(x, factor=1 / 2)).items():
            assert binaries.setdefault(key, binary := compile_for("sm_90", launch).hash) == binary
    assert 1 < len(binaries) < 6


def test_a_later_launch_gives_its_binary_every_argument_in_order(monkeypatch):
    class Binary:
        n_regs = 96

        def __getitem__(self, grid):
            return lambda *arguments: calls.append((grid, arguments))

    for (_, variant), launch in launches_of(each_operation).items():
        calls, key = [], (id(launch.kernel), variant, torch.device("cpu"))
        monkeypatch.setitem(launching._binaries, key, Binary())
        launch()
        assert launch.kernel.arg_names[len(launch.arguments) :] == list(launch.constants)
        ((grid, arguments),) = calls
        assert 0 < grid[0] <= launch.grid[0] and len(arguments) == len(launch.kernel.arg_names)
