"""What a source's table points into: the stored images of one place, by their row."""

import abc
import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from srdata._base.progress import shown_progress
from srdata._base.windowed import slabs
from srdata._images.decoding import Facts, Picture, ReadOptions

if TYPE_CHECKING:
    from srdata._sources.containers.base import Listing

META, MASK, GUIDE = "meta", "mask", "guide"  # the kinds of column that a source may have beside its images
VALID = "valid"  # the name of a mask that is nonzero where a pair can be trusted


class FactsTable(NamedTuple):
    """The headers of some rows."""

    distinct: Sequence[tuple[Facts, ...]]  # without their identities
    which: np.ndarray  # for each row, its place in `distinct`; -1 if it cannot be read
    errors: dict[int, str]  # by the row's place in `which`
    identities: np.ndarray  # for each row, a number for the file of HR and for that of LR, or 0

    @classmethod
    def by_asking(cls, facts_at: Callable[[int], tuple[Facts, ...]], count: int, label: str) -> "FactsTable":
        """Ask for the facts of each row in turn, going on past those that fail."""
        places: dict[tuple[Facts, ...], int] = {}
        table = cls([], np.full(count, -1), {}, np.zeros((count, 2), np.int64))
        for turn in shown_progress(range(count), f"Reading the headers in {label}"):
            try:
                facts = facts_at(turn)
            except (ValueError, OSError) as error:
                table.errors[turn] = str(error)
                continue
            table.which[turn] = places.setdefault(tuple(each._replace(identity=None) for each in facts), len(places))
            table.identities[turn, : len(facts)] = [hash(each.identity) if each.identity else 0 for each in facts]
        return table._replace(distinct=list(places))

    def take(self, places: np.ndarray) -> "FactsTable":
        errors = {int(at): self.errors[places[at]] for at in np.flatnonzero(self.which[places] < 0)}
        return FactsTable(self.distinct, self.which[places], errors, self.identities[places])

    def combined(self, numbers: np.ndarray, combine: Callable[..., tuple[Facts, ...]]) -> "FactsTable":
        """Each row's facts become `combine(facts, *its numbers)`, which is called once for each distinct case."""
        is_read = self.which >= 0
        rows = np.column_stack([self.which, numbers])[is_read]
        codes = np.zeros(len(rows), np.int64)
        for column in rows.T:  # np.unique is ten times slower on whole rows
            codes = np.unique(codes * (int(column.max(initial=0)) + 1) + column, return_inverse=True)[1]
        cases = rows[np.unique(codes, return_index=True)[1]].tolist()
        which = self.which.copy()
        which[is_read] = codes
        return self._replace(distinct=[combine(self.distinct[place], *rest) for place, *rest in cases], which=which)

    def each(self, number_of: Callable[[tuple[Facts, ...]], Any], unread: Any) -> np.ndarray:
        """For each row, the numbers that its facts give."""
        return np.array([*map(number_of, self.distinct), unread], np.int64)[self.which]


class Shards(NamedTuple):
    """Which rows lie together."""

    codes: np.ndarray  # for each row, the number of its file, and of its part of that
    at_once: int  # how many may be read from at a time


class Column(abc.ABC):
    """Metadata, masks or guides that lie apart from a reader's images."""

    kind = META

    @abc.abstractmethod
    def get(self, row: int, page: int) -> Any:
        """None if the image has no value. `page` is -1 unless the image is one of several in its file."""

    def has(self, row: int, page: int) -> bool:
        return self.get(row, page) is not None

    def paths(self, rows: np.ndarray, pages: np.ndarray) -> Iterator[Path]:
        return iter(())


class Reader(abc.ABC):
    """It can be pickled, and shared by threads and forked workers.

    A row holds an image, or the two images of a pair, perhaps in several pages. Pixels may be `Windowed`, or mapped.
    """

    files: "Listing | None" = None  # if each row is a file, which may have others beside it
    cache: Path | None = None  # the user's folder for indexes
    holds_videos = False  # whose pages are frames
    runs_users_code = False
    is_generated = False  # by srdata, which has seen to the alignment
    name_start = ""  # tells its names from those of the other places in a list

    def __init__(self, label: object, reading: ReadOptions) -> None:
        self.label = str(label)
        self.reading = reading
        self.attached: dict[str, Column] = {}

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def name(self, row: int) -> str: ...

    @abc.abstractmethod
    def facts(self, row: int, page: int) -> tuple[Facts, ...]: ...

    @abc.abstractmethod
    def pictures(self, row: int, page: int) -> tuple[Picture, ...]: ...

    def names(self) -> list[str]:
        return list(map(self.name, range(len(self))))

    def page_name(self, row: int, page: int) -> str:
        return f"{self.name(row)}#{page + 1}"  # as ImageJ counts

    def headers(self, rows: np.ndarray) -> FactsTable:
        """Of each row's first page. Most readers have a quicker way than this."""
        return FactsTable.by_asking(lambda turn: self.facts(int(rows[turn]), 0), len(rows), self.label)

    def may_hold_pages(self) -> np.ndarray:
        """For each row, whether its header must be read to count its items."""
        return np.zeros(len(self), bool)

    def columns(self) -> dict[str, str]:
        """The kind of each column that is stored with the images, by its name."""
        return {}

    def value(self, row: int, column: str) -> Any:
        """None if the row has none."""
        return None

    def has(self, row: int, column: str) -> bool:
        return self.value(row, column) is not None

    def shards(self) -> Shards | None:
        return None

    def folder(self) -> Path | None:
        """Where its names start from, if they are those of loose files on the disk."""
        return None

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        """The local files that these rows are read from, and the folders of which every file counts."""
        return iter(())

    def is_stored(self, row: int) -> bool:
        """Whether the row is read from files. What a user's own sequence gives may differ from call to call."""
        return True

    def stamp(self, row: int) -> int:
        """A number that changes with the row's content, or 0 if there is none."""
        return 0

    def digest(self, row: int, page: int, update: Callable[[Any], None]) -> None:
        """Feed a checksum with what the images are made from."""
        digest_pixels(self.pictures(row, page), update)

    def with_reading(self, reading: ReadOptions) -> "Reader":
        other = copy.copy(self)
        other.reading = reading
        return other


def digest_pixels(pictures: Sequence[Picture], update: Callable[[Any], None]) -> None:
    for picture in pictures:
        update(repr(picture.facts.header).encode())
        for slab in slabs(picture.pixels):
            update(slab.data)
