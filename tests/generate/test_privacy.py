"""Outputs tell nothing of the machine that made them, nor what the sources say beside their pixels."""

import random
import shutil
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

import srdata
from srdata._sources.portable_names import portable_names
from tests.generate.support import FORMATS, bicubic, clip, command, names_in, noisy, picture, put, put_clip, snapshot

SECRET = "jane-doe"


def files_that_tell(out):
    files = [out] if out.is_file() else [path for path in out.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if SECRET.encode() in path.read_bytes() or SECRET in str(path.relative_to(out))]


@pytest.fixture
def frames(tmp_path):
    put_clip(tmp_path / SECRET / "footage", "a", clip(2))
    put_clip(tmp_path / SECRET / "footage", "b", clip(2, seed=1))
    return sorted((tmp_path / SECRET).rglob("*.png"))


@pytest.mark.parametrize("format", FORMATS)
def test_text_chunks_and_exif_stay_behind(tmp_path, out, format):
    (src := tmp_path / "src").mkdir()
    notes, exif, image = PngImagePlugin.PngInfo(), Image.Exif(), Image.fromarray(picture())
    notes.add_text("Author", SECRET)
    notes.add_itxt("Title", SECRET)
    notes.add_text("Comment", SECRET, zip=True)
    exif[315] = SECRET
    image.save(src / "text.png", pnginfo=notes)
    for name in ("exif.png", "photo.jpg", "photo.webp", "photo.tif"):
        image.save(src / name, exif=exif)
    plain = (src / "text.png").read_bytes()
    (src / "tail.png").write_bytes(plain + SECRET.encode() + plain[-12:])
    assert len(files_that_tell(src)) == 6
    srdata.generate(src, out, bicubic(), format=format)
    assert not files_that_tell(out)
    assert (srdata.open_source(out)[-1][0] == picture()).all()
    if format == "png":
        with Image.open(out / "hr/text.png") as copy:
            assert not copy.text


def test_a_list_of_paths_gives_one_dataset_from_any_directory(frames, tmp_path, monkeypatch):
    results = []
    for number, folder in enumerate([tmp_path, frames[0].parents[1], frames[0].parents[2], Path(tmp_path.anchor)]):
        monkeypatch.chdir(folder)
        for kind, paths in enumerate([frames, [path.relative_to(folder) for path in frames]]):
            srdata.generate(paths, out := tmp_path / f"out-{number}-{kind}", noisy())
            results.append(snapshot(out))
    assert names_in(out / "hr") == [f"{name}/0000000{number}.png" for name in "ab" for number in range(2)]
    assert all(result == results[0] for result in results) and not files_that_tell(out)


@pytest.mark.parametrize("arguments", ["pack", "generate", "generate --frames all"])
def test_a_list_file_of_absolute_paths(frames, tmp_path, out, arguments):
    (listing := tmp_path / "lists/all.txt").parent.mkdir()
    listing.write_text("\n".join(map(str, frames)))
    assert command(*arguments.split(), listing, out).exit_code == 0
    assert not files_that_tell(out)
    assert srdata.open_source(out).name(3) == "b/00000001.png"


def test_pairs_of_paths_and_a_table_that_remembers_paths(frames, tmp_path, out):
    import pyarrow as pa
    import pyarrow.parquet as pq

    srdata.generate([tuple(frames[:2]), tuple(frames[2:])], out)
    assert names_in(out / "hr") == ["a/00000000.png", "b/00000000.png"] and not files_that_tell(out)
    rows = [{"image": {"bytes": path.read_bytes(), "path": str(path)}} for path in frames]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "table.parquet")
    for name in ("generate", "pack"):
        assert command(name, tmp_path / "table.parquet", tmp_path / name).exit_code == 0
        assert not files_that_tell(tmp_path / name)


@pytest.mark.parametrize("kind", ["paths", "lr", "clips", "archive", "mask"])
def test_the_reason_for_a_fault_is_stored_without_its_path(frames, out, kind):
    footage = frames[0].parents[1]
    sound = shutil.copytree(footage, footage.with_name("sound"))
    for path in sound.rglob("*.png"):
        srdata.write_image(path, srdata.read_image(path) // 2)
    data = frames[1].read_bytes()
    frames[1].write_bytes(data[:300] + bytes(50) + data[350:])
    sources = {
        "paths": lambda: frames,
        "lr": lambda: srdata.open_source(sound, footage),
        "clips": lambda: srdata.open_clips(footage),
        "archive": lambda: shutil.make_archive(footage, "zip", footage),
        "mask": lambda: srdata.open_source(sound, guides={"depth": footage}),
    }
    with pytest.raises(srdata.ImageError, match="checksum"):
        srdata.generate(sources[kind](), out, srdata.Pipeline([]))
    assert "checksum" in (out / "manifest.jsonl").read_text() and not files_that_tell(out)


def test_a_dataset_keeps_names_that_start_from_the_working_directory(frames, tmp_path, out):
    srdata.generate(tmp_path / SECRET, out, noisy())  # gives the names that such a list once gave
    before = snapshot(out / "lr_x4")
    put(frames[0].parent, "new.png", picture())
    assert srdata.generate([*frames, frames[0].with_name("new.png")], out, noisy()).reused == 4
    assert set(snapshot(out / "lr_x4").items() - before.items()) == {
        ("footage/a/new.png", snapshot(out / "lr_x4")["footage/a/new.png"])
    }


def test_a_list_may_grow_beyond_its_folder_and_shrink_again(frames, out):
    srdata.generate(frames[:2], out, noisy())
    for reused in (2, 4):
        assert srdata.generate(frames, out, noisy()).reused == reused
    assert srdata.generate(frames[2:], out, noisy(), prune=True).reused == 2
    assert names_in(out / "hr") == ["b/00000000.png", "b/00000001.png"]


def test_names_stay_distinct_and_settled_as_a_list_changes():
    rng = random.Random(0)
    everything = [f"/data/{a}/{b}/{n}.png" for a in "xy" for b in "xyz" for n in range(2)]
    for _ in range(200):
        earlier = set()
        for _ in range(3):
            source = srdata.open_source(rng.sample(everything, rng.randint(1, 6)))
            names = portable_names(source, earlier=lambda: earlier).names  # noqa: B023
            assert len(set(names)) == len(names) and not any("data" in name for name in names)
            earlier = set(names)
            assert portable_names(source, earlier=lambda: earlier).names == names  # noqa: B023
