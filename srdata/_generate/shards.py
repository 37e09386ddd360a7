"""Dividing the work among runs, and keeping two runs off the same share.

The locks are the system's own, so those of a killed run are free at once, and nothing has to guess at its age.
"""

import contextlib
import errno
import functools
import logging
import math
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from srdata._base import checks
from srdata._base.rng import text_key

_log = logging.getLogger("srdata")


class Shard(NamedTuple):
    number: int
    total: int

    def holds(self, name: str) -> bool:
        return text_key(name) % self.total == self.number

    def overlaps(self, other: "Shard") -> bool:
        return (self.number - other.number) % math.gcd(self.total, other.total) == 0

    def __str__(self) -> str:
        return "the whole dataset" if self.total == 1 else f"shard {self.number}/{self.total}"


def check_shard(shard: Any) -> Shard:
    """N/N is 0/N, since job arrays count from 0 or from 1."""
    if shard is None:
        return Shard(0, 1)
    if isinstance(shard, str) and (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        shard = int(match[1]), int(match[2])
    if not isinstance(shard, (tuple, list)) or len(shard) != 2:
        raise ValueError(f"shard is {checks.brief(shard)}. Give I/N, such as 0/8 for the first of eight.")
    total = checks.integer("The N of shard I/N", shard[1], 1)
    return Shard(checks.integer("The I of shard I/N", shard[0], 0, total) % total, total)


class ShardLock:
    """A run's hold on its share. Runs come and go one at a time, through a gate."""

    def __init__(self, folder: Path, share: Shard) -> None:
        self._folder, self._share = folder, share
        self._path = folder / f"{share.number}-of-{share.total}.lock"
        self._file: BinaryIO | None = None

    @contextlib.contextmanager
    def entering(self) -> Iterator[None]:
        """Take the share, and hold the gate for the block."""
        with self._gate():
            for other in self._live_shards():
                if other.overlaps(self._share):
                    raise ValueError(
                        f"Another run is at work on {other} in {self._folder.parent}, and this one would do "
                        f"{self._share}. Wait for it to end or stop it, or give each run its own shard of one N."
                    )
            self._file = self._path.open("ab")
            _try_lock(self._file)
            yield

    @contextlib.contextmanager
    def leaving(self) -> Iterator[bool]:
        """Give the share up, and hold the gate for the block. Yields whether this run is the last to leave."""
        with self._gate():
            self.close()
            yield not self._live_shards()

    def close(self) -> None:
        if self._file:
            self._file.close()

    @contextlib.contextmanager
    def _gate(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "gate").open("ab") as file:
            tries = 0
            while not _try_lock(file):
                if (tries := tries + 1) == 100:
                    _log.info("Waiting for another run, which is finishing %s.", self._folder.parent)
                time.sleep(0.05)
            yield

    def _live_shards(self) -> list[Shard]:
        shares = []
        for path in list(self._folder.glob("*-of-*.lock")):
            with path.open("ab") as file:
                is_free = _try_lock(file)
            if is_free:
                path.unlink(missing_ok=True)
            else:
                shares.append(Shard(*map(int, path.stem.split("-of-"))))
        return shares


def _try_lock(file: BinaryIO) -> bool:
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
    _log.warning("The output's file system has no locks, so srdata cannot keep runs apart. Run one at a time.")
