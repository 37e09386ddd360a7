"""Finding the images in a folder."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from srdata._io.images import IMAGE_SUFFIXES

_log = logging.getLogger("srdata")

# Pictures that srdata does not read. Unlike notes and labels, they are not left out without a word.
_OTHER_PICTURE = re.compile(r"\.(arw|cr[23]|dng|exr|gif|hdr|j2k|jp2|jxl|nef|p[bfgnp]m|psd|raf|tga)")


def list_images(folder: str | os.PathLike[str]) -> list[str]:
    """The sorted, relative, slash-separated names of the images in a folder and its subfolders.

    Hidden files and folders are ignored. Links are followed, unless they lead back to a folder above them. A broken
    link with an image's name is listed, so that reading it fails by name; any other is logged. A folder that cannot
    be read raises OSError.
    """
    root = Path(folder)
    names, others = [], []
    for name, entry in _walk(root):
        suffix = suffix_of(entry.name)
        broken = entry.is_symlink() and not Path(entry.path).exists()
        if suffix in IMAGE_SUFFIXES and (broken or entry.is_file()):
            names.append(name)
        elif broken:
            _log.warning("%s is a broken link. If it should lead to images, they are missing.", entry.path)
        elif suffix in IMAGE_SUFFIXES or _OTHER_PICTURE.fullmatch(suffix):
            others.append(name)
    if others:
        _log.warning(
            "Left out %d file(s) in %s that srdata does not read, such as %s. Convert them to PNG or TIFF to use them.",
            len(others),
            root,
            min(others),
        )
    return sorted(names)


def require_images(folder: Path) -> list[str]:
    """As `list_images`, but a folder without any is an error."""
    if not (names := list_images(folder)):
        raise ValueError(f"{folder} holds no images. Give a folder with files of: {' '.join(sorted(IMAGE_SUFFIXES))}")
    return names


def suffix_of(name: str) -> str:
    """A name's extension in lower case, with the dot. Path.suffix would take seconds over a million names."""
    dot = name.rfind(".")
    return name[dot:].lower() if dot > name.rfind("/") + 1 else ""


def _walk(root: Path) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    """Every visible entry that is not a folder, with its relative name."""
    pending = [("", [root.resolve()])]  # a folder's prefix, and the real paths that led to it
    while pending:
        prefix, trail = pending.pop()
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                # Path.is_dir, unlike the entry's own, takes a link to itself for a broken one.
                if not (Path(entry.path).is_dir() if entry.is_symlink() else entry.is_dir()):
                    yield prefix + entry.name, entry
                    continue
                real = Path(entry.path).resolve()
                if not any(above.is_relative_to(real) for above in trail):
                    pending.append((f"{prefix}{entry.name}/", [*trail, real]))
