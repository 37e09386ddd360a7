"""What a source has beside its images: metadata, masks and guides."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from srdata._base import checks
from srdata._base.entries import RESERVED
from srdata._base.errors import ImageError
from srdata._base.urls import is_url
from srdata._base.wording import decode_text
from srdata._images.labels import read_labels
from srdata._sources.containers.archives import Archives
from srdata._sources.containers.base import Container
from srdata._sources.containers.parquet import Parquet
from srdata._sources.encoded import Encoded
from srdata._sources.faults import Faults
from srdata._sources.folders import suffix_of
from srdata._sources.match_names import pair_names
from srdata._sources.metadata import rows_for
from srdata._sources.names import Names
from srdata._sources.pairs import names_of
from srdata._sources.places import Found, Places, as_place, sample_key
from srdata._sources.source import GUIDE, MASK, META, Derived, Source, label_of, lacking

_MEMBERS = (".txt", ".caption", ".json", ".cls")  # of a shard, which need no `meta`
_MOST_SIDECAR_BYTES = 2**24


def check_companions(masks: Any, guides: Any) -> dict[str, tuple[str, str]]:
    """The kind and the place of each, by its name. In a list, the name is the place too."""
    found: dict[str, tuple[str, str]] = {}
    for option, kind, given in (("masks", MASK, masks), ("guides", GUIDE, guides)):
        given = {name: name for name in given} if isinstance(given, (list, tuple)) else given or {}
        if not isinstance(given, Mapping) or not all(isinstance(place, (str, os.PathLike)) for place in given.values()):
            raise TypeError(f"{option} is {_shown(given)}. Give places by name, such as {{'seg': 'labels/'}}.")
        for name, place in given.items():
            if (
                not re.fullmatch(r"[\w-]{1,100}", str(name), re.ASCII)
                or name in (*RESERVED, *found)
                or name.startswith("lr_x")
            ):
                raise ValueError(
                    f"{option} has the name {_shown(name)}, which is taken or not a plain word. Rename it."
                )
            found[name] = kind, as_place(option, place) if is_url(place) else os.fspath(place)
    return found


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        return f"a dict of {', '.join(sorted({type(each).__name__ for each in value.values()}))}"
    return checks.brief(as_place("place", value) if is_url(value) else value)


class _Column(Protocol):
    def get(self, index: int) -> Any: ...

    def has(self, index: int) -> bool: ...


def with_columns(
    source: Source, meta: Any, companions: dict[str, tuple[str, str]], places: Places, parts: dict[str, Found]
) -> Source:
    """The source with the columns that it holds by itself, and those named, which each image must have."""
    columns = _own_columns(source) if isinstance(source, Encoded) else {}
    named = {} if meta is None else _metadata(source, meta, places)
    kinds = dict.fromkeys(columns | named, META) | {name: kind for name, (kind, _) in companions.items()}
    named |= {name: _companion(source, kind, place, places, parts) for name, (kind, place) in companions.items()}
    if not kinds:
        return source
    annotated, faults = _Annotated(source, columns | named, kinds), Faults()
    for name in [*companions, *(["text"] if isinstance(meta, str) and _is_ending(meta) else [])]:
        place = companions[name][1] if name in companions else meta
        faults.add(f"These have no {name} in {place}. Add it, or leave the image out:", lacking(annotated, name))
    if faults:
        raise ImageError(faults.report(label_of(source)))
    return annotated


class _Annotated(Derived):
    def __init__(self, source: Source, columns: dict[str, _Column], kinds: dict[str, str]) -> None:
        super().__init__(source)
        self._own, self._columns = columns, self._columns | kinds

    def _value(self, index: int, column: str) -> Any:
        return self._own[column].get(index) if column in self._own else super()._value(index, column)

    def _has(self, index: int, column: str) -> bool:
        return self._own[column].has(index) if column in self._own else super()._has(index, column)

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        yield from super()._local_paths(indices)
        for column in self._own.values():
            if isinstance(column, _Arrays):
                yield from column.paths(indices)


def _own_columns(source: Encoded) -> dict[str, _Column]:
    container = source.container
    columns: dict[str, _Column] = {}
    if isinstance(container, Parquet):
        return {name: _Cells(container, name) for name in container.others}
    if isinstance(container, Archives) and container.is_tar:
        for ending in reversed(_MEMBERS):
            found = _sidecars(source, ending) if _Sidecars(source, ending).has(0) else {}
            columns |= {
                name: column
                for name, column in found.items()
                if name != "text" or ending in (".txt", ".caption") or column.key
            }
            columns |= {ending[1:]: _Sidecars(source, ending)} if found else {}
    return columns


def _is_ending(meta: str) -> bool:
    return re.fullmatch(r"\.[\w.]+", meta) is not None and meta not in (".", "..")


def _metadata(source: Source, meta: str | dict[str, Any], places: Places) -> dict[str, _Column]:
    if isinstance(meta, dict):
        return {name: _Constant(value) for name, value in meta.items()}
    if _is_ending(meta):
        if not isinstance(source, Encoded):
            raise ValueError(f"meta is {meta!r}, but {label_of(source)} has no files beside its images. Give a table.")
        return _sidecars(source, meta)  # type: ignore[return-value]
    if isinstance(source, Encoded) and not is_url(meta) and not Path(meta).is_absolute():
        inside = [name for name in (source.prefix + meta, meta) if source.container.has(name)]
    else:
        inside = []
    if not (inside or is_url(meta) or Path(meta).is_file()):
        raise FileNotFoundError(
            f"meta is {meta!r}, which is neither in {label_of(source)} nor a path. Give a file, or '.txt'."
        )
    container, name = (source.container, inside[0]) if inside else places.locate(meta)  # type: ignore[attr-defined]
    names, faults = names_of(source), Faults()
    rows = rows_for(names, container.read(name), meta if not is_url(meta) else container.describe(name))
    faults.add(
        f"These have no row in {name}. Add one, or leave the image out:",
        (n for n, row in zip(names, rows, strict=True) if row is None),
    )
    if faults:
        raise ImageError(faults.report(label_of(source)))
    stored = Names.of(map(json.dumps, rows))
    return {key: _Rows(stored, key) for key in dict.fromkeys(key for row in rows for key in row or ())}


def _sidecars(source: Encoded, ending: str) -> dict[str, "_Sidecars"]:
    """A sidecar's content is the field `text`. One that holds a JSON object also gives each of its keys."""
    columns = {"text": _Sidecars(source, ending)}
    if ending.lower().endswith(".json") and columns["text"].has(0):
        columns |= {key: _Sidecars(source, ending, key) for key in columns["text"].parsed(0)}
    return columns


def _companion(source: Source, kind: str, place: str, places: Places, parts: dict[str, Found]) -> _Column:
    if found := parts.get(place.strip(".").removesuffix(".png")):
        return _Arrays(found.container, Names.of(found.keys), kind)
    found, names = places.images(place), names_of(source)
    own = found.names
    if found.pattern and len(found.pattern.fields) == 1:  # as in {name}_gtFine_labelIds.png
        own = [
            n.replace(n.rpartition("/")[2], found.pattern.readings(n)[0][found.pattern.fields[0]] + suffix_of(n))
            for n in own
        ]
    keys, partners = dict(zip(own, found.keys, strict=True)), dict(pair_names(names, own).pairs)
    return _Arrays(found.container, Names.of(keys.get(partners.get(each, ""), "") for each in names), kind)


class _Arrays:
    def __init__(self, container: Container, keys: Names, kind: str) -> None:
        self._container, self._keys, self._kind = container, keys, kind

    def has(self, index: int) -> bool:
        return self._keys[index] != ""

    def paths(self, indices: np.ndarray) -> Iterator[Path]:
        return self._container.paths([self._keys[index] for index in indices.tolist()], "")

    def get(self, index: int) -> Any:
        with self._container.open(key := self._keys[index]) as file:
            return read_labels(file, self._container.describe(key), self._kind)


class _Constant:
    def __init__(self, value: Any) -> None:
        self._value = value

    def has(self, index: int) -> bool:
        return self._value is not None

    def get(self, index: int) -> Any:
        return self._value


class _Rows:
    def __init__(self, rows: Names, key: str) -> None:
        self._rows, self._key = rows, key

    def has(self, index: int) -> bool:
        return self.get(index) is not None

    def get(self, index: int) -> Any:
        return json.loads(self._rows[index]).get(self._key)


class _Cells:
    def __init__(self, parquet: Parquet, column: str) -> None:
        self._parquet, self._column = parquet, column

    def has(self, index: int) -> bool:
        return self.get(index) is not None

    def get(self, index: int) -> Any:
        return self._parquet.cell(self._column, index)


class _Sidecars:
    """Beside `a.png` lies `a.txt`, or `a.png.txt`."""

    def __init__(self, source: Encoded, ending: str, key: str | None = None) -> None:
        self._source, self._ending, self.key = source, ending, key

    def has(self, index: int) -> bool:
        return self._name(index) is not None and (self.key is None or self.get(index) is not None)

    def get(self, index: int) -> Any:
        if self.key is not None:
            return self.parsed(index).get(self.key) if self._name(index) else None
        if (name := self._name(index)) is None:
            return None
        with self._source.container.open(name) as file:
            data, label = file.read(_MOST_SIDECAR_BYTES + 1), self._source.container.describe(name)
        if len(data) > _MOST_SIDECAR_BYTES:
            raise ImageError(f"{label} is larger than the {_MOST_SIDECAR_BYTES:,} bytes that a sidecar may have.")
        text = re.sub("\r\n?", "\n", decode_text(data, label)).strip()
        return int(text) if self._ending == ".cls" and re.fullmatch(r"-?[0-9]{1,18}", text) else text

    def parsed(self, index: int) -> dict[str, Any]:
        try:
            document = json.loads(_Sidecars(self._source, self._ending).get(index))
        except (ValueError, RecursionError) as error:
            raise ImageError(
                f"{self._source.container.describe(self._name(index) or '')} is not JSON ({error}). Mend it."
            ) from None
        return document if isinstance(document, dict) else {}

    def _name(self, index: int) -> str | None:
        key = self._source.keys[index]
        stems = dict.fromkeys([key[: len(key) - len(suffix_of(key))], key, sample_key(key)])
        names = (stem + ending for ending in (self._ending, self._ending.upper()) for stem in stems)
        return next(filter(self._source.container.has, names), None)
