"""Clips go through the writer of stills, with one pair for each frame."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, open_clips, recipes
from srdata import transforms as T
from tests.generate.support import (
    FORMATS,
    assert_same,
    bicubic,
    clip,
    command,
    names_in,
    noisy,
    picture,
    put,
    put_clip,
    records,
    snapshot,
)
from tests.video.footage import panning, write_video

VERSION_1 = Path(__file__).parents[1] / "video/clips-version-1"
VERSION_2 = Path(__file__).with_name("clips-version-2")


@pytest.fixture
def src(tmp_path):
    for number, name in enumerate(["000", "001", "sub/002"]):
        put_clip(tmp_path / "src", name, clip(2 + number, seed=number))
    return tmp_path / "src"


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_pairs_back(src, out, format):
    pipeline = Pipeline([*noisy().transforms, T.RandomFlip(), T.MirrorTime()], seed=1)
    report = srdata.generate(open_clips(src), out, pipeline, format=format, file_size=0.01)
    assert "18 pairs from 3 clips" in str(report) and report.finished
    for source, record, pair in zip(open_clips(src), records(out), open_clips(out), strict=True):
        expected = pipeline(source, index=record["sample_index"])
        assert_same(pair, (expected.hr, expected.lr))


def test_the_layout_is_that_of_reds(src, out):
    srdata.generate(open_clips(src), out, bicubic())
    assert names_in(out / "hr") == names_in(out / "lr_x4") == names_in(src)
    assert (out / "meta_info.txt").read_text() == "000 2 (32,48,3)\n001 3 (32,48,3)\nsub/002 4 (32,48,3)\n"
    for others in (open_clips(out / "hr", lr=out / "lr_x4"), open_clips(out / "meta_info.txt", lr=out / "lr_x4")):
        for pair, other in zip(open_clips(out), others, strict=True):
            assert_same(pair, other)
    assert (len(open_clips(out, frames=2)), len(srdata.open_source(out))) == (6, 9)


def test_tiles_copies_and_scales_replay_from_their_plans(tmp_path, out):
    put_clip(tmp_path / "src", "a", source := clip(3, (24, 40)))
    steps = [T.GaussianBlur(T.Drift((1, 3), 0.5)), T.GaussianNoise(5)]
    pipelines = [Pipeline([T.RandomReverse(), T.Downscale(scale), *steps], seed=2) for scale in (2, 4)]
    options = {"tile": 32, "small": "pad", "copies": 2}
    assert srdata.generate(open_clips(tmp_path / "src"), out, pipelines, dry_run=True, **options).pairs == 12
    assert not out.exists()
    report = srdata.generate(open_clips(tmp_path / "src"), out, pipelines, **options)
    assert (report.pairs, report.padded) == (12, 1)
    firsts = [pair for pair in records(out)[0]["pairs"] if pair["frame"]["number"] == 0]
    assert [pair["name"] for pair in firsts] == [f"a_c{c}_s00{s}/00000000" for c in (0, 1) for s in (1, 2)]
    for scale in ("lr_x2", "lr_x4"):
        for first, pair in zip(firsts, open_clips(out, scale), strict=True):
            again = srdata.apply(srdata.Plan.from_json(first["plans"][scale]), source)
            assert_same(pair, (again.hr, again.lr))
            assert pair[0].shape == (3, 32, 32, 3)


def test_a_tile_is_left_out_only_if_all_its_frames_are_flat(tmp_path, out):
    frames = clip(3, (16, 48))
    frames[0], frames[:, :, 16:32] = 0, 0
    put_clip(tmp_path / "src", "a", frames)
    report = srdata.generate(open_clips(tmp_path / "src"), out, bicubic(), tile=16, skip_flat=1)
    assert (report.pairs, report.flat_tiles) == (6, 1)
    assert_same([hr for hr, _ in open_clips(out)], [frames[:, :, :16], frames[:, :, 32:]])


def test_a_video_with_a_codec_and_a_caption(tmp_path, out):
    (src := tmp_path / "src").mkdir()
    write_video(src / "walk.mp4", panning(7, 64, 64))
    (src / "walk.txt").write_text("a walk")
    Pipeline([T.Downscale(2), T.VideoCodec("h264", crf=30)]).save(tmp_path / "coded.yaml")
    flags = "--frames", 3, "--meta", ".txt", "--recipe", tmp_path / "coded.yaml", "--tile", 32
    assert "24 pairs from 2 clips" in command("generate", src, out, *flags).stdout
    assert "Already made, and verified: 2 clips" in command("generate", src, out, *flags).stdout
    plan = srdata.Plan.from_json(records(out)[1]["pairs"][0]["plans"]["lr_x2"])
    again = srdata.apply(plan, open_clips(src, frames=3)[3])
    assert open_clips(out).name(4) == "walk/00000003_s001/00000000.png"
    assert_same(open_clips(out)[4], (again.hr, again.lr))
    assert next(iter(srdata.batches(open_clips(out), Pipeline([]), fields=["text"])))["text"] == ["a walk"]


@pytest.mark.parametrize("format", ["png", "lmdb", "webdataset", "pack"])
def test_captions_and_masks_follow_each_clip(tmp_path, out, format):
    for seed, name in enumerate("ab"):
        put_clip(tmp_path / "src", name, frames := clip(seed=seed))
        put_clip(tmp_path / "seg", name, frames[..., 0])
        (tmp_path / f"src/{name}.txt").write_text(f"about {name}")

    def run():
        clips = open_clips(tmp_path / "src", meta=".txt", masks={"seg": tmp_path / "seg"})
        pipeline = Pipeline([T.RandomFlip(), T.MirrorTime(), T.Downscale(4)])
        return srdata.generate(clips, out, pipeline, format=format, tile=32)

    run()
    (tmp_path / "src/b.txt").write_text("better")
    assert run().reused == 1
    options = {"shuffle": False, "dtype": "uint8", "fields": ["text", "seg"]}
    (batch,) = srdata.batches(open_clips(out), Pipeline([]), 4, **options)
    assert batch["text"] == ["about a", "about a", "better", "better"]
    assert batch["seg"].shape == (4, 6, 32, 32) and np.array_equal(batch["seg"], batch["hr"][..., 0])


def test_metadata_may_belong_to_a_folder_or_to_frames(src, tmp_path):
    def texts(meta):
        batches = srdata.batches(open_clips(src, frames=3, meta=meta), Pipeline([]), shuffle=False, fields=["text"])
        return [text for batch in batches for text in batch["text"]]

    (tmp_path / "table.csv").write_text("file_name,text\n000,x\n001,y\nsub/002,z\n")
    assert texts(tmp_path / "table.csv") == ["y", "z", "z"]
    assert texts({"text": "all"}) == ["all"] * 3
    with pytest.raises(srdata.ImageError, match=r"(?s)no text in \.txt.*  sub/002$"):
        texts(".txt")
    for name in names_in(src):
        (src / name).with_suffix(".txt").write_text(name)
    assert texts(".txt") == ["001/00000000.png", "sub/002/00000000.png", "sub/002/00000001.png"]


def test_ready_made_gray_clips_and_clips_in_memory(tmp_path, out):
    hr, lr = clip(size=(32, 32))[..., :1], clip(size=(16, 16), seed=1)[..., :1]
    put_clip(tmp_path / "hr", "a", hr)
    put_clip(tmp_path / "lr", "a", lr)
    assert command("generate", tmp_path / "hr", out, "--lr", tmp_path / "lr", "--frames", "all").exit_code == 0
    assert_same(open_clips(out, mode=None)[0], (hr, lr))
    with pytest.raises(srdata.ImageError, match="item 1: Some sources are clips and some are stills"):
        srdata.generate([clip(), picture()], tmp_path / "memory", bicubic())
    assert_same([hr for hr, _ in open_clips(tmp_path / "memory")], [clip()])


@pytest.mark.parametrize("format", ["png", "pack"])
def test_an_update_redoes_only_what_changed_and_equals_a_fresh_run(src, out, tmp_path, format):
    def run(folder, **options):
        return srdata.generate(open_clips(src), folder, noisy(), format=format, **options)

    run(out)
    put_clip(src, "0", clip(seed=5))  # comes first, and so shifts every index
    (src / "001/00000002.png").unlink()
    shutil.rmtree(src / "sub")
    with pytest.raises(ValueError, match=r"such as sub/002/00000000\.png.*prune"):
        run(out)
    report = run(out, prune=True)
    assert (report.sources, report.reused, report.replaced) == (3, 1, set())
    finished = [run(tmp_path / "fresh", shard=(number, 2)).finished for number in range(2)]
    assert finished[-1] and snapshot(out) == snapshot(tmp_path / "fresh")


def test_a_rerun_repairs_and_keeps_the_users_files(src, out):
    srdata.generate(open_clips(src), out, noisy())
    (out / "hr/000/notes.txt").write_text("mine")
    put(out, "lr_x4/000/flow/0.npy", picture())
    whole = snapshot(out)
    shutil.rmtree(out / "lr_x4/001")
    (out / "hr/sub/002/00000003.png").unlink()
    (out / "lr_x4/000/00000000.png").write_bytes(b"")
    report = srdata.generate(open_clips(src), out, noisy())
    assert (report.reused, report.replaced) == (0, {"lr_x4/000/00000000.png"})
    assert snapshot(out) == whole


def test_footage_that_cannot_be_read_is_named_and_keeps_its_pairs(src, out):
    clips = open_clips(src)
    srdata.generate(clips, out, noisy())
    whole = snapshot(out)
    (src / "001/00000001.png").unlink()
    put(src, "000/00000001.png", picture((16, 16, 3)))
    with pytest.raises(srdata.ImageError, match=r"(?s)Frame 1 of the clip.*001/00000001\.png.*3 earlier pairs stayed"):
        srdata.generate(clips, out, noisy())
    assert snapshot(out) == whole


def test_a_stopped_dataset_is_refused_however_it_is_opened(src, out):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        srdata.generate(open_clips(src), out, noisy(), workers=1, progress=stop)
    for places in ([out], [out / "hr", out / "lr_x4"], [out / "hr/000"]):
        with pytest.raises(srdata.ImageError, match="not finished"):
            open_clips(*places)
    assert command("check", out / "hr", out / "lr_x4").exit_code == 1


def test_a_second_run_is_kept_out(src, out):
    def intrude(done, total):
        with pytest.raises(ValueError, match="Another run is at work"):
            srdata.generate(open_clips(src), out, noisy())

    assert srdata.generate(open_clips(src), out, noisy(), progress=intrude).finished


def test_clips_that_would_share_a_name(tmp_path, out):
    clips = {
        "a/{}.png": clip(seed=0),
        "a/v{}.png": clip(seed=1),
        "a/0/{}.png": clip(seed=2),
        "A/0/{}.png": clip(seed=3),
    }
    for pattern, frames in clips.items():
        for number, frame in enumerate(frames):
            put(tmp_path / "src", pattern.format(number), frame)
    assert srdata.generate(open_clips(tmp_path / "src"), out, bicubic()).pairs == 12
    assert len({name.lower() for name in names_in(out / "hr")}) == 12
    assert sorted(hr.tobytes() for hr, _ in open_clips(out)) == sorted(each.tobytes() for each in clips.values())


def test_a_sequence_that_grows_keeps_its_first_clip(tmp_path, out):
    frames = clip(4)
    for length in (2, 4):
        put_clip(tmp_path / "src", "a", frames[:length])
        report = srdata.generate(open_clips(tmp_path / "src", frames=2, stride=2), out, bicubic())
    assert report.reused == 1
    assert_same([hr for hr, _ in open_clips(out)], [frames[:2], frames[2:]])


@pytest.mark.parametrize(
    ("opening", "options", "message"),
    [
        ({"mode": "gray"}, {}, 'mode is "rgb" there and "gray" here'),
        ({"frames": 2}, {}, 'frames is "all" there and 2 here'),
        ({"interval": 2}, {}, "interval is 1 there and 2 here"),
        ({}, {"pipeline": bicubic(T.Choice(2, 4))}, "scale varies"),
        ({}, {"meta": ".txt"}, "meta would do nothing. Give it to open_clips"),
    ],
)
def test_other_settings_are_refused(src, out, opening, options, message):
    srdata.generate(open_clips(src), out, bicubic())
    with pytest.raises((TypeError, ValueError), match=message):
        srdata.generate(open_clips(src, **opening), out, **{"pipeline": bicubic()} | options)


def test_version_1_opens_and_is_left_alone(tmp_path, out):
    shutil.copytree(VERSION_1, out)
    sides = [np.stack(list(srdata.open_source(out / side))) for side in ("hr", "lr_x4")]
    for places in ([out], [out, "lr_x4"], [out / "hr", out / "lr_x4"]):
        (pair,) = open_clips(*places)
        assert_same(pair, sides)
    with pytest.raises(ValueError, match=r"cannot be updated\. Generate into a new folder"):
        srdata.generate([sides[0]], out, Pipeline(recipes.dn(4), seed=3))
    assert snapshot(out) == snapshot(VERSION_1)
    (out / ".unfinished").mkdir()
    with pytest.raises(srdata.ImageError, match="not finished"):
        open_clips(out)


def test_version_2_opens_and_replays():
    source = (np.arange(2 * 8 * 8 * 3) * 7 % 256).astype(np.uint8).reshape(2, 8, 8, 3)
    ((hr, lr),) = open_clips(VERSION_2)
    first = json.loads((VERSION_2 / "manifest.jsonl").read_text())["pairs"][0]
    again = srdata.apply(srdata.Plan.from_json(first["plans"]["lr_x4"]), source)
    assert_same((hr, hr, lr), (source, again.hr, again.lr))
