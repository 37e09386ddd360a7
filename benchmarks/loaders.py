"""Batches of bicubic pairs from a pack, against the usual pre-cut PNG tiles; and their memory."""

import itertools
import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
import torch

import srdata.tf
import srdata.torch
from benchmarks.harness import Table, Timing, lead, main, photos
from srdata import recipes
from srdata import transforms as T
from srdata._sources.pack import write_pack

SCALE, PATCH, TILE, BATCH = 4, 256, 480, 16
PIPELINE = srdata.Pipeline([recipes.bicubic(SCALE), T.RandomCrop(PATCH), T.RandomFlip()], seed=0)
ENDLESS = 10**6  # repeats: no epoch ends while it is timed
ROUNDS, LEAD_IN_SECONDS, TIMED_SECONDS = 5, 0.6, 1.5


def prepare(folder):
    """A pack of the photos, and the same photos as HR and LR tiles, the way BasicSR prepares DIV2K."""
    tiles = []
    with write_pack(folder / "photos.pack") as pack:
        for number, photo in enumerate(photos()):
            pack.add(f"{number}.png", photo)
            pair = srdata.Pipeline(recipes.bicubic(SCALE))(photo)
            for top, left in itertools.product(*(range(0, side - TILE + 1, TILE) for side in pair.hr.shape[:2])):
                tiles.append([str(folder / f"{len(tiles)}_{role}.png") for role in ("hr", "lr")])
                for path, image, scale in zip(tiles[-1], (pair.hr, pair.lr), (1, SCALE), strict=True):
                    tile = image[top // scale : (top + TILE) // scale, left // scale : (left + TILE) // scale]
                    cv2.imwrite(path, tile[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 3])
    return folder / "photos.pack", tiles


class Tiles(torch.utils.data.Dataset):
    """Decode both tiles, make floats, then crop and flip."""

    def __init__(self, tiles):
        self.tiles = tiles

    def __len__(self):
        return len(self.tiles) * ENDLESS

    def __getitem__(self, index):
        top, left = (random.randint(0, (TILE - PATCH) // SCALE) for _ in range(2))
        moves = random.getrandbits(3)
        sample = {}
        for role, path, scale in zip(("hr", "lr"), self.tiles[index % len(self.tiles)], (SCALE, 1), strict=True):
            image, side = cv2.imread(path).astype(np.float32) / 255, PATCH // SCALE * scale
            image = cv2.cvtColor(image[top * scale :, left * scale :][:side, :side], cv2.COLOR_BGR2RGB)
            for axis in (0, 1):
                image = cv2.flip(image, axis) if moves >> axis & 1 else image
            sample[role] = torch.from_numpy(image).permute((2, 1, 0) if moves & 4 else (2, 0, 1))
        return sample


def tf_tiles(tiles):
    def load(paths):
        corner = tf.random.uniform([2], 0, (TILE - PATCH) // SCALE + 1, tf.int32)
        turns, mirror = tf.random.uniform([], 0, 4, tf.int32), tf.random.uniform([]) < 0.5

        def patch(path, scale):
            image = tf.image.convert_image_dtype(tf.io.decode_png(tf.io.read_file(path), 3), tf.float32)
            side = PATCH // SCALE * scale
            image = tf.slice(image, [corner[0] * scale, corner[1] * scale, 0], [side, side, 3])
            return tf.image.rot90(tf.cond(mirror, lambda: tf.image.flip_left_right(image), lambda: image), turns)

        return patch(paths[1], 1), patch(paths[0], SCALE)

    return tf.data.Dataset.from_tensor_slices(tiles).repeat().map(load).batch(BATCH)


def on_one_thread(data):
    options = tf.data.Options()
    options.threading.private_threadpool_size = options.threading.max_intra_op_parallelism = 1
    return data.with_options(options)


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
        lr, hr = map(np.asarray, (batch["lr"], batch["hr"]) if isinstance(batch, dict) else batch)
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


def speed(pack, tiles):
    rows = [
        compare(
            f"torch, num_workers={workers}",
            srdata.torch.loader(pack, PIPELINE, BATCH, repeats=ENDLESS, num_workers=workers),
            torch.utils.data.DataLoader(Tiles(tiles), BATCH, num_workers=workers),
        )
        for workers in (0, 1, 2)
    ]
    ours = srdata.tf.dataset(pack, PIPELINE, BATCH, repeats=ENDLESS, num_parallel_calls=1)
    rows.append(compare("tf.data, one thread", on_one_thread(ours), on_one_thread(tf_tiles(tiles))))
    method = (
        f"A float32 batch of {BATCH} ×{SCALE} bicubic pairs, {PATCH} px, with flips. srdata "
        f"makes them from a pack of whole photos. The usual way decodes pre-cut {TILE} px HR and LR PNG tiles, "
        "with OpenCV or TensorFlow, and converts them to floats for each sample. All files are in the page cache."
    )
    return Table("Loaders", method, ["Loader", "srdata", "PNG tiles", "Ratio"], rows)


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
        "The same batches. The loader's workers pass integers through shared memory that is used again and again, "
        "where a DataLoader maps a new block for each batch of floats."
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
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        pack, tiles = prepare(Path(name))
        yield speed(pack, tiles)
        yield against_a_plain_dataloader(pack)
        if sys.platform == "linux":
            yield memory(pack)


if __name__ == "__main__":
    main(tables)
