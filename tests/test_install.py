"""What a user's machine may be like: no framework, another processor, a cold or unwritable cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RESIZE = """
import hashlib, numpy, srdata
image = (numpy.arange(30000) ** 2 % 251).astype("uint8").reshape(100, 100, 3)
print(hashlib.sha256(srdata.resize(image, factor=1 / 3)).hexdigest())
"""
TELL = "import logging, sys; logging.basicConfig(stream=sys.stdout, level=logging.INFO)"


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.Popen(
        command, env=os.environ | environment, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output(process):
    printed, complaints = process.communicate()
    assert process.returncode == 0, printed[-3000:] + complaints[-3000:]
    return printed


def test_importing_loads_nothing_heavy_and_the_core_no_framework():
    program = """
import sys, srdata, srdata._cli
srdata._cli.build_app()
print(sorted({"llvmlite", "numpy", "PIL", "imagecodecs"} & set(sys.modules)))
from srdata import *
print(sorted({"torch", "triton", "tensorflow", "albumentations", "ray", "cv2", "scipy.ndimage"} & set(sys.modules)))
"""
    assert output(python("-c", program)).split() == ["[]", "[]"]


@pytest.mark.slow
def test_many_processes_share_a_cold_cache(tmp_path):
    racing = [python("-c", RESIZE, SRDATA_KERNEL_CACHE=str(tmp_path)) for _ in range(4)]
    results = {output(process) for process in racing}
    later = output(python("-c", TELL + RESIZE, SRDATA_KERNEL_CACHE=str(tmp_path)))
    assert results == {later}  # with no word of compiling


def test_it_runs_where_no_cache_can_be_written():
    assert output(python("-c", RESIZE, SRDATA_KERNEL_CACHE=os.devnull)) == output(python("-c", RESIZE))


@pytest.mark.slow
def test_a_damaged_cache_is_repaired(tmp_path):
    def run():
        return output(python("-c", TELL + RESIZE, SRDATA_KERNEL_CACHE=str(tmp_path)))

    first = run()
    zeroed, emptied, *_ = sorted(tmp_path.rglob("*.kernel"))
    with zeroed.open("r+b") as file:
        file.seek(512)
        file.write(bytes(4096))
    emptied.write_bytes(b"")
    assert run() == first and "Compiling" in first
    assert run() == first.splitlines(keepends=True)[-1]
    emptied.write_bytes(zeroed.read_bytes())  # whole, but another kernel
    assert run() == first


def test_a_changed_kernel_is_compiled_again(tmp_path):
    source = "from srdata._jit.workspace import kernel\n@kernel()\ndef f() -> int: return {}\nprint(f())"
    for answer in "12":
        (tmp_path / "program.py").write_text(source.format(answer))
        assert output(python(tmp_path / "program.py", PYTHONPATH=str(ROOT))).strip() == answer


def test_a_warm_start_leaves_the_compiler_unloaded():
    program = RESIZE + "import sys; print('srdata._jit.calls' in sys.modules)"
    assert [output(python("-c", program)) for _ in range(2)][-1].endswith("False\n")


def test_python_says_when_it_compiles(tmp_path):
    program = "import srdata; srdata.Pipeline([]).plan((8, 8))"
    first, second = (python("-c", program, SRDATA_KERNEL_CACHE=str(tmp_path)).communicate()[1] for _ in range(2))
    assert first.count("Compiling") == 1 and not second


@pytest.mark.slow
def test_the_command_line_says_when_it_compiles(tmp_path, cli):
    environment = os.environ | {"SRDATA_KERNEL_CACHE": str(tmp_path / "cache")}
    first, second = (cli("demo", tmp_path / "demo", env=environment) for _ in range(2))
    assert first.stderr.count("Compiling") == 1 and "Compiling" not in second.stderr


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("features", ["", "+sse2", "+sse2,+avx2,+fma"], ids=["generic", "sse2", "avx2"])
def test_other_vector_units_give_the_same_bytes(features):
    from srdata._jit.machine import FEATURES, REGISTER_BYTES

    if features and not set(features.split(",")) <= FEATURES:
        pytest.skip("this processor cannot run such code")
    if "+avx2" in features and REGISTER_BYTES == 32:
        pytest.skip("all the other tests run this code on this processor")
    tests = [
        "tests/core/test_resize.py",
        "tests/core/test_bounds.py",
        "tests/core/test_kernels.py",
        "tests/core/test_plans.py",
        "tests/core/test_seeded_bytes.py::test_pairs",
        "-k",
        "not fuzzed and not replays and not slow",
    ]
    environment = {"SRDATA_CPU_NAME": "generic", "SRDATA_CPU_FEATURES": features}
    assert " passed" in output(python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, **environment))
