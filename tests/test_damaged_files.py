"""Whatever happens to a file of a user's, it is read or refused clearly, within a cap on memory and time."""

import random
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import transforms as T
from srdata._images.images import encode_image
from tests.sources.pictures import noise
from tests.sources.stores import write_tars, write_zip
from tests.video.footage import panning, write_video

pytestmark = pytest.mark.timeout(120)

PNG = encode_image(noise((8, 8, 3)), ".png")
MEMBERS = {"a.png": PNG, "a.txt": b"one", "a.json": b'{"n": 1}', "b.png": PNG, "b.txt": b"two", "b.json": b'{"n": 2}'}
MARKS = [
    *(mark.encode() for mark in "{}[]*?,;:\"'\\/.-#|&! \t\r\n\0"),
    b"\xff",
    b"\xef\xbb\xbf",
    b"1e999",
    b"9" * 40,
    b"null",
    b"",
]
NUMBERS = [b"0", b"-1", b"1e-9", b"1e9", b".nan", b"[]", b"[1]", b"[9, 1]", b"{}", b"~", b"true", b"x", b"9" * 400]


def read_all(source, *fields):
    return list(srdata.batches(source, srdata.Pipeline([]), fields=["name", *fields], num_workers=0))


def parquet(path):
    import pyarrow
    import pyarrow.parquet

    rows = [{"image": {"bytes": PNG, "path": name}, "text": name} for name in ("a.png", "b.png")]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def fitted_recipe(path):
    blur = T.KernelBlur(T.Choice([np.eye(3).tolist(), np.ones((3, 3)).tolist()], weights=[2, 1]))
    srdata.Pipeline([blur, T.Downscale(2, kernel="area"), T.PoissonNoise(peak=900), T.JPEG((70, 90), p=0.5)]).save(path)


def clip_plan(path):
    pipeline = srdata.Pipeline([T.MirrorTime(), T.GaussianBlur(T.Drift((1, 2), 0.1)), T.Downscale(2)], seed=0)
    path.write_text(pipeline.plan((2, 8, 8, 3), index=0).to_json())


def text(content):
    return lambda path: path.write_text(content, "utf-8")


def with_captions(path):
    return read_all(srdata.open_source(path.parent / "photos", meta=path), "text")


# By the file's name: how it is written, and how it is used.
FILES = {
    "stored.zip": (lambda path: write_zip(path, MEMBERS, zipfile.ZIP_STORED), read_all),
    "deflated.zip": (lambda path: write_zip(path, MEMBERS), read_all),
    "bzip2.zip": (lambda path: write_zip(path, MEMBERS, zipfile.ZIP_BZIP2), read_all),
    "lzma.zip": (lambda path: write_zip(path, MEMBERS, zipfile.ZIP_LZMA), read_all),
    "train-0000.tar": (lambda path: write_tars(path.parent, MEMBERS, 1), lambda path: read_all(path, "text", "n")),
    "rows.parquet": (parquet, lambda path: read_all(path, "text")),
    "columns.pack": (
        lambda path: srdata.pack(
            srdata.open_source(path.parent / "photos", meta=".txt", masks={"seg": path.parent / "photos"}), path
        ),
        lambda path: read_all(path, "text", "seg"),
    ),
    "metadata.jsonl": (
        text('{"file_name": "a.png", "text": "1"}\n{"file_name": "b.png", "text": "b", "n": [2]}'),
        with_captions,
    ),
    "metadata.csv": (text('file_name,text,n\na.png,"one, two",1\nb.png,three,2.5\n'), with_captions),
    "pairs.txt": (text("hr,lr\nphotos/a.png, photos/b.png\n"), read_all),
    "sequences.txt": (text("photos 2 (8,8,3)\n"), lambda path: read_all(srdata.open_clips(path))),
    "pattern.txt": (
        text("ph?tos/**/{name}*.{png,jpg}"),
        lambda path: read_all(f"{path.parent}/{path.read_text('latin-1')}"),
    ),
    "walk.mp4": (
        lambda path: write_video(path, panning(6, 16, 16)),
        lambda path: read_all(srdata.open_clips(path, frames=3)),
    ),
    "walk.mkv": (
        lambda path: write_video(path, panning(6, 16, 16), "mpeg4"),
        lambda path: read_all(srdata.open_clips(path, frames=3)),
    ),
    "train.yml": (
        text(Path(__file__).with_name("pipeline_files").joinpath("basicsr-training.yml").read_text("utf-8")),
        lambda path: srdata.Pipeline.from_basicsr(path).plan((400, 400, 3), index=0),
    ),
    "recipe.yaml": (fitted_recipe, lambda path: srdata.Pipeline.load(path)(noise((16, 16, 3)))),
    "clip.json": (
        clip_plan,
        lambda path: srdata.apply(srdata.Plan.from_json(path.read_text("latin-1")), panning(2, 8, 8)),
    ),
}


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        if data.isascii() and b"\0" not in data:
            numbers = [found.span() for found in re.finditer(rb"\b[0-9.]+\b", data)]
            at = rng.randrange(len(data) + 1)
            (start, end), words = (
                (rng.choice(numbers), NUMBERS)
                if numbers and rng.random() < 0.5
                else ((at, at + rng.randrange(2)), MARKS)
            )
            data[start:end] = rng.choice(words)
        elif filled := np.flatnonzero(np.frombuffer(bytes(data), np.uint8)).tolist():  # a tar is mostly padding
            at, how = rng.choice(filled), rng.random()
            if how < 0.1:
                del data[at:]
            else:
                data[at : at + 1 + 3 * (how < 0.4)] = (
                    rng.choice([b"\xff" * 4, bytes(4)]) if how < 0.4 else rng.randbytes(1)
                )
    return data


@pytest.mark.parametrize("rounds", [25, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FILES)
def test_it_is_read_or_refused_clearly(name, rounds, tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    for member, data in MEMBERS.items():
        (tmp_path / "photos" / member).write_bytes(data)
    (write, use), path, rng, refused = FILES[name], tmp_path / name, random.Random(rounds), 0
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "4e6")
    write(path)
    use(path)
    whole, leaked = path.read_bytes(), set()
    tracemalloc.start()
    try:
        for _ in range(rounds):
            path.unlink()  # a pack may still be mapped
            path.write_bytes(damaged(whole, rng))
            try:
                use(path)
            except (ValueError, OSError) as error:
                refused += 1
                if getattr(error, "filename", None):  # the system's own word on a path, such as "too long"
                    continue
                # srdata's own messages have a whole sentence, unlike those that leak from another library.
                leaked |= set() if re.search(r"[\w*][)'`\"]*[.:?](\s[A-Z\s]|$)", str(error)) else {repr(error)}
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not leaked and refused and peak < 2**27
