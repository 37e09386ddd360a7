"""Making a pack of a source."""

import collections
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from srdata._base.errors import ImageError
from srdata._io.faults import Faults
from srdata._io.folders import suffix_of
from srdata._io.formats.stored import channels_of
from srdata._io.images import IMAGE_SUFFIXES
from srdata._io.pack import is_pack, pack_size, write_pack
from srdata._io.source import UNREADABLE, Item, Source, survey

_log = logging.getLogger("srdata")

_MAX_THREADS = 8  # more would outrun the disk, and each holds a decoded image


def check_target(out: Path) -> None:
    """Refuse a path at which a pack would destroy something, or be taken for an image."""
    if out.is_dir():
        raise ValueError(f"{out} is a folder, and a pack is one file. Give a name such as {out / 'images.pack'}.")
    if out.exists() and not (out.is_file() and is_pack(out)):
        raise ValueError(f"{out} exists and is not a pack, so it will not be replaced. Give another name.")
    if suffix_of(out.name) in IMAGE_SUFFIXES:
        raise ValueError(f"{out} has the extension of an image. Give a name such as {out.with_suffix('.pack')}.")


def prepare_pack(source: Source, out: Path) -> int:
    """The size in bytes that the pack will have, once every header is known to be sound and the disk to have room."""
    found, faults = survey(source), Faults()
    faults.add(UNREADABLE, found.errors)
    if faults:
        raise ImageError(faults.report(source.label))
    size = pack_size((source.name(index), found.distinct[place]) for index, place in enumerate(found.which))
    disk = next(folder for folder in out.absolute().parents if folder.exists())
    free = shutil.disk_usage(disk).free
    if size > free:
        raise OSError(
            f"{out} would take {format_size(size)}, but {disk} has only {format_size(free)} free. "
            "Make room, or write to another disk."
        )
    if any(channels_of(hr.shape) in (2, 4) for hr, _ in found.distinct):
        _log.warning("Some images have alpha, which is kept. If training is in RGB, --mode rgb makes reading faster.")
    return size


def pack_source(source: Source, out: Path, report: Callable[[int, int], None]) -> None:
    """Write every item of a source to a pack, calling `report(done, total)` after each."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with write_pack(out) as writer:
        for index, item in enumerate(_read_ahead(source)):
            writer.add(source.name(index), item)
            report(index + 1, len(source))


def format_size(size: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


def _read_ahead(source: Source) -> Iterator[Item]:
    """The items in order, decoded by threads that stay only a little ahead."""
    threads = min(_MAX_THREADS, os.cpu_count() or 1)
    pending: collections.deque[Future[Item]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for index in range(len(source)):
            pending.append(pool.submit(source._item, index))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
