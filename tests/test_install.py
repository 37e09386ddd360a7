"""What a user's machine may be like: no framework, another processor, a cold or unwritable cache."""

import os
import shutil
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
print(sorted({"numba", "numpy", "PIL", "imagecodecs"} & set(sys.modules)))
from srdata import *
print(sorted({"torch", "triton", "tensorflow", "albumentations", "ray", "cv2", "scipy.ndimage"} & set(sys.modules)))
"""
    assert output(python("-c", program)).split() == ["[]", "[]"]


def resize_with_cache(folder):
    return output(python("-c", RESIZE, NUMBA_CACHE_DIR=str(folder), NUMBA_DEBUG_CACHE="1"))


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """A cache that four processes filled at once, and the set of what they printed."""
    cache = tmp_path_factory.mktemp("cache")
    racing = [python("-c", RESIZE, NUMBA_CACHE_DIR=str(cache)) for _ in range(4)]
    return cache, {output(process) for process in racing}


@pytest.mark.slow
def test_many_processes_share_a_cold_cache(raced):
    cache, results = raced
    later = resize_with_cache(cache)
    assert results == {later.splitlines(keepends=True)[-1]} and "data loaded" in later and "data saved" not in later


def test_it_runs_where_no_cache_can_be_written():
    no_folder = "from numba.core import caching; caching.CacheImpl._locator_classes = []"
    assert output(python("-c", no_folder + RESIZE)) == output(python("-c", RESIZE))


@pytest.mark.slow
def test_a_damaged_cache_is_repaired(raced, tmp_path):
    cache, (expected,) = raced
    shutil.copytree(cache, tmp_path, dirs_exist_ok=True)
    zeroed, emptied = sorted(tmp_path.rglob("*.nbc"))
    with zeroed.open("r+b") as file:
        file.seek(512)
        file.write(bytes(4096))
    emptied.with_name(emptied.name.replace(".1.nbc", ".nbi")).write_bytes(b"")
    repairing, later = resize_with_cache(tmp_path), resize_with_cache(tmp_path)
    assert repairing.count("data saved") == later.count("data loaded") == 2 and "data saved" not in later
    assert repairing.splitlines()[-1] == later.splitlines()[-1] == expected.strip()


@pytest.mark.slow
def test_the_command_line_says_when_it_compiles(tmp_path, cli):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (cli("demo", tmp_path / "demo", env=environment) for _ in range(2))
    assert first.stderr.count("Compiling") == 1 and "Compiling" not in second.stderr


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+sse2", "+sse2,+avx2"], ids=["generic", "sse2", "avx2"])
def test_other_vector_units_give_the_same_bytes(features, tmp_path):
    from srdata._jit.compiler import CPU_FEATURES

    if features and not set(features.split(",")) <= CPU_FEATURES:
        pytest.skip("this processor cannot run such code")
    tests = [
        "tests/core/test_resize.py",
        "tests/core/test_bounds.py",
        "tests/core/test_plans.py",
        "-k",
        "not fuzzed and not replays and not slow",
    ]
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert " passed" in output(python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, **environment))
