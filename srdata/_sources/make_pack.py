"""`srdata.pack`."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from srdata._base.errors import ImageError
from srdata._base.files import real_path
from srdata._base.ownership import check_replaceable
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import counted, format_bytes
from srdata._images.formats.stored import Notes
from srdata._images.images import IMAGE_SUFFIXES, as_path
from srdata._images.labels import npy_bytes
from srdata._sources.carrying import Content, carried_columns, content_of, unmasked
from srdata._sources.folders import suffix_of
from srdata._sources.open import PathOrUrl, open_source
from srdata._sources.pack import PackWriter, is_pack, pack_size, write_pack
from srdata._sources.portable_names import portable_names
from srdata._sources.skipping import is_files_fault, tell_skipped, with_headers, with_remedy
from srdata._sources.source import Source, check_source, holds_pairs, label_of, paths_of, table_of, tell

_log = logging.getLogger("srdata")


def pack(
    src: PathOrUrl | Sequence[Any],
    out: str | os.PathLike[str],
    *,
    lr: PathOrUrl | None = None,
    mode: str | None = None,
    unreadable: str = "error",
    progress: Callable[[int, int], None] | None = None,
    **source_options: Any,
) -> Source:
    """Store images, volumes or pairs as raw pixels in one file, so that training reads only the patch that it needs.

    The pack keeps channels, depth, no-data values, metadata, masks and guides. It appears whole or not at all, and it
    is returned as a source.

    Args:
        src: Give whatever `open_source` takes, or a source that is open.
        out: Write to this file, such as photos.pack. Only an earlier pack is replaced.
        lr: Take ready-made LR images from here, as `open_source` does.
        mode: Convert to "rgb", "rgba" or "gray". By default the files keep their channels.
        unreadable: "skip" names an item that cannot be read, and packs the others.
        progress: This is called as `progress(done, total)` after each item.
        source_options: These go to `open_source`, such as `pages`, `meta` and `masks`.

    >>> len(srdata.pack("photos", "photos.pack"))
    4
    """
    out = as_path("out", out)
    if isinstance(src, Source) and mode is not None:
        raise TypeError("src is open already, so mode would do nothing. Give it to open_source.")
    _check_target(out)
    source = open_source(src, lr, mode, unreadable=unreadable, **source_options)
    _check_target(out, paths_of(source))
    if unreadable == "skip":
        source = source[with_headers(source)]
    names = portable_names(source).names
    _check_room(source, names, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    _write(source, names, out, progress, unreadable)
    return open_source(out, mode=None)


def _check_target(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path at which a pack would destroy something, or be taken for an image."""
    if real_path(out).is_dir():
        raise ValueError(f"{out} is a folder, and a pack is one file. Give a name such as {out / 'images.pack'}.")
    check_replaceable(out, "a pack", is_pack, inputs)
    if suffix_of(out.name) in IMAGE_SUFFIXES:
        raise ValueError(f"{out} has the extension of an image. Give a name such as {out.with_suffix('.pack')}.")


def _check_room(source: Source, names: list[str], out: Path) -> None:
    """Every header must be sound, and the disk must have room."""
    found = check_source(source)
    size = pack_size(zip(names, (found.distinct[place] for place in found.which), strict=True))
    disk, free = free_space(out.absolute().parent)
    if size > free:
        raise OSError(
            f"{out} would take {format_bytes(size)}, but {disk} has only {format_bytes(free)} free. "
            "Make room, or write to another disk."
        )
    _log.info(
        "Packing %s into %s.", counted(len(source), "pair" if holds_pairs(source) else "image"), format_bytes(size)
    )
    if found.with_alpha:
        _log.info("Some images have alpha, which is kept. If training is in RGB, --mode rgb makes reading faster.")


def _write(source: Source, names: list[str], out: Path, progress: Progress | None, unreadable: str) -> None:
    columns = carried_columns(source)
    skipped: list[str] = []

    def read(index: int) -> Content | Exception:
        try:
            return content_of(source, index, columns)
        except (ImageError, OSError) as error:
            if not is_files_fault(error):
                raise
            return error

    def add(writer: PackWriter, index: int, content: Content | Exception) -> None:
        if isinstance(content, Exception):
            raise ImageError(content) from content
        for notice in content.notices:
            tell(source, index, notice)
        values = content.fields | {name: npy_bytes(array) for name, array in content.arrays.items()}
        notes = [Notes(facts.bands, facts.nodata) for facts in content.facts]
        images = (unmasked(image, own.nodata, names[index]) for image, own in zip(content.images, notes, strict=True))
        writer.add(names[index], tuple(images), notes, values)

    with write_pack(out, columns) as writer:
        for index, content in enumerate(in_threads(read, range(len(source)), worker_count())):
            try:
                add(writer, index, content)
            except ImageError as error:
                if unreadable == "error":
                    raise with_remedy(error, source.name(index)) from error.__cause__
                tell_skipped(source.name(index), error, table_of(source).warn_once)
                skipped.append(source.name(index))
            if progress:
                progress(index + 1, len(source))
        if len(skipped) == len(source):
            raise ImageError(f"Nothing in {label_of(source)} can be read.", files=skipped)


def free_space(path: Path) -> tuple[Path, int]:
    """The nearest folder that exists at or above an absolute path, and the bytes that are free there."""
    folder = next(folder for folder in (path, *path.parents) if folder.exists())
    return folder, shutil.disk_usage(folder).free
