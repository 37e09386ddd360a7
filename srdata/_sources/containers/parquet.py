"""Parquet, as Hugging Face writes it: a column of images holds the bytes of files, and perhaps their names."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError, Unreachable, require, suggestion
from srdata._base.rng import text_key
from srdata._images.formats import recognise
from srdata._sources.containers.base import Container, Listing
from srdata._sources.containers.storage import Disk, File
from srdata._sources.names import Names

_BINARY = "binary", "large_binary", "binary_view"
_LONGEST_CHECKSUM = 128  # bytes
_ROWS_AT_ONCE = 64


class Parquet(Container):
    """Its names are `column/row`, so that the rows keep their order. The last few row groups stay in memory."""

    suffix = ".parquet"
    shards_at_once = 4

    @classmethod
    def of_files(cls, files: list[File], storage: Disk, label: str) -> "Parquet":
        return cls(files, storage, label)

    def __init__(self, files: list[File], storage: Disk, label: str) -> None:
        self.label = label
        self.is_remote = storage.is_remote
        self._files = files
        self._storage = storage
        self._held: tuple[int, Any, Any] = 0, None, None
        groups = []
        schema = None
        for number, file in enumerate(files):
            with self._opened(number) as opened:
                schema = schema or opened.schema_arrow
                if opened.schema_arrow.names != schema.names:
                    raise ImageError(f"{file.path} has other columns than {files[0].path}. Open them apart.")
                groups += [(number, at, opened.metadata.row_group(at).num_rows) for at in range(opened.num_row_groups)]
        self._groups = np.array(groups, np.int64).reshape(-1, 3)  # the file, the group's place in it, its rows
        self._starts = np.cumsum([0, *self._groups[:, 2]])
        self.images = [field.name for field in schema or () if self._holds_images(field)]
        self.others = [field.name for field in schema or () if field.name not in self.images]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": (0, None, None)}

    @property
    def location(self) -> str:
        return f"{self._files[0].path} {len(self._files)}"

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        return (Path(file.path) for file in self._files if not self.is_remote)

    def listing(self, inner: str, label: str, as_footage: bool) -> Listing:
        if not self.images:
            raise ValueError(f"{self.label} has no column of images, only {', '.join(self.others)}. Give another file.")
        if (column := inner or self.images[0]) not in self.images:
            raise ValueError(f"{self.label} has no column of images called {inner!r}. {suggestion(inner, self.images)}")
        if not (keys := self._keys(column)):
            raise ValueError(f"{self.label} has no rows. Give files that hold images.")
        return Listing(self, keys, self.label, own_names=self._file_names(column))

    def parts(self, listing: Listing, named: set[str]) -> dict[str, Listing]:
        return {column: self.listing(column, self.label, False) for column in self.images}

    def fields(self) -> dict[str, Callable[[int], Any]]:
        return {column: functools.partial(self.cell, column) for column in self.others}

    def rows(self) -> list[dict[str, Any]]:
        """Of a table that only names its images."""
        rows = []
        for number in range(len(self._files)):
            with self._opened(number) as opened:
                rows += opened.read(use_threads=False).to_pylist()
        return rows

    def _holds_images(self, field: Any) -> bool:
        """The first cell tells files from checksums, and from the paths that Hugging Face stores in their place."""
        is_struct = str(field.type).startswith("struct<") and "bytes" in (part.name for part in field.type)
        if not (is_struct or str(field.type) in _BINARY):
            return False
        with self._opened(0) as opened:
            batch = next(opened.iter_batches(1, columns=[field.name], use_threads=False), None)
            cell = batch.column(0)[0].as_py() if batch else None
        if cell is None or is_struct:
            return not (cell and cell["bytes"] is None and cell.get("path"))
        return len(cell) > _LONGEST_CHECKSUM or recognise(cell) is not None

    def _keys(self, column: str) -> list[str]:
        return [f"{column}/{row}" for row in range(self._starts[-1])]

    def _file_names(self, column: str) -> Names:
        """What the images were called, if all had a name of their own; otherwise the numbers of their rows."""
        names: list[Any] = []
        for number in range(len(self._files)):
            with self._opened(number) as opened:
                if f"{column}.path" in (opened.schema.column(at).path for at in range(len(opened.schema))):
                    cells = opened.read([f"{column}.path"], use_threads=False).column(0).to_pylist()
                    names += [cell and cell["path"] for cell in cells]
        is_named = all(names) and len(set(names)) == self._starts[-1]
        return Names.of(names if is_named else (f"{row:08}" for row in range(self._starts[-1])))

    def find(self, glob: str) -> list[str]:
        return list(itertools.chain.from_iterable(map(self._keys, self.images)))

    def has(self, name: str) -> bool:
        return False  # nothing lies beside an image

    def read(self, name: str) -> bytes:
        column, _, row = name.rpartition("/")
        cell = self.cell(column, int(row))
        if (data := cell.get("bytes") if isinstance(cell, dict) else cell) is None:
            raise ImageError(
                f"{self.describe(name)} is empty, or only names a file. Export it with the images embedded."
            )
        return data

    def cell(self, column: str, row: int) -> Any:
        if self._held[0] != os.getpid():  # a lock does not survive a fork
            self._held = os.getpid(), threading.Lock(), {}
        group = int(self._starts.searchsorted(row, "right")) - 1
        _, lock, columns = self._held
        with lock:
            held = columns.setdefault(column, {})
            if (values := held.pop(group, None)) is None:
                with self._opened(self._groups[group, 0]) as opened:
                    # Arrow cannot give a whole row group that holds more than 2 GB in a struct.
                    batches = opened.iter_batches(_ROWS_AT_ONCE, [self._groups[group, 1]], [column], use_threads=False)
                    values = _arrow().chunked_array([batch.column(0) for batch in batches])
            held[group] = values
            if len(held) > self.shards_at_once + 1:
                del held[next(iter(held))]
        with self._reading(self._groups[group, 0]):
            return values[row - int(self._starts[group])].as_py()

    def describe(self, name: str) -> str:
        column, _, row = name.rpartition("/")
        return f"Row {row} of the column {column} in {self.label}"

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        own = text_key(repr([self._storage.identity(file) for file in self._files]))
        content = text_key(repr(self._files))
        return np.array([text_key(name) for name in names], np.int64).reshape(-1, 1) ^ [own, content]

    def shards(self, names: Sequence[str]) -> np.ndarray | None:
        rows = np.array([int(name.rpartition("/")[2]) for name in names], np.int64)
        return self._groups[self._starts.searchsorted(rows, "right") - 1, :2]

    @contextlib.contextmanager
    def _opened(self, number: int) -> Iterator[Any]:
        with self._reading(number), self._storage.open(self._files[number], ahead=2**16) as file:
            import pyarrow.parquet

            yield pyarrow.parquet.ParquetFile(file, pre_buffer=False)

    @contextlib.contextmanager
    def _reading(self, number: int) -> Iterator[None]:
        arrow = _arrow()
        try:
            yield
        except (arrow.ArrowException, OSError, UnicodeDecodeError, IndexError) as error:
            if isinstance(error, (Unreachable, FileNotFoundError, PermissionError)):
                raise
            name = self._files[number].path
            raise ImageError(f"{name} is damaged, or is not Parquet ({error}). Download it again.") from None


def _arrow() -> Any:
    return require("pyarrow", extra="parquet", purpose="Reading Parquet")
