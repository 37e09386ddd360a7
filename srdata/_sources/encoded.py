"""Image files in any container, as a reader."""

import contextlib
import io
import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from srdata._base.errors import Unreachable
from srdata._base.limits import max_pixels
from srdata._base.notices import Notice
from srdata._base.progress import shown_progress
from srdata._base.threads import in_threads
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, inspect
from srdata._images.formats.stored import Bands, declared_nodata
from srdata._sources.containers.base import Container, Listing
from srdata._sources.containers.cache import IndexFile
from srdata._sources.containers.remote import REQUESTS_AT_ONCE
from srdata._sources.containers.storage import Replaced
from srdata._sources.folders import suffix_of
from srdata._sources.large_files import FETCHED_WHOLE, STACK_SUFFIXES, LargeFiles, size_in_parts
from srdata._sources.names import Names
from srdata._sources.reader import FactsTable, Reader, Shards

WORTH_AN_INDEX = 0.25  # seconds of reading headers

Held = dict[tuple[Container, str], bytes]
_held: ContextVar[Held | None] = ContextVar("held", default=None)


@contextlib.contextmanager
def each_file_read_once() -> Iterator[Held]:
    """In this block and thread, a checksum and the pixels come from the same bytes, fetched once."""
    held: Held = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


class FileReader(Reader):
    """Each file of a listing is a row."""

    files: Listing

    def __init__(self, files: Listing, reading: ReadOptions, cache: Path | None = None) -> None:
        super().__init__(files.label, reading)
        self.files = files.compact()
        self.cache = cache
        self.container, self.keys = files.container, self.files.keys

    def __len__(self) -> int:
        return len(self.keys)

    def name(self, row: int) -> str:
        return self.files.name(row)

    def names(self) -> list[str]:
        return self.files.names()

    def shards(self) -> Shards | None:
        codes = self.container.shards(self.keys)
        return None if codes is None else Shards(codes, self.container.shards_at_once)

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        return self.container.paths([self.keys[row] for row in rows.tolist()], self.label)

    def stamp(self, row: int) -> int:
        return int(self.container.stamps([self.keys[row]])[0, 1])


class ImageFileReader(FileReader):
    def __init__(self, files: Listing, reading: ReadOptions, cache: Path | None = None) -> None:
        super().__init__(files, reading, cache)
        self._large = LargeFiles()

    def facts(self, row: int, page: int) -> tuple[Facts]:
        key = self.keys[row]
        return (self._inspect(key, page)._replace(identity=int(self.container.stamps([key])[0, 0]) or None),)

    def pictures(self, row: int, page: int) -> tuple[Picture]:
        key = self.keys[row]
        return (self._large.in_container(self.container, key, self.reading, page, lambda: self._open(key)),)

    def may_hold_pages(self) -> np.ndarray:
        if self.reading.pages or not len(self):
            return np.full(len(self), self.reading.splits_files)
        if not suffix_of(self.name(0)):  # as the keys of a database. The first stands for all
            with contextlib.suppress(ValueError, OSError):
                return np.full(len(self), self.facts(0, 0)[0].pages > 1)
        if not Names.of(self.files.own_names or self.keys).may_end_in(STACK_SUFFIXES):
            return np.zeros(len(self), bool)
        return np.array([suffix_of(name) in STACK_SUFFIXES for name in self.names()])

    def digest(self, row: int, page: int, update: Callable[[Any], None]) -> None:
        if self.reading.is_adjusted:
            update(repr(self.reading).encode())
        with self._open(self.keys[row]) as file:
            while block := file.read(2**20):
                update(block)

    def folder(self) -> Path | None:
        return self.container.root and self.container.root / self.files.prefix

    def _open(self, key: str) -> BinaryIO:
        if size_in_parts(self.container, key) > FETCHED_WHOLE:
            return self.container.open(key, in_parts=True)
        if (held := _held.get()) is None:
            return self.container.open(key)
        if (self.container, key) not in held:
            held[self.container, key] = self.container.read(key)
        return io.BytesIO(held[self.container, key])

    def _inspect(self, key: str, page: int = 0) -> Facts:
        can_reopen = bool(size_in_parts(self.container, key))
        with self.container.open(key, in_parts=True) as file:
            return inspect(file, self.container.describe(key), self.reading, page, can_reopen=can_reopen)

    def headers(self, rows: np.ndarray) -> FactsTable:
        """Headers are read only from files whose stamp is not in the index."""
        wanted, places = np.unique(rows, return_inverse=True)
        keys = list(self.keys) if len(wanted) == len(self) else [self.keys[row] for row in wanted.tolist()]
        identities, stamps = self.container.stamps(keys).T
        about = self.container.location, self.label, self.files.prefix, self.reading, max_pixels()
        index = _Index(IndexFile(self.cache, ("headers", *about)))
        which = index.look_up(stamps)
        errors = {}
        start = time.perf_counter()

        def header(turn: int) -> Facts | str:
            try:
                return self._inspect(keys[turn])
            except (ValueError, OSError) as error:
                if isinstance(error, (Unreachable, Replaced)):  # the next would fail alike
                    raise
                return str(error)

        unknown = np.flatnonzero(which < 0)
        if len(unknown) and (shards := self.container.shards([keys[turn] for turn in unknown])) is not None:
            unknown = unknown[np.lexsort(shards.T[::-1])]
        turns = unknown.tolist()
        found = in_threads(header, turns, REQUESTS_AT_ONCE) if self.container.is_remote else map(header, turns)
        for turn, facts in zip(
            turns, shown_progress(found, f"Reading the headers in {self.label}", len(turns)), strict=True
        ):
            if isinstance(facts, str):
                errors[turn] = facts
            else:
                which[turn] = index.places.setdefault(facts, len(index.places))
        if turns and (index.exists or self.container.is_remote or time.perf_counter() - start > WORTH_AN_INDEX):
            index.save(stamps, which, is_all=len(wanted) == len(self))
        both = np.stack([identities, np.zeros_like(identities)], 1)
        return FactsTable([(facts,) for facts in index.places], which, errors, both).take(places)


class _Index:
    """The facts of files by their stamps, which change when a file does."""

    def __init__(self, file: IndexFile) -> None:
        self._file = file
        stored = file.load()
        self.exists = stored is not None
        self._stamps: np.ndarray = stored["stamps"] if stored else np.zeros(0, np.int64)
        self._which: np.ndarray = stored["which"] if stored else np.zeros(0, np.int64)
        rows = json.loads(stored["facts"].tobytes()) if stored else []
        self.places = {_facts_from(*row): place for place, row in enumerate(rows)}

    def look_up(self, stamps: np.ndarray) -> np.ndarray:
        if not len(self._stamps):
            return np.full(len(stamps), -1)
        places = self._stamps.searchsorted(stamps).clip(max=len(self._stamps) - 1)
        return np.where(self._stamps[places] == stamps, self._which[places], -1)

    def save(self, stamps: np.ndarray, which: np.ndarray, *, is_all: bool) -> None:
        if not is_all:
            stamps = np.concatenate([stamps, self._stamps])
            which = np.concatenate([which, self._which])
        is_known = (which >= 0) & (stamps != 0)
        stamps, first = np.unique(stamps[is_known], return_index=True)
        rows = json.dumps([(facts.header.shape, facts.header.dtype.name, *facts[1:-1]) for facts in self.places])
        self._file.save(stamps=stamps, which=which[is_known][first], facts=np.frombuffer(rows.encode(), np.uint8))


def _facts_from(shape: list[int], dtype: str, bands: Any, notices: list[Any], *others: Any) -> Facts:
    header = Header(tuple(shape), np.dtype(dtype))
    facts = Facts(header, bands and Bands(*bands), tuple(Notice(*notice) for notice in notices), *others)
    return facts._replace(nodata=declared_nodata(facts.nodata, header.dtype))
