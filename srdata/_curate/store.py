"""Keeping measures in the user's cache, so that a run goes on where one stopped, and a second decodes nothing."""

import contextlib
import hashlib
import logging
import os
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from srdata._base.cache_folder import cache_folder
from srdata._base.urls import is_url

_SAVE_SECONDS = 2.0
_TABLE = "CREATE TABLE IF NOT EXISTS measured (key BLOB UNIQUE, numbers, fingerprint, error, thumbnail)"

_log = logging.getLogger("srdata")


class Record(NamedTuple):
    """Arrays are their bytes. A picture that cannot be read has only an error."""

    numbers: bytes = b""
    fingerprint: bytes = b""
    error: str = ""
    thumbnail: bytes = b""


class Store:
    """The records of one place, by a key that changes with a picture. Without a place, it lasts until it is closed."""

    def __init__(self, place: str | None) -> None:
        self._waiting: list[tuple[object, ...]] = []
        self._saved = time.monotonic()
        try:
            self._database = _connect("") if place is None else _connect_anew_if_damaged(_path_for(place))
        except (OSError, sqlite3.Error) as error:
            _log.warning("The measures cannot be kept for the next run (%s). Set XDG_CACHE_HOME.", error)
            self._database = _connect("")

    def get(self, key: bytes) -> Record | None:
        query = "SELECT numbers, fingerprint, error, thumbnail FROM measured WHERE key = ?"
        row = self._database.execute(query, (key,)).fetchone()
        return row and Record(*row)

    def put(self, key: bytes, record: Record) -> None:
        self._waiting.append((key, *record._replace(error=record.error.encode(errors="backslashreplace").decode())))
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """In one short transaction, so that other runs need not wait."""
        try:
            with self._database:
                self._database.executemany("INSERT OR REPLACE INTO measured VALUES (?, ?, ?, ?, ?)", self._waiting)
        except sqlite3.Error as error:
            raise OSError(f"The measures cannot be stored ({error}). Make room, or set XDG_CACHE_HOME.") from None
        self._waiting.clear()
        self._saved = time.monotonic()

    def close(self) -> None:
        with contextlib.closing(self._database):
            self.save()


def _path_for(place: str) -> Path:
    name = hashlib.sha256(os.fsencode(place if is_url(place) else os.path.realpath(place))).hexdigest()[:32]
    return cache_folder("measures") / f"{name}.sqlite"


def _connect_anew_if_damaged(path: Path) -> sqlite3.Connection:
    try:
        return _connect(path)
    except sqlite3.OperationalError:  # it is locked or read-only, but sound
        raise
    except sqlite3.DatabaseError:
        path.unlink()
        return _connect(path)


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60)
    try:
        database.execute(_TABLE)
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.Error:
        database.close()
        raise
    return database
