"""Atomic writes, file locks, and detecting that a file has been replaced."""

import contextlib
import errno
import functools
import logging
import os
import platform
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base.errors import ImageError

PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")
_log = logging.getLogger("srdata")
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP
_PATIENCE = 5  # seconds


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


@contextlib.contextmanager
def locked(path: Path, on_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock against other processes and threads. `on_waiting` is called if that takes five seconds.

    The lock is the system's own, so that of a killed process is free at once.
    """
    with contextlib.ExitStack() as holder:
        if not try_lock(path, holder, _PATIENCE):
            on_waiting()
            try_lock(path, holder, seconds=-1)
        yield


def try_lock(path: Path, holder: contextlib.ExitStack, seconds: float = 0) -> bool:
    """Lock a file until `holder` is closed, unless another holds it for so many seconds. -1 waits for ever."""
    import filelock  # it is slow to import, and reading seldom needs it

    try:
        holder.enter_context(filelock.FileLock(path).acquire(seconds, poll_interval=0.005))
    except filelock.Timeout:
        return False
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        _warn_of_no_locks()
    return True


@functools.cache
def _warn_of_no_locks() -> None:
    _log.warning("This file system has no locks, so srdata cannot keep runs apart. Run one at a time.")
