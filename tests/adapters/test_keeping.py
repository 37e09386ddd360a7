"""`memory=` and `reuse=`: how often files are decoded, and that no sample shows it."""

import collections
import itertools
import os
import pickle
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

import srdata
import srdata.torch
from srdata import transforms as T
from srdata._feeding import keeping, reading
from srdata._feeding.shared_memory import CAN_SHARE
from srdata._sources import large_files
from tests.adapters.common import images, patches, write_folder
from tests.adapters.test_torch_dataset import QUICKEST, START_METHODS, pytestmark  # noqa: F401

COUNT, SIDE = 12, 64
PICTURE = SIDE * SIDE * 3 / 1e6  # in megabytes
CROP = srdata.Pipeline([T.RandomCrop(16), T.RandomFlip()], seed=0)
needs_sharing = pytest.mark.skipif(not CAN_SHARE, reason="workers share pixels only on Linux")


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "hr", images([(SIDE, SIDE)] * COUNT))


@pytest.fixture
def decodes(monkeypatch):
    """The name of each file that is decoded in this process."""
    names = []

    def noting(decode):
        return lambda file, name, *others, **options: names.append(name) or decode(file, name, *others, **options)

    monkeypatch.setattr(large_files, "decode", noting(large_files.decode))
    monkeypatch.setattr(large_files, "decode_labels", noting(large_files.decode_labels))
    return names


def contents(batches, passes=1):
    return [
        {key: np.asarray(each).tobytes() for key, each in batch.items()} for _ in range(passes) for batch in batches
    ]


def open_kind(kind, folder):
    """A source, its loader's options, and its number of files."""
    if kind == "archive":
        with tarfile.open(folder.with_suffix(".tar"), "w") as archive:
            archive.add(folder, "hr")
        return folder.with_suffix(".tar"), {}, COUNT
    if kind == "clips":
        return srdata.open_clips(folder, frames=3)[1:], {}, COUNT - 1
    if kind == "paths":
        return sorted(folder.iterdir()), {}, COUNT
    if kind == "folder":
        return folder, {}, COUNT
    dtype = np.uint16 if kind == "two depths" else np.uint8
    other = write_folder(folder.with_name("other"), images([(SIDE // 2, SIDE // 2)] * COUNT, dtype))
    masked = {"fields": ["seg"], "pipeline": srdata.Pipeline([T.Downscale(2), T.RandomCrop(16)], seed=0)}
    if kind == "masks":
        return srdata.open_source(folder, masks={"seg": other}), masked, 2 * COUNT
    if kind == "masked clips":
        return srdata.open_clips(folder, frames=3, masks={"seg": other}), masked, 2 * COUNT
    return srdata.open_source(folder, lr=other), {"check": False}, 2 * COUNT  # LR shows other scenes


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize(
    "kind", ["folder", "archive", "paths", "pairs", "two depths", "masks", "clips", "masked clips"]
)
def test_each_file_is_decoded_once_and_no_sample_changes(kind, workers, folder, decodes):
    source, options, files = open_kind(kind, folder)
    options = {"pipeline": CROP, "batch_size": 2, "repeats": 2} | options
    expected = contents(srdata.batches(source, memory=0, num_workers=0, **options), 3)
    assert len(decodes) >= 6 * files
    kept = srdata.batches(source, num_workers=workers, **options)
    decodes.clear()
    assert contents(kept, 3) == expected
    assert len(decodes) == len(set(decodes)) == files


def test_what_is_beyond_the_bound_is_decoded_again(folder, decodes):
    batches = srdata.batches(folder, CROP, 2, memory=5.5 * PICTURE, num_workers=0)
    made = contents(batches, 3)
    assert sorted(collections.Counter(decodes).values()) == [1] * 5 + [3] * 7
    assert made == contents(srdata.batches(folder, CROP, 2, memory=0), 3)


def test_ranks_of_one_machine_divide_the_bound(folder, decodes, monkeypatch):
    batches = srdata.batches(folder, CROP, memory=9 * PICTURE, num_workers=0)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")  # as when a trainer starts its ranks after the loader is made
    contents(batches, 2)
    assert len(decodes) == 2 * COUNT - 4


def test_the_loaders_of_a_process_share_the_default_bound(folder, decodes, monkeypatch):
    monkeypatch.setattr(keeping, "_DEFAULT", keeping.MemoryBudget(None))
    monkeypatch.setattr(keeping, "usable_memory", lambda: int(4 * 14.9 * PICTURE * 1e6))
    first, second = (srdata.batches(folder, CROP, num_workers=0) for _ in range(2))
    contents(first, 2), contents(second, 2)
    assert len(decodes) == COUNT + 2 * COUNT - 2
    del first
    contents(second)
    decodes.clear()
    contents(second)
    assert not decodes


@pytest.mark.parametrize("reuse", [1, 6])
def test_memory_stays_within_the_bound_for_a_far_larger_set(tmp_path, reuse):
    count, picture = 300, 256 * 256 * 3
    bound = count * picture // (10 if reuse == 1 else 4)  # reuse needs some 70 pictures, whatever the bound
    srdata.write_image(tmp_path / "a.png", np.zeros((256, 256, 3), np.uint8))

    def peak(count, **options):
        batches = srdata.batches([tmp_path / "a.png"] * count, CROP, 4, num_workers=0, **options)
        tracemalloc.start()
        collections.deque(batches, 0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    _, in_flight = (peak(40, memory=0) for _ in range(2))  # the first loads the kernels
    assert 0.5 * bound < peak(count, memory=bound / 1e6, reuse=reuse) < bound + in_flight + picture


def test_nothing_can_write_into_kept_pixels(folder):
    def spoil(image):
        result = image.copy()
        image[...] = 0
        return result

    for steps in ([], [T.Apply(spoil, on="both")]):
        batches = srdata.batches(folder, srdata.Pipeline(steps), dtype=np.uint8, shuffle=False, num_workers=0)
        for batch, image in zip(itertools.chain(batches, batches), [*srdata.open_source(folder)] * 2, strict=True):
            assert np.array_equal(batch["hr"][0], image) and np.array_equal(batch["lr"][0], image)
            batch["hr"][...] = batch["lr"][...] = 1


def test_what_a_users_sequence_gives_is_asked_for_each_time():
    source = images([(16, 16)] * 2)
    batches = srdata.batches(source, srdata.Pipeline([]), 2, dtype=np.uint8, num_workers=0)
    list(batches)
    source[:] = [np.full((16, 16, 3), 7, np.uint8)] * 2
    assert (next(iter(batches))["hr"] == 7).all() and source[0].flags.writeable


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads /proc")
def test_mapped_arrays_do_not_use_up_descriptors(tmp_path):
    for number in range(40):
        np.save(tmp_path / f"{number}.npy", np.zeros((700, 700, 3), np.uint8))
    batches = srdata.batches(tmp_path, CROP, num_workers=0)
    before = len(list(Path("/proc/self/fd").iterdir()))
    list(batches)
    assert len(list(Path("/proc/self/fd").iterdir())) <= before + 2


@needs_sharing
def test_many_datasets_do_not_use_up_descriptors(folder):
    source, before = srdata.open_source(folder), len(list(Path("/proc/self/fd").iterdir()))
    datasets = [srdata.torch.PairDataset(source, CROP, epoch=0, check=False) for _ in range(150)]
    assert datasets[-1][0]["index"] == 0
    assert len(list(Path("/proc/self/fd").iterdir())) < before + 150 * 2  # torch takes one for each


def test_a_pickle_holds_no_pixels(folder):
    batches = srdata.batches(folder, CROP, reuse=2, memory=4 * PICTURE)
    contents(batches)
    assert len(pickled := pickle.dumps(batches)) < 4 * PICTURE * 1e6
    assert contents(pickle.loads(pickled)) == contents(batches)


@needs_sharing
@pytest.mark.parametrize("method", START_METHODS)
def test_worker_processes_keep_pixels_for_each_other(folder, method):
    expected = contents(srdata.torch.loader(folder, CROP, 2, memory=0, num_workers=0), 2)
    options = {"num_workers": 2, "multiprocessing_context": method, "persistent_workers": False}
    batches = srdata.torch.loader(folder, CROP, 2, **options)
    first = contents(batches)
    for path in folder.iterdir():  # new workers could not decode them
        path.unlink()
    assert first + contents(batches) == expected


@needs_sharing
def test_workers_of_a_plain_dataloader_keep_within_the_bound(folder):
    dataset = srdata.torch.PairDataset(folder, CROP, epoch=0, memory=5.5 * PICTURE)
    list(torch.utils.data.DataLoader(dataset, num_workers=2, multiprocessing_context=QUICKEST))
    for path in folder.iterdir():
        path.unlink()

    def is_kept(index):
        try:
            return dataset[index]["index"] == index
        except (OSError, srdata.ImageError):
            return False

    assert sum(map(is_kept, range(COUNT))) == 5


@needs_sharing
@pytest.mark.parametrize("call", ["pwrite", "memfd_create"])
def test_a_system_with_no_room_ends_no_run(folder, monkeypatch, call):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    expected = contents(srdata.torch.PairDataset(folder, CROP, epoch=0, memory=0))
    monkeypatch.setattr(os, call, refuse)
    assert contents(srdata.torch.PairDataset(folder, CROP, epoch=0), 2) == expected * 2


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("kind", ["folder", "pairs", "masks"])
def test_reuse_decodes_once_an_epoch_without_memory(kind, workers, folder, decodes):
    source, options, files = open_kind(kind, folder)
    options = {"pipeline": CROP, "batch_size": 4, "memory": 0, "num_workers": workers, "repeats": 9} | options
    batches = srdata.torch.loader(source, reuse=4, persistent_workers=False, **options)
    decodes.clear()
    made = list(batches)
    assert len(decodes) == 9 * files and len(made) == len(batches) == 9 * COUNT

    def by_index(batches):
        return {
            int(index): hr.numpy().tobytes()
            for each in batches
            for index, hr in zip(each["index"], each["hr"], strict=True)
        }

    assert by_index(made) == by_index(srdata.torch.loader(source, **options | {"repeats": 36, "memory": None}))


def test_reuse_serves_a_mix(folder, decodes):
    both = srdata.mix({"a": (folder, patches(), 1), "b": (folder, patches(1), 2)}, length=60)
    made = list(srdata.batches(both, batch_size=4, reuse=3, memory=0, fields=["source"], num_workers=0))
    assert len(decodes) == 60 and len({lr.tobytes() for batch in made for lr in batch["lr"]}) == 180
    assert collections.Counter(name for batch in made for name in batch["source"]) == {"a": 60, "b": 120}


def test_a_run_with_reuse_resumes(folder):
    def make():
        return srdata.batches(folder, CROP, 4, repeats=5, reuse=4, memory=0)

    broken, resumed = make(), make()
    head = contents(itertools.islice(broken, 23))
    resumed.load_state_dict(broken.state_dict())
    assert head + contents(resumed, 2) == contents(make(), 2)


@pytest.mark.parametrize(
    ("memory", "training", "is_told"),
    [(2 * PICTURE, 0, True), (2 * PICTURE, 9, False), (None, 0, False), (0, 0, False)],
)
def test_a_run_that_waits_for_decoding_is_told_once(folder, monkeypatch, told, memory, training, is_told):
    class Clock:
        now = 0

        def perf_counter():
            return Clock.now

    def slowly(*arguments, decode=large_files.decode, **options):
        Clock.now += 1
        return decode(*arguments, **options)

    monkeypatch.setattr(reading, "time", Clock)
    monkeypatch.setattr(large_files, "decode", slowly)
    for _ in srdata.batches(folder, CROP, repeats=4, memory=memory, num_workers=0):
        Clock.now += training
    warnings = told()
    assert len(warnings) == is_told and all("reuse=32" in each and "memory=" in each for each in warnings)


@pytest.mark.parametrize("options", [{"memory": -1}, {"memory": "4G"}, {"reuse": 0}, {"reuse": 1.5}])
def test_bad_values_are_named(options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} is "):
        srdata.batches(images(), CROP, **options)
