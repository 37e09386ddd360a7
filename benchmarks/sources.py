"""Reading from archives and a bucket, several patches from one read, and opening many files."""

import itertools
import os
import tempfile
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np

import srdata
from benchmarks.harness import Table, lead, main, photos, race
from srdata import recipes
from srdata import transforms as T
from srdata._sources.pack import write_pack
from tests.sources.stores import Server, write_tars, write_zip

PIPELINE = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(192), T.RandomFlip()], seed=0)
BATCH, SHARDS, TILE = 16, 16, 320


def next_batch(source, **options):
    return iter(srdata.batches(source, PIPELINE, BATCH, repeats=10**6, num_workers=0, **options)).__next__


def write_tiles(folder, images):
    """The bytes of PNG files, by name."""
    folder.mkdir()
    tiles = (image[y * TILE :, x * TILE :][:TILE, :TILE] for image in images for y, x in np.ndindex(3, 4))
    for number, tile in enumerate(tiles):
        srdata.write_image(folder / f"{number:03}.png", tile)
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def containers(folder, files):
    places = {
        "Folder": folder / "tiles",
        "Zip, stored": write_zip(folder / "stored.zip", files, zipfile.ZIP_STORED),
        "Zip, deflated": write_zip(folder / "deflated.zip", files),
        "Tar shards": write_tars(folder / "shards", files, SHARDS),
    }
    times = race({name: next_batch(place) for name, place in places.items()}, rounds=25, seconds=0.15)
    return Table(
        "Archives",
        f"A batch of {BATCH} bicubic pairs from {TILE} px PNG files in the page cache.",
        ["Source", "Time", "Over the folder's"],
        [[name, timing, f"{timing.median / times['Folder'].median:.2f}"] for name, timing in times.items()],
    )


def bucket(folder):
    server, size, rows = Server(), sum(path.stat().st_size for path in (folder / "shards").iterdir()), []
    url = server.upload(folder / "shards", "shards") + "/*.tar"
    for workers in (0, 2):
        options = {"storage_options": server.options, "cache": folder / f"cache{workers}", "cache_size": size / 4e6}
        batches = srdata.batches(srdata.open_source(url, **options), PIPELINE, 2, num_workers=workers)
        server.sent.clear()
        for _ in range(3):
            list(batches)
        rows.append([workers, f"{sum(server.sent.values()) / size / 3:.2f}"])
    server.stop()
    return Table(
        "A bucket",
        f"Three shuffled epochs over {SHARDS} shards in moto's S3 server, with a cache of a quarter of their size.",
        ["Threads", "Fetches of a shard in an epoch"],
        rows,
    )


def patches(folder, images):
    (folder / "photos").mkdir()
    for number, image in enumerate(images):
        srdata.write_image(folder / f"photos/{number}.png", image)
    times = race({count: next_batch(folder / "photos", patches=count) for count in (1, 8)}, seconds=0.5)
    return Table(
        "Several patches from one read",
        "The same batch from a folder of 2K PNG files.",
        ["`patches=1`", "`patches=8`", "Gain"],
        [[*times.values(), lead(times[1].median / times[8].median)]],
    )


def opening(folder):
    pixels, pipeline, rows = np.zeros((4, 4, 3), np.uint8), srdata.Pipeline(recipes.bicubic(4)), []

    def seconds(place):
        start = time.perf_counter()
        next(iter(srdata.batches(place, pipeline, BATCH)))
        return time.perf_counter() - start

    srdata.write_image(folder / "tiny.png", pixels)
    data = (folder / "tiny.png").read_bytes()
    seconds(folder / "tiny.png")
    for count in (20_000, 200_000):
        with write_pack(folder / f"{count}.pack") as pack:
            for outer, inner in itertools.product(range(count // 1000), range(1000)):
                os.makedirs(folder / f"{count}/{outer:03}", exist_ok=True)  # noqa: PTH103 (quicker)
                (folder / f"{count}/{outer:03}/{inner:03}.png").write_bytes(data)
                pack.add(f"{outer:03}/{inner:03}.png", pixels)
        first, second = seconds(folder / str(count)), min(seconds(folder / str(count)) for _ in range(3))
        tracemalloc.start()
        batches = srdata.batches(folder / str(count), pipeline, BATCH)
        held = tracemalloc.get_traced_memory()[0] / (len(batches) * BATCH)
        tracemalloc.stop()
        times = first, second, seconds(folder / f"{count}.pack")
        rows.append([f"{count:,}", *(f"{each:.2f} s" for each in times), lead(first / second), f"{held:.0f} bytes"])
    return Table(
        "Opening many files",
        "The time runs from a path to the first batch, with every header checked and all files in the page cache.",
        ["Files", "A folder, first", "Again, by its index", "A pack", "The index's gain", "Memory held for a file"],
        rows,
    )


def tables():
    images = photos()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = name
        yield containers(folder, write_tiles(folder / "tiles", images))
        yield bucket(folder)
        yield patches(folder, images)
        yield opening(folder)


if __name__ == "__main__":
    main(tables)
