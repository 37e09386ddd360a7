"""`srdata generate`: its speed and file sizes against a Pillow script, and its growth in time and memory."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import srdata
from benchmarks.harness import Table, lead, main, photo_paths, photos, race
from srdata import recipes

HUGE_SIDE = 16_000
# Run in a process of its own, so that the peak is that of one run. ru_maxrss would include the parent's.
_MEASURED = """
import re, sys, time, srdata
src, out, recipe, format, warm_up = sys.argv[1:]
pipeline = srdata.Pipeline(getattr(srdata.recipes, recipe)(4))
srdata.generate(warm_up, out + "-warm-up", pipeline, format=format)
start = time.perf_counter()
srdata.generate(src, out, pipeline, format=format)
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def pillow_script(src, out, workers):
    def convert(path):
        image = Image.open(path)
        width, height = image.width // 4, image.height // 4
        hr = image.crop((0, 0, 4 * width, 4 * height))
        hr.save(out / "hr" / path.name)
        hr.resize((width, height), Image.Resampling.BICUBIC).save(out / "lr_x4" / path.name)

    for role in ("hr", "lr_x4"):
        (out / role).mkdir(parents=True)
    with ThreadPoolExecutor(workers) as pool:  # Pillow releases the GIL while it codes and resizes
        list(pool.map(convert, sorted(src.iterdir())))


def check_same_work(ours, theirs):
    for (hr, lr), (their_hr, their_lr) in zip(
        srdata.open_source(ours), srdata.open_source(theirs / "hr", lr=theirs / "lr_x4"), strict=True
    ):
        assert np.array_equal(hr, their_hr)
        assert np.abs(lr.astype(int) - their_lr).mean() < 0.5  # the two round in another order


def against_pillow(src, workers):
    runs = itertools.count()
    last = {}

    def timed(name, make):
        def call():
            last[name] = src.with_name(f"{src.name}-{workers}-{next(runs)}")
            make(last[name])

        return call

    pipeline = srdata.Pipeline(recipes.bicubic(4))
    calls = {
        "srdata": timed("srdata", lambda out: srdata.generate(src, out, pipeline, workers=workers)),
        "Pillow": timed("Pillow", lambda out: pillow_script(src, out, workers)),
    }
    timings = race(calls, rounds=3)
    check_same_work(last["srdata"], last["Pillow"])
    ours, theirs = (sum(path.stat().st_size for path in last[name].rglob("*.png")) for name in calls)
    return [
        src.name,
        workers,
        timings["srdata"],
        timings["Pillow"],
        lead(timings["Pillow"].median / timings["srdata"].median),
        f"{ours / theirs - 1:+.1%}",
    ]


def speed(folder):
    whole, uneven = folder / "as they are", folder / "all need a trim"
    whole.mkdir()
    uneven.mkdir()
    for number, photo in enumerate(photos()):
        srdata.write_image(whole / f"{number}.png", photo)
        srdata.write_image(uneven / f"{number}.png", photo[: photo.shape[0] // 4 * 4 - 1])
    for number, path in enumerate(photo_paths()):
        shutil.copyfile(path, whole / f"{number}.png")
    return Table(
        "Generating ×4 pairs as PNG",
        "The peer is a Pillow script that opens, trims, resizes and saves the six photographs. srdata also "
        "writes checksums and a manifest. It copies an HR file that has not changed, which a trim rules out.",
        ["Photographs", "Workers", "srdata", "Pillow", "Speed", "Size of the files"],
        [against_pillow(whole, 1), against_pillow(whole, 2), against_pillow(uneven, 1)],
    )


def measured(src, recipe, format, warm_up):
    """Seconds, and the peak of resident memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _MEASURED, src, Path(folder, "out"), recipe, format, warm_up]
        seconds, kilobytes = map(float, subprocess.check_output(command, text=True).split())
    return seconds, kilobytes * 1024 / 1e6


def growth(folder, photo):
    few, many = folder / "few", folder / "many"
    few.mkdir()
    many.mkdir()
    for number in range(10_000):
        top, left = (8 * each for each in divmod(number, 100))
        srdata.write_image(many / f"{number}.png", photo[top : top + 66, left : left + 66])
        if number % 10 == 0:
            shutil.copy(many / f"{number}.png", few)
    rows = []
    for format in ("png", "webdataset"):
        (few_seconds, few_peak), (seconds, peak) = (
            measured(src, "bicubic", format, few / "0.png") for src in (few, many)
        )
        times = f"{few_seconds:.2f} s", f"{seconds:.1f} s", f"{seconds / few_seconds:.1f}×"
        rows.append([format, *times, f"{few_peak:.0f} MB", f"{peak:.0f} MB"])
    return Table(
        "Generating from many images",
        "Images of 66×66, so that any cost that grows with their number shows. One run each, on all cores.",
        ["Format", "1,000 images", "10,000 images", "Growth in time", "Peak memory, 1,000", "Peak memory, 10,000"],
        rows,
    )


def huge(folder, photo):
    margins = [(0, HUGE_SIDE - side) for side in photo.shape[:2]]
    srdata.write_image(folder / "huge.png", np.pad(photo, [*margins, (0, 0)], "symmetric"))
    srdata.write_image(folder / "small.png", photo[:256, :256])
    seconds, peak = measured(folder / "huge.png", "realesrgan", "png", folder / "small.png")
    return Table(
        "Generating from one large image",
        "A photograph is mirrored to this size, and goes from PNG to PNG in one run.",
        ["Image", "Recipe", "Time", "Peak memory"],
        [[f"{HUGE_SIDE:,}² RGB", "`realesrgan(4)`", f"{seconds:.0f} s", f"{peak / 1000:.2f} GB"]],
    )


def tables():
    with tempfile.TemporaryDirectory() as folder:
        yield speed(Path(folder))
        if sys.platform == "linux":  # the peak of memory is read from /proc
            photo = photos()[0]
            yield growth(Path(folder), photo)
            yield huge(Path(folder), photo)


if __name__ == "__main__":
    main(tables)
