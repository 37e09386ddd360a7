"""`srdata curate`: what it finds, what it costs beside decoding, and its search among a million pictures."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import srdata
from benchmarks.harness import Table, main, photos, race
from srdata._curate.thresholds import DEFAULTS
from srdata._curate.twins import confirmed_twins
from srdata._quality.measures.fingerprints import LENGTH, NORM, fingerprint_of
from srdata._quality.measures.search import nearest_earlier
from tests.curate.spoiling import before_blur, copied, held_out, jpeg, resized, spoilt, trimmed

DRAWS = 4
MILLION, COPIES = 1_000_000, 10_000
SPOILT = {
    "flat": "A ramp with noise",
    "blocky": "JPEG of quality 10 to 75, cropped",
    "enlarged": "Enlarged 1.3 to 4 times, by five kernels",
    "blurred": "Gaussian blur, σ 0.8 to 5",
    "bars": "Bars of any colour and side, half of them under JPEG",
}
SOUND = {
    "Sound, as it is": lambda image: image,
    "Sound, as JPEG of quality 90": lambda image: jpeg(image, 90),
    "Sound, shrunk to 0.6": lambda image: resized(image, 0.6),
    "Sound, a tenth sharp before a blurred background": before_blur,
}


def accuracy(paths):
    rng = np.random.default_rng(1)
    good = [srdata.read_image(path) for path in paths]

    def dropped_alone(images):
        return [bool(srdata.curate([image]).dropped) for image in images]

    outcomes = {title: dropped_alone(map(change, good)) for title, change in SOUND.items()}
    for kind, title in SPOILT.items():
        outcomes[title] = dropped_alone(spoilt(image, kind, rng) for image in good for _ in range(DRAWS))
    copies = outcomes["A copy: resized, recompressed, mirrored, or trimmed by up to 5% a side"] = []
    for _ in range(DRAWS):
        found = srdata.curate([copied(image, rng) for image in good], not_in=[good], max_softness=1000, max_ripple=1000)
        copies += [index < len(found.twins) for index in range(len(good))]
    rows = [[title, f"{sum(each)} of {len(each)}", f"{np.mean(each):.0%}"] for title, each in outcomes.items()]
    method = (
        f"The defaults judge {len(good)} photographs from CLIC 2025 and Urban100. The thresholds were chosen on 15 "
        "others. One more, which has real bars, is rightly dropped and not counted. "
        "Pillow and OpenCV make the spoiled versions. A copy counts only if it is dropped as a copy."
    )
    return Table("What `curate` drops", method, ["Picture", "Dropped", "Share"], rows)


def cost(folder):
    rows = []
    for factor in (1, 0.5):
        images = [resized(image, factor) for image in photos()] * 4
        for suffix in ("png", "jpg"):
            (src := folder / f"{suffix}{factor}").mkdir()
            for number, image in enumerate(images):
                Image.fromarray(np.roll(image, image.shape[1] // 4 * (number // 6), 1)).save(
                    src / f"{number}.{suffix}", quality=92
                )

            def curate(src=src):
                shutil.rmtree(folder / "cache/srdata/measures", ignore_errors=True)
                srdata.curate(src, workers=1)

            calls = {
                "decode": lambda src=src: [image.shape for image in srdata.open_source(src)],
                "first": curate,
                "second": lambda src=src: srdata.curate(src, workers=1),
            }
            decode, first, second = (each.median for each in race(calls, rounds=5, clock=time.process_time).values())
            title = f"{suffix.upper()}, {max(images[0].shape)} px"
            rows.append(
                [title, f"{decode / len(images) * 1e3:.1f} ms", f"{first / decode:.2f}×", f"{second / decode:.2f}×"]
            )
    method = "CPU time for 24 pictures, over that of only decoding them with srdata."
    return Table("What `curate` costs", method, ["Files", "Decoding one", "First run", "Second run"], rows)


def made_up_thumbnail(seed, is_copy):
    rng = np.random.default_rng(seed)
    layers = (Image.fromarray(rng.random((side, side), np.float32)).resize((96, 96)) for side in (3, 6, 12, 24))
    image = sum(np.asarray(layer) * weight for layer, weight in zip(layers, (100, 70, 50, 30), strict=True))
    if is_copy:
        image = trimmed(image, rng.uniform(0, 0.05, 4))[:, :: rng.choice([1, -1])]
    return np.asarray(Image.fromarray(image).resize((32, 32), Image.Resampling.BILINEAR)).clip(0, 255).astype(np.uint8)


def search_a_million():
    """Only the copies and their originals get fingerprints from pictures. Any other is drawn with their spread."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(MILLION, 2 * COPIES, replace=False).reshape(-1, 2))
    thumbnails = {row: made_up_thumbnail(pair[0], at) for pair in rows.tolist() for at, row in enumerate(pair)}
    real = np.array(list(map(fingerprint_of, thumbnails.values())))
    fingerprints = np.empty((MILLION, LENGTH), np.int8)
    for start in range(0, MILLION, 10_000):
        values = rng.standard_normal((10_000, LENGTH)) * real.std(axis=0)
        fingerprints[start : start + 10_000] = np.rint(NORM * values / np.linalg.norm(values, axis=1, keepdims=True))
    fingerprints[list(thumbnails)] = real
    others = [made_up_thumbnail(MILLION + seed, False) for seed in range(1009)]

    def thumbnail(row):
        return thumbnails[row] if row in thumbnails else others[row % len(others)]

    start = time.process_time()
    twins = confirmed_twins(nearest_earlier(fingerprints), thumbnail, DEFAULTS["max_likeness"])
    seconds = time.process_time() - start
    confirmed = {copy: original for copy, (original, alike) in twins.items() if alike > DEFAULTS["max_likeness"]}
    found = sum(confirmed.get(copy) == original for original, copy in rows.tolist())
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(f"{seconds:.0f} s|{peak / 1000:.0f} MB|{found / COPIES:.1%}|{len(twins):,}")


def search():
    command = [sys.executable, "-c", "from benchmarks.curation import search_a_million; search_a_million()"]
    row = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip().split("|")
    method = f"A million made-up fingerprints, of which {COPIES:,} are trimmed or mirrored copies. Memory is the peak."
    return Table("Finding duplicates", method, ["CPU time", "Memory", "Copies found", "Pairs compared closely"], [row])


def tables():
    if reference_data := os.environ.get("SRDATA_REFERENCE_DATA"):
        yield accuracy(held_out(Path(reference_data)))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("SRDATA_KERNEL_CACHE", str(Path(folder, "kernels")))
        os.environ["XDG_CACHE_HOME"] = str(Path(folder, "cache"))
        yield cost(Path(folder))
    yield search()


if __name__ == "__main__":
    main(tables)
