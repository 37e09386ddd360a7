"""What lies beside a source's images: metadata, masks and guides. They are attached to the readers of its table."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.urls import is_url
from srdata._base.wording import decode_text
from srdata._images.decoding import ReadOptions
from srdata._sources.containers.archives import sample_key
from srdata._sources.containers.base import Container, Listing
from srdata._sources.faults import Faults, refuse
from srdata._sources.finding import Query, title_of
from srdata._sources.folders import suffix_of
from srdata._sources.match_names import pair_names
from srdata._sources.matching import Side, frames_of
from srdata._sources.metadata import Row, rows_for
from srdata._sources.names import Names
from srdata._sources.reader import MASK, Column, Reader
from srdata._sources.source import Source, lacking
from srdata._sources.table import Table

_CAPTIONS = ".txt", ".caption", ".json"
_MOST_SIDECAR_BYTES = 2**24


def attach_columns(table: Table, query: Query, parts: dict[str, Table] | None = None) -> None:
    """Those that the user has named, which each image must have. `parts` are in the order of the table's readers."""
    meta = query.opening.meta
    required = {}
    for reader, _, locations in table.by_reader() if meta is not None else ():
        reader.attached |= _metadata(reader, locations["row"], meta, query)  # type: ignore[arg-type]
        if isinstance(reader.attached.get("text"), _Sidecars) and isinstance(meta, str):
            required["text"] = meta
    for name, (kind, place) in query.opening.companions.items():
        as_labels = ReadOptions(pages="volume" if query.opening.reading.pages == "volume" else None, labels=kind)
        if part := (parts or {}).get(title_of(place)):
            readers = tuple(reader.with_reading(as_labels) for reader in part.readers)
            _attach_arrays(table, name, kind, dataclasses.replace(part, readers=readers), table.sides[0]["row"])
        else:
            as_stored = query.opening._replace(reading=as_labels, companions={})
            arrays = query._replace(opening=as_stored).at(place).hr
            _attach_arrays(table, name, kind, frames_of(arrays.table), _partners(table, arrays))
        required[name] = place
    faults = Faults()
    for name, place in sorted(required.items()):
        names = lacking(Source(table), name)
        if query.opening.as_footage and name not in query.opening.companions:  # a sequence needs only one
            names = list(dict.fromkeys(each.rpartition("/")[0] or each for each in names))
        faults.add(f"These have no {name} in {place}. Add it, or leave the image out:", names)
    faults.check(table.label)


def attach_own_fields(table: Table) -> None:
    """The columns of Parquet, and the text members of a shard."""
    for reader in table.readers:
        assert reader.files
        container = reader.files.container
        reader.attached |= {name: _Cells(cell) for name, cell in container.fields().items()}
        endings = set(map(suffix_of, container.find("**"))) if container.sidecars else set()
        for ending in filter(endings.__contains__, reversed(container.sidecars)):
            found = _sidecars(reader.files, ending)
            if not any(found["text"].has(row, 0) for row in range(len(reader))):
                continue
            reader.attached[ending[1:]] = found["text"]
            if ending not in (".txt", ".caption") and found["text"].key is None:
                del found["text"]
            reader.attached |= found


def attach_rows(table: Table, rows: Sequence[Row]) -> None:
    """One for each row of the table."""
    for reader, turns, _ in table.by_reader():
        reader.attached |= _of_rows([rows[turn] for turn in turns.tolist()])


def _metadata(reader: Reader, used: np.ndarray, meta: str | dict[str, Any], query: Query) -> dict[str, Column]:
    files = reader.files
    if isinstance(meta, dict):
        return {name: _Constant(value) for name, value in meta.items()}
    if re.fullmatch(r"\.[\w.]+", meta) and meta != "..":
        if not files:
            raise ValueError(f"meta is {meta!r}, but {reader.label} has no files beside its images. Give a table.")
        return dict(_sidecars(files, meta))
    is_relative = files and not is_url(meta) and not Path(meta).is_absolute()
    inside = list(filter(files.container.has, (files.prefix + meta, meta))) if files and is_relative else []
    if files and inside:
        root = files.container.root
        container, name = query.locator.locate(str(root / inside[0])) if root else (files.container, inside[0])
    else:
        try:
            container, name = query.locator.locate(meta)
        except FileNotFoundError:
            raise FileNotFoundError(
                f"meta is {meta!r}, which is neither in {reader.label} nor a path. Give a table, a folder, or '.txt'."
            ) from None
    if not (name and container.has(name)):
        return dict(_captions_in(container, f"{name}/" if name else "", reader))
    names = reader.names()
    rows = rows_for(names, container.read(name), container.describe(name) if is_url(meta) else meta)
    absent = (names[row] for row in np.unique(used).tolist() if rows[row] is None)
    refuse(f"These have no row in {name}. Add one, or leave the image out:", absent, reader.label)
    return _of_rows([row or {} for row in rows])


def _captions_in(container: Container, folder: str, reader: Reader) -> dict[str, "_Sidecars"]:
    """A folder of their own, in which they lie as the images do in theirs."""
    found = [name for name in container.find(f"{folder}**") if name.startswith(folder) and suffix_of(name) in _CAPTIONS]
    if not found:
        raise ValueError(f"meta is {container.describe(folder)}, which holds no files of: {' '.join(_CAPTIONS)}")
    ending = Counter(map(suffix_of, found)).most_common(1)[0][0]
    names = reader.names()
    if not container.has(folder + names[0].rpartition(".")[0] + ending):  # they may lie in one more or one less folder
        start = found[0][: found[0].rfind("/") + 1]
        if all(name.startswith(start) and "/" not in name[len(start) :] for name in found):
            bases = [name.rpartition("/")[2] for name in names]
            folder, names = (start, bases) if len(set(bases)) == len(set(names)) else (folder, names)
    return _sidecars(Listing(container, Names.of(folder + name for name in names), container.label, folder), ending)


def _sidecars(files: Listing, ending: str) -> dict[str, "_Sidecars"]:
    """A sidecar's content is the field `text`. One that holds a JSON object also gives each of its keys."""
    text = _Sidecars(files, ending)
    if not ending.lower().endswith(".json"):
        return {"text": text}
    first = next((row for row in range(len(files.keys)) if text.has(row, 0)), None)
    return {"text": text} | {
        key: _Sidecars(files, ending, key) for key in (() if first is None else text.parsed(first))
    }


def _of_rows(rows: Sequence[Row]) -> dict[str, Column]:
    stored = Names.of(json.dumps(row, default=str) for row in rows)
    return {key: _Rows(stored, key) for key in dict.fromkeys(key for row in rows for key in row)}


def _partners(table: Table, arrays: Side) -> np.ndarray:
    """For each row of the table, that of its array, or -1."""
    names = table.names()
    own = frames_of(arrays.table).names()
    if len(names) == len(own) == 1 and not arrays.table.readers[0].files:  # two arrays, whatever their names
        return np.zeros(1, np.int64)
    if (pattern := arrays.pattern) and len(pattern.fields) == 1 and len(own) == len(arrays.table):
        # As in {name}_gtFine_labelIds.png.
        own = [
            name.replace(name.rpartition("/")[2], pattern.readings(name)[0][pattern.fields[0]] + suffix_of(name))
            for name in own
        ]
    rows = {name: row for row, name in enumerate(own)}
    partners = dict(pair_names(names, own).pairs)
    if not partners and len({name.rpartition("/")[0] for name in names}) == 1:  # one video, or one folder of a list
        bases = [name.rpartition("/")[2] for name in names], [name.rpartition("/")[2] for name in own]
        rows = {name: row for row, name in enumerate(bases[1])} if len(set(bases[1])) == len(own) else {}
        names = bases[0]
        partners = dict(pair_names(*bases).pairs)
    return np.array([rows.get(partners.get(name, ""), -1) for name in names], np.int64)


def _attach_arrays(table: Table, name: str, kind: str, arrays: Table, partners: np.ndarray) -> None:
    for reader, turns, locations in table.by_reader():
        reader.attached[name] = _Arrays(kind, arrays, partners[turns], locations, reader.holds_videos)


class _Arrays(Column):
    """Masks or guides: one for each file, or for each frame of a video."""

    def __init__(self, kind: str, arrays: Table, partners: np.ndarray, of: np.ndarray, is_by_frame: bool) -> None:
        self.kind = kind
        self._arrays = arrays
        self._is_by_frame = is_by_frame
        self._codes, first = np.unique(self._code(of["row"].astype(np.int64), of["page"]), return_index=True)
        self._partners = partners[first]

    def _code(self, row: int | np.ndarray, page: int | np.ndarray) -> int | np.ndarray:
        return (row << 32) + page * self._is_by_frame

    def _partner(self, row: int | np.ndarray, page: int | np.ndarray) -> Any:
        return self._partners[self._codes.searchsorted(self._code(row, page))]

    def has(self, row: int, page: int) -> bool:
        return bool(self._partner(row, page) >= 0)

    def paths(self, rows: np.ndarray, pages: np.ndarray) -> Iterator[Path]:
        return self._arrays.paths(self._partner(rows.astype(np.int64), pages))

    def get(self, row: int, page: int) -> Any:
        reader, at = self._arrays.locate(int(self._partner(row, page)))
        if reader.files and not reader.holds_videos:
            return reader.pictures(at.row, -1 if self._is_by_frame else page)[0].pixels
        pixels = reader.pictures(at.row, max(at.page, 0))[0].pixels
        return pixels[..., 0] if reader.holds_videos and self.kind == MASK else pixels


class _Constant(Column):
    def __init__(self, value: Any) -> None:
        self._value = value

    def get(self, row: int, page: int) -> Any:
        return self._value


class _Rows(Column):
    def __init__(self, rows: Names, key: str) -> None:
        self._rows = rows
        self._key = key

    def get(self, row: int, page: int) -> Any:
        return json.loads(self._rows[row]).get(self._key)


class _Cells(Column):
    def __init__(self, cell: Callable[[int], Any]) -> None:
        self._cell = cell

    def get(self, row: int, page: int) -> Any:
        return self._cell(row)


class _Sidecars(Column):
    """Beside `a.png` lies `a.txt`, or `a.png.txt`. Frames may share the one that lies beside their folder."""

    def __init__(self, files: Listing, ending: str, key: str | None = None) -> None:
        self._files = files
        self._ending = ending
        self.key = key

    def has(self, row: int, page: int) -> bool:
        return self._name(row) is not None and (self.key is None or self.get(row, page) is not None)

    def get(self, row: int, page: int) -> Any:
        if (name := self._name(row)) is None:
            return None
        if self.key is not None:
            return self.parsed(row).get(self.key)
        text = self._text(name)
        return int(text) if self._ending == ".cls" and re.fullmatch(r"-?[0-9]{1,18}", text) else text

    def parsed(self, row: int) -> dict[str, Any]:
        name = self._name(row) or ""
        text = self._text(name)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ImageError(f"{self._files.container.describe(name)} is not JSON ({error}). Mend it.") from None
        return document if isinstance(document, dict) else {}

    def _text(self, name: str) -> str:
        with self._files.container.open(name) as file:
            data = file.read(_MOST_SIDECAR_BYTES + 1)
            label = self._files.container.describe(name)
        if len(data) > _MOST_SIDECAR_BYTES:
            raise ImageError(f"{label} is larger than the {_MOST_SIDECAR_BYTES:,} bytes that a sidecar may have.")
        return re.sub("\r\n?", "\n", decode_text(data, label)).strip()

    def _name(self, row: int) -> str | None:
        key = self._files.keys[row]
        stems = [key[: len(key) - len(suffix_of(key))], key, sample_key(key)]
        stems += [folder] if len(folder := key.rpartition("/")[0]) > len(self._files.prefix) else []
        names = (stem + ending for stem in dict.fromkeys(stems) for ending in (self._ending, self._ending.upper()))
        return next(filter(self._files.container.has, names), None)
