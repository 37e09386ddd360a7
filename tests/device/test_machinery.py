"""Launch counts, waiting, memory, and the fallback for a kernel that fails."""

import functools
import subprocess
import sys
import types

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils._python_dispatch import TorchDispatchMode

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._gpu import dispatch
from srdata.torch import degrade, loader, pixel_shuffle, pixel_unshuffle, resize
from tests.programs import program_for

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="this needs a CUDA card")


class CountOperations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, kinds, arguments=(), options=None):
        self.count += 1
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize(
    ("recipe", "most"), [(recipes.realesrgan, 48), (recipes.bsrgan, 54), (recipes.bsrgan_plus, 58)]
)
def test_launches_follow_the_chain_and_not_the_batch(recipe, most):
    pipeline = Pipeline([recipe(4), T.RandomCrop(256), T.RandomFlip()], seed=0)
    plans = [pipeline.plan((400, 400, 3), index=index) for index in range(512)]
    longest = max(len(program_for([plan]).launches) for plan in plans[:64])
    counts = {size: len(program_for(plans[:size]).launches) for size in (8, 64, 512)}
    # A larger batch holds more of the orders that a chain can take, so the count creeps up to a ceiling.
    assert counts[64] <= 1.6 * counts[8] and counts[512] <= 1.3 * counts[64]
    assert max(counts.values()) <= min(most, 3 * longest)


def test_a_fixed_chain_takes_the_same_operations_at_batch_8_and_64(device):
    chain = [T.MotionBlur(3, 0), T.Downscale(2), T.GaussianNoise(gray=0.5), T.RandomCrop(4), T.RandomFlip()]
    pipeline, counts = Pipeline(chain, seed=0), []
    for size in (8, 8, 64):  # the first run also checks the kernels
        with CountOperations() as operations:
            degrade(
                pipeline, torch.zeros(size, 1, 8, 8, dtype=torch.uint8, device=device), indices=range(size), epoch=0
            )
        counts.append(operations.count)
    assert counts[1] == counts[2]


@needs_card
def test_kernel_launches_on_a_card_at_batch_8_and_64():
    pipeline, counts = Pipeline([recipes.realesrgan(4), T.RandomCrop(64)], seed=0), []
    for size in (64, 8, 64):
        images = torch.randint(256, (size, 3, 100, 100), dtype=torch.uint8, device="cuda")
        with profile(activities=[ProfilerActivity.CUDA]) as run:
            degrade(pipeline, images, indices=range(size), epoch=0)
            torch.cuda.synchronize()
        counts.append(sum(event.device_type.name == "CUDA" for event in run.events()))
    assert counts[1] > 20 and counts[2] <= 1.5 * counts[1]


@needs_card
@pytest.mark.parametrize("backend", ["triton", "plain"])
def test_nothing_waits_for_the_card(backend, monkeypatch):
    monkeypatch.setenv("SRDATA_TORCH_BACKEND", backend)
    pipeline = Pipeline([recipes.realesrgan(4), T.RandomCrop(32)], seed=0)
    images = torch.rand(16, 3, 64, 64, device="cuda")
    batches = loader([np.zeros((64, 64, 3), np.uint8)] * 16, pipeline, 16, device="cuda", epoch=0)
    try:
        for mode in ("default", "error"):  # the first time, the kernels are checked
            torch.cuda.set_sync_debug_mode(mode)
            shapes = degrade(pipeline, images, indices=range(16), epoch=0)["lr"].shape, next(iter(batches))["lr"].shape
            assert shapes == ((16, 3, 8, 8),) * 2 and resize(images, factor=1 / 8).shape == shapes[0]
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_card
@pytest.mark.parametrize("backend", ["triton", "plain"])
@pytest.mark.parametrize("factor", [4, 16, 64])
def test_an_enlargement_takes_little_more_memory_than_its_result(factor, backend, monkeypatch):
    monkeypatch.setenv("SRDATA_TORCH_BACKEND", backend)
    images = torch.rand(1, 3, 256, 256, device="cuda", requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = resize(images, factor=factor, kernel="bilinear", grid="corners")
    result.backward(result.detach())
    assert torch.cuda.max_memory_allocated() - before < 1.3 * result.nbytes


@needs_card
def test_offsets_beyond_32_bits(monkeypatch):
    monkeypatch.setenv("SRDATA_TORCH_BACKEND", "triton")
    images = torch.randint(256, (7, 3, 256, 256), dtype=torch.uint8, device="cuda")
    large = resize(images, factor=64, kernel="nearest")
    assert large.numel() > 2**32
    assert torch.equal(large[..., 63::64, ::64], images) and torch.equal(
        resize(large, factor=1 / 64, kernel="box"), images
    )


@pytest.mark.parametrize("fault", ["raises", "differs"])
def test_a_faulty_kernel_is_replaced_with_one_warning(fault, monkeypatch):
    def resize_launch(images, result, *_):
        def launch():
            if fault == "raises":
                raise RuntimeError("ptxas failed")
            result.zero_()

        launch.variant = fault
        return launch

    images = torch.rand(2, 3, 16, 16)
    expected = resize(images, factor=0.5)
    faulty = types.SimpleNamespace(resize_launch=resize_launch)
    monkeypatch.setattr(dispatch, "triton_kernels", lambda device: faulty)
    with pytest.warns(RuntimeWarning, match="kernel for resize on cpu failed.*plain torch") as warnings:
        assert all(torch.equal(resize(images, factor=0.5), expected) for _ in range(2))
    assert len(warnings) == 1


@pytest.mark.slow
def test_triton_is_not_imported_after_a_tensorflow_that_it_would_abort():
    program = """
import sys, types, torch
from srdata._gpu import dispatch
sys.modules["tensorflow"] = types.SimpleNamespace(__version__="2.21.0")
assert dispatch.triton_kernels(torch.device("cuda")) is None and "triton" not in sys.modules
"""
    pytest.importorskip("triton")
    assert (
        "use TensorFlow 2.22"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    )


def test_an_old_triton_gets_one_clear_message(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", types.SimpleNamespace(__version__="3.3.1", __spec__=object()))
    monkeypatch.setattr(dispatch, "_load", functools.cache(dispatch._load.__wrapped__))
    with pytest.warns(RuntimeWarning, match=r"need Triton 3\.4 or later.*this is 3\.3\.1") as warnings:
        assert [dispatch.triton_kernels(torch.device("cuda")) for _ in range(2)] == [None, None]
    assert len(warnings) == 1


@pytest.mark.parametrize("order", ["torch", "tensorflow"])
def test_pixel_shuffle_reads_the_channels_in_the_order_named(order, device):
    scale, channels = 3, 2
    images = torch.rand(2, channels * scale**2, 4, 5, device=device)
    result = pixel_shuffle(images, scale, order=order)
    for channel, dy, dx in np.ndindex(channels, scale, scale):
        offset = dy * scale + dx
        source = channel * scale**2 + offset if order == "torch" else offset * channels + channel
        assert torch.equal(result[:, channel, dy::scale, dx::scale], images[:, source])
    assert torch.equal(pixel_unshuffle(result, scale, order=order), images)
    with pytest.raises(ValueError, match="multiple of 16"):
        pixel_shuffle(images, 4)
