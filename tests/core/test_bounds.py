"""No kernel touches a byte outside its arrays. Each array borders a forbidden page, so that one byte would crash."""

import ctypes
import functools
import mmap
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata._cpu.planes import to_planes
from srdata._cpu.warp import warp
from srdata._images.formats import png_filters
from srdata._quality.shift import warps
from tests.cases import STEPS
from tests.reference import noise_image

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="this needs mprotect")

ROOT = Path(__file__).parents[2]
FENCED = ("srdata._cpu.", png_filters.__name__, warps.__name__)
BOUNDS_CHECKED = ("srdata._plan.walk", "srdata._plan.tap_rules", "srdata._plan.quick_blurs", "srdata._gpu.layout")
SIZES = [(1, 1), (1, 7), (2, 3), (5, 1), (6, 6), (7, 21), (9, 22), (17, 16), (15, 65), (66, 43)]


@functools.cache
def fenced_modules(imported):
    """Looked for again only when the number of `imported` modules has changed."""
    return [module for name, module in list(sys.modules.items()) if name.startswith(FENCED) and hasattr(module, "np")]


@pytest.fixture(params=["start", "end"])
def fenced(request, monkeypatch):
    """A function that copies an image up against a fence. Meanwhile, the kernels' own arrays are fenced too."""
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int

    def empty(shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        room = size + -size % mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        for page in (0, room + mmap.PAGESIZE):
            assert protect(memory.ctypes.data + page, mmap.PAGESIZE, 0) == 0
        return np.ndarray(shape, dtype, memory, mmap.PAGESIZE + (room - size if request.param == "end" else 0))

    def copy(image):
        result = empty(image.shape, image.dtype)
        result[...] = image
        return result

    class FencedNumpy:
        def __getattr__(self, name):
            made = {"empty": empty, "zeros": lambda *a: copy(np.zeros(*a)), "full": lambda *a: copy(np.full(*a))}
            return made.get(name) or getattr(np, name)

    def run(function, image):
        expected = function(image)  # also compiles, which needs the real NumPy
        with monkeypatch.context() as patch:
            for module in fenced_modules(len(sys.modules)):
                patch.setattr(module, "np", FencedNumpy())
            np.testing.assert_array_equal(function(copy(image)), expected)

    return run


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_resizing(dtype, fenced):
    for channels in (1, 3, 4):
        for size_in in SIZES:
            for size in SIZES:
                fenced(lambda image, size=size: srdata.resize(image, size), noise_image((*size_in, channels), dtype))


@pytest.mark.parametrize("name", STEPS)
def test_every_step(name, fenced):
    pipeline, ran = srdata.Pipeline(STEPS[name], seed=0), 0
    for index, size in enumerate(SIZES):
        for channels, dtype in [(3, np.uint8), (1, np.float32), (3, np.float32)]:
            try:
                plan = pipeline.plan((*size, channels), dtype, index=index)
            except srdata.ImageError:  # smaller than the crop or the scale
                continue
            fenced(lambda image, plan=plan: srdata.apply(plan, image).lr, noise_image((*size, channels), dtype))
            ran += 1
    assert ran


@pytest.mark.parametrize("step", [1, 2, 3, 4, 6, 8])
def test_png_filters(step, fenced):
    for height, width in SIZES:
        rows = noise_image((height, 1 + width * step))
        fenced(lambda rows: png_filters.filter_rows(rows, step), rows[:, 1:].copy())
        for kind in range(png_filters.PAETH + 1):
            rows[:, 0] = kind
            fenced(lambda rows: png_filters.restore_rows(rows, step), rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_splitting_into_planes(dtype, fenced):
    for size in SIZES:
        fenced(to_planes, noise_image((*size, 3), dtype))


@pytest.mark.parametrize("skew", [0.3, -5, 1e6])
def test_skewing(skew, fenced):
    terms = np.array([[0.5, 0, skew], [-2, 0, -skew]])
    for size in SIZES:
        fenced(lambda plane: warps.skewed(plane, plane.shape, np.ones(2), terms), noise_image(size, np.float32))


@pytest.mark.parametrize(("channels", "dtype", "width"), [(1, np.float32, 1), (3, np.uint8, 1), (2, np.uint8, 1.7)])
def test_warping(channels, dtype, width, fenced):
    turned, grid = np.array([[1, 0.1, 0], [-0.1, 1, 0], [0, 0, 1]]), np.arange(-9, 80, 0.7)
    for size in SIZES:
        for matrix in (turned, turned * (1e30, -1e30, 1), np.zeros((3, 3))):
            fenced(lambda image, m=matrix: warp(image, m, grid, grid, width), noise_image((*size, channels), dtype))


@pytest.mark.slow
def test_the_planners_kernels_under_numbas_bounds_checks(tmp_path):
    """These index within small tables, where a guard page would not see a wrong column."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.core.bounds_checked"]
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-4000:]


def test_no_module_of_kernels_is_left_out():
    paths = [path for path in (ROOT / "srdata").rglob("*.py") if "\n@kernel(" in path.read_text("utf-8")]
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    assert modules and [name for name in modules if not name.startswith(FENCED + BOUNDS_CHECKED)] == []
