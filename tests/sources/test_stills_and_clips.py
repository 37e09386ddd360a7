"""Whatever way there is to name stills names clips too, from frames and from videos."""

import json
import pickle
import shutil

import lmdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import srdata
from srdata import ImageError, Pipeline, open_clips, open_source
from srdata._images.images import encode_image
from tests.quality.pictures import leaves, shrink
from tests.sources.pictures import assert_same
from tests.video.footage import panning, write_frames, write_video

SCENES = {"harbour": panning(4, 24, 32, seed=1), "street": panning(4, 24, 32, seed=2)}
PAIRS = [(clip, np.stack([shrink(frame, 2) for frame in clip])) for clip in SCENES.values()]


def store(path, clip, form):
    """Returns the names of the files that were written, from the working directory."""
    if form == "frames":
        return sorted(map(str, write_frames(path, clip, "{:04}.png").iterdir()))
    path.parent.mkdir(parents=True, exist_ok=True)
    return [str(write_video(path.with_suffix(".mkv"), clip, "ffv1", pix_fmt="bgr0"))]


def rows_of(files):
    return [{"target": hr, "input": lr} for high, low in files for hr, lr in zip(high, low, strict=True)]


def as_folders(here, files, form):
    return here / "hr", here / "lr"


def as_one_folder(here, files, form):
    return here, here


def as_archives(here, files, form):
    return shutil.make_archive("a", "zip", "hr"), shutil.make_archive("b", "tar", "lr")


def as_patterns(here, files, form):
    ending = "/{n}.png" if form == "frames" else ".mkv"
    return "hr/{scene}" + ending, "lr/{scene}" + ending


def as_places(here, files, form):
    return [[f"{side}/{name}" + ".mkv" * (form == "videos") for name in SCENES] for side in ("hr", "lr")]


def as_list_of_files(here, files, form):
    (here / "a.txt").write_text("".join(f"{row['target']}, {row['input']}\n" for row in rows_of(files)))
    return "a.txt", None


def as_list_of_sequences(here, files, form):
    (here / "hr/a.txt").write_text("harbour 4 (24,32,3) 000000\nstreet 4 (24,32,3) 000000\n")
    return "hr/a.txt", "lr"


def as_list_of_any_names(here, files, form):
    for number, path in enumerate(sorted((here / "lr").iterdir())):
        path.rename(path.with_name(f"z{9 - number}{path.suffix}"))
    (here / "a.txt").write_text("hr/harbour, lr/z9\nhr/street, lr/z8\n")
    return "a.txt", None


def as_jsonl(here, files, form):
    (here / "a.jsonl").write_text("\n".join(map(json.dumps, rows_of(files))))
    return "a.jsonl/target", "input"


def as_csv(here, files, form):
    (here / "a.csv").write_text(
        "Pairs\nafter;before\n" + "".join(";".join(row.values()) + "\n" for row in rows_of(files))
    )
    return "a.csv/after", "before"


def as_parquet_of_paths(here, files, form):
    pq.write_table(pa.Table.from_pylist(rows_of(files)), "a.parquet")
    return "a.parquet", None


def as_parquet_of_files(here, files, form):
    rows = [
        {key: {"bytes": (here / name).read_bytes(), "path": name} for key, name in row.items()}
        for row in rows_of(files)
    ]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    return "a.parquet", None


def as_pack(here, files, form, cli):
    assert cli("pack", "hr", "a.pack", "--lr", "lr").returncode == 0
    return "a.pack", None


WAYS = {name.removeprefix("as_"): way for name, way in list(globals().items()) if name.startswith("as_")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path.relative_to(tmp_path)


def lay_out(here, form, lr_form=None):
    return [
        (store(here / "hr" / name, hr, form), store(here / "lr" / name, lr, lr_form or form))
        for name, (hr, lr) in zip(SCENES, PAIRS, strict=True)
    ]


def values(source, field):
    return [
        batch[field][0] for batch in srdata.batches(source, Pipeline([]), shuffle=False, fields=[field], check=False)
    ]


@pytest.mark.parametrize("form", ["frames", "videos"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_same_stills_and_clips(way, form, here, cli, told):
    hr, lr = WAYS[way](here, lay_out(here, form), form, *[cli] * (way == "pack"))
    assert_same(list(pickle.loads(pickle.dumps(open_clips(hr, lr)))), PAIRS)
    assert_same(list(open_source(hr, lr)), [pair for clips in PAIRS for pair in zip(*clips, strict=True)])
    assert not told()


@pytest.mark.parametrize("forms", [("videos", "frames"), ("frames", "videos")])
@pytest.mark.parametrize("first", [0, 1])
def test_videos_pair_with_frames_by_number(forms, first, here):
    lay_out(here, *forms)
    for path in sorted(here.rglob("*.png")):
        path.rename(path.with_name(f"im{int(path.stem) + first}.png"))
    assert_same(list(open_clips("hr", "lr")), PAIRS)
    patterns = [
        f"{side}/{{s}}" + (".mkv" if form == "videos" else "") for side, form in zip(("hr", "lr"), forms, strict=True)
    ]
    assert_same(list(open_clips(*patterns)), PAIRS)


@pytest.mark.parametrize("form", ["frames", "videos"])
@pytest.mark.parametrize("meta", [".txt", "tag", "rows.jsonl"])
def test_captions_and_masks(meta, form, here):
    lay_out(here, form)
    (here / "tag").mkdir()
    for name, clip in SCENES.items():
        (here / ("tag" if meta == "tag" else "hr") / f"{name}.txt").write_text(f"a {name}")
        store(here / "seg" / name, np.repeat(clip[..., :1] // 64, 3 if form == "videos" else 1, 3), form)
    (here / "rows.jsonl").write_text(
        "\n".join(json.dumps({"file_name": name + ".mkv" * (form == "videos"), "text": f"a {name}"}) for name in SCENES)
    )
    clips = open_clips("hr", "lr", meta=meta, masks={"seg": "seg"})
    assert values(clips, "text") == ["a harbour", "a street"]
    assert_same(values(clips, "seg"), [clip[..., 0] // 64 for clip in SCENES.values()])
    assert values(open_source("hr", meta=meta), "text") == 4 * ["a harbour"] + 4 * ["a street"]


@pytest.mark.parametrize("form", ["frames", "videos"])
def test_every_command_takes_a_list_of_sequences(form, here, cli):
    lay_out(here, form)
    (here / "a.txt").write_text("street 4 (24,32,3)\n")
    commands = [
        ["check", "a.txt", "lr"],
        ["pack", "a.txt", "a.pack"],
        ["generate", "a.txt", "out", "--frames", "2"],
        ["score", "a.txt", "--scale", "2"],
        ["preview", "a.txt", "--out", "p.png", "--frames", "2", "--size", "16"],
    ]
    for command in commands:
        done = cli(*command, "--root", "hr")
        assert done.returncode == 0, (command, done.stdout, done.stderr)
    assert_same(list(open_clips("a.pack")), [SCENES["street"]])


@pytest.mark.parametrize(
    "key", ["{s:03}/{n:08}", "{s:03}_{n:08}", "00001_{s:04}_{n}", "00001/{s:04}/im{n}", "show{s}_Frame{n}"]
)
def test_keys_of_any_form(key, here, told):
    with lmdb.open("a.lmdb", 2**24) as database, database.begin(write=True) as transaction:
        for scene, clip in enumerate(SCENES.values()):
            for number, frame in enumerate(clip):
                transaction.put(key.format(s=scene, n=number + 8).encode(), encode_image(frame, ".png"))
    assert_same(list(open_clips("a.lmdb")), list(SCENES.values()))
    sequence = key.replace("_", "/").rpartition("/")[0].format(s=1)
    (here / "a.txt").write_text(sequence)
    assert_same(list(open_clips("a.txt", root="a.lmdb")), [SCENES["street"]])
    assert not told()


def test_no_clip_spans_two_scenes_whose_numbers_run_on(here):
    for number, frame in enumerate(np.concatenate(list(SCENES.values()))):
        srdata.write_image(f"show{number // 4}_Frame{number}.png", frame)
    assert_same(list(open_clips(here, frames=4)), list(SCENES.values()))


def test_posters_do_not_hide_videos(here, told):
    lay_out(here, "videos")
    for name in ("poster", "harbour", "street"):
        srdata.write_image(f"hr/{name}.jpg", PAIRS[0][0][0])
    write_frames(here / "hr/walk", PAIRS[0][0])
    assert_same(list(open_clips("hr")), [*SCENES.values(), PAIRS[0][0]])
    assert not told()


def test_lr_among_hr_is_found_whatever_its_folder_is_called(here):
    clips = [np.stack([leaves(seed, (64, 64))] * 2) for seed in (0, 1)]
    write_frames(here / "set/a/one", clips[0])
    write_frames(here / "set/a/other", [shrink(frame, 2) for frame in clips[1]])
    assert len(open_clips("set")) == 2  # sizes in a whole ratio, of other scenes
    write_frames(here / "set/a/two", [shrink(frame) for frame in clips[0]])
    with pytest.raises(ImageError, match=r"LR images beside their HR, such as a/two/"):
        open_clips("set")
    assert_same(list(open_clips("set/*/one")), [clips[0]])


def test_an_interval_may_be_a_range(here):
    write_frames(here / "src/a", clip := panning(6, 8, 8))
    clips = open_clips("src", frames=3, interval=(1, 3))
    assert_same(list(clips), [clip[0:3], clip[0:5:2], clip[1:4], clip[1:6:2], clip[2:5], clip[3:6]])
    for _ in range(2):
        assert srdata.generate(clips, "out", Pipeline(srdata.recipes.bicubic(2)), workers=1).pairs in (6, 18)
    assert sorted(hr.tobytes() for hr, _ in open_clips("out")) == sorted(each.tobytes() for each in clips)


def test_a_frame_of_another_size_is_named_before_training(here):
    write_frames(here / "a", [*panning(3, 8, 8), *panning(1, 8, 9), *panning(1, 8, 8)])
    with pytest.raises(ImageError, match=r"00000003\.png is uint8 of shape \(8, 9, 3\)"):
        srdata.batches(open_clips("a", frames=2), Pipeline([]))
    assert len(srdata.batches(open_clips("a", frames=2, interval=2, stride=2), Pipeline([]))) == 2
