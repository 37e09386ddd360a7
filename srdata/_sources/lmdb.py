"""An LMDB of encoded images, as BasicSR makes them, as a source."""

import io
import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from srdata._base.errors import ImageError, require
from srdata._base.files import FileMark
from srdata._images.decoding import Facts, Picture, Reading, decode, inspect
from srdata._images.formats.stored import open_view
from srdata._sources.faults import Faults
from srdata._sources.folders import suffix_of
from srdata._sources.listfile import read_list
from srdata._sources.names import Names
from srdata._sources.source import Source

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


class Lmdb(Source):
    """Every image in the database, in the order of its keys, which serve as names."""

    def __init__(self, folder: Path, reading: Reading) -> None:
        super().__init__(folder)
        self._folder = folder.resolve()
        self._reading = reading
        self._database = connect(self._folder)
        self._mark = FileMark.of((self._folder / DATA_FILE).stat(), dated=False)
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
        self._mark.check((self._folder / DATA_FILE).stat(), self._label)

    def __len__(self) -> int:
        return len(self._keys)

    def _name(self, index: int) -> str:
        return self._keys[index]

    def _facts(self, index: int, page: int = 0) -> tuple[Facts]:
        with self._database.begin(buffers=True) as transaction:  # a view, so only the header's pages are read
            data, name = self._value(transaction, index)
            return (inspect(open_view(data), name, self._reading, page)._replace(identity=(self._mark, index)),)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture]:
        with self._database.begin() as transaction:
            data, name = self._value(transaction, index)
        return (decode(io.BytesIO(data), name, self._reading, page),)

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
