"""A source: a table of images, windows over it if its items are clips, and what the rest of srdata asks of them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.frames import Frames
from srdata._base.notices import Notice, NoticeCounts
from srdata._base.progress import shown_progress
from srdata._images.decoding import Facts, Header, Picture, as_array
from srdata._images.formats.stored import PAGES_REMEDY
from srdata._images.modes import ON_WHITE
from srdata._sources.faults import Faults
from srdata._sources.reader import GUIDE as GUIDE
from srdata._sources.reader import MASK as MASK
from srdata._sources.reader import META as META
from srdata._sources.reader import VALID as VALID
from srdata._sources.reader import FactsTable, Shards, digest_pixels
from srdata._sources.table import Table
from srdata._sources.windows import ClipOptions, ReadFrame, Windows, of_clip, read_clip

Item = np.ndarray | tuple[np.ndarray, np.ndarray]
Headers = tuple[Header, Header | None]  # of hr, and of lr if the item is a pair

_OWN_PARTNERS = (
    "In these pairs, HR and LR are one and the same file. Give each side a folder or a pattern of its own. To make LR "
    "from HR, leave `lr` out:"
)
# Counting must not hold up training. These many items are looked at, and these many decoded.
_MOST_COUNTED, _MOST_DECODED = 1000, 16


class Source(Sequence[Item]):
    """A sequence of images or clips, or of (hr, lr) pairs of them, as `open_source` and `open_clips` give it.

    Items are read when they are asked for. A slice, a list of indices or an array of booleans gives another source.
    It can be pickled, and shared by threads and workers.
    """

    def __init__(self, _table: Table, _clips: Windows | None = None) -> None:
        self._table = _table
        self._clips = _clips

    def __len__(self) -> int:
        return len(self._table if self._clips is None else self._clips.firsts)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> "Source": ...

    def __getitem__(self, index: Any) -> "Item | Source":
        if isinstance(index, (slice, list, range)) or getattr(index, "ndim", None):
            chosen = self._positions(index)
            return Source(self._table, self._clips.take(chosen)) if self._clips else Source(self._table.take(chosen))
        hr, *lr = map(as_array, pictures_of(self, index))
        return (hr, lr[0]) if lr else hr

    def __iter__(self) -> Iterator[Item]:
        # Sequence's own would take an IndexError from inside an item for the end.
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<srdata source of {len(self):,} items: {self._table.label}>"

    def name(self, index: int) -> str:
        """Return the name of an item within its source. A pair has the name of its HR image."""
        index = self._position(index)
        return self._clips.name(index, self._table) if self._clips else self._table.name(index)

    def headers(self, index: int) -> Headers:
        """Return the shape and dtype of an item's HR image, and of its LR image or None, without decoding them."""
        return headers_in(facts_of(self, index))

    def _position(self, index: int) -> int:
        index = operator.index(index)
        count = len(self)
        if not -count <= index < count:
            raise IndexError(f"index is {index}, but {self._table.label} has {count:,} items.")
        return index % count

    def _positions(self, index: object) -> np.ndarray:
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)))
        chosen = np.asarray(index)
        if chosen.dtype == bool and chosen.shape == (len(self),):
            return np.flatnonzero(chosen)
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise TypeError(
                f"index is {checks.brief(index)}. Give whole numbers, or a boolean for each of {len(self):,} items."
            )
        for extreme in (chosen.min(), chosen.max()) if chosen.size else ():
            self._position(extreme)
        return chosen.astype(np.int64) % max(len(self), 1)


class SourceHeaders(NamedTuple):
    """The headers of a source's items, and what else they say."""

    distinct: list[Headers]
    facts: list[tuple[Facts, ...]]  # likewise
    which: np.ndarray  # for each item, its place in `distinct`; -1 if it cannot be read
    faults: Faults
    notices: NoticeCounts
    on_white: list[int]  # the items that may change by being laid on white
    with_alpha: list[int]  # those that are delivered with alpha
    stacks: list[int]  # those whose pages are yet to be made items

    def refusals(self, accept: Callable[[tuple[Facts, ...]], object]) -> Iterator[tuple[int, str]]:
        """Each item for whose sides `accept` raises ValueError, with the message."""
        reasons = {}
        for place in np.unique(self.which[self.which >= 0]).tolist():
            try:
                accept(self.facts[place])
            except ValueError as error:
                reasons[place] = str(error)
        for index in np.flatnonzero(np.isin(self.which, list(reasons))):
            yield int(index), reasons[self.which[index]]


def table_of(source: Source) -> Table:
    """Of its stills, or of the frames of its clips."""
    return source._table


def rows_of(source: Source, index: int) -> range:
    """The rows of the table that an item is made of. A still is one frame."""
    return source._clips.rows(index) if source._clips else range(index, index + 1)


def all_rows_of(source: Source) -> np.ndarray:
    return source._clips.all_rows() if source._clips else np.arange(len(source))


def options_of_clips(source: Source) -> ClipOptions | None:
    """Of a result of `open_clips`, or of a part of one. None for any other source."""
    return source._clips.options if source._clips else None


def label_of(source: Source) -> str:
    """What messages call a source."""
    return source._table.label


def names_of(source: Source) -> list[str]:
    return list(map(source.name, range(len(source)))) if source._clips else source._table.names()


def holds_pairs(source: Source) -> bool:
    if len(source._table.sides) == 2 or source._table.readers[0].files:
        return len(source._table.sides) == 2
    try:
        return source.headers(0)[1] is not None
    except (ValueError, OSError):  # it is named when its turn comes
        return False


def columns_of(source: Source) -> dict[str, str]:
    """The kind of each column that the source has beside its images, by its name."""
    return source._table.columns()


def field_of(source: Source, index: int, column: str) -> Any:
    """An item's metadata, or None. A clip has that of its first frame."""
    return source._table.value(rows_of(source, index)[0], column)


def value_of(source: Source, index: int, column: str, read_frame: Callable[[int], Any] | None = None) -> Any:
    """An item's metadata, mask or guide. `read_frame` takes the place of the table for the frames of a clip."""
    if source._clips and (read_frame or _kind_of(source, index, column) != META):
        read_frame = read_frame or (lambda row: value_of(Source(source._table), row, column))
        arrays = [np.asarray(read_frame(row)) for row in rows_of(source, index)]
        try:
            return np.asarray(Frames(arrays))
        except ImageError as error:
            raise ImageError(f"{column} of {source.name(index)} in {label_of(source)}: {error}") from None
    if (value := field_of(source, index, column)) is None:
        raise ImageError(f"{source.name(index)} in {label_of(source)} has no {column}. Add it, or leave the image out.")
    return value


def _kind_of(source: Source, index: int, column: str) -> str:
    reader, _ = source._table.locate(rows_of(source, index)[0])
    return reader.attached[column].kind if column in reader.attached else reader.columns().get(column, META)


def lacking(source: Source, column: str) -> list[str]:
    """The names of the items that have no value in a column."""
    indices = shown_progress(in_reading_order(source), f"Looking for each {column} in {label_of(source)}")
    found = (index for index in indices if not source._table.has(rows_of(source, index)[0], column))
    return list(map(source.name, sorted(found)))


def shards_of(source: Source) -> Shards | None:
    shards = source._table.shards()
    return shards._replace(codes=shards.codes[source._clips.firsts]) if shards and source._clips else shards


def folder_of(source: Source) -> Path | None:
    """Where its names start from, if they are those of loose files on the disk."""
    return source._table.folder()


def paths_of(source: Source, indices: Sequence[int] | None = None) -> Iterator[Path]:
    """What all items, or these, are read from. No command may write there."""
    if indices is None:
        return source._table.paths(all_rows_of(source))
    return source._table.paths(np.array([row for index in indices for row in rows_of(source, index)], np.int64))


def digest_of(source: Source, index: int, update: Callable[[Any], None]) -> None:
    """Feed a checksum with what an item's images are made from."""
    if source._clips:
        digest_pixels(read_item(source, index), update)
    else:
        source._table.digest(index, update)


def facts_of(source: Source, index: int, page: int = 0) -> tuple[Facts, ...]:
    rows = rows_of(source, source._position(index))
    facts = source._table.facts(rows[0], page)
    return of_clip(facts, len(rows)) if source._clips else facts


def read_item(source: Source, index: int, page: int = 0, read_frame: ReadFrame | None = None) -> tuple[Picture, ...]:
    """An item's images with their facts. `read_frame` takes the place of the table for the frames of a clip."""
    if not source._clips:
        return source._table.pictures(index, page)
    try:
        return read_clip(source._clips.rows(index), read_frame or source._table.pictures)
    except ImageError as error:
        error.args = (f"{source.name(index)} in {label_of(source)}: {error}",)
        raise


def pictures_of(source: Source, index: int, read_frame: ReadFrame | None = None) -> tuple[Picture, ...]:
    """As `read_item`, and the user is told of what reading has lost."""
    pictures = read_item(source, index := source._position(index), 0, read_frame)
    for picture in pictures:
        for notice in picture.facts.notices:
            tell(source, index, notice)
    return pictures


def headers_in(facts: Sequence[Facts]) -> Headers:
    return facts[0].header, facts[1].header if len(facts) > 1 else None


def facts_table(source: Source, indices: np.ndarray) -> FactsTable:
    return source._clips.take(indices).headers(source._table) if source._clips else source._table.headers(indices)


def survey(source: Source, indices: Sequence[int] | None = None) -> SourceHeaders:
    """Read the headers of all items, or of these, going on past those that fail."""
    chosen = np.arange(len(source)) if indices is None else np.array(indices, np.int64)
    distinct, which, errors, identities = facts_table(source, chosen)
    found = SourceHeaders(list(map(headers_in, distinct)), list(distinct), which, Faults(), NoticeCounts(), [], [], [])
    found.faults.add_unreadable({source.name(chosen[turn]): errors[turn] for turn in sorted(errors)})
    is_own = (identities[:, 0] == identities[:, 1]) & (identities[:, 0] != 0) & (which >= 0)
    found.faults.add(_OWN_PARTNERS, map(source.name, chosen[is_own].tolist()))

    def items_with(holds: Callable[[tuple[Facts, ...]], object]) -> list[int]:
        return chosen[np.isin(which, [place for place, facts in enumerate(distinct) if holds(facts)])].tolist()

    for what in {notice.what for facts in distinct for each in facts for notice in each.notices}:
        items = items_with(lambda facts: any(n.what == what for each in facts for n in each.notices))  # noqa: B023
        if items:
            first = next(n for each in facts_of(source, items[0]) for n in each.notices if n.what == what)
            found.notices.add(first, source.name(items[0]), len(items))
    found.on_white.extend(items_with(lambda facts: any(each.may_change_on_white for each in facts)))
    found.with_alpha.extend(items_with(lambda facts: facts[0].bands and facts[0].bands.alpha))
    found.stacks.extend(items_with(lambda facts: facts[0].pages > 1))
    return found


def in_reading_order(source: Source) -> list[int]:
    """Every index, with those of one shard together."""
    shards = shards_of(source)
    return list(range(len(source))) if shards is None else np.lexsort(shards.codes.T[::-1]).tolist()


def check_source(source: Source, accept: Callable[[tuple[Facts, ...]], object] = lambda _: None) -> SourceHeaders:
    """Name, in one ImageError, every item that cannot be read or that `accept` refuses. Then tell of all losses.

    `accept(sides)` is called once for each distinct kind of item, and raises ValueError to refuse it.
    """
    found = survey(source)
    faults = Faults()
    faults.update(found.faults)
    faults.add(f"These are stacks, though their names do not say so. {PAGES_REMEDY}", map(source.name, found.stacks))
    for index, reason in found.refusals(accept):
        faults.add(reason, [source.name(index)])
    faults.check(label_of(source))
    tell_surveyed(source, found)
    return found


def tell_surveyed(source: Source, found: SourceHeaders) -> None:
    """Tell now, in this process, what workers would otherwise find item by item."""
    found.notices.warn(label_of(source), source._table.warn_once.is_new)
    if not source._table.warn_once.was_given(ON_WHITE) and (changed := _changed_on_white(source, found.on_white)):
        tell(source, changed[0], ON_WHITE, found)


def is_news(source: Source, notice: Notice) -> bool:
    """True once for each source and kind of notice."""
    return source._table.warn_once.is_new(notice)


def tell(source: Source, index: int, notice: Notice, found: SourceHeaders | None = None) -> None:
    """Tell, unless it has been done, of what happens to this item and to the others like it."""
    if not is_news(source, notice):
        return
    found = found or survey(source, _spread(range(len(source)), _MOST_COUNTED))
    bound = "" if len(found.which) == len(source) else "at least"
    count = found.notices.count(notice)
    if notice == ON_WHITE:
        count = len({index, *_changed_on_white(source, found.on_white)})
        bound = bound if len(found.on_white) <= _MOST_DECODED else "at least"
    notice.warn(count or 1, label_of(source), source.name(index), bound if count else "at least")


def _changed_on_white(source: Source, indices: Sequence[int]) -> list[int]:
    def is_changed(index: int) -> bool:
        try:
            return any(ON_WHITE in picture.facts.notices for picture in read_item(source, index))
        except (ValueError, OSError):  # it fails by name when its turn comes
            return False

    return list(filter(is_changed, _spread(indices, _MOST_DECODED)))


def _spread(indices: Sequence[int], most: int) -> Sequence[int]:
    return indices[:: -(-len(indices) // most) or 1]
