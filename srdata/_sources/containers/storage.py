"""Reading parts of files, and knowing that they are still the files that were opened."""

import glob
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from srdata._base.errors import ImageError
from srdata._base.rng import text_key
from srdata._images.formats.stored import open_ranges


class Access(NamedTuple):
    """The options that say how places are reached."""

    storage_options: Mapping[str, Any] | None = None
    cache: Path | None = None
    cache_bytes: int = 0


class File(NamedTuple):
    """One version of a file. Whatever is kept of its content is keyed by all of this."""

    path: str
    size: int
    version: int
    # A local file's ctime, or 0 to ignore it. It alone shows that a file was overwritten and its date put back.
    changed: int = 0


class Replaced(ImageError):
    """A name no longer leads to the file that was opened."""

    @classmethod
    def named(cls, name: object) -> "Replaced":
        return cls(f"{name} has been replaced since it was opened. Open it again.")


class Disk:
    """The local file system."""

    is_remote = False

    def __init__(self, access: Access) -> None:
        self.cache = access.cache
        self._host = platform.node()

    def file(self, path: str) -> File | None:
        return _local(str(Path(path).absolute()), Path(path).stat()) if Path(path).is_file() else None

    def identity(self, file: File) -> int:
        """The same number for every version of one file."""
        return text_key(file.path)

    def glob(self, pattern: str) -> list[File]:
        return list(filter(None, map(self.file, sorted(glob.glob(pattern, recursive=True)))))  # noqa: PTH207

    def read(self, file: File, offset: int, count: int) -> bytes:
        with open(file.path, "rb") as opened:  # noqa: PTH123 (quicker)
            opened.seek(offset)
            data = opened.read(max(0, min(count, file.size - offset)))
            self.check(file, os.fstat(opened.fileno()))
        return data

    def check(self, file: File, status: os.stat_result) -> None:
        now = _local(file.path, status)
        if self._host != platform.node():  # another machine may have a copy of its own
            is_same = now.size == file.size
        else:
            is_same = now.version == file.version and file.changed in (0, now.changed)
        if not is_same:
            raise Replaced.named(file.path)

    def open(self, file: File, offset: int = 0, size: int | None = None, ahead: int = 2**13) -> BinaryIO:
        """Part of a file as a file, which holds nothing open."""
        size = file.size - offset if size is None else size
        return open_ranges(lambda start, count: self.read(file, offset + start, count), size, ahead)


def _local(path: str, status: os.stat_result) -> File:
    return File(path, status.st_size, hash((status.st_ino, status.st_size, status.st_mtime_ns)), status.st_ctime_ns)
