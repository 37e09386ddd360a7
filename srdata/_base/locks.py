"""File locks. They are the system's own, so those of a killed process are free at once."""

import contextlib
import errno
import functools
import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

_log = logging.getLogger("srdata")


@contextlib.contextmanager
def locked(path: Path, on_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock against other processes and threads. `on_waiting` is called if that takes five seconds."""
    with path.open("ab") as file:
        tries = 0
        while not try_lock(file):
            if (tries := tries + 1) == 1000:
                on_waiting()
            time.sleep(0.005)
        try:
            yield
        finally:
            if sys.platform != "win32":  # closing is not enough, if a worker was forked meanwhile
                import fcntl

                with contextlib.suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_UN)


def try_lock(file: BinaryIO) -> bool:
    """Lock a file until it is closed, unless another holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP):
            raise
        _warn_of_no_locks()
    return True


@functools.cache
def _warn_of_no_locks() -> None:
    _log.warning("This file system has no locks, so srdata cannot keep runs apart. Run one at a time.")
