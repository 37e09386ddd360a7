"""Whole pairs: the time for one, and how threads and workers scale."""

import itertools
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import srdata
from benchmarks.harness import Table, lead, main, photos, race
from benchmarks.plain_chains import realesrgan_in_opencv
from srdata import recipes
from srdata import transforms as T
from srdata._sources.pack import write_pack

BICUBIC = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(256), T.RandomFlip()], seed=0)
REAL_ESRGAN = srdata.Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
DRAWS = 60  # in one timing of a random chain


def bicubic_table(images, pack):
    rng, counter = np.random.default_rng(0), itertools.count()
    pairs = [srdata.Pipeline([T.CenterCrop(480), recipes.bicubic(4)])(image) for image in images]
    options = [cv2.IMWRITE_PNG_COMPRESSION, 3]
    tiles = [[cv2.imencode(".png", each, options)[1] for each in (pair.hr, pair.lr)] for pair in pairs]

    def from_source(source):
        return [BICUBIC(image, index=next(counter)).hr for image in source]

    def from_tiles():
        for hr, lr in tiles:
            y, x, flip = rng.integers(57, size=3).tolist()
            cv2.flip(cv2.imdecode(lr, cv2.IMREAD_COLOR_RGB)[y : y + 64, x : x + 64], flip % 3 - 1)
            cv2.flip(cv2.imdecode(hr, cv2.IMREAD_COLOR_RGB)[4 * y :, 4 * x :][:256, :256], flip % 3 - 1)

    def copy_windows():
        for image in images:
            y, x = divmod(next(counter) * 7919 % 10**6, 1000)
            image[y : y + 256, x : x + 256].copy()

    calls = {"From memory": lambda: from_source(images), "From a pack": lambda: from_source(pack)}
    times = per(len(images), race(calls | {"tiles": from_tiles, "floor": copy_windows}))
    return Table(
        "A bicubic pair",
        "`[bicubic(4), RandomCrop(256), RandomFlip()]` on 2K photos, against decoding pre-cut 480 px HR and LR PNG "
        "tiles from memory with OpenCV, then cropping and flipping. Copying the HR window is the floor.",
        ["Source", "srdata", "PNG tiles", "Copying the window", "Lead"],
        [
            [name, times[name], times["tiles"], times["floor"], lead(times["tiles"].median / times[name].median)]
            for name in calls
        ],
    )


def per(count, times):
    for timing in times.values():
        timing.rounds = [seconds / count for seconds in timing.rounds]
    return times


def make_pairs(source, epoch):
    for index in range(DRAWS):
        REAL_ESRGAN(source[index % len(source)], index=index, epoch=epoch)


def real_esrgan_table(images):
    rng, epochs = np.random.default_rng(0), itertools.count()

    def strength(pairs):
        return np.median([np.abs(srdata.resize(hr, factor=1 / 4) - lr.astype(float)).mean() for hr, lr in pairs])

    def plain():
        return [realesrgan_in_opencv(images[index % len(images)], rng) for index in range(DRAWS)]

    ours = (REAL_ESRGAN(images[index % len(images)], index=index) for index in range(4 * DRAWS))
    assert 0.8 < strength((pair.hr, pair.lr) for pair in ours) / strength(plain() + plain()) < 1.25
    times = per(DRAWS, race({"ours": lambda: make_pairs(images, next(epochs)), "plain": plain}))
    return Table(
        "A Real-ESRGAN pair",
        "`[RandomCrop(400), realesrgan(4), RandomCrop(256)]` runs with sharpening, against the same in plain OpenCV "
        f"and NumPy. Each round has {DRAWS} new draws, and both are checked to degrade about as strongly.",
        ["srdata", "OpenCV and NumPy", "Lead"],
        [[times["ours"], times["plain"], lead(times["plain"].median / times["ours"].median)]],
    )


def patch_table(image):
    pipeline = srdata.Pipeline([recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
    small = np.ascontiguousarray(image[:1000, :1000])
    sources = {"1,000²": small, "8,000²": np.tile(small, (8, 8, 1))}

    def patches(source):
        epochs = itertools.count()  # so that both sources meet the same draws

        def call():
            epoch = next(epochs)
            for index in range(DRAWS):
                pipeline(source, index=index, epoch=epoch)

        return call

    times = per(DRAWS, race({name: patches(source) for name, source in sources.items()}))
    return Table(
        "A Real-ESRGAN patch, cropped last",
        "`[realesrgan(4), RandomCrop(256)]` gives a crop of the whole degraded image, and computes only the patch.",
        [*(f"From {name}" for name in sources), "Ratio of the times"],
        [[*times.values(), f"{times['8,000²'].median / times['1,000²'].median:.2f}"]],
    )


def scaling_table(pack):
    def with_pool(pool):
        epochs = itertools.count()  # so that all pools meet the same draws
        return lambda: list(pool.map(make_pairs, [pack] * 4, itertools.islice(epochs, 4)))

    with (
        ThreadPoolExecutor(1) as one,
        ThreadPoolExecutor(2) as threads,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
    ):
        pools = {"One thread": one, "Two threads": threads, "Two processes": processes}
        times = per(4 * DRAWS, race({name: with_pool(pool) for name, pool in pools.items()}, rounds=7))
    alone, threaded, apart = (timing.median for timing in times.values())
    return Table(
        "Two threads, and two processes",
        "Time for each Real-ESRGAN pair, as above.",
        [*times, "Gain of two threads", "Their speed, as a share of two processes'"],
        [[*times.values(), lead(alone / threaded), f"{apart / threaded:.0%}"]],
    )


def tables():
    cv2.setNumThreads(0)
    images = photos()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with write_pack(Path(folder, "photos.pack")) as writer:
            for number, image in enumerate(images):
                writer.add(f"{number}.png", image)
        pack = srdata.open_source(Path(folder, "photos.pack"))
        yield bicubic_table(images, pack)
        yield real_esrgan_table(images)
        yield patch_table(images[0])
        yield scaling_table(pack)


if __name__ == "__main__":
    main(tables)
