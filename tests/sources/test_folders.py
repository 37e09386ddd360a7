import os
from pathlib import Path

import pytest

from srdata._sources.folders import list_images

needs_links = pytest.mark.skipif(os.name == "nt", reason="Windows lets only administrators make links")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_names_are_sorted_relative_and_kept_apart(tmp_path, caplog):
    images = ["A/1.png", "B/1.png", "a.jpg", "a.png", "b.TIF", "café.png", "dir.png/x.npy", "img.v2.png"]
    touch(
        tmp_path,
        *reversed(images),
        ".hidden.png",
        "._a.png",
        ".git/a.png",
        "notes.txt",
        "LICENSE.pdf",
        "Thumbs.db",
        "README",
    )
    assert list_images(tmp_path) == images
    assert not caplog.records


def test_pictures_of_other_formats_are_counted(tmp_path, caplog):
    touch(tmp_path, "a.png", "b.gif", "c.EXR", "d.dcm", "e.npz", "f.mp4", "g.unheard-of", "sub/IM000001", "h.JXL")
    assert list_images(tmp_path) == ["a.png", "b.gif", "h.JXL"]
    unread, videos = caplog.messages
    assert f"5 files in {tmp_path}, such as c.EXR" in unread and "f.mp4" in videos and "open_clips" in videos


@needs_links
def test_each_real_folder_is_walked_once(tmp_path, caplog):
    touch(tmp_path, *(f"{number}/a.png" for number in range(6)))
    for one in range(6):
        for other in set(range(6)) - {one}:
            (tmp_path / f"{one}/to{other}").symlink_to(tmp_path / str(other))
    assert list_images(tmp_path) == [f"{number}/a.png" for number in range(6)]
    (message,) = caplog.messages
    assert "30 links" in message and "such as 0/to1" in message


@needs_links
def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "root/a.png", "other/b.png", "outside.png")
    (tmp_path / "root/linked").symlink_to(tmp_path / "other")
    (tmp_path / "other/back").symlink_to(tmp_path / "root")
    (tmp_path / "root/up").symlink_to("..")
    (tmp_path / "root/c.png").symlink_to("a.png")
    assert list_images(tmp_path / "root") == ["a.png", "c.png", "linked/b.png"]


@needs_links
def test_broken_links_are_listed_or_refused(tmp_path):
    (tmp_path / "gone.png").symlink_to("nowhere.png")
    (tmp_path / "itself.png").symlink_to("itself.png")
    (tmp_path / "README.md").symlink_to("nowhere.md")
    assert list_images(tmp_path) == ["gone.png", "itself.png"]
    (tmp_path / "unmounted").symlink_to("nowhere")
    with pytest.raises(ValueError, match=r"(?s)Mount or restore.*unmounted, which leads to nowhere"):
        list_images(tmp_path)


def test_an_unreadable_folder_is_an_error(tmp_path, monkeypatch):
    touch(tmp_path, "a.png", "locked/b.png")
    scandir = os.scandir

    def refusing(path):  # permissions would not stop a test that runs as root
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="locked"):
        patch.setattr(os, "scandir", refusing)
        list_images(tmp_path)
