"""Saving pictures with a mark in them, by which a later run knows that it may replace them."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, PngImagePlugin

from srdata._base.files import write_atomically
from srdata._base.ownership import check_replaceable

_MARK = "Software", "srdata showcase"
_MARK_CHUNK = b"tEXt" + "\0".join(_MARK).encode()
_MARK_START = 37  # after the signature, the header chunk and this chunk's length


def is_marked(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_MARK_START + len(_MARK_CHUNK))[_MARK_START:] == _MARK_CHUNK


def check_picture_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_replaceable(path, "a picture that srdata drew", is_marked, inputs)


def save_marked(picture: Image.Image, path: Path, later_frames: Sequence[Image.Image] = ()) -> None:
    check_picture_path(path)
    notes = PngImagePlugin.PngInfo()
    data = io.BytesIO()
    notes.add_text(*_MARK)
    picture.save(data, "PNG", pnginfo=notes, save_all=bool(later_frames), append_images=later_frames, duration=120)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data.getvalue())
