"""Ready-made pairs, and what a source has beside its images."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, open_source
from srdata import transforms as T
from srdata._generate.writers import FORMATS
from tests.generate.support import bicubic, command, picture, put
from tests.sources.pictures import assert_same

STORED = Path(__file__).with_name("columns")


def annotated(folder):
    """Each mask is a copy of red, and each guide is flat, at half the size."""
    for number in range(2):
        put(folder, f"hr/{number}.png", image := picture(seed=number))
        put(folder, f"seg/{number}.png", image[..., 0])
        (folder / "depth").mkdir(exist_ok=True)
        np.save(folder / f"depth/{number}.npy", np.full((16, 24), number + 0.5, np.float32))
        (folder / f"hr/{number}.txt").write_text(f"caption {number}")
    return {"meta": ".txt", "masks": {"seg": folder / "seg"}, "guides": {"depth": folder / "depth"}}


def assert_carried(place, count):
    options = {"shuffle": False, "dtype": "uint8", "fields": ["name", "text", "seg", "depth"]}
    (batch,) = srdata.batches(place, Pipeline([]), count, **options)
    numbers = [int(name[0]) for name in batch["name"]]
    assert batch["text"] == [f"caption {number}" for number in numbers] and set(numbers) == {0, 1}
    assert np.array_equal(batch["seg"], batch["hr"][..., 0]) and batch["depth"].shape[1] * 2 == batch["hr"].shape[1]
    assert batch["depth"].mean((1, 2, 3)).tolist() == [number + 0.5 for number in numbers]


def output_of(*arguments):
    result = command(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("format", FORMATS)
def test_fields_masks_and_guides_are_stored(format, tmp_path):
    options = annotated(tmp_path) | {"format": format, "tile": 16}
    pipeline = Pipeline([T.RandomFlip(), T.Downscale(4)])
    assert srdata.generate(tmp_path / "hr", tmp_path / "out", pipeline, **options).pairs == 12
    assert_carried(tmp_path / "out", 12)
    (tmp_path / "hr/1.txt").write_text("a better one")
    assert srdata.generate(tmp_path / "hr", tmp_path / "out", pipeline, **options).reused == 1
    assert list(srdata.batches(tmp_path / "out", Pipeline([]), shuffle=False, fields=["text"]))[-1]["text"] == [
        "a better one"
    ]


def test_a_pack_stores_them(tmp_path):
    annotated(tmp_path)
    flags = ["--meta", ".txt", "--masks", f"seg={tmp_path}/seg", "--guides", f"depth={tmp_path}/depth"]
    output_of("pack", tmp_path / "hr", tmp_path / "all.pack", *flags)
    assert_carried(tmp_path / "all.pack", 2)


@pytest.mark.parametrize("name", ["dataset", "images.pack"])
def test_stored_samples_with_columns_open(name):
    assert_carried(STORED / name, 2)


def test_ready_made_pairs_are_tiled_and_converted(tmp_path):
    hr, lr = picture((33, 48, 3)), picture((16, 24, 3), seed=1)
    put(tmp_path, "hr/a.png", hr), put(tmp_path, "lr/ax2.png", lr)
    output_of("generate", tmp_path / "hr", tmp_path / "tiles", "--lr", tmp_path / "lr", "--trim", "--tile", 16)
    tiles = list(open_source(tmp_path / "tiles"))
    assert len(tiles) == 6 and (tmp_path / "tiles/lr_x2").is_dir()
    assert_same(tiles[4], (hr[16:32, 16:32], lr[8:16, 8:16]))
    srdata.generate(tmp_path / "tiles", tmp_path / "database", format="lmdb")
    assert_same(list(open_source(tmp_path / "database")), tiles)


def test_several_lr_for_one_hr_each_get_a_name(tmp_path):
    for name in ("clear/1.png", "hazy/1_a.png", "hazy/1_b.png"):
        put(tmp_path, name, picture(seed=len(name) + ord(name[-5])))
    source = open_source(f"{tmp_path}/clear/{{id}}.png", f"{tmp_path}/hazy/{{id}}_{{k}}.png")
    srdata.generate(source, tmp_path / "out")
    assert_same(list(open_source(tmp_path / "out")), list(source))


def test_every_command_takes_an_archive(tmp_path):
    put(tmp_path, "photos/a.png", picture((96, 96, 3)))
    archive = shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "photos")
    output_of("generate", archive, tmp_path / "out")
    srdata.generate(tmp_path / "photos", tmp_path / "same", bicubic())
    assert (tmp_path / "out/manifest.jsonl").read_bytes() == (tmp_path / "same/manifest.jsonl").read_bytes()
    low = shutil.make_archive(tmp_path / "low", "tar", tmp_path / "out/lr_x4")
    assert "No faults" in output_of("check", archive, low)
    scores = [json.loads(output_of("score", place, "--scale", 4, "--json")) for place in (archive, tmp_path / "photos")]
    assert scores[0] == scores[1]
    assert "Wrote" in output_of("preview", archive, "--lr", low, "--out", tmp_path / "sheet.png")
    output_of("pack", archive, tmp_path / "pairs.pack", "--lr", low)
    assert_same(list(open_source(tmp_path / "pairs.pack")), list(open_source(tmp_path / "out")))
