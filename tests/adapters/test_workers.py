"""Who makes the batches, and in whose memory."""

import multiprocessing
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._base import machine
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.ranks import local_ranks
from srdata.torch import _loader, loader
from tests.adapters.common import assert_torch_batch, images, patches
from tests.adapters.test_torch_dataset import QUICKEST, pytestmark  # noqa: F401

LARGE = srdata.Pipeline([recipes.bicubic(2), T.RandomCrop(40), T.RandomFlip()], seed=0)  # enough to be reused


class Haze(T.Transform):
    def draw(self, rng):
        return T.GaussianBlur(rng.uniform(1, 2))


class SharedHandle:
    """A dataset that two threads at once would spoil."""

    def __init__(self):
        self.images = images()

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        self.position = index
        time.sleep(0.002)
        return self.images[self.position]


@pytest.mark.parametrize(
    ("source", "step", "options", "processes"),
    [
        (images(), recipes.realesrgan(4), {}, 0),
        (images(), recipes.realesrgan(4), {"num_workers": 2}, 0),
        (images(), T.Apply(lambda image: image), {}, 0),
        (images(), T.OneOf([T.Clip(), T.Apply(np.copy)]), {"num_workers": 2}, 2),
        (images(), Haze(), {"num_workers": 1}, 1),
        (SharedHandle(), T.Clip(), {"num_workers": 1}, 1),
        (images(), T.Clip(), {"num_workers": 1, "multiprocessing_context": QUICKEST}, 1),
        (images(), Haze(), {"num_workers": 0, "multiprocessing_context": QUICKEST}, 0),
    ],
)
def test_processes_serve_only_for_users_code_or_when_asked_for(source, step, options, processes):
    others = set(multiprocessing.active_children())
    batches = loader(source, srdata.Pipeline([step, T.RandomCrop(32)], seed=0), **options)
    assert len(list(batches)) == 5 and len(set(multiprocessing.active_children()) - others) == processes


@pytest.mark.parametrize("make", [loader, srdata.batches])
def test_threads_work_by_default_and_end_with_the_loader(make):
    seen = set()
    pipeline = srdata.Pipeline(T.Apply(lambda image: seen.add(threading.current_thread()) or image))
    list(make(images(), pipeline, num_workers=0))
    assert seen == {threading.current_thread()}
    seen.clear()
    list(make(images(), pipeline))
    assert seen and threading.current_thread() not in seen
    for thread in list(seen):
        thread.join(30)
        assert not thread.is_alive()


def test_by_default_one_thread_at_a_time_reads_a_users_dataset():
    for batch in loader(SharedHandle(), patches(), repeats=4, check=False):
        assert_torch_batch(batch, images(), patches(), 0)


@pytest.mark.skipif(QUICKEST != "fork", reason="needs fork")
def test_a_fork_inherits_no_held_lock_and_goes_on_with_threads_of_its_own():
    lock = threading.Lock()

    def locking(image):
        with lock:
            time.sleep(0.02)
        return image

    batches = loader(images(), srdata.Pipeline(T.Apply(locking)), num_workers=None)
    list(batches)  # its threads are now at work on the next epoch
    child = multiprocessing.get_context("fork").Process(target=list, args=(batches,), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_python_ends_quietly_while_threads_are_at_work():
    program = (
        "import numpy as np, srdata.torch\n"
        "def begun(): return iter(srdata.torch.loader([np.zeros((99, 99))], srdata.Pipeline([]), repeats=999))\n"
        "next(kept := begun())\n"
        "next(begun())"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=100, check=False)
    complaints = [line for line in ended.stderr.splitlines() if b"Compiling kernels" not in line]
    assert (ended.returncode, complaints) == (0, [])


def test_memory_is_reused_once_nothing_refers_to_it():
    allocate, shape = BatchMemory(), (64, 1024)
    for hold in (
        lambda a: a[3:, ::2].T,
        lambda a: torch.from_numpy(a)[1].detach(),
        lambda a: a.data,
        torch.from_dlpack,
    ):
        array = allocate(shape, np.dtype("f4"))
        address, held = array.ctypes.data, hold(array)
        del array
        other = allocate(shape, np.dtype("f4"))
        assert other.ctypes.data != address and address % 64 == 0
        del held
        assert allocate(shape, np.dtype("f4")).ctypes.data == address


@pytest.mark.parametrize(
    "options",
    [{"num_workers": 0}, {}, {"dtype": torch.bfloat16}, {"num_workers": 1, "multiprocessing_context": QUICKEST}],
)
def test_a_view_of_a_batch_keeps_its_values(options):
    batches = loader(images(), LARGE, 10, repeats=100, **{"num_workers": 2} | options)
    views, addresses = [], set()
    for step, batch in enumerate(batches):
        addresses.add(batch["hr"].data_ptr())
        if step % 20 == 0:
            views.append((batch["hr"][2, 1:], batch["hr"][2, 1:].clone()))
    assert all(torch.equal(*pair) for pair in views) and len(addresses) < len(batches) // 2


@pytest.mark.parametrize("options", [{}, {"dtype": torch.float16}, {"multiprocessing_context": QUICKEST}])
def test_pinned_batches_are_the_tensors_that_torch_allocated(options, monkeypatch):
    """Without a card, ordinary tensors stand for pinned ones."""
    storages = []

    def pinned(device, shape, dtype):
        tensor = torch.empty(shape, dtype=getattr(torch, dtype.name))
        storages.append(tensor.untyped_storage())
        return tensor.numpy()

    expected = list(loader(images(), patches(), 2, **options))
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(_loader, "pinned_memory", lambda: lambda *arguments: pinned(0, *arguments))
    for batch, plain in zip(loader(images(), patches(), 2, pin_memory=True, **options), expected, strict=True):
        for role in ("hr", "lr"):
            assert torch.equal(batch[role], plain[role])
            storage = batch[role].untyped_storage()
            assert any(storage is each for each in list(storages)) if storages else batch[role].is_pinned()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a card")
def test_a_card_is_looked_for_at_the_first_batch():
    batches = loader(images(), patches(), device="cuda")
    with pytest.raises(ValueError, match="device is 'cuda', which torch cannot use"):
        next(iter(batches))
    with pytest.warns(UserWarning, match="nothing is pinned"):
        assert len(list(loader(images(), patches(), pin_memory=True))) == 5


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/a/b", {"a/cpu.max": "350000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "5000"}, 4, 5000),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16, 10**9),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "800000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "70"},
            8,
            70,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16, 10**9),
    ],
)
def test_a_containers_limits_count(membership, files, cores, memory, tmp_path, monkeypatch):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_affinity", lambda _: set(range(16)))
    monkeypatch.setattr(machine, "_physical_memory", lambda: 10**9)
    assert (machine.usable_cores(), machine.usable_cores(4), machine.usable_cores(99)) == (cores, cores // 4, 1)
    assert machine.usable_memory.__wrapped__() == memory


def test_a_rank_that_is_pinned_to_its_cores_has_them_all(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "none")
    monkeypatch.setattr(machine, "_affinity", lambda process: set(range(16 if process else 4)))
    assert machine.usable_cores(4) == 4


@pytest.mark.parametrize(("name", "value"), [("LOCAL_WORLD_SIZE", "4"), ("SLURM_STEP_TASKS_PER_NODE", "4(x2),3")])
def test_launchers_say_how_many_ranks_share_the_machine(name, value, monkeypatch):
    assert local_ranks() == 1
    monkeypatch.setenv(name, value)
    assert local_ranks() == 4
