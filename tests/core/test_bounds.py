"""No kernel touches a byte outside its arrays. Each array borders a forbidden page, so that one byte would crash."""

import ctypes
import mmap
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata._base.levels import Levels
from srdata._cpu import resample, warp
from srdata._cpu.delivery import Form, deliver_array
from srdata._images.formats import png_filters
from srdata._jit import workspace
from srdata._pipeline import pair
from srdata._tables.warp import Lens
from tests.cases import STEPS
from tests.reference import noise_image

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="this needs mprotect")

ROOT = Path(__file__).parents[2]
FENCED = resample, warp, png_filters, pair  # these allocate results in Python
SIZES = [(1, 1), (1, 7), (2, 3), (5, 1), (6, 6), (7, 21), (9, 22), (17, 16), (15, 65), (66, 43)]


@pytest.fixture(params=["start", "end"])
def fenced(request, monkeypatch):
    """A function that copies an image up against a fence. Meanwhile, all that the kernels allocate is fenced too."""
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    blocks, spare = {}, defaultdict(list)

    def empty(shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        room = size + -size % mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        for page in (0, room + mmap.PAGESIZE):
            assert protect(memory.ctypes.data + page, mmap.PAGESIZE, 0) == 0
        return np.ndarray(shape, dtype, memory, mmap.PAGESIZE + (room - size if request.param == "end" else 0))

    @ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)
    def malloc(size):
        block = spare[size].pop() if spare[size] else empty(size, np.uint8)
        block.fill(255)  # NaN as a float, so that reading what was never written shows
        blocks[address := block.ctypes.data] = block
        return address

    @ctypes.CFUNCTYPE(None, ctypes.c_size_t)
    def free(address):
        block = blocks.pop(address)
        block.fill(255)
        spare[len(block)].append(block)

    def copy(image):
        result = empty(image.shape, image.dtype)
        result[...] = image
        return result

    class FencedNumpy:
        def __getattr__(self, name):
            made = {"empty": empty, "zeros": lambda *a: copy(np.zeros(*a)), "full": lambda *a: copy(np.full(*a))}
            return made.get(name) or getattr(np, name)

    def run(function, image):
        expected = function(image)
        with monkeypatch.context() as patch:
            patch.setattr(workspace, "allocator", [ctypes.cast(each, ctypes.c_void_p).value for each in (malloc, free)])
            for module in FENCED:
                patch.setattr(module, "np", FencedNumpy())
            np.testing.assert_array_equal(function(copy(image)), expected)
        assert not blocks

    run.empty = empty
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
def test_delivering_planes(dtype, fenced):
    def deliver(image):
        planes = fenced.empty(image.shape, np.float32)
        deliver_array(image, Levels(0, 1), Form("float32", planar=True), planes.ctypes.data)
        return planes

    for size in SIZES:
        fenced(deliver, noise_image((*size, 3), dtype))


@pytest.mark.parametrize("bend", [0.3, -5, 1e30])
def test_warping_several_grids_through_a_lens(bend, fenced):
    grids, lens = np.arange(-9, 81.0).reshape(3, -1), Lens(5, 5, 10, bend, -bend, bend, 0)
    for size in SIZES:
        fenced(lambda image: warp.warp(image, np.eye(3), grids, grids, 1, lens), noise_image((*size, 1), np.float32))


@pytest.mark.parametrize(("channels", "dtype", "width"), [(1, np.float32, 1), (3, np.uint8, 1), (2, np.uint8, 1.7)])
def test_warping(channels, dtype, width, fenced):
    turned, grid = np.array([[1, 0.1, 0], [-0.1, 1, 0], [0, 0, 1]]), np.arange(-9, 80, 0.7)
    for size in SIZES:
        for matrix in (turned, turned * (1e30, -1e30, 1), np.zeros((3, 3))):
            fenced(
                lambda image, m=matrix: warp.warp(image, m, grid, grid, width), noise_image((*size, channels), dtype)
            )


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_every_index_of_an_array_or_a_list_is_within_it():
    """Within a small table, a guard page would not see a wrong column."""
    command = [sys.executable, "-m", "tests.core.bounds_checked"]
    environment = os.environ | {"SRDATA_CHECK_BOUNDS": "1"}
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-4000:]
