"""Making a pack of a source."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from srdata._base.errors import ImageError
from srdata._base.files import real_path
from srdata._base.ownership import check_replaceable
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import format_bytes
from srdata._images.images import IMAGE_SUFFIXES
from srdata._images.labels import npy_bytes
from srdata._sources.carrying import Content, carried_columns, content_of
from srdata._sources.folders import suffix_of
from srdata._sources.pack import is_pack, pack_size, write_pack
from srdata._sources.portable_names import portable_names
from srdata._sources.skipping import is_files_fault, tell_skipped, with_remedy
from srdata._sources.source import Source, check_source, label_of, paths_of, table_of, tell

_log = logging.getLogger("srdata")


def check_target(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path at which a pack would destroy something, or be taken for an image."""
    if real_path(out).is_dir():
        raise ValueError(f"{out} is a folder, and a pack is one file. Give a name such as {out / 'images.pack'}.")
    check_replaceable(out, "a pack", is_pack, inputs)
    if suffix_of(out.name) in IMAGE_SUFFIXES:
        raise ValueError(f"{out} has the extension of an image. Give a name such as {out.with_suffix('.pack')}.")


def prepare_pack(source: Source, out: Path) -> int:
    """The bytes that the pack's images will take, once every header is known to be sound and the disk to have room."""
    found = check_source(source)
    size = pack_size(zip(portable_names(source).names, (found.distinct[place] for place in found.which), strict=True))
    disk, free = free_space(out.absolute().parent)
    if size > free:
        raise OSError(
            f"{out} would take {format_bytes(size)}, but {disk} has only {format_bytes(free)} free. "
            "Make room, or write to another disk."
        )
    if found.with_alpha:
        _log.info("Some images have alpha, which is kept. If training is in RGB, --mode rgb makes reading faster.")
    return size


def pack_source(
    source: Source, out: Path, report: Progress = lambda done, total: None, unreadable: str = "error"
) -> None:
    """Write every item of a source to a pack, calling `report(done, total)` after each."""
    check_target(out, paths_of(source))
    out.parent.mkdir(parents=True, exist_ok=True)
    columns = carried_columns(source)
    names = portable_names(source).names

    def read(index: int) -> Content | Exception:
        try:
            return content_of(source, index, columns)
        except (ImageError, OSError) as error:
            if not is_files_fault(error):
                raise
            return error

    skipped = []
    with write_pack(out, columns) as writer:
        for index, content in enumerate(in_threads(read, range(len(source)), worker_count())):
            if isinstance(content, Exception):
                skipped.append(source.name(index))
                if unreadable == "error":
                    raise with_remedy(ImageError(content), source.name(index)) from content
                tell_skipped(source.name(index), content, table_of(source).warn_once)
                if len(skipped) == len(source):
                    raise ImageError(f"Nothing in {label_of(source)} can be read.", files=skipped)
                report(index + 1, len(source))
                continue
            for notice in content.notices:
                tell(source, index, notice)
            values = content.fields | {name: npy_bytes(array) for name, array in content.arrays.items()}
            writer.add(names[index], tuple(content.images), [facts.bands for facts in content.facts], values)
            report(index + 1, len(source))


def free_space(path: Path) -> tuple[Path, int]:
    """The nearest folder that exists at or above an absolute path, and the bytes that are free there."""
    folder = next(folder for folder in (path, *path.parents) if folder.exists())
    return folder, shutil.disk_usage(folder).free
