"""Memory stays flat over 100,000 samples."""

import gc
import multiprocessing
import sys
from pathlib import Path

import pytest

import srdata
import srdata.tf
import srdata.torch
from srdata import transforms as T
from tests.adapters.common import images
from tests.adapters.test_torch_dataset import QUICKEST, pytestmark  # noqa: F401

SAMPLES, BATCH = 100_000, 100
# Keeping the samples would take 80 MB as bytes, and keeping only their keys 10 MB.
ALLOWED_GROWTH = 5e6


def resident_bytes():
    """Of this process and of each of its workers."""
    gc.collect()
    processes = ["self", *(child.pid for child in multiprocessing.active_children())]
    lines = [line for pid in processes for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return [int(line.split()[1]) * 1024 for line in lines if line.startswith("VmRSS")]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("feed", "options"),
    [
        (srdata.torch.loader, {"num_workers": 1, "multiprocessing_context": QUICKEST}),
        (srdata.tf.dataset, {"num_parallel_calls": 1}),
    ],
    ids=["torch", "tf"],
)
def test_memory_is_flat(feed, options):
    pipeline = srdata.Pipeline([T.Downscale(4), T.RandomCrop(16), T.RandomFlip()], seed=0)
    batches = feed(images(), pipeline, BATCH, repeats=SAMPLES // 50, **options)
    sizes, steps = [], 0
    for epoch in range(10):
        steps += sum(1 for _ in batches)
        if epoch in (1, 9):
            sizes.append(resident_bytes())
    assert steps * BATCH == SAMPLES
    assert max(late - early for early, late in zip(*sizes, strict=True)) < ALLOWED_GROWTH
