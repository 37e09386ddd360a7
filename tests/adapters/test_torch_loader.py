import itertools
import multiprocessing
import pickle

import cv2
import numpy as np
import pytest
import torch

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata.torch import loader
from srdata.torch._handover import Inbox, Outbox
from tests.adapters.common import assert_torch_batch, images, patches, write_folder
from tests.adapters.test_torch_dataset import QUICKEST, START_METHODS, pytestmark  # noqa: F401


def as_bytes(batches):
    return [{key: tensor.numpy().tobytes() for key, tensor in batch.items()} for batch in batches]


def passes(batches, count):
    return [batch for _ in range(count) for batch in batches]


@pytest.mark.parametrize(
    ("workers", "method", "persistent"),
    [
        (0, None, True),
        (None, None, True),
        (3, None, False),
        (1, QUICKEST, False),
        *((2, method, True) for method in START_METHODS),
    ],
)
def test_each_pass_is_the_next_epoch_with_the_bytes_of_numpy(workers, method, persistent):
    source, pipeline = images(), patches()
    options = {"num_workers": workers, "multiprocessing_context": method, "persistent_workers": persistent}
    batches = loader(source, pipeline, 2, repeats=5, **options)
    epochs = [list(batches) for _ in range(3)]  # all are kept, so none may share memory with a later one
    for epoch, held in enumerate(epochs):
        assert len(held) == len(batches) == 13
        assert sorted(torch.cat([batch["index"] for batch in held]).tolist()) == list(range(25))
        for batch in held:
            assert_torch_batch(batch, source, pipeline, epoch)
    assert as_bytes(itertools.chain(*epochs)) == as_bytes(passes(loader(source, pipeline, 2, repeats=5), 3))


def test_an_unseeded_pipeline_is_fresh_in_every_worker_and_epoch():
    batches = loader(images()[:1] * 4, patches(seed=None), num_workers=2, multiprocessing_context=QUICKEST)
    assert len({batch["lr"] for batch in as_bytes(passes(batches, 2))}) == 8


@pytest.mark.parametrize("taken", [0, 1, 4, 6])
def test_a_resumed_run_continues_exactly(taken):
    def make(**options):
        return loader(images(), patches(), 3, repeats=2, **options)

    unbroken = as_bytes(passes(make(), 3))
    broken = make(num_workers=2, multiprocessing_context=QUICKEST)  # what these have prefetched does not count
    head = as_bytes(itertools.islice(itertools.chain(broken, broken), taken))
    loaded, started, told = make(), make(start_step=taken), make(start_step=taken)
    loaded.load_state_dict(broken.state_dict())
    told.set_epoch(taken // 4)
    for resumed in (loaded, started, told):
        assert head + as_bytes(passes(resumed, 3 - taken // 4)) == unbroken


def test_running_workers_follow_a_change_of_place():
    batches = loader(images(), patches(), 2, num_workers=1, multiprocessing_context=QUICKEST)
    start, first = batches.state_dict(), as_bytes(batches)
    batches.load_state_dict(start)
    assert as_bytes(batches) == first
    batches.set_epoch(9)
    assert_torch_batch(next(iter(batches)), images(), patches(), 9)


def test_after_a_broken_pass_comes_a_whole_new_epoch():
    batches = loader(images(), patches(), 2)
    next(iter(batches))
    assert as_bytes(batches) == as_bytes(loader(images(), patches(), 2, epoch=1))


def test_a_fixed_epoch_gives_the_same_pass_every_time():
    batches = loader(images(), patches(), 2, shuffle=False, epoch=4)
    assert_torch_batch(next(iter(batches)), images(), patches(), 4)
    assert as_bytes(batches) == as_bytes(batches)
    assert [batch["index"].tolist() for batch in batches] == [[0, 1], [2, 3], [4]]


def test_a_state_of_other_settings_is_refused():
    batches = loader(images(), patches(), 2)
    with pytest.raises(ValueError, match="saved with batch_size=3, seed=1, and this loader has batch_size=2, seed=0"):
        batches.load_state_dict(loader(images(), patches(1), 3).state_dict())
    with pytest.raises(ValueError, match="state_dict"):
        batches.load_state_dict({"step": 3})


def test_a_used_loader_can_be_pickled():
    batches = loader(images(), patches(), 2)
    list(batches)
    assert as_bytes(pickle.loads(pickle.dumps(batches))) == as_bytes(batches)


def test_workers_last_as_long_as_asked_and_no_longer():
    others = set(multiprocessing.active_children())
    options = {"num_workers": 2, "multiprocessing_context": QUICKEST}
    batches = loader(images(), patches(), **options)
    list(batches)
    workers = set(multiprocessing.active_children()) - others
    list(batches)
    assert len(workers) == 2 and set(multiprocessing.active_children()) - others == workers
    del batches
    assert set(multiprocessing.active_children()) <= others
    batches = loader(images(), patches(), persistent_workers=False, **options)
    list(batches)
    assert set(multiprocessing.active_children()) <= others


def test_torchs_global_stream_is_left_alone():
    before = torch.get_rng_state()
    list(loader(images(), patches(), 5, num_workers=1, multiprocessing_context=QUICKEST))
    assert torch.equal(torch.get_rng_state(), before)


def test_workers_run_after_the_parent_has_used_kernels_and_thread_pools():
    source, pipeline = images([(96, 96)] * 2), srdata.Pipeline([recipes.realesrgan(4), T.RandomCrop(32)], seed=0)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(4)
    try:
        cv2.GaussianBlur(np.zeros((1000, 1000, 3), np.uint8), (21, 21), 3)
        torch.ones(1000, 1000).sum()
        expected = as_bytes(loader(source, pipeline))
        assert as_bytes(loader(source, pipeline, num_workers=2, multiprocessing_context=QUICKEST)) == expected
    finally:
        cv2.setNumThreads(threads)


def test_ragged_hr_comes_as_a_list_through_workers():
    source, pipeline = images(), srdata.Pipeline(T.ScaledCrop(10, scale=(1, 4)), seed=0)
    for batch in list(loader(source, pipeline, 3, repeats=9, num_workers=1, multiprocessing_context=QUICKEST)):
        assert isinstance(batch["hr"], list) and batch["lr"].shape == (3, 3, 10, 10)
        assert_torch_batch(batch, source, pipeline, 0)


def test_pairs_come_as_bytes_from_a_pack(tmp_path, cli):
    hr = images([(48, 64), (40, 40)])
    folders = write_folder(tmp_path / "hr", hr), write_folder(tmp_path / "lr", [image[::2, ::2] for image in hr])
    assert cli("pack", folders[0], tmp_path / "a.pack", "--lr", folders[1]).returncode == 0
    (batch,) = loader(tmp_path / "a.pack", srdata.Pipeline(T.RandomCrop(16), allow_shift=True), 2, dtype=torch.uint8)
    assert batch["hr"].dtype == torch.uint8 and torch.equal(batch["hr"][..., ::2, ::2], batch["lr"])


@pytest.mark.parametrize("steps", [[recipes.bicubic(4)], [T.RandomCrop((16, 32)), T.RandomFlip(transpose=True)]])
def test_shapes_that_cannot_be_batched_are_refused_at_once(steps):
    with pytest.raises(srdata.ImageError, match="cannot share a batch"):
        loader(images(), srdata.Pipeline(steps), 2)
    assert len(list(loader(images(), srdata.Pipeline(steps), 1))) == 5


def test_an_error_in_a_worker_names_the_file(tmp_path):
    folder = write_folder(tmp_path / "hr", images([(64, 64), (20, 64)]))
    with pytest.raises(srdata.ImageError, match=r"1.png, epoch 0, index 1: RandomCrop"):
        list(loader(folder, patches(), check=False, num_workers=1, multiprocessing_context=QUICKEST))


def test_a_rank_needs_its_world_size():
    with pytest.raises(TypeError, match="rank is 1 and world_size is None"):
        loader(images(), patches(), rank=1)


def test_a_slot_is_reused_only_once_its_arrays_are_gone():
    outbox, inbox = Outbox(), Inbox()
    first = inbox.open(outbox(np.full(100, 1)))[50:]
    second = inbox.open(outbox(np.full(100, 2)))
    assert (first == 1).all()
    del first
    message = outbox(np.full(100, 3))
    assert (message.slot[1], message.memory) == (0, None)
    assert (inbox.open(message) == 3).all() and (second == 2).all()
    assert inbox.open(outbox(np.arange(10_000))).tolist() == list(range(10_000))
    held = [inbox.open(message := outbox(np.full(100, value))) for value in range(50)]
    assert [array[0] for array in held] == list(range(50)) and message.slot[1] < 6
