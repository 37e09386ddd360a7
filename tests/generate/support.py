"""Small sources, and ways to look at a dataset."""

import hashlib
import json
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._cli import build_app
from srdata._generate import writers

FORMATS = list(writers.FORMATS)
ROOT = Path(__file__).parents[2]


def bicubic(scale=4):
    return srdata.Pipeline(recipes.bicubic(scale))


def noisy(scale=4, seed=7):
    return srdata.Pipeline([T.Downscale(scale), T.GaussianNoise(sigma=(1, 25))], seed=seed)


def picture(shape=(32, 48, 3), dtype=np.uint8, seed=0):
    values = np.random.default_rng(seed).random(shape)
    return (values * np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else values).astype(dtype)


def put(folder, name, image):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    srdata.write_image(folder / name, image)


def sources(folder, count=6):
    """Images of several sizes, which no scale divides, some in a subfolder."""
    for number in range(count):
        name = f"{'sub/' * (number % 2)}{number}.png"
        put(folder, name, picture((33 + number % 5, 50 + number % 3, 3), seed=number))
    return folder


def clip(frames=3, size=(32, 48), seed=0):
    return picture((frames, *size, 3), seed=seed)


def put_clip(folder, name, frames):
    for number, frame in enumerate(frames):
        put(folder, f"{name}/{number:08}.png", frame)


def command(*arguments):
    """Run the command line in this process. What it would report with status 2 is raised."""
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def snapshot(folder):
    """The checksum of every file, hidden ones too."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def names_in(folder):
    return list(snapshot(folder))


def records(out):
    return [json.loads(line) for line in (out / "manifest.jsonl").read_bytes().splitlines()]


def pairs_of(out, lr=None):
    """Every pair, by its name without the extension."""
    source = srdata.open_source(out, lr, mode=None)
    names = [pair["name"] for record in records(out) for pair in record["pairs"]]
    assert all(source.name(index).startswith(name) for index, name in enumerate(names))
    return {name: (np.array(hr), np.array(lr)) for name, (hr, lr) in zip(names, source, strict=True)}


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
