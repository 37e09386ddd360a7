"""Atomic writes, and detecting that a file has been replaced."""

import contextlib
import errno
import os
import platform
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError

PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and move it into place if the block succeeds."""
    final = Path(path)
    # The final name is left out, since it may already be as long as the file system allows.
    partial = final.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        partial.replace(final)
    except OSError as error:
        if error.filename is None or Path(os.fsdecode(error.filename)) == partial:
            error.filename = str(final)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)


def move_atomically(old: Path, new: Path) -> None:
    """Also to another disk, where `shutil.move` would write through a link at the new name."""
    try:
        old.replace(new)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic_path(new) as partial:
            shutil.copyfile(old, partial)
        old.unlink()


def real_path(path: Path) -> Path:
    """The absolute path without links, of something that may not exist yet."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise ValueError(
                f"{path} is, or lies behind, a loop of links. Remove the link, or give another path."
            ) from None
    return Path(os.path.realpath(path))


class FileMark(NamedTuple):
    """Which file a name led to. A worker that opens the name again must find the same."""

    host: str
    inode: int
    modified: int | None  # None for a file that may be changed in place

    @classmethod
    def of(cls, status: os.stat_result, *, dated: bool = True) -> "FileMark":
        return cls(platform.node(), status.st_ino, status.st_mtime_ns if dated else None)

    def check(self, status: os.stat_result, name: object) -> None:
        now = self.of(status, dated=self.modified is not None)
        if now.host == self.host and now != self:  # another machine may have a copy of its own
            raise ImageError(f"{name} has been replaced since it was opened. Open it again.")
