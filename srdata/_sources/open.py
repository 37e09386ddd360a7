"""Opening whatever holds a set of images as one kind of sequence."""

import os
from pathlib import Path
from typing import Any

from srdata._images.decoding import Reading, check_reading
from srdata._images.images import IMAGE_SUFFIXES, as_path
from srdata._sources.files import Files
from srdata._sources.folders import require_images, suffix_of
from srdata._sources.generated import open_generated
from srdata._sources.items import Items
from srdata._sources.listfile import locate, read_list
from srdata._sources.lmdb import DATA_FILE, Lmdb
from srdata._sources.manifest import DESCRIPTION, refuse_unfinished
from srdata._sources.pack import Pack, is_pack
from srdata._sources.pages import PageItems
from srdata._sources.pairs import Pairs, join_by_name, join_in_order, split_by_role
from srdata._sources.roles import tell_of_mixed_roles
from srdata._sources.source import Source, label_of


def open_source(
    path: str | os.PathLike[str],
    lr: str | os.PathLike[str] | None = None,
    mode: str | None = "rgb",
    *,
    pages: str | None = None,
) -> Source:
    """Open a set of images as a sequence of arrays, or a set of pairs as a sequence of (hr, lr) tuples.

    Items are read when they are asked for. The source can be sliced, pickled and shared by workers.
    `source.name(i)` gives an item's name.

    Args:
        path: A folder (with its subfolders), a list file, a BasicSR LMDB, a pack, a generated dataset or one image.
        lr: The LR images, in any of those forms. They are paired by name, never by position.
        mode: As for `read_image`: "rgb", "rgba", "gray", or None for the channels as stored.
        pages: Of a stack or an animation, "items" makes each page an item, "channels" makes one image of them all,
            and "first" reads only the first. By default the first is read, with a warning.

    Raises:
        ImageError: Listed files are missing, or pairs have orphans, unreadable files or sizes that do not fit one
            scale. The message names them all.
    """
    reading, hr_path = check_reading(mode, pages), as_path("path", path)
    if os.path.lexists(hr_path / DESCRIPTION):
        return open_generated(hr_path, lr=lr, mode=mode)
    if lr is None:
        source = open_place(hr_path, reading, is_all_hr=True)
    else:
        source = _open_pairs(hr_path, as_path("lr", lr), reading)
    return PageItems(source) if pages == "items" and not isinstance(source, Pack) else source


def as_source(source: Any, mode: str | None = "rgb") -> Source:
    """A Source from a path, or from a sequence of arrays, PIL images, paths or (hr, lr) pairs of those."""
    if isinstance(source, Source):
        return source
    if isinstance(source, (str, os.PathLike)):
        return open_source(source, mode=mode)
    items = Items(source, reading := check_reading(mode))
    if isinstance(source, (list, tuple)) and all(isinstance(item, (str, os.PathLike)) for item in source):
        return Files(Path(), map(os.fspath, source), reading, label_of(items))  # holds them compactly
    return items


def open_place(path: Path, reading: Reading, *, is_all_hr: bool = False) -> Source:
    """Anything but a generated dataset. With `is_all_hr`, the user is told of names that say otherwise."""
    if not path.exists():
        raise FileNotFoundError(
            f"{path} does not exist. Give a folder of images, a list file, an LMDB, a pack or a generated dataset."
        )
    refuse_unfinished(path)
    if (path / DATA_FILE).is_file() or path.name == DATA_FILE:
        return Lmdb(path if path.is_dir() else path.parent, reading)
    if path.is_dir():
        names = require_images(path)
        if is_all_hr:
            tell_of_mixed_roles(names, path)
        return Files(path, names, reading, path)
    if _is_image(path):
        return Files(path.parent, [path.name], reading, path)
    if not _is_list(path):
        return Pack(path, reading.mode)
    root, listed = locate(path, read_list(path))
    hr = Files(root, listed.hr, reading, path)
    return join_in_order(hr, Files(root, listed.lr, reading, path), is_titled=listed.is_titled) if listed.lr else hr


def _open_pairs(hr_path: Path, lr_path: Path, reading: Reading) -> Source:
    hr = _open_single(hr_path, reading)
    if lr_path.exists() and hr_path.samefile(lr_path):
        hr, lr = split_by_role(hr)
    else:
        lr = _open_single(lr_path, reading)
    if _is_image(hr_path) and _is_image(lr_path):  # the caller has paired these
        return join_in_order(hr, lr)
    return join_by_name(hr, lr, hr_is_list=_is_list(hr_path), lr_is_list=_is_list(lr_path))


def _open_single(path: Path, reading: Reading) -> Source:
    source = open_place(path, reading)
    if isinstance(source, (Pack, Pairs)) and source.headers(0)[1] is not None:
        raise ValueError(f"{path} already holds pairs. Open it alone, without `lr`.")
    return source


def _is_image(path: Path) -> bool:
    return path.is_file() and suffix_of(path.name) in IMAGE_SUFFIXES


def _is_list(path: Path) -> bool:
    if path.is_dir() or _is_image(path) or path.name == DATA_FILE:
        return False
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device, which can be read only once. Save its content to a file.")
    return path.suffix != ".pack" and not is_pack(path)
