"""Dividing the work among runs, and keeping two runs off the same shard."""

import contextlib
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from srdata._base import checks
from srdata._base.files import locked, try_lock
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


def check_shard(shard: object) -> Shard:
    """N/N is 0/N, since job arrays count from 0 or from 1."""
    if shard is None:
        return Shard(0, 1)
    if isinstance(shard, str) and (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        shard = int(match[1]), int(match[2])
    if not isinstance(shard, (tuple, list)) or len(shard) != 2:
        raise ValueError(f"shard is {checks.brief(shard)}. Give I/N, such as 0/8 for the first of eight.")
    total = checks.integer("The N of shard I/N", shard[1], 1)
    return Shard(checks.integer("The I of shard I/N", shard[0], 0, total) % total, total)


def alone_in(folder: Path) -> contextlib.AbstractContextManager[None]:
    """No other run starts or ends during the block."""
    folder.mkdir(parents=True, exist_ok=True)
    return locked(folder / "gate", lambda: _log.info("Waiting for another run in %s.", folder.parent))


class ShardLock:
    """A run's lock on its shard. A second lock lets only one run at a time start or end."""

    def __init__(self, folder: Path, shard: Shard) -> None:
        self._folder = folder
        self._shard = shard
        self._path = folder / f"{shard.number}-of-{shard.total}.lock"
        self._holder = contextlib.ExitStack()

    @contextlib.contextmanager
    def entering(self) -> Iterator[None]:
        """Take the shard. No other run starts or ends during the block."""
        with alone_in(self._folder):
            for other in self._live_shards():
                if other.overlaps(self._shard):
                    raise ValueError(
                        f"Another run is at work on {other} in {self._folder.parent}, and this one would do "
                        f"{self._shard}. Wait for it to end or stop it, or give each run its own shard of one N."
                    )
            try_lock(self._path, self._holder)
            yield

    @contextlib.contextmanager
    def leaving(self) -> Iterator[bool]:
        """Give the shard up. Yields whether this run is the last to end; no other starts or ends meanwhile."""
        with alone_in(self._folder):
            self.close()
            yield not self._live_shards()

    def close(self) -> None:
        self._holder.close()

    def _live_shards(self) -> list[Shard]:
        shards = []
        for path in list(self._folder.glob("*-of-*.lock")):
            with contextlib.ExitStack() as holder:
                is_free = try_lock(path, holder)
            if is_free:
                path.unlink(missing_ok=True)
            else:
                shards.append(Shard(*map(int, path.stem.split("-of-"))))
        return shards
