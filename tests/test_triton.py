"""The Triton kernels without a card: interpreted on the CPU, and compiled for real ones."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from srdata import Pipeline
from srdata._gpu import dispatch
from srdata._plan.ops import OPS
from srdata.torch import degrade, filter2d, resize
from tests.cases import STEPS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Triton is made for Linux only")]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("module", sorted(path.name for path in Path(__file__).with_name("device").glob("test_*.py")))
def test_the_device_tests_pass_with_interpreted_kernels(module):
    # A kernel that was defined for the interpreter cannot be compiled, so this takes a process of its own.
    environment = os.environ | {"TRITON_INTERPRET": "1", "SRDATA_TEST_BACKENDS": "interpreted"}
    path = Path(__file__).with_name("device") / module
    command = [sys.executable, "-m", "pytest", "-q", "-k", "interpreted", "-p", "no:cacheprovider", path]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-5000:]


@pytest.fixture(scope="module")
def launches():
    """One launch of each variant that a spread of calls would make."""
    from srdata._gpu.triton.launch import KernelLaunch

    found = {}

    def record(name, variant, device, launch, error):
        assert isinstance(launch, KernelLaunch)
        found[name, variant] = launch
        return False

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*cannot run on the device")
        patch.setenv("SRDATA_TORCH_BACKEND", "triton")
        patch.setattr(dispatch, "attempt", record)
        for steps in STEPS.values():
            for channels in (1, 3):
                degrade(Pipeline(steps, seed=0), torch.zeros(2, channels, 48, 48, dtype=torch.uint8), indices=[0, 1])
        with_alpha = Pipeline([*STEPS["bicubic x2"], *STEPS["gray"]], alpha="premultiply", black_level=-1)
        degrade(with_alpha, torch.zeros(2, 4, 48, 48))
        for dtype in (torch.uint8, torch.int16, torch.float16, torch.float32, torch.float64):
            images = torch.zeros(1, 3, 64, 1024, dtype=dtype)
            filter2d(images, np.ones((3, 3)))
            for factor in (1 / 64, 1 / 3, 1 / 2, 4):
                resize(images, factor=factor)
                resize(images.contiguous(memory_format=torch.channels_last), factor=factor)
    return found


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_without_spills(capability, launches, tmp_path):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import mangle_type

    assert {name for name, _ in launches} == {"resize", "filter2d", *(op.name for op in OPS if not op.on_host)} - {
        "input",
        "view",
    }
    for key, launch in launches.items():
        signature = dict(zip(launch.kernel.arg_names, map(mangle_type, launch.arguments), strict=False))
        aligned = {  # as a real launch would find them
            (number,): [["tt.divisibility", 16]]
            for number, (value, parameter) in enumerate(zip(launch.arguments, launch.kernel.params, strict=False))
            if torch.is_tensor(value) or (type(value) is int and value % 16 == 0 and not parameter.do_not_specialize)
        }
        signature |= dict.fromkeys(launch.constants, "constexpr")
        source = ASTSource(launch.kernel, signature, launch.constants, aligned)
        compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options=launch.options)
        (tmp_path / "kernel.cubin").write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "kernel.cubin"]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert re.search(r"STACK:(\d+).*LOCAL:(\d+)", usage).groups() == ("0", "0"), (key, usage)
        assert "mma" not in compiled.asm["ptx"]  # the matrix units would round to TF32
