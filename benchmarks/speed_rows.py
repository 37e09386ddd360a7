"""The work that `benchmarks.speed` times. It runs this file once for each side of a row, with that side's srdata.

For each line on its input, it times one round and prints the seconds for a pair.
"""

import inspect
import itertools
import os
import random
import subprocess
import sys
import time
import zlib
from pathlib import Path
from unittest import mock

import numpy as np

import srdata
from srdata import recipes
from srdata import transforms as T

SCALE, TILE, BATCH = 4, 480, 16
MANY = 1000  # repeats, so that a pack's epoch is as long as a real one
ROUND_SECONDS = 0.5


def bicubic(patch):
    return srdata.Pipeline([recipes.bicubic(SCALE), T.RandomCrop(patch), T.RandomFlip()], seed=0)


def blind():
    return srdata.Pipeline([T.RandomCrop(400), recipes.realesrgan(SCALE), T.RandomCrop(256), T.RandomFlip()], seed=0)


def short_chain():
    steps = [
        T.GaussianBlur((0.5, 1.5)),
        T.Downscale(2),
        T.GaussianNoise(sigma=(1, 5)),
        T.RandomCrop(96),
        T.RandomFlip(),
    ]
    return srdata.Pipeline(steps, seed=0)


def pairs_in(batch):
    return len(batch["hr"] if isinstance(batch, dict) else batch[1])


def rounds_of(batches, clock=time.process_time, warm_up=48, lead_in=0):
    """Seconds for a pair, round after round. What workers prepare between two rounds counts for the second."""
    sizes = map(pairs_in, itertools.chain.from_iterable(itertools.repeat(batches)))
    next(total for total in itertools.accumulate(sizes) if total >= warm_up)
    start = clock()
    while True:
        if lead_in:  # a wall clock runs on between rounds, so the batches that are ready must go first
            sum(itertools.islice(sizes, lead_in))
            start = clock()
        pairs, end = 0, time.perf_counter() + ROUND_SECONDS
        while time.perf_counter() < end:
            pairs += next(sizes)
        last, start = start, clock()
        yield (start - last) / pairs


def first_epochs(data):
    list(srdata.torch.loader(packed(data / "png"), blind(), 4, repeats=4, num_workers=0))  # loads the kernels
    used = []  # so that each round has to get fresh memory, as a real first epoch does
    while True:
        start = time.process_time()
        used.append(srdata.torch.loader(data / "png", blind(), 4, persistent_workers=False))
        pairs = sum(map(pairs_in, used[-1]))
        yield (time.process_time() - start) / pairs


def without_memory(data):
    """A checkout that has no `reuse` runs with its defaults."""
    options = {"memory": 0, "reuse": 32} if "reuse" in inspect.signature(srdata.torch.loader).parameters else {}
    batches = srdata.torch.loader(data / "png", bicubic(256), BATCH, repeats=MANY, **options)
    return rounds_of(batches, warm_up=1024 if options else BATCH)


def host_of_degrade(_):
    """Drawing and staging alone: the images hold no values, and nothing is launched."""
    import torch

    from srdata.torch import _degrade

    images, pipeline = torch.empty(64, 3, 400, 400, dtype=torch.uint8, device="meta"), blind()

    def batches():
        for epoch in itertools.count():
            srdata.torch.degrade(pipeline, images, indices=range(len(images)), epoch=epoch)
            yield {"hr": images}

    with mock.patch.object(_degrade, "run_staged", lambda *_: {}), mock.patch.object(_degrade, "_check_range"):
        yield from rounds_of(batches(), warm_up=256)


class Tiles:
    """As BasicSR does: decode an HR and an LR tile, make floats, then crop and flip."""

    def __init__(self, folder, patch):
        self.tiles = list(zip(*(sorted(folder.glob(f"*_{role}.png")) for role in ("hr", "lr")), strict=True))
        self.patch = patch

    def __len__(self):
        return len(self.tiles) * MANY

    def __getitem__(self, index):
        import cv2

        top, left = (random.randint(0, (TILE - self.patch) // SCALE) for _ in range(2))
        moves = random.getrandbits(3)
        sample = {}
        for role, path, scale in zip(("hr", "lr"), self.tiles[index % len(self.tiles)], (SCALE, 1), strict=True):
            image, side = cv2.imread(str(path)).astype(np.float32) / 255, self.patch // SCALE * scale
            image = cv2.cvtColor(image[top * scale :, left * scale :][:side, :side], cv2.COLOR_BGR2RGB)
            for axis in (0, 1):
                image = cv2.flip(image, axis) if moves >> axis & 1 else image
            sample[role] = image.transpose((2, 1, 0) if moves & 4 else (2, 0, 1))
        return sample


def tiles(data, patch):
    import torch

    return rounds_of(torch.utils.data.DataLoader(Tiles(data / "tiles", patch), BATCH, shuffle=True))


def packed(folder):
    """Each checkout writes its own, since an older one may not read today's version."""
    path = folder.with_name(f"{folder.name}-{zlib.crc32(os.fsencode(srdata.__file__)):08x}.pack")
    if not path.exists():
        command = [sys.executable, "-m", "srdata", "pack", folder, path]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return path


def from_pack(data, pipeline, name="png"):
    return srdata.torch.loader(srdata.open_source(packed(data / name), mode=None), pipeline, BATCH, repeats=MANY)


WORK = {
    "readme": lambda data: rounds_of(srdata.torch.loader(data / "png", blind(), 4), warm_up=96),
    "folder": lambda data: rounds_of(srdata.torch.loader(data / "png", bicubic(256), BATCH)),
    "first": first_epochs,
    "pack256": lambda data: rounds_of(from_pack(data, bicubic(256))),
    "pack192": lambda data: rounds_of(from_pack(data, bicubic(192))),
    "realesrgan": lambda data: rounds_of(from_pack(data, blind()), warm_up=96),
    "chain": lambda data: rounds_of(from_pack(data, short_chain(), "gray")),
    "reuse": without_memory,
    "tf": lambda data: rounds_of(srdata.tf.dataset(packed(data / "png"), bicubic(256), BATCH, repeats=MANY)),
    "cores": lambda data: rounds_of(from_pack(data, blind()), time.perf_counter, warm_up=96, lead_in=6),
    "thread": lambda data: rounds_of(from_pack(data, bicubic(256)), time.thread_time),
    "degrade": host_of_degrade,
    "tiles256": lambda data: tiles(data, 256),
    "tiles192": lambda data: tiles(data, 192),
}


def serve(work, data, cores):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    rounds = WORK[work](Path(data))
    for _ in sys.stdin:
        print(next(rounds), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
