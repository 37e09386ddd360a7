"""File locks. They are the system's own, so those of a killed process are free at once."""

import contextlib
import errno
import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

_log = logging.getLogger("srdata")
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP
_PATIENCE = 5  # seconds


@contextlib.contextmanager
def locked(path: Path, on_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock against other processes and threads. `on_waiting` is called if that takes five seconds."""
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
