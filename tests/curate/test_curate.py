import csv
import inspect
import shutil
import zipfile

import numpy as np
import pytest
import tifffile
from bs4 import BeautifulSoup
from PIL import Image

import srdata
from srdata._cli.commands.curate import curate as command
from srdata._curate import measuring
from srdata._curate.thresholds import DEFAULTS
from tests.curate.spoiling import blurred, jpeg, resized, trimmed, with_bars
from tests.quality.pictures import leaves, shrink
from tests.video.footage import write_video

SIZE = 320, 384
KEPT = ["#1, a.png b.png", "original.png", "sub/grün.png"]
DROPPED = {
    "=bars<b>&.png": "bars",
    "a copy.jpg": "duplicate",
    "a mirror.png": "duplicate",
    "blank.png": "flat",
    "blocky.png": "blocky",
    "blurred.png": "soft",
    "damaged.png": "unreadable",
    "empty.jpg": "unreadable",
    "leak.png": "leak",
    "tiny.png": "small",
}


def picture(seed):
    return leaves(seed, SIZE)


def names(source):
    return [source.name(index) for index in range(len(source))]


def pixels(source):
    return [np.concatenate([side.ravel() for side in item]).tobytes() for item in source]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def decoded(monkeypatch):
    """The names of what has been decoded."""
    seen, read = [], measuring.judged_pixels
    monkeypatch.setattr(measuring, "judged_pixels", lambda s, index: seen.append(s.name(index)) or read(s, index))
    return seen


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = tmp_path_factory.mktemp("template")
    images = {name: picture(seed) for seed, name in enumerate(KEPT)} | {
        "=bars<b>&.png": with_bars(picture(3), 40, 40, 0, 0, 0),
        "a mirror.png": resized(trimmed(picture(1), [0.03, 0, 0.01, 0.04]), 0.9)[:, ::-1],
        "blank.png": np.full((*SIZE, 3), 200, np.uint8),
        "blocky.png": jpeg(picture(4), 40)[3:, 5:],
        "blurred.png": blurred(picture(5), 2),
        "damaged.png": picture(6),
        "leak.png": picture(7)[:, ::-1],
        "tiny.png": picture(8)[:100],
        "../test/secret.png": shrink(picture(7), 2),
    }
    for folder in ("scraped/sub", "test"):
        (root / folder).mkdir(parents=True)
    for name, image in images.items():
        srdata.write_image(root / "scraped" / name, image)
    Image.fromarray(picture(1)).save(root / "scraped/a copy.jpg", quality=98)
    data = (root / "scraped/damaged.png").read_bytes()
    (root / "scraped/damaged.png").write_bytes(data[:9000] + bytes(4096) + data[13096:])
    (root / "scraped/empty.jpg").touch()
    return root


@pytest.fixture
def scraped(template, tmp_path):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    return tmp_path / "scraped"


def test_each_picture_gets_its_reason_and_the_best_copy_stays(scraped, tmp_path):
    found = srdata.curate(scraped, not_in=[tmp_path / "test"])
    assert found.dropped == DROPPED and names(found.kept) == KEPT
    leak = f"secret.png in {tmp_path / 'test'}"
    assert found.twins == {"a copy.jpg": "original.png", "a mirror.png": "original.png", "leak.png": leak}
    only_leaks = srdata.curate(scraped, not_in=tmp_path / "test", keep_duplicates=True)
    assert list(only_leaks.twins) == ["leak.png"]


def test_the_command_changes_no_file_and_writes_three(scraped, tmp_path, cli):
    before = {path: path.read_bytes() for path in scraped.rglob("*.*")}
    (tmp_path / "lists").mkdir()
    outputs = "lists/keep.txt", "--csv", "all.csv", "--html", "page.html"
    for _ in range(2):
        run = cli("curate", "scraped", *outputs, "--not-in", "test", cwd=tmp_path)
        assert run.returncode == 0 and "Kept 3 of 13 pictures" in run.stdout, run.stderr
    assert before == {path: path.read_bytes() for path in scraped.rglob("*.*")}
    assert pixels(srdata.open_source(tmp_path / "lists/keep.txt")) == pixels(map(picture, range(3)))
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    reasons = {row["name"]: row["reason"] for row in rows if row["reason"]}
    assert reasons == {name.replace("=", "'="): reason for name, reason in DROPPED.items()}
    assert next(row["quality"] for row in rows if row["name"] == "blocky.png") == "40"
    page = BeautifulSoup((tmp_path / "page.html").read_text("utf-8"), "html.parser")
    assert {*DROPPED, *KEPT} <= {code.text for code in page.select("code")}
    twins = page.select_one("#duplicate").find_next(class_="card")
    assert [code.text for code in twins.select("code")] == ["a copy.jpg", "original.png"]
    assert len(twins.select("img.crop")) == 2 and twins.a["href"] == "scraped/a%20copy.jpg"


@pytest.mark.parametrize("output", ["keep.txt", "all.csv", "page.html"])
def test_a_file_of_the_users_is_refused_before_the_work(scraped, tmp_path, cli, decoded, output):
    (tmp_path / output).write_text("mine")
    run = cli("curate", "scraped", "keep.txt", "--csv", "all.csv", "--html", "page.html", cwd=tmp_path)
    assert run.returncode == 2 and "will not be replaced" in run.stderr and not decoded
    assert (tmp_path / output).read_text() == "mine"


def test_a_second_run_decodes_only_what_has_changed(scraped, tmp_path, decoded):
    srdata.curate(scraped)
    decoded.clear()
    lenient = srdata.curate(scraped, min_side=50, min_quality=30, max_bars=1)
    assert not decoded and {"tiny.png", "blocky.png", "=bars<b>&.png"} <= set(names(lenient.kept))
    srdata.write_image(scraped / "damaged.png", picture(6))
    assert "damaged.png" not in srdata.curate(scraped).dropped and decoded == ["damaged.png"]
    (store,) = (tmp_path / "cache").rglob("*.sqlite")
    store.write_bytes(store.read_bytes()[:5000])
    assert "damaged.png" in names(srdata.curate(scraped).kept)


def test_a_stopped_run_goes_on(scraped, decoded, monkeypatch):
    def stop_midway(items, what, total=None):
        for count, item in enumerate(items):
            if count == 8 and what.startswith("Measuring"):
                raise KeyboardInterrupt
            yield item

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(measuring, "shown_progress", stop_midway)
        srdata.curate(scraped, workers=1)
    decoded.clear()
    assert len(srdata.curate(scraped).kept) == 4 and len(decoded) == 13 - 8


@pytest.mark.parametrize("kind", ["zip", "pack", "stack", "pairs", "split", "odd name", "pairs in a zip"])
def test_the_list_of_any_source_opens_to_what_was_kept(tmp_path, cli, decoded, kind):
    images = [picture(0), blurred(picture(1), 2), picture(2)]
    (work := tmp_path / "work").mkdir()
    for side, made in (("hr", images), ("lr", map(shrink, images))):
        (work / side).mkdir()
        for number, image in enumerate(made):
            image = np.hstack([image, blurred(image, 1)]) if kind == "split" else image
            srdata.write_image(work / side / (f"{number}\n.png" if kind == "odd name" else f"{number}.png"), image)
    shutil.make_archive(work / "a", "zip", work / "hr")
    shutil.make_archive(work / "b", "zip", work / "lr")
    tifffile.imwrite(work / "a.tif", np.array(images))
    cli("pack", work / "hr", work / "a.pack")
    place, options = {
        "zip": ("a.zip", {}),
        "pack": ("a.pack", {}),
        "stack": ("a.tif", {"pages": "items"}),
        "pairs": ("hr", {"lr": work / "lr"}),
        "split": ("hr", {"split": "hr|lr"}),
        "odd name": ("hr", {}),
        "pairs in a zip": ("a.zip", {"lr": work / "b.zip"}),
    }[kind]
    for _ in range(2):
        srdata.curate(work / place, **options).save(work / "keep.txt")
    assert len(decoded) == 3
    expected = pixels(srdata.open_source(work / place, **options)[[0, 2]])
    moved = work.rename(tmp_path / "moved")
    assert pixels(srdata.open_source(moved / "keep.txt")) == expected
    srdata.curate(moved / "keep.txt").save(tmp_path / "again.txt")
    assert pixels(srdata.open_source(tmp_path / "again.txt")) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_selection_of_version_1(tmp_path, encoding):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for seed, name in enumerate(["#a.png", "b.png", "c.png"]):
            srdata.write_image(tmp_path / name, leaves(seed))
            archive.write(tmp_path / name, name)
    text = '# srdata selection: {"version": 1, "path": "a.zip"}\r\nc.png\r\n\r\n# a note\r\n["#a.png", 0]\r\n'
    (tmp_path / "keep.txt").write_bytes(text.encode(encoding))
    assert pixels(srdata.open_source(tmp_path / "keep.txt")) == pixels([leaves(2), leaves(0)])
    for old, new, message in (("c.png", "d.png", r"(?s)are not in.*d\.png"), ('": 1', '": 2', "later srdata")):
        (tmp_path / "keep.txt").write_bytes(text.replace(old, new).encode(encoding))
        with pytest.raises(ValueError, match=message):
            srdata.open_source(tmp_path / "keep.txt")


def test_a_pair_is_unreadable_if_its_lr_is(tmp_path):
    for side in ("hr", "lr"):
        (tmp_path / side).mkdir()
        for seed in range(2):
            srdata.write_image(
                tmp_path / side / f"{seed}.png", picture(seed) if side == "hr" else shrink(picture(seed))
            )
    (tmp_path / "lr/1.png").write_bytes(b"")
    assert srdata.curate(tmp_path / "hr", lr=tmp_path / "lr").dropped == {"1.png": "unreadable"}


@pytest.mark.parametrize("as_video", [False, True])
def test_clips_are_judged_by_their_middle_frame_and_their_motion(tmp_path, cli, as_video):
    def pan(seed, step):
        return np.stack([picture(seed)[:288, step * number :][:, :320] for number in range(5)])

    clips = {"moving": pan(0, 4), "still": pan(1, 0), "faded in": pan(2, 4), "out of focus": pan(3, 4)}
    clips["faded in"][0] = 0
    clips["out of focus"][2] = blurred(clips["out of focus"][2], 3)
    (footage := tmp_path / "footage").mkdir()
    for name, clip in clips.items():
        if as_video:
            write_video(footage / f"{name}.mp4", clip, options={"crf": "4"})
            continue
        (footage / name).mkdir()
        for number, frame in enumerate(clip):
            srdata.write_image(footage / name / f"{number}.png", frame)
    found = srdata.curate(srdata.open_clips(footage), min_motion=1)
    assert {name.split("/")[0]: why for name, why in found.dropped.items()} == {
        "still": "static",
        "out of focus": "soft",
    }
    run = cli(
        "curate", footage, tmp_path / "keep.txt", "--frames", "all", "--min-motion", 1, "--html", tmp_path / "a.html"
    )
    assert run.returncode == 0, run.stderr
    assert pixels(srdata.open_clips(tmp_path / "keep.txt")) == pixels(found.kept)
    assert "duplicate" not in srdata.curate(srdata.open_clips(footage, frames=3)).dropped.values()


def test_refusals(scraped, tmp_path, cli):
    with pytest.raises(ValueError, match="max_bars is 5"):
        srdata.curate(scraped, max_bars=5)
    with pytest.raises(srdata.ImageError, match="copies would not be found"):
        srdata.curate(tmp_path / "test", not_in=scraped)
    with pytest.raises(ValueError, match="use `kept` as it is"):
        srdata.curate([picture(0)]).save(tmp_path / "keep.txt")
    assert cli("curate", scraped, tmp_path / "keep.txt", "--min-side", 5000).returncode == 1
    assert "ending in .txt" in cli("curate", scraped, tmp_path / "keep").stderr


def test_the_command_has_the_defaults_of_the_function():
    assert {name: inspect.signature(command).parameters[name].default for name in DEFAULTS} == DEFAULTS
