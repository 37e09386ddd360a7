"""Patches of a scene and of a volume that are too large to decode. The files are made here, and deleted."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

import srdata
from benchmarks.harness import Table, lead, main, photos, race
from srdata import transforms as T
from srdata._sources.source import read_item

SCENE, TILE, PATCH = 30_000, 256, 256
VOLUME, CHUNK = 1024, 64
CACHES = (0, 200)  # megabytes
PIPELINES = {
    "scene": [T.Downscale(4), T.RandomCrop(PATCH), T.RandomFlip()],
    "volume": [T.DownscaleFrames(4), T.RandomFrames(32), T.RandomCrop(64), T.RandomFlip()],
}
LAYOUTS = {
    "Deflate, tiles of 256": {"compression": "zlib", "tile": (256, 256)},
    "LZW with a predictor, tiles of 512": {"compression": "lzw", "predictor": True, "tile": (512, 512)},
    "Zstandard, planar, tiles of 256": {"compression": "zstd", "tile": (256, 256), "planarconfig": "separate"},
    "Deflate, strips of 8 rows": {"compression": "zlib", "rowsperstrip": 8},
    "Not compressed, strips": {"rowsperstrip": 1},
}


def write_scene(path):
    """Every tile holds the same coarse picture, so that the file is quick to write and takes little room."""
    tile = imagecodecs.zlib_encode(np.ascontiguousarray(photos()[0][:TILE, :TILE] & 0xF0).tobytes())
    tiles = itertools.repeat(tile, (-(-SCENE // TILE)) ** 2)
    options = {"shape": (SCENE, SCENE, 3), "dtype": np.uint8, "tile": (TILE, TILE), "compression": "zlib"}
    tifffile.imwrite(path, tiles, bigtiff=True, photometric="rgb", **options)


def write_volume(path):
    """Every chunk is a link to the first."""
    import zarr

    array = zarr.open(path, mode="w", shape=(VOLUME,) * 3, chunks=(CHUNK,) * 3, dtype=np.uint8, zarr_format=2)
    array[:CHUNK, :CHUNK, :CHUNK] = photos()[0][:512, :512, 1].reshape((CHUNK,) * 3)
    for chunk in list(itertools.product(range(VOLUME // CHUNK), repeat=3))[1:]:
        (path / ".".join(map(str, chunk))).hardlink_to(path / "0.0.0")


def megabytes(what):
    """From Linux. The peak that `resource` gives would be the parent's."""
    return int(re.search(rf"{what}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def train(kind, place, memory):
    """In a process of its own. The growth is counted from the end of a run on a small array, which loads all code."""
    import zarr  # noqa: F401

    pipeline = srdata.Pipeline(PIPELINES[kind], seed=0)
    options = {"pages": "volume"} if kind == "volume" else {}
    small = np.zeros((64, 128, 128) if options else (512, 512, 3), np.uint8)
    list(srdata.batches(srdata.open_source([small], **options), pipeline, 1))
    before, start = megabytes("VmRSS"), time.process_time()
    source = srdata.open_source(place, mode=None, **options)
    count = sum(len(batch["hr"]) for batch in srdata.batches(source, pipeline, 16, repeats=640, memory=int(memory)))
    growth = megabytes("VmHWM") - before
    print(json.dumps([growth, count / (time.process_time() - start)]))


def memory_table(folder):
    write_scene(folder / "scene.tif")
    write_volume(folder / "volume.zarr")
    rows = []
    for kind, name, title in [("scene", "scene.tif", "30,000² RGB TIFF"), ("volume", "volume.zarr", "1024³ zarr")]:
        for memory in CACHES:
            command = [sys.executable, "-m", "benchmarks.scenes", kind, folder / name, str(memory)]
            growth, rate = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            rows.append([title, memory, f"{growth:.0f}", f"{max(growth - memory, 0):.0f}", f"{rate:,.0f}"])
    return Table(
        "Patches of large scenes and volumes",
        "`srdata.batches` with its default threads makes 640 pairs in batches of 16: ×4 patches of 256 pixels from a "
        "2.7 GB scene in deflated tiles of 256, and blocks of 32 × 64 × 64 with ×4 in depth from a 1.1 GB volume in "
        "chunks of 64. The growth is that of the process's peak memory, once the library is loaded.",
        ["Source", "`memory=`, MB", "Growth, MB", "Beyond the cache, MB", "Pairs per CPU second"],
        rows,
    )


def window_row(path, title):
    import rasterio

    corners = np.random.default_rng(0).integers(0, 4096 - PATCH, (16, 2)).tolist()
    windows = [((top, top + PATCH), (left, left + PATCH)) for top, left in corners]
    source = srdata.open_source(path, mode=None)

    def read(rows, columns):
        return read_item(source, 0)[0].pixels[slice(*rows), slice(*columns)]

    with rasterio.Env(GDAL_CACHEMAX=0), rasterio.open(path) as file:
        calls = {
            "srdata": lambda: [read(*window) for window in windows],
            "rasterio": lambda: [file.read(window=window) for window in windows],
        }
        assert np.array_equal(calls["srdata"](), np.moveaxis(calls["rasterio"](), 1, -1))
        times = race(calls, rounds=5, clock=time.process_time)
    ours, theirs = (timing.median / len(windows) for timing in times.values())
    return [title, f"{1000 * ours:.2f} ms", f"{1000 * theirs:.2f} ms", lead(theirs / ours)]


def window_table(folder):
    scene = np.tile(photos()[0][:1024, :1024], (4, 4, 1)).astype(np.uint16)[..., [0, 1, 2, 0]] * 40
    rows = []
    for number, (title, options) in enumerate(LAYOUTS.items()):
        options = {"planarconfig": "contig", "photometric": "minisblack"} | options
        pixels = np.moveaxis(scene, -1, 0) if options["planarconfig"] == "separate" else scene
        tifffile.imwrite(path := folder / f"{number}.tif", pixels, **options)
        rows.append(window_row(path, title))
        path.unlink()
    return Table(
        "A window of a TIFF",
        "CPU time for a window of 256 pixels from 4096² pixels of four 16-bit bands. Neither library keeps tiles. "
        "rasterio holds the file open, and srdata opens it for each window.",
        ["Layout", "srdata", "rasterio", "Lead"],
        rows,
    )


def tables():
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    with tempfile.TemporaryDirectory() as folder:
        yield window_table(Path(folder))
        yield memory_table(Path(folder))


if __name__ == "__main__":
    train(*sys.argv[1:]) if sys.argv[1:] else main(tables)
