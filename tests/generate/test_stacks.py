"""Volumes, bursts, raw data and clips whose sides differ: written in every format, opened again and trained from."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

import srdata
from srdata import ImageError, Pipeline, Plan, generate, open_clips, open_source, recipes
from srdata import transforms as T
from srdata._generate.writers import FORMATS
from srdata._sources.source import field_of, value_of
from tests.marks import slow_except
from tests.sources.pictures import assert_same, noise

VERSION_3 = Path(__file__).with_name("version3")
STILL, CLIP, VOLUME = noise((32, 48, 3)), noise((6, 32, 48, 3)), noise((8, 32, 48, 1))
KINDS = {
    "volume": (VOLUME, [T.DownscaleFrames(4), T.Downscale(2)]),
    "slower clip": (CLIP, [T.DownscaleFrames(2, kernel="box"), T.Downscale(2)]),
    "middle frame": (CLIP[:5], [T.Downscale(2), T.MiddleFrame()]),
    "interlace": (CLIP, [T.Downscale(2), T.Interlace()]),
    "burst": (STILL, [T.Burst(3, shift=2), T.Downscale(2)]),
    "mosaic": (STILL, [T.Downscale(2), T.Mosaic("RGGB")]),
    "raw burst": (STILL, [T.Unprocess(), T.Burst(3, shift=2), T.Downscale(2), T.Mosaic("RGGB")]),
}


def plans_in(out):
    (record,) = map(json.loads, (out / "manifest.jsonl").read_text().splitlines())
    return [Plan.from_json(*pair["plans"].values()) for pair in record["pairs"]]


@pytest.mark.parametrize("format", slow_except(FORMATS, "png", "pack"))
@pytest.mark.parametrize("kind", KINDS)
def test_tiles_replay_from_their_plans_and_train(kind, format, tmp_path):
    image, steps = KINDS[kind]
    mask = image[..., 0] // 64
    source = open_source([{"hr": image, "seg": mask}], masks=["seg"], pages="volume" if kind == "volume" else None)
    pipeline = Pipeline([T.RandomFlip(), *steps], seed=1)
    report = generate(source, tmp_path, pipeline, tile=16, format=format)
    assert generate(source, tmp_path, pipeline, tile=16, format=format).reused == 1
    assert generate(source, tmp_path / "dry", pipeline, tile=16, format=format, dry_run=True).pairs == report.pairs
    stored, plans = open_source(tmp_path), plans_in(tmp_path)
    assert len(stored) == len(plans) == report.pairs >= 2
    for index, plan in enumerate(plans):
        pair = srdata.apply(plan, image, masks={"seg": mask})
        assert_same(stored[index], (pair.hr, pair.lr))
        assert_same(np.array(value_of(stored, index, "seg")), pair.extras["seg"])
    if kind != "mosaic":
        assert_same(open_clips(tmp_path)[0], stored[0])
    batch = next(iter(srdata.batches(tmp_path, Pipeline([]), 2, fields=["seg"], shuffle=False)))
    assert (batch["hr"].shape[1:], batch["lr"].shape[1:]) == (plans[0].hr_shape, plans[0].lr_shape)


@pytest.mark.parametrize("format", ["png", "pack"])
def test_motion_stays_true_through_tiles_and_a_loaders_crops_and_flips(format, tmp_path):
    places = np.dstack([*np.meshgrid(np.arange(96) + 0.5, np.arange(80) + 0.5), np.zeros((80, 96))]) / 100
    made = Pipeline([T.Burst(4, shift=3, rotation=2), T.Downscale(2, kernel="area"), T.CenterCrop(64)])
    generate([places.astype(np.float32)], tmp_path / "a", made, tile=48, format=format)
    generate(tmp_path / "a", tmp_path / "b", tile=32, format=format)
    assert np.shape(field_of(open_source(tmp_path / "b"), 0, "motion")) == (4, 3, 3)
    cut = Pipeline([T.RandomCrop(16), T.RandomFlip()], seed=0)
    (batch,) = srdata.batches(tmp_path / "b", cut, 16, fields=["motion"])
    assert batch["motion"].shape == (16, 4, 3, 3)
    for hr, burst, motion in zip(batch["hr"], batch["lr"], batch["motion"], strict=True):
        first, across, down = hr[0, 0, :2], hr[0, 1, :2] - hr[0, 0, :2], hr[1, 0, :2] - hr[0, 0, :2]
        x, y, _ = (motion @ (7, 9, 1)).T  # the centre of LR's pixel in row 4 and column 3
        shown = first + np.outer(x - 0.5, across) + np.outer(y - 0.5, down)
        np.testing.assert_allclose(100 * burst[:, 4, 3, :2], 100 * shown, atol=0.1)


def test_stacks_on_the_command_line(cli, tmp_path):
    (tmp_path / "src").mkdir()
    times = noise((2, 4, 16, 16))
    tifffile.imwrite(tmp_path / "src/a.tif", times, imagej=True, metadata={"axes": "TZYX"})
    result = cli("generate", tmp_path / "src", tmp_path / "out", "--pages", "volume", "--scale", "2")
    assert "2 pairs from 1 volume" in result.stdout, result.stderr
    assert_same(tifffile.imread(tmp_path / "out/hr/a_p002.tif"), times[1])
    assert cli("pack", tmp_path / "out", tmp_path / "a.pack").returncode == 0
    assert_same(list(open_source(tmp_path / "a.pack")), list(open_source(tmp_path / "out")))


def test_a_ready_made_target_with_its_clip_is_converted(tmp_path):
    for number, frame in enumerate(CLIP[:3, ::2, ::2]):
        (tmp_path / "lr/a").mkdir(parents=True, exist_ok=True)
        srdata.write_image(tmp_path / f"lr/a/{number}.png", frame)
    (tmp_path / "hr").mkdir()
    srdata.write_image(tmp_path / "hr/a.png", STILL)
    pairs = open_clips(tmp_path / "hr", tmp_path / "lr")
    generate(pairs, tmp_path / "out", Pipeline([], allow_shift=True))
    assert_same(list(open_clips(tmp_path / "out", frames=3)), list(pairs))
    with pytest.raises(ValueError, match="holds whole clips"):
        open_clips(tmp_path / "out", frames=2)


@pytest.mark.parametrize("format", ["png", "webdataset"])
def test_a_dataset_of_bursts_in_a_bucket(format, tmp_path):
    fsspec = pytest.importorskip("fsspec")
    generate([STILL], tmp_path, Pipeline(KINDS["raw burst"][1]), format=format)
    fsspec.filesystem("memory").put(str(tmp_path), f"/{tmp_path.name}", recursive=True)
    assert_same(list(open_source(f"memory://{tmp_path.name}")), list(open_source(tmp_path)))


def test_tiles_that_would_swap_the_fields_are_refused_before_any_work(tmp_path):
    with pytest.raises(ValueError, match=r"every 4 rows of HR.*multiples of 4"):
        generate([CLIP], tmp_path / "out", Pipeline(KINDS["interlace"][1]), tile=6)
    assert not (tmp_path / "out").exists()


def test_what_a_masked_array_hides_is_stored_as_nodata(tmp_path):
    masked = np.ma.masked_array(np.full((8, 8), 100, np.uint8), np.arange(64).reshape(8, 8) % 8 < 3)
    generate([masked], tmp_path / "a", Pipeline(T.Downscale(2), nodata=255))
    assert [np.unique(side.data).tolist() for side in open_source(tmp_path / "a", mode=None)[0]] == [[100, 255]] * 2
    with pytest.raises(ImageError, match=r"masked array of uint8.*nodata"):
        generate([masked], tmp_path / "b", Pipeline(T.Downscale(2)))


def test_the_published_burst(tmp_path):
    generate([noise((384, 384, 3))], tmp_path, Pipeline(recipes.burst(4)), format="pack")
    assert [side.shape for side in open_source(tmp_path)[0]] == [(384, 384, 3), (14, 48, 48, 4)]


def test_version_3_opens_and_replays():
    source, (plan,) = open_source(VERSION_3), plans_in(VERSION_3)
    image = np.arange(192, dtype=np.uint8).reshape(8, 8, 3)
    pair = srdata.apply(plan, image)
    assert_same(source[0][0], image)
    np.testing.assert_allclose(source[0][1], pair.lr, atol=1)
    np.testing.assert_allclose(field_of(source, 0, "motion"), plan.motion)
