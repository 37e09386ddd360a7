"""Every command replaces or removes only files that srdata wrote, and never writes to its inputs."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import srdata
from srdata._cli import build_app
from tests.generate.support import FORMATS, bicubic, clip, command, picture, put, put_clip, snapshot

MINE = b"the user's own"
# For each command that writes: its arguments, and a file that it would write.
WRITERS = {
    "generate": ("hr out", "out/hr/a/00000000.png"),
    "align": ("hr lr out", "out/alignment.html"),
    "pack": ("hr a.pack", "a.pack"),
    "check": ("hr lr --html page.html", "page.html"),
    "preview": ("hr --out sheet.png", "sheet.png"),
    "fit": ("hr recipe.yaml --lr lr", "recipe.yaml"),
    "fit, its picture": ("hr recipe.yaml --lr lr", "recipe.png"),
    "curate": ("hr keep.txt", "keep.txt"),
    "curate, its table": ("hr keep.txt --csv measures.csv", "measures.csv"),
    "curate, its page": ("hr keep.txt --html page.html", "page.html"),
    "demo": ("out", "out/pictures/text.png"),
}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working directory with pairs, which are also a clip. Trimming to a scale of 4 would change HR."""
    put_clip(tmp_path / "hr", "a", clip(2, (34, 34)))
    put_clip(tmp_path / "lr", "a", clip(2, (17, 17)))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_command_is_listed():
    assert {each.callback.__name__ for each in build_app().registered_commands} - set(WRITERS) == {"score"}


@pytest.mark.parametrize("obstacle", ["file", "link to a file", "link to a source", "hard link to a source"])
@pytest.mark.parametrize("writer", WRITERS)
def test_what_has_the_name_of_an_output_stays(here, writer, obstacle):
    arguments, target = WRITERS[writer]
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path("mine").write_bytes(MINE)
    if obstacle == "file":
        Path(target).write_bytes(MINE)
    elif obstacle == "hard link to a source":
        Path(target).hardlink_to("hr/a/00000000.png")
    else:
        Path(target).symlink_to(here / ("mine" if obstacle == "link to a file" else "hr/a/00000000.png"))
    before = snapshot(here)
    with pytest.raises((FileExistsError, ValueError), match=r"not be replaced|no generated dataset|(is a|the) source"):
        command(writer.partition(",")[0], *arguments.split())
    assert snapshot(here) == before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pack hr a.pack", "pack a.pack a.pack --mode gray"),
        ("pack hr a.pack", "pack link a.pack"),
        ("pack lr a.pack", "pack hr a.pack --lr a.pack"),
        ("preview hr --out a.png", "preview list.txt --out a.png"),
    ],
)
def test_an_earlier_output_is_replaced_unless_it_is_an_input(here, first, second):
    Path("link").symlink_to("a.pack")
    Path("list.txt").write_text("a.png")
    for _ in range(2):
        assert command(*first.split()).exit_code == 0
    before = snapshot(here)
    with pytest.raises(FileExistsError, match="one of the inputs"):
        command(*second.split())
    assert snapshot(here) == before


def test_align_clears_away_the_page_that_a_kill_cut_short(here):
    command("align", "hr", "lr", "out", "--scale", 2)
    whole = snapshot(here / "out")
    Path("out/.0123456789abcdef.partial").write_text("<!doctype")
    command("align", "hr", "lr", "out", "--scale", 2)
    assert "alignment.html" in whole and snapshot(here / "out") == whole


def test_check_replaces_its_own_page(here):
    command("check", "hr", "lr", "--html", "page.html")
    first = Path("page.html").read_bytes()
    put(here, "lr/more.png", picture())
    command("check", "hr", "lr", "--html", "page.html")
    assert b"more.png" not in first and b"more.png" in Path("page.html").read_bytes()


@pytest.mark.parametrize("flags", ["", "--frames all"])
@pytest.mark.parametrize(
    ("link", "target", "more"),
    [
        ("out/hr", "hr", ""),
        ("out/hr/a", "hr/a", ""),
        ("out/lr_x4", "hr", ""),
        ("out/hr", ".", ""),
        ("out/.srdata", "hr/a", ""),
        ("out/lr_x2", "lr", "--lr lr"),
        ("out/seg", "lr", "--guides seg=lr --scale 2"),
    ],
)
def test_a_part_of_the_dataset_that_is_a_link_to_the_inputs(here, flags, link, target, more):
    arguments = f"generate hr out {flags} {more}".split()
    assert command(*arguments).exit_code == 0
    shutil.rmtree(link)
    Path(link).symlink_to(here / target)
    before = snapshot(here / "hr"), snapshot(here / "lr")
    with pytest.raises(ValueError, match="lies inside"):
        command(*arguments)
    assert (snapshot(here / "hr"), snapshot(here / "lr")) == before


@pytest.mark.parametrize("kind", ["list file", "paths", "source", "clips"])
def test_inputs_are_known_however_they_are_given(here, kind):
    paths = sorted(Path("hr/a").iterdir())
    Path("list.txt").write_text("\n".join(map(str, paths)))
    opened = {"list file": "list.txt", "paths": paths, "source": srdata.open_source("hr")[1:]}
    source = opened.get(kind) or srdata.open_clips("hr")
    srdata.generate(source, "out", bicubic())
    shutil.rmtree("out/hr")
    Path("out/hr").symlink_to(here / "hr")
    with pytest.raises(ValueError, match="lies inside"):
        srdata.generate(source, "out", bicubic())
    Path("out/hr").unlink()
    assert srdata.generate(source, "out", bicubic()).finished


@pytest.mark.parametrize("arguments", ["generate hr lr/out --lr lr --frames all", "align hr lr lr/out"])
def test_an_output_among_the_lr_sources(here, arguments):
    with pytest.raises(ValueError, match="inside the sources"):
        command(*arguments.split())
    assert not Path("lr/out").exists()


def test_a_list_in_the_place_of_the_datasets_own(here):
    srdata.generate("hr", "out", bicubic())
    for name in ("mine.txt", "meta_info.txt"):
        Path("out", name).write_text("a/00000000.png\na/00000001.png\n")
    assert srdata.generate("out/mine.txt", "out", bicubic(), root="hr").reused == 2
    Path("out/meta_info.txt").write_text("a/00000000.png\na/00000001.png\n")
    with pytest.raises(ValueError, match=r"meta_info\.txt is a source"):
        srdata.generate("out/meta_info.txt", "out", bicubic(), root="hr")


def test_originals_behind_a_link_are_neither_mended_nor_pruned(here):
    shutil.copytree("hr", "originals")
    srdata.generate("hr", "out", bicubic())
    shutil.rmtree("out/hr")
    Path("out/hr").symlink_to(here / "originals")
    before = snapshot(here / "originals")
    Path("hr/a/00000001.png").unlink()
    with pytest.raises(srdata.ImageError, match=r"(?s)left in place.*00000001.*00000000\.png.*behind a link"):
        srdata.generate("hr", "out", bicubic(), prune=True)
    assert snapshot(here / "originals") == before


def test_a_folder_may_lie_on_another_disk(src, out, tmp_path, monkeypatch):
    def replace(old, new):
        if (tmp_path / "disk" in old.resolve().parents) != (tmp_path / "disk" in new.resolve().parents):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        os.replace(old, new)  # noqa: PTH105

    srdata.generate(src, out, bicubic())
    (out / "hr").rename(tmp_path / "disk")
    (out / "hr").symlink_to(tmp_path / "disk")
    (out / "sources").symlink_to(src)  # srdata writes nothing there
    put(src, "0.png", picture(seed=9))
    monkeypatch.setattr(Path, "replace", replace)
    assert srdata.generate(src, out, bicubic()).reused == 5
    assert (srdata.read_image(tmp_path / "disk/0.png") == picture(seed=9)).all()
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    with pytest.raises(srdata.ImageError, match="hr in the output is a link to nothing"):
        srdata.generate(src, out, bicubic())
    (tmp_path / "unmounted").rename(tmp_path / "disk")
    assert len(list(srdata.open_source(out))) == 6


DAMAGED = {
    "png": ["hr/0.png", "lr_x4/sub/1.png", "meta_info.txt"],
    "webp": ["hr/0.webp"],
    "tiff": ["manifest.jsonl"],
    "lmdb": ["hr.lmdb/data.mdb", "lr_x4.lmdb/meta_info.txt"],
    "webdataset": ["shards/000000.tar"],
    "tfrecord": ["shards/000000.tfrecord"],
    "pack": ["lr_x4.pack"],
}


@pytest.mark.parametrize("format", FORMATS)
def test_each_file_that_is_replaced_for_being_damaged_is_named(src, out, format):
    assert not srdata.generate(src, out, bicubic(), format=format).replaced
    whole = snapshot(out)
    for name in DAMAGED[format]:
        os.truncate(out / name, 30)
    report = srdata.generate(src, out, bicubic(), format=format)
    assert report.replaced == set(DAMAGED[format]) and snapshot(out) == whole
    assert all(f"\n  {name}" in str(report) for name in DAMAGED[format])
    put(src, "0.png", picture(seed=9))
    assert not srdata.generate(src, out, bicubic(), format=format).replaced


@pytest.mark.parametrize(("format", "name"), [("png", "hr/0.png"), ("pack", "lr_x4.pack")])
def test_one_wrong_bit_is_named_even_after_a_stop(src, out, format, name):
    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    srdata.generate(src, out, bicubic(), format=format)
    data = bytearray((out / name).read_bytes())
    data[200] ^= 1
    (out / name).write_bytes(data)
    with pytest.raises(KeyboardInterrupt):
        srdata.generate(src, out, bicubic(), format=format, progress=stop)
    report = srdata.generate(src, out, bicubic(), format=format)
    assert (report.reused, report.replaced) == (6, {name})


def test_a_name_that_the_user_takes_while_an_update_waits(src, out):
    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    srdata.generate(src, out, bicubic())
    put(src, "new.png", picture())
    with pytest.raises(KeyboardInterrupt):
        srdata.generate(src, out, bicubic(), progress=stop)
    (out / "hr/new.png").write_bytes(MINE)
    with pytest.raises(FileExistsError, match=r"hr/new\.png.*of your own"):
        srdata.generate(src, out, bicubic())
    assert (out / "hr/new.png").read_bytes() == MINE and len(srdata.open_source(out)) == 6
    (out / "hr/new.png").unlink()
    assert srdata.generate(src, out, bicubic()).reused == 7


def test_an_edited_file_is_not_pruned(src, out):
    srdata.generate(src, out, bicubic())
    (out / "hr/0.png").write_bytes(MINE)
    (src / "0.png").unlink()
    assert "left in place for being edited:\n  hr/0.png" in str(srdata.generate(src, out, bicubic(), prune=True))
    assert (out / "hr/0.png").read_bytes() == MINE and not (out / "lr_x4/0.png").exists()


@pytest.mark.parametrize(("format", "name"), [("webdataset", "shards/000006.tar"), ("png", "hr/zzz")])
def test_a_file_of_the_users_in_the_way_of_a_shard_or_a_folder(src, out, format, name):
    def run():
        return srdata.generate(src, out, bicubic(), format=format, file_size=0.001)

    run()
    (out / name).write_bytes(MINE)
    put(src, "zzz/new.png", picture())
    with pytest.raises((FileExistsError, srdata.ImageError), match=f"{name} is needed.*of your own"):
        run()
    assert (out / name).read_bytes() == MINE and len(list(srdata.open_source(out))) == 6
    (out / name).unlink()
    assert run().pairs == 7
