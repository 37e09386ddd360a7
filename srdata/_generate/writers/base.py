"""What a writer is, and what several of them share."""

import contextlib
import hashlib
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from srdata._base.frames import size_of
from srdata._images.formats.stored import channels_of
from srdata._sources.manifest import Location, PairRecord
from srdata._sources.names import encode_name


class Target(NamedTuple):
    folder: Path  # empty; whatever is in it at the end moves into the dataset, so a writer need not be atomic
    lr_names: list[str]
    file_bytes: float
    columns: dict[str, str]


# Takes a pair and the bytes of its images, by role ("hr", "lr_x4", a mask's name), and says where it has put each.
Add = Callable[[PairRecord, dict[str, bytes]], dict[str, Location]]
# A writer is given at least one pair, always in the same order and from one thread.
Writer = Callable[[Target], contextlib.AbstractContextManager[Add]]

LIST, SHARDS = "meta_info.txt", "shards"
_MAX_KEY = 500  # LMDB allows 511 bytes


def key_of(name: str) -> str:
    """A name in ASCII and without dots: BasicSR and WebDataset both end a key at its first dot."""
    key = urllib.parse.quote(encode_name(name)).replace(".", "%2E")
    if key.startswith("__"):  # WebDataset passes over such names
        key = f"%5F{key[1:]}"
    return key if len(key) <= _MAX_KEY else f"{key[:400]}%%{hashlib.sha256(key.encode()).hexdigest()}"


def meta_info(name: str, shape: tuple[int, ...]) -> str:
    """An image as BasicSR's lists give it."""
    height, width = size_of(shape)
    return f"{name} ({height},{width},{channels_of(shape)})"


class NumberedFiles:
    """`shards/000000.tar` and onwards, each begun once the last has reached its size."""

    def __init__(self, target: Target, suffix: str, ending: bytes = b"") -> None:
        self._target = target
        self._suffix = suffix
        self._ending = ending
        self._count = 0
        self._name = ""
        self._file: BinaryIO | None = None
        (target.folder / SHARDS).mkdir()

    def begin_pair(self) -> None:
        if self._file is None or self._file.tell() >= self._target.file_bytes:
            self.close()
            self._name = f"{SHARDS}/{self._count:06d}{self._suffix}"
            self._file = (self._target.folder / self._name).open("wb")
            self._count += 1

    def write(self, data: bytes) -> Location:
        assert self._file is not None
        place = Location(self._name, self._file.tell())
        self._file.write(data)
        return place

    def close(self) -> None:
        if self._file is not None:
            with self._file as file:
                self._file = None
                file.write(self._ending)
