"""What all sources have in common."""

import abc
import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.progress import shown_progress
from srdata._base.telling import Notice, Tally, Told
from srdata._images.decoding import Facts, Header, Picture, in_memory
from srdata._images.modes import ON_WHITE
from srdata._sources.faults import Faults

Item = np.ndarray | tuple[np.ndarray, np.ndarray]
Headers = tuple[Header, Header | None]  # of hr, and of lr if the item is a pair
META, MASK, GUIDE = "meta", "mask", "guide"  # the kinds of column that a source may have beside its images

UNREADABLE = "These cannot be read:"
_OWN_PARTNERS = (
    "In these pairs, HR and LR are one and the same file. Give each side a folder or a pattern of its own. To make LR "
    "from HR, leave `lr` out:"
)
# Counting must not hold up training. These many items are looked at, and these many decoded.
_MOST_COUNTED, _MOST_DECODED = 1000, 16


class FactsTable(NamedTuple):
    """The facts about some items."""

    distinct: Sequence[tuple[Facts, ...]]  # without their identities
    which: np.ndarray  # for each item, its place in `distinct`; -1 if it cannot be read
    errors: dict[int, str]  # by the item's place in `which`
    identities: np.ndarray  # for each item, a number for the file of HR and for that of LR, or 0

    def take(self, places: np.ndarray) -> "FactsTable":
        errors = {int(at): self.errors[places[at]] for at in np.flatnonzero(self.which[places] < 0)}
        return FactsTable(self.distinct, self.which[places], errors, self.identities[places])


class Shards(NamedTuple):
    """Which items lie together."""

    codes: np.ndarray  # for each item, the number of its file, and of its part of that
    at_once: int  # how many may be read from at a time


class Survey(NamedTuple):
    """The headers of a source's items, and what else they say."""

    distinct: list[Headers]
    which: np.ndarray  # for each item, its place in `distinct`; -1 if it cannot be read
    faults: Faults
    notices: Tally
    on_white: list[int]  # the items that may change by being laid on white
    with_alpha: list[int]  # those that are delivered with alpha

    def refusals(self, accept: Callable[[Header, Header | None], object]) -> Iterator[tuple[int, str]]:
        """Each item for whose headers `accept` raises ValueError, with the message."""
        reasons = {}
        for place in np.unique(self.which[self.which >= 0]).tolist():
            headers = self.distinct[place]
            try:
                accept(*headers)
            except ValueError as error:
                reasons[place] = str(error)
        for index in np.flatnonzero(np.isin(self.which, list(reasons))):
            yield int(index), reasons[self.which[index]]


class Source(Sequence[Item]):
    """A sequence of images, or of (hr, lr) pairs. It can be pickled, and shared by threads and forked workers.

    A kind of source defines `__len__`, `_name`, `_facts` and `_pictures`, which are given only valid, positive indices.
    The last two give one value for an image, and two for a pair. Pixels may be `Windowed`, or mapped from a file.
    """

    def __init__(self, label: object, told: Told | None = None) -> None:
        self._label, self._told = str(label), told or Told()
        self._columns: dict[str, str] = {}  # the kind of each, by its name

    @abc.abstractmethod
    def _name(self, index: int) -> str: ...

    @abc.abstractmethod
    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]: ...

    @abc.abstractmethod
    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]: ...

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> "Source": ...

    def __getitem__(self, index: Any) -> "Item | Source":
        if isinstance(index, slice):
            return Selection(self, range(len(self))[index])
        hr, *lr = (in_memory(picture.pixels) for picture in pictures_of(self, index))
        return (hr, lr[0]) if lr else hr

    def __iter__(self) -> Iterator[Item]:
        # Sequence's own would take an IndexError from inside an item for the end.
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<srdata source of {len(self):,} items: {self._label}>"

    def name(self, index: int) -> str:
        """The name of an item within its source: for a pair, that of its HR image."""
        return self._name(self._position(index))

    def headers(self, index: int) -> Headers:
        """The shape and dtype of an item's HR image, and of its LR image or None, without decoding them."""
        return headers_in(self._facts(self._position(index)))

    def _table(self, indices: np.ndarray) -> FactsTable:
        """The same as asking for each item's facts, going on past those that fail. Most kinds have a quicker way."""
        places: dict[tuple[Facts, ...], int] = {}
        table = FactsTable([], np.full(len(indices), -1), {}, np.zeros((len(indices), 2), np.int64))
        for turn, index in enumerate(shown_progress(indices.tolist(), f"Reading the headers in {self._label}")):
            try:
                facts = self._facts(index)
            except (ValueError, OSError) as error:
                table.errors[turn] = str(error)
                continue
            table.which[turn] = places.setdefault(tuple(each._replace(identity=None) for each in facts), len(places))
            table.identities[turn, : len(facts)] = [
                0 if each.identity is None else hash(each.identity) for each in facts
            ]
        return table._replace(distinct=list(places))

    def _value(self, index: int, column: str) -> Any:
        """An item's value in one of `_columns`. None if it has none."""
        raise KeyError(column)

    def _learn_columns(self) -> None:
        """Complete `_columns`, where that costs too much to be done unasked."""

    def _has(self, index: int, column: str) -> bool:
        return self._value(index, column) is not None

    def _shards(self) -> Shards | None:
        return None

    def _folder(self) -> Path | None:
        """Where its names start from, if they are those of loose files on the disk."""
        return None

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        """The local files that these items are read from, and the folders of which every file counts."""
        return iter(())

    def _digest(self, index: int, update: Callable[[Any], None]) -> None:
        """Feed a checksum with what an item's images are made from."""
        for picture in self._pictures(index):
            update(repr(picture.facts.header).encode())
            update(np.ascontiguousarray(picture.pixels).data)

    def _position(self, index: int) -> int:
        index, count = operator.index(index), len(self)
        if not -count <= index < count:
            raise IndexError(f"index is {index}, but {self._label} has {count:,} items.")
        return index % count


class Derived(Source):
    """A source that takes from another whatever it does not define itself."""

    def __init__(self, parent: Source) -> None:
        super().__init__(parent._label, parent._told)
        self._parent, self._columns = parent, dict(parent._columns)

    def __len__(self) -> int:
        return len(self._parent)

    def _in_parent(self, indices: Any) -> Any:
        """The parent's index for one of its own, or for an array of them."""
        return indices

    def _name(self, index: int) -> str:
        return self._parent._name(int(self._in_parent(index)))

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return self._parent._facts(int(self._in_parent(index)), page)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return self._parent._pictures(int(self._in_parent(index)), page)

    def _table(self, indices: np.ndarray) -> FactsTable:
        return self._parent._table(self._in_parent(indices))

    def _value(self, index: int, column: str) -> Any:
        return self._parent._value(int(self._in_parent(index)), column)

    def _learn_columns(self) -> None:
        self._columns = columns_of(self._parent) | self._columns

    def _has(self, index: int, column: str) -> bool:
        return self._parent._has(int(self._in_parent(index)), column)

    def _shards(self) -> Shards | None:
        shards = self._parent._shards()
        return shards and shards._replace(codes=shards.codes[self._in_parent(np.arange(len(self)))])

    def _folder(self) -> Path | None:
        return self._parent._folder()

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        return self._parent._local_paths(self._in_parent(indices))

    def _digest(self, index: int, update: Callable[[Any], None]) -> None:
        self._parent._digest(int(self._in_parent(index)), update)


class Selection(Derived):
    """Some items of another source, in any order."""

    def __init__(self, source: Source, indices: range | np.ndarray) -> None:
        super().__init__(source)
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def _in_parent(self, indices: Any) -> Any:
        own = self._indices
        return own.start + own.step * indices if isinstance(own, range) else own[indices]


def label_of(source: Source) -> str:
    """What messages call a source."""
    return source._label


def columns_of(source: Source) -> dict[str, str]:
    """The kind of each column that the source has beside its images, by its name."""
    source._learn_columns()
    return source._columns


def value_of(source: Source, index: int, column: str) -> Any:
    if (value := source._value(index, column)) is None:
        raise ImageError(f"{source.name(index)} in {source._label} has no {column}. Add it, or leave the image out.")
    return value


def lacking(source: Source, column: str) -> list[str]:
    """The names of the items that have no value in a column."""
    indices = shown_progress(in_reading_order(source), f"Looking for each {column} in {source._label}")
    return [source._name(index) for index in sorted(index for index in indices if not source._has(index, column))]


def shards_of(source: Source) -> Shards | None:
    return source._shards()


def folder_of(source: Source) -> Path | None:
    return source._folder()


def paths_of(source: Source, indices: Sequence[int] | None = None) -> Iterator[Path]:
    """What all items, or these, are read from. No command may write there."""
    return source._local_paths(np.arange(len(source)) if indices is None else np.array(indices, np.int64))


def facts_of(source: Source, index: int, page: int = 0) -> tuple[Facts, ...]:
    return source._facts(source._position(index), page)


def pictures_of(source: Source, index: int) -> tuple[Picture, ...]:
    """An item's images with their facts. The user is told of what reading them has lost."""
    pictures = source._pictures(index := source._position(index))
    for picture in pictures:
        for notice in picture.facts.notices:
            tell(source, index, notice)
    return pictures


def headers_in(facts: Sequence[Facts]) -> Headers:
    return facts[0].header, facts[1].header if len(facts) > 1 else None


def table_of(source: Source) -> FactsTable:
    return source._table(np.arange(len(source)))


def survey(source: Source, indices: Sequence[int] | None = None) -> Survey:
    """Read the headers of all items, or of these, going on past those that fail."""
    chosen = np.arange(len(source)) if indices is None else np.array(indices, np.int64)
    distinct, which, errors, identities = source._table(chosen)
    found = Survey(list(map(headers_in, distinct)), which, Faults(), Tally(), [], [])
    found.faults.add(UNREADABLE, dict.fromkeys(errors[turn] for turn in sorted(errors)))
    is_own = (identities[:, 0] == identities[:, 1]) & (identities[:, 0] != 0) & (which >= 0)
    found.faults.add(_OWN_PARTNERS, map(source._name, chosen[is_own].tolist()))

    def items_with(holds: Callable[[tuple[Facts, ...]], object]) -> list[int]:
        return chosen[np.isin(which, [place for place, facts in enumerate(distinct) if holds(facts)])].tolist()

    for what in {notice.what for facts in distinct for each in facts for notice in each.notices}:
        items = items_with(lambda facts: any(n.what == what for each in facts for n in each.notices))  # noqa: B023
        if items:
            first = next(n for each in source._facts(items[0]) for n in each.notices if n.what == what)
            found.notices.add(first, source._name(items[0]), len(items))
    found.on_white.extend(items_with(lambda facts: any(each.may_change_on_white for each in facts)))
    found.with_alpha.extend(items_with(lambda facts: facts[0].bands and facts[0].bands.alpha))
    return found


def in_reading_order(source: Source) -> list[int]:
    """Every index, with those of one shard together."""
    shards = source._shards()
    return list(range(len(source))) if shards is None else np.lexsort(shards.codes.T[::-1]).tolist()


def check_source(source: Source, accept: Callable[[Header, Header | None], object] = lambda *_: None) -> Survey:
    """Name, in one ImageError, every item that cannot be read or that `accept` refuses. Then tell of all losses.

    `accept(hr, lr)` is called once for each distinct pair of headers, and raises ValueError to refuse it.
    """
    found, faults = survey(source), Faults()
    faults.update(found.faults)
    for index, reason in found.refusals(accept):
        faults.add(reason, [source.name(index)])
    if faults:
        raise ImageError(faults.report(label_of(source)))
    tell_surveyed(source, found)
    return found


def tell_surveyed(source: Source, found: Survey) -> None:
    """Tell now, in this process, what workers would otherwise find item by item."""
    found.notices.warn(source._label, source._told.is_new)
    if not source._told.was_given(ON_WHITE) and (changed := _changed_on_white(source, found.on_white)):
        tell(source, changed[0], ON_WHITE, found)


def is_news(source: Source, notice: Notice) -> bool:
    """True once for each source and kind of notice."""
    return source._told.is_new(notice)


def tell(source: Source, index: int, notice: Notice, found: Survey | None = None) -> None:
    """Tell, unless it has been done, of what happens to this item and to the others like it."""
    if not is_news(source, notice):
        return
    found = found or survey(source, _spread(range(len(source)), _MOST_COUNTED))
    bound = "" if len(found.which) == len(source) else "at least"
    count = found.notices.count(notice)
    if notice == ON_WHITE:
        count = len({index, *_changed_on_white(source, found.on_white)})
        bound = bound if len(found.on_white) <= _MOST_DECODED else "at least"
    notice.warn(count or 1, source._label, source._name(index), bound if count else "at least")


def _changed_on_white(source: Source, indices: Sequence[int]) -> list[int]:
    def is_changed(index: int) -> bool:
        try:
            return any(ON_WHITE in picture.facts.notices for picture in source._pictures(index))
        except (ValueError, OSError):  # it fails by name when its turn comes
            return False

    return list(filter(is_changed, _spread(indices, _MOST_DECODED)))


def _spread(indices: Sequence[int], most: int) -> Sequence[int]:
    return indices[:: -(-len(indices) // most) or 1]
