"""No kernel touches a byte outside its arrays. Each array borders a forbidden page, so that one byte would crash."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

import srdata
from tests.cases import STEPS
from tests.reference import noise_image

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="this needs mprotect")

SIZES = [(1, 1), (1, 7), (2, 3), (5, 1), (6, 6), (7, 21), (9, 22), (17, 16), (15, 65), (66, 43)]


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
            for name, module in list(sys.modules.items()):
                if name.startswith("srdata._cpu.") and hasattr(module, "np"):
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
