"""An LMDB of encoded images, as BasicSR makes them, as a source."""

import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError, require
from srdata._io.faults import Faults
from srdata._io.folders import suffix_of
from srdata._io.images import decode_header, decode_image
from srdata._io.listfile import read_list
from srdata._io.names import Names
from srdata._io.source import Headers, Source

DATA_FILE = "data.mdb"

# A process may open a database only once. Read-only and without locks, one that a fork inherits stays usable.
_open: "weakref.WeakValueDictionary[tuple[Path, int, int], Any]" = weakref.WeakValueDictionary()
_opening = threading.Lock()  # two threads must not both find that a database is not yet open
if hasattr(os, "register_at_fork"):  # a worker must not inherit the lock from a thread that it does not have
    os.register_at_fork(before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release)


class Lmdb(Source):
    """Every image in the database, in the order of its keys, which serve as names."""

    def __init__(self, folder: Path, mode: str | None) -> None:
        self._label = str(folder)
        self._folder = folder.resolve()
        self._mode = mode
        self._database = connect(self._folder)
        with self._database.begin() as transaction:
            keys = [key.decode("utf-8", "surrogateescape") for key in transaction.cursor().iternext(values=False)]
        if not keys:
            raise ValueError(f"{folder} is an empty LMDB. Build it again.")
        _check_against_list(folder, set(keys))
        self._keys = Names.of(keys)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_database": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _database=connect(state["_folder"]))

    def __len__(self) -> int:
        return len(self._keys)

    def _item(self, index: int) -> np.ndarray:
        with self._database.begin() as transaction:
            data, name = self._value(transaction, index)
        return decode_image(data, name, mode=self._mode)

    def _name(self, index: int) -> str:
        return self._keys[index]

    def _headers(self, index: int) -> Headers:
        with self._database.begin(buffers=True) as transaction:  # a view, so only the header's pages are read
            return decode_header(*self._value(transaction, index), mode=self._mode), None

    def _value(self, transaction: Any, index: int) -> tuple[Any, str]:
        key = self._keys[index]
        value = transaction.get(key.encode("utf-8", "surrogateescape"))
        if value is None:
            raise ImageError(f"{key} is no longer in {self._label}. Open the source again.")
        return value, f"{key} in {self._label}"


def connect(folder: Path) -> Any:
    """This process's one read-only handle on the database in a resolved folder. Any thread may ask for it."""
    lmdb = require("lmdb", extra="lmdb", purpose=f"Reading {folder}")
    status = (folder / DATA_FILE).stat()
    identity = (folder, status.st_size, status.st_mtime_ns)
    with _opening:
        database = _open.get(identity)
        if database is None:
            database = _open[identity] = _open_database(lmdb, folder, status.st_size)
    return database


def _open_database(lmdb: Any, folder: Path, file_size: int) -> Any:
    try:
        database = lmdb.open(str(folder), readonly=True, lock=False, readahead=False)
    except lmdb.Error as error:
        raise ImageError(
            f"{folder} cannot be opened ({error}). Close it if this process has it open, or else copy it again."
        ) from error
    # Touching a page past the end of the file would kill the process.
    if (database.info()["last_pgno"] + 1) * database.stat()["psize"] > file_size:
        database.close()
        raise ImageError(f"{folder / DATA_FILE} is cut short. Download or copy it again.")
    return database


def _check_against_list(folder: Path, keys: set[str]) -> None:
    """BasicSR lists each key with an extension added. A build that was stopped lists more than it stored."""
    listing = folder / "meta_info.txt"
    if listing.exists():
        faults = Faults()
        faults.add(
            f"These are in {listing.name} but not in the database. Build it again:",
            (name for name in read_list(listing).hr if not {name, name[: -len(suffix_of(name))]} & keys),
        )
        if faults:
            raise ImageError(faults.report(folder))
