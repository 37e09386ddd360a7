"""The table of a source. Slicing, joining, pairing and trimming change the table, and touch no reader."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.frames import size_of, with_size
from srdata._base.notices import WarnOnce
from srdata._base.windowed import Windowed, cropped
from srdata._images.decoding import Facts, Header, Picture
from srdata._sources.reader import META, FactsTable, Reader, Shards

WHOLE_FILE = -1  # in place of a page


class ImageRef(NamedTuple):
    """Where one image lies."""

    reader: int
    row: int
    page: int
    # The part of it that is delivered. A height of 0 stands for all.
    left: int
    height: int
    width: int


LOCATIONS = np.dtype([(field, np.int32) for field in ImageRef._fields])


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """One row for each image or pair. Names and columns are those of the first side."""

    label: str  # what messages call it
    readers: tuple[Reader, ...]
    sides: tuple[np.ndarray, ...]  # of LOCATIONS: of HR, and of LR unless HR's reader holds the pairs itself
    known: FactsTable | None = None  # the headers, once they have been read
    warn_once: WarnOnce = dataclasses.field(default_factory=WarnOnce)

    @classmethod
    def of(cls, reader: Reader) -> "Table":
        locations = np.zeros(len(reader), LOCATIONS)
        locations["row"] = np.arange(len(reader))
        locations["page"] = WHOLE_FILE
        return cls(reader.label, (reader,), (locations,))

    def __len__(self) -> int:
        return len(self.sides[0])

    def take(self, rows: Any) -> "Table":
        rows = np.asarray(rows, np.int64)
        known = self.known and self.known.take(rows)
        return dataclasses.replace(self, sides=tuple(side[rows] for side in self.sides), known=known)

    def side(self, number: int) -> "Table":
        """HR or LR alone."""
        label = self.readers[self.sides[number]["reader"][0]].label if len(self) else self.label
        return Table(label, self.readers, (self.sides[number],))

    def with_locations(self, side: int = 0, **fields: Any) -> "Table":
        sides = list(self.sides)
        sides[side] = sides[side].copy()
        for field, values in fields.items():
            sides[side][field] = values
        return dataclasses.replace(self, sides=tuple(sides), known=None)

    def with_headers(self) -> "Table":
        return self if self.known else dataclasses.replace(self, known=self.headers(np.arange(len(self))))

    def cut_to(self, height: int | np.ndarray, width: int | np.ndarray, left: int | np.ndarray = 0) -> "Table":
        """A part of each single image."""
        cut = self.with_locations(left=left, height=height, width=width)
        return dataclasses.replace(cut, known=self.known and _cut_headers(self.known, cut.sides[0]))

    def in_pages(self, counts: np.ndarray, is_split: np.ndarray) -> "Table":
        """With a row for each of the first `counts` pages of the files that are to be split."""
        counts = np.where(is_split, counts, 1)
        rows = np.repeat(np.arange(len(self)), counts)
        pages = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        table = self.take(rows)
        for number, side in enumerate(table.sides):
            table = table.with_locations(number, page=np.where(is_split[rows], pages, side["page"]))
        return table

    def locate(self, index: int, side: int = 0) -> tuple[Reader, ImageRef]:
        location = ImageRef(*self.sides[side].item(index))
        return self.readers[location.reader], location

    def by_reader(self, rows: Any = slice(None), side: int = 0) -> Iterator[tuple[Reader, np.ndarray, np.ndarray]]:
        """Each reader of these rows, the places among them of those that it holds, and their locations."""
        locations = self.sides[side][rows]
        order = np.argsort(locations["reader"], kind="stable")
        for turns in np.split(order, np.flatnonzero(np.diff(locations["reader"][order])) + 1):
            if len(turns):
                yield self.readers[locations["reader"][turns[0]]], turns, locations[turns]

    def name(self, index: int, side: int = 0) -> str:
        reader, (_, row, page, *_) = self.locate(index, side)
        return reader.name_start + (reader.name(row) if page == WHOLE_FILE else reader.page_name(row, page))

    def names(self, side: int = 0) -> list[str]:
        reader = self.readers[0]
        locations = self.sides[side]
        is_plain = not (reader.name_start or locations["reader"].any()) and (locations["page"] == WHOLE_FILE).all()
        if is_plain and 4 * len(self) > len(reader):
            return list(map(reader.names().__getitem__, locations["row"].tolist()))
        return [self.name(index, side) for index in range(len(self))]

    def facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        """`page` chooses among those of a file that has not been split."""
        found: list[Facts] = []
        for side in range(len(self.sides)):
            reader, at = self.locate(index, side)
            found += (_delivered(facts, at) for facts in reader.facts(at.row, max(at.page, page)))
        return tuple(found)

    def pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        found: list[Picture] = []
        last = None
        for side in range(len(self.sides)):
            reader, at = self.locate(index, side)
            if last != (reader, at.row, at.page):  # the halves of one file are decoded once
                stored = reader.pictures(at.row, max(at.page, page))
                last = reader, at.row, at.page
            for pixels, facts in stored:
                part = _cut(pixels, pixels.ndim == 4, at.height, at.left, at.width) if at.height else pixels
                found.append(Picture(part, _delivered(facts, at)))
        if self.known and len(self.sides) == 2 and not page:
            self._check_sizes(index, found, self.known.distinct[self.known.which[index]])
        return tuple(found)

    def _check_sizes(self, index: int, pictures: Sequence[Picture], at_opening: Sequence[Facts]) -> None:
        for side, (picture, facts) in enumerate(zip(pictures, at_opening, strict=True)):
            if size_text(picture.facts.header) != size_text(facts.header):
                raise ImageError(
                    f"{self.name(index, side)} in {self.locate(index, side)[0].label} is "
                    f"{size_text(picture.facts.header)}, where the pair was opened with {size_text(facts.header)}. "
                    "Put the file back, or open the source again."
                )

    def headers(self, rows: np.ndarray) -> FactsTable:
        if self.known:
            return self.known.take(rows)
        sides = [self._headers_of_side(rows, side) for side in range(len(self.sides))]
        return sides[0] if len(sides) == 1 else _side_by_side(*sides)

    def _headers_of_side(self, rows: np.ndarray, side: int) -> FactsTable:
        distinct: list[tuple[Facts, ...]] = []
        table = FactsTable(distinct, np.full(len(rows), -1), {}, np.zeros((len(rows), 2), np.int64))
        for reader, turns, locations in self.by_reader(rows, side):
            part = _stored_headers(reader, locations)
            table.which[turns] = np.where(part.which < 0, -1, part.which + len(distinct))
            table.identities[turns] = part.identities
            table.errors.update({int(turns[turn]): error for turn, error in part.errors.items()})
            distinct += part.distinct
        return _cut_headers(table, self.sides[side][rows])

    def columns(self) -> dict[str, str]:
        """The kind of each column beside the images, by its name."""
        kinds: dict[str, str] = {}
        for reader, _, _ in self.by_reader():
            kinds |= reader.columns() | {name: column.kind for name, column in reader.attached.items()}
        return kinds

    def value(self, index: int, name: str) -> Any:
        """None if the row has none."""
        reader, at = self.locate(index)
        column = reader.attached.get(name)
        value = column.get(at.row, at.page) if column else reader.value(at.row, name)
        if value is None or not at.height or (column.kind if column else reader.columns()[name]) == META:
            return value
        is_volume = reader.reading.pages == "volume"
        height, width = value.shape[is_volume : is_volume + 2]
        scale = max(round(at.height / height), 1)  # a guide may have LR's size
        left = at.left // scale if width > at.width // scale + at.left // scale // 2 else 0
        return _cut(value, is_volume, at.height // scale, left, at.width // scale)

    def has(self, index: int, name: str) -> bool:
        reader, at = self.locate(index)
        column = reader.attached.get(name)
        return column.has(at.row, at.page) if column else reader.has(at.row, name)

    def shards(self) -> Shards | None:
        parts = [(reader.shards(), turns, locations) for reader, turns, locations in self.by_reader()]
        if not (at_once := [shards.at_once for shards, _, _ in parts if shards]):
            return None
        codes = np.zeros((len(self), 2), np.int64)
        first = 0
        for shards, turns, locations in parts:
            codes[turns] = shards.codes[locations["row"]] if shards else 0
            codes[turns, 0] += first
            first = codes[turns, 0].max() + 1
        return Shards(codes, min(at_once))

    def folder(self) -> Path | None:
        folders = {None if reader.name_start else reader.folder() for reader, _, _ in self.by_reader()}
        return folders.pop() if len(folders) == 1 else None

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        for side in range(len(self.sides)):
            for reader, _, locations in self.by_reader(rows, side):
                yield from reader.paths(np.unique(locations["row"]))
                for column in reader.attached.values():
                    yield from column.paths(locations["row"], locations["page"])

    def digest(self, index: int, update: Callable[[Any], None]) -> None:
        located = [self.locate(index, side) for side in range(len(self.sides))]
        if len(located) == 2 and any(at.left for _, at in located):
            update(b"split %d" % (-1 if located[0][1].left else 1))
            del located[1]
        for reader, at in located:
            reader.digest(at.row, max(at.page, 0), update)


def concatenated(tables: Sequence[Table], label: str) -> Table:
    """One after the other. All have the same number of sides."""
    readers, shifted = _with_shared_readers(tables)
    return Table(label, readers, tuple(map(np.concatenate, zip(*shifted, strict=True))))


def paired(hr: Table, lr: Table) -> Table:
    """Two tables of single images that are in matching order, with their headers."""
    readers, (high, low) = _with_shared_readers([hr, lr])
    known = _side_by_side(*(side.headers(np.arange(len(side))) for side in (hr, lr)))
    return Table(" with ".join(dict.fromkeys([hr.label, lr.label])), readers, (*high, *low), known)


def size_text(header: Header) -> str:
    """Of an image, or of a volume with its depth first."""
    return "x".join(map(str, header.shape[: 3 if len(header.shape) == 4 else 2]))


def _cut(pixels: np.ndarray | Windowed, is_volume: bool, height: int, left: int, width: int) -> np.ndarray | Windowed:
    return cropped(pixels, *[slice(None)] * is_volume, slice(height), slice(left, left + width))


def _with_shared_readers(tables: Sequence[Table]) -> tuple[tuple[Reader, ...], list[list[np.ndarray]]]:
    readers: list[Reader] = []
    shifted = []
    for table in tables:
        shifted.append([side.copy() for side in table.sides])
        for side in shifted[-1]:
            side["reader"] += len(readers)
        readers += table.readers
    return tuple(readers), shifted


def _stored_headers(reader: Reader, locations: np.ndarray) -> FactsTable:
    rows = locations["row"].astype(np.int64)
    pages = locations["page"]
    if reader.holds_videos or not (pages > 0).any():
        return reader.headers(rows)
    # The pages of a stack may differ from its first.
    return FactsTable.by_asking(
        lambda turn: reader.facts(int(rows[turn]), max(int(pages[turn]), 0)), len(rows), reader.label
    )


def _side_by_side(hr: FactsTable, lr: FactsTable) -> FactsTable:
    identities = np.stack([hr.identities[:, 0], lr.identities[:, 0]], 1)
    both = FactsTable(hr.distinct, np.where(lr.which < 0, -1, hr.which), lr.errors | hr.errors, identities)
    return both.combined(lr.which, lambda facts, place: facts + lr.distinct[place])


def _cut_headers(table: FactsTable, locations: np.ndarray) -> FactsTable:
    is_page = locations["page"] != WHOLE_FILE
    if not (is_page.any() or locations["height"].any()):
        return table

    def cut(facts: tuple[Facts, ...], is_page: int, height: int, width: int) -> tuple[Facts, ...]:
        return tuple(_delivered(each, ImageRef(0, 0, is_page - 1, 0, height, width)) for each in facts)

    table = table._replace(identities=np.where(locations["left"][:, None] > 0, 0, table.identities))
    return table.combined(np.column_stack([is_page, locations["height"], locations["width"]]), cut)


def _delivered(facts: Facts, at: ImageRef) -> Facts:
    if at.page != WHOLE_FILE:
        facts = facts._replace(pages=1)
    if at.height:
        shape, dtype = facts.header
        height, width = size_of(shape)
        size = min(at.height, height), min(at.width, width - at.left)
        facts = facts._replace(header=Header(with_size(shape, size), dtype))
    if at.left:
        facts = facts._replace(identity=None, georeference=None)
    return facts
