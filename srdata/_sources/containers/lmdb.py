"""An LMDB of encoded images, as BasicSR makes them."""

import contextlib
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from srdata._base.errors import ImageError, require
from srdata._base.files import FileMark
from srdata._base.rng import text_key
from srdata._images.formats import SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import open_view
from srdata._sources.containers.base import Container, Listing
from srdata._sources.faults import refuse
from srdata._sources.folders import suffix_of
from srdata._sources.listfile import read_list

DATA_FILE = "data.mdb"
_TOUCH_EVERY_VALUE = """
import lmdb, sys
with lmdb.open(sys.argv[1], readonly=True, lock=False).begin(buffers=True) as transaction:
    for _, value in transaction.cursor():
        bytes(value[-1:])
"""

# A process may open a database only once. Read-only and without locks, one that a fork inherits stays usable.
_open: "weakref.WeakValueDictionary[tuple[int, int], Any]" = weakref.WeakValueDictionary()
_opening = threading.Lock()  # two threads must not both find that a database is not yet open
if hasattr(os, "register_at_fork"):  # a worker must not inherit the lock from a thread that it does not have
    os.register_at_fork(before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release)


class Lmdb(Container):
    """Its keys serve as names."""

    def __init__(self, folder: Path) -> None:
        self.label = str(folder)
        self._folder = folder.resolve()
        self._database = connect(self._folder)
        self._mark = FileMark.of((self._folder / DATA_FILE).stat(), dated=False)

    @classmethod
    def at(cls, path: Path) -> "Lmdb | None":
        folder = path.parent if path.name == DATA_FILE else path
        return cls(folder) if (folder / DATA_FILE).is_file() else None

    def listing(self, inner: str, label: str, as_footage: bool) -> Listing:
        """BasicSR lists each key with an extension added. A build that was stopped lists more than it stored."""
        if not (keys := self.find("*")):
            raise ValueError(f"{self.label} is an empty LMDB. Build it again.")
        if (self._folder / "meta_info.pkl").exists() and not recognise(self.read(keys[0])[:SIGNATURE_BYTES]):
            raise ImageError(
                f"{self.label} holds raw pixels, as the LMDBs of EDVR and early BasicSR do. Only its meta_info.pkl has "
                "their sizes, and srdata loads no pickle. Give the images that it was made from, or build it as PNG."
            )
        if (path := self._folder / "meta_info.txt").exists():
            held = set(keys)
            refuse(
                f"These are in {path.name} but not in the database. Build it again:",
                (name for name in read_list(path).hr if not {name, name.removesuffix(suffix_of(name))} & held),
                self.label,
            )
        return Listing(self, keys, self.label)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_database": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _database=connect(state["_folder"]))
        self._mark.check((self._folder / DATA_FILE).stat(), self.label)

    @property
    def location(self) -> str:
        return str(self._folder)

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        yield self._folder / DATA_FILE

    def find(self, glob: str) -> list[str]:
        with self._database.begin() as transaction:
            return [key.decode("utf-8", "surrogateescape") for key in transaction.cursor().iternext(values=False)]

    def has(self, name: str) -> bool:
        with self._database.begin(buffers=True) as transaction:
            return transaction.get(name.encode("utf-8", "surrogateescape")) is not None

    def read(self, name: str) -> bytes:
        with self._database.begin() as transaction:
            return self._value(transaction, name)

    def open(self, name: str, *, in_parts: bool = False) -> Any:
        return self._viewed(name) if in_parts else super().open(name)

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        status = (self._folder / DATA_FILE).stat()
        self._mark.check(status, self.label)  # or the old file's headers would be kept as the new one's
        own = hash((status.st_dev, status.st_ino))
        content = hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return np.array([text_key(name) for name in names], np.int64).reshape(-1, 1) ^ [own, content]

    @contextlib.contextmanager
    def _viewed(self, name: str) -> Iterator[BinaryIO]:
        with self._database.begin(buffers=True) as transaction:  # so that only the header's pages are read
            yield open_view(self._value(transaction, name))

    def _value(self, transaction: Any, key: str) -> Any:
        if (value := transaction.get(key.encode("utf-8", "surrogateescape"))) is None:
            raise ImageError(f"{key} is no longer in {self.label}. Open the source again.")
        return value


def connect(folder: Path) -> Any:
    """This process's one read-only handle on the database in a resolved folder. Any thread may ask for it."""
    lmdb = require("lmdb", extra="lmdb", purpose=f"Reading {folder}")
    status = (folder / DATA_FILE).stat()
    with _opening:
        database = _open.get((status.st_dev, status.st_ino))
        if database is None:
            try:
                database = lmdb.open(str(folder), readonly=True, lock=False, readahead=False)
            except lmdb.Error as error:
                raise ImageError(
                    f"{folder} cannot be opened ({error}). Close it if this process has it open, or else copy it again."
                ) from error
            _open[status.st_dev, status.st_ino] = database
    pages, remainder = divmod(status.st_size, database.stat()["psize"])
    if database.info()["last_pgno"] >= pages and (remainder or not _can_be_read(folder)):
        del database  # or the error would hold it open
        raise ImageError(f"{folder / DATA_FILE} is cut short. Download or copy it again.")
    return database


def _can_be_read(folder: Path) -> bool:
    """LMDB never writes last pages that are free. Touching one that is in use and missing kills the process."""
    command = [sys.executable, "-c", _TOUCH_EVERY_VALUE, str(folder)]
    return subprocess.run(command, capture_output=True, cwd=Path(sys.prefix), check=False).returncode == 0
