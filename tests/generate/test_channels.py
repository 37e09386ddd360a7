"""A dataset remembers what its channels are, and holds scientific values and stacks."""

import json
import shutil

import numpy as np
import pytest
import tifffile

import srdata
from srdata import recipes
from tests.generate.support import FORMATS, assert_same, bicubic, noisy, pairs_of, picture, put, records, snapshot


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_a_fourth_band_is_not_taken_for_alpha(format, suffix, tmp_path, out):
    image = picture((32, 48, 4), np.uint16) // 15
    put(tmp_path / "src", "a" + suffix, image)
    if suffix == ".tif":
        tifffile.imwrite(tmp_path / "src/a.tif", image, photometric="minisblack", planarconfig="contig")
    srdata.generate(tmp_path / "src", out, bicubic(), format=format)
    for places in [[out], *([[out / "hr", out / "lr_x4"]] if (out / "hr").exists() else [])]:
        assert_same(np.array(srdata.open_source(*places)[0][0]), image)
    assert_same(pairs_of(out)["a"], (image, srdata.resize(image, factor=1 / 4)))


def cut_out():
    image = np.zeros((32, 48, 4), np.uint8)
    image[6:21, 9:30] = 255
    return image


@pytest.mark.parametrize("format", ["png", "pack"])
def test_declared_alpha_is_premultiplied(format, tmp_path, out, told):
    put(tmp_path / "src", "a.png", cut_out())
    put(tmp_path / "src", "b.png", picture())
    assert "With alpha" in str(srdata.generate(tmp_path / "src", out, bicubic(), format=format))
    hr, lr = pairs_of(out)["a"]
    assert (hr == cut_out()).all() and (lr[lr[..., 3] > 0, :3] == 255).all()
    again = srdata.apply(srdata.Plan.from_json(records(out)[0]["pairs"][0]["plans"]["lr_x4"]), cut_out())
    assert_same([again.lr], [lr])
    assert not told()
    assert srdata.open_source(out)[0][1].min() == 255 and "laid on white" in told()[0]


def test_a_band_that_is_tagged_as_alpha(tmp_path, out, told):
    put(tmp_path / "src", "a.tif", image := picture((32, 48, 4)))
    srdata.generate(tmp_path / "src", tmp_path / "as-tagged", bicubic())
    assert "--alpha band" in told()[0]
    srdata.generate(tmp_path / "src", out, srdata.Pipeline(recipes.bicubic(4), alpha="band"))
    assert not told()
    assert_same(pairs_of(out)["a"], (image, srdata.resize(image, factor=1 / 4)))
    assert_same(srdata.open_source(out)[0][:1], [image[..., :3]])


def as_from_before_channels_were_told_apart(out):
    description = json.loads((out / "srdata-dataset.json").read_text())
    del description["settings"]["channels"], description["settings"]["pages"]
    (out / "srdata-dataset.json").write_text(json.dumps(description | {"version": 1}))


def test_an_old_dataset_without_a_fourth_channel_is_updated_under_todays_rules(tmp_path, out):
    put(tmp_path / "src", "a.png", picture())
    srdata.generate(tmp_path / "src", out, bicubic())
    as_from_before_channels_were_told_apart(out)
    put(tmp_path / "src", "b.png", cut_out())
    assert srdata.generate(tmp_path / "src", out, bicubic()).reused == 1
    assert_same(pairs_of(out)["b"], (cut_out(), srdata.resize(cut_out(), factor=1 / 4, alpha="premultiply")))
    assert srdata.generate(tmp_path / "src", out, bicubic()).reused == 2


def test_an_old_dataset_with_a_fourth_channel_opens_but_is_not_updated(tmp_path, out):
    put(tmp_path / "src", "b.png", cut_out())
    srdata.generate(tmp_path / "src", out, bicubic())
    as_from_before_channels_were_told_apart(out)
    before = snapshot(out)
    with pytest.raises(ValueError, match=r"did not tell alpha from a band, and b.png has one.*new folder"):
        srdata.generate(tmp_path / "src", out, bicubic())
    assert snapshot(out) == before
    assert_same(pairs_of(out)["b"][:1], [cut_out()])


@pytest.mark.parametrize("format", ["png", "lmdb", "pack"])
def test_a_stack_of_int16_slices(format, tmp_path, out, cli, told):
    stack = (picture((5, 72, 80), np.uint16) >> 4).astype(np.int16) - 1024
    (src := tmp_path / "src").mkdir()
    tifffile.imwrite(src / "ct.tif", stack)
    levels = {"black_level": -1024, "white_level": 3071}
    pipeline = srdata.Pipeline(noisy().transforms, seed=0, **levels)
    assert srdata.generate(src, out, pipeline, format=format, pages="items", dry_run=True).pairs == 5
    srdata.generate(src, out, pipeline, format=format, pages="items")
    for page, (name, pair) in enumerate(pairs_of(out).items()):
        expected = pipeline(stack[page], index=records(out)[0]["sample_index"] + page)
        assert name == f"ct_p00{page + 1}"
        assert_same(pair, (expected.hr, expected.lr))
    assert not told()
    whole = snapshot(out)
    shutil.rmtree(out)
    srdata.Pipeline(noisy().transforms).save(tmp_path / "noisy.yaml")
    flags = ["--recipe", tmp_path / "noisy.yaml", "--format", format, "--pages", "items"]
    assert cli("generate", src, out, *flags, "--black-level", -1024, "--white-level", 3071).returncode == 0
    assert snapshot(out)["manifest.jsonl"] == whole["manifest.jsonl"]


def test_what_reading_loses_is_told_once_with_its_count(tmp_path, out, told):
    for name in "abc":
        put(tmp_path / "src", f"{name}.png", cut_out())
        tifffile.imwrite(tmp_path / f"src/{name}.tif", picture((8, 8, 4)), photometric="rgb", extrasamples=[0])
    srdata.generate(tmp_path / "src", out, bicubic(), mode="rgb")
    assert [" 3 images in " in message for message in told()] == [True, True]
