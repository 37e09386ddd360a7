"""The loader beside a plain DataLoader over the same source, and its memory over a long run."""

import itertools
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import srdata.tf
import srdata.torch
from benchmarks.harness import Table, Timing, lead, main, photos
from srdata import recipes
from srdata import transforms as T
from srdata._sources.pack import write_pack

SCALE, PATCH, BATCH = 4, 256, 16
PIPELINE = srdata.Pipeline([recipes.bicubic(SCALE), T.RandomCrop(PATCH), T.RandomFlip()], seed=0)
ENDLESS = 10**6  # repeats: no epoch ends while it is timed
ROUNDS, LEAD_IN_SECONDS, TIMED_SECONDS = 5, 0.6, 1.5


def prepare(folder):
    with write_pack(folder / "photos.pack") as pack:
        for number, photo in enumerate(photos()):
            pack.add(f"{number}.png", photo)
    return folder / "photos.pack"


def seconds_per_batch(iterator, at_least):
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < at_least:
        for _ in range(2):  # two workers finish their batches together
            next(iterator)
        count += 2
    return (time.perf_counter() - start) / count


def compare(name, ours, usual):
    iterators = {"ours": iter(ours), "usual": iter(usual)}
    for iterator in iterators.values():
        batch = next(iterator)
        lr, hr = batch["lr"].numpy(), batch["hr"].numpy()
        assert hr.dtype == lr.dtype == np.float32 and hr.size == SCALE**2 * lr.size == BATCH * 3 * PATCH**2
        assert hr.max() <= 1 and abs(hr.mean() - lr.mean()) < 0.005

    timings = {side: Timing([]) for side in iterators}
    for _ in range(ROUNDS):
        for side, iterator in iterators.items():
            # Untimed: this side uses up what it has prefetched, and the other's workers come to rest.
            seconds_per_batch(iterator, LEAD_IN_SECONDS)
            timings[side].rounds.append(seconds_per_batch(iterator, TIMED_SECONDS))
    cells = [f"{timing}, {BATCH / timing.median:,.0f} pairs/s" for timing in timings.values()]
    return [name, *cells, lead(timings["usual"].median / timings["ours"].median)]


def against_a_plain_dataloader(pack):
    rows = []
    for workers in (0, 1, 2):
        dataset = srdata.torch.PairDataset(pack, PIPELINE)
        plain = torch.utils.data.DataLoader(
            dataset, BATCH, sampler=dataset.sampler(repeats=ENDLESS), num_workers=workers
        )
        ours = srdata.torch.loader(pack, PIPELINE, BATCH, repeats=ENDLESS, num_workers=workers)
        rows.append(compare(workers, ours, plain))
    method = (
        f"Each makes a float32 batch of {BATCH} ×{SCALE} bicubic pairs, {PATCH} px, from a pack. The loader's "
        "threads reuse their memory, where a DataLoader's processes map a new block for each batch."
    )
    return Table("The loader and a plain DataLoader", method, ["Workers", "`loader`", "`PairDataset`", "Lead"], rows)


def private_megabytes():
    """Of this process and its workers. The pack's pages belong to the page cache, and do not count."""
    processes = ["self", *(child.pid for child in multiprocessing.active_children())]
    lines = [line for pid in processes for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem"))) * 1024 / 1e6


def memory(pack):
    marks, rows = (10_000, 50_000, 100_000), []
    feeds = {"torch, num_workers=2": (srdata.torch.loader, {"num_workers": 2}), "tf.data": (srdata.tf.dataset, {})}
    for name, (feed, options) in feeds.items():
        batches = enumerate(feed(pack, PIPELINE, BATCH, repeats=ENDLESS, **options), start=1)
        sizes = [
            private_megabytes() for step, _ in itertools.islice(batches, marks[-1] // BATCH) if step * BATCH in marks
        ]
        rows.append([name, *(f"{round(size - sizes[0]):+} MB" for size in sizes[1:])])
    method = f"Growth of the resident memory of all processes after the first {marks[0]:,} of the same pairs."
    return Table("Memory while loading", method, ["Loader", *(f"At {mark:,} pairs" for mark in marks[1:])], rows)


def tables():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        pack = prepare(Path(name))
        yield against_a_plain_dataloader(pack)
        if sys.platform == "linux":
            yield memory(pack)


if __name__ == "__main__":
    main(tables)
