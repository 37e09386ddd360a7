"""What all sources have in common."""

import abc
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.telling import Notice, Tally, Told
from srdata._images.decoding import Facts, Header, Picture
from srdata._images.modes import ON_WHITE
from srdata._sources.faults import Faults

Item = np.ndarray | tuple[np.ndarray, np.ndarray]
Headers = tuple[Header, Header | None]  # of hr, and of lr if the item is a pair

UNREADABLE = "These cannot be read:"
_OWN_PARTNERS = (
    "In these pairs, HR and LR are one and the same file. Give each side a folder of its own, or give a list file with "
    "`hr.png, lr.png` on each line. To make LR from HR, leave `lr` out:"
)
_SLOW_SURVEY = 50_000
# Counting must not hold up training. These many items are looked at, and these many decoded.
_MOST_COUNTED, _MOST_DECODED = 1000, 16

_log = logging.getLogger("srdata")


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
        for place, headers in enumerate(self.distinct):
            try:
                accept(*headers)
            except ValueError as error:
                reasons[place] = str(error)
        for index in np.flatnonzero(np.isin(self.which, list(reasons))):
            yield int(index), reasons[self.which[index]]


class Source(Sequence[Item]):
    """A sequence of images, or of (hr, lr) pairs. It can be pickled, and shared by threads and forked workers.

    A kind of source defines `__len__`, `_name`, `_facts` and `_pictures`, which are given only valid, positive indices.
    The last two give one value for an image, and two for a pair.
    """

    def __init__(self, label: object, told: Told | None = None) -> None:
        self._label, self._told = str(label), told or Told()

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
        hr, *lr = pictures_of(self, index)
        return (hr.pixels, lr[0].pixels) if lr else hr.pixels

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

    def _survey(self) -> Survey:
        if len(self) >= _SLOW_SURVEY:
            _log.info("Reading the headers of %s items in %s.", f"{len(self):,}", self._label)
        return survey_items(self, range(len(self)))

    def _position(self, index: int) -> int:
        index, count = operator.index(index), len(self)
        if not -count <= index < count:
            raise IndexError(f"index is {index}, but {self._label} has {count:,} items.")
        return index % count


class Selection(Source):
    """Some items of another source, in any order."""

    def __init__(self, source: Source, indices: range | np.ndarray) -> None:
        super().__init__(source._label, source._told)
        self._source = source
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def _name(self, index: int) -> str:
        return self._source._name(int(self._indices[index]))

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return self._source._facts(int(self._indices[index]), page)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return self._source._pictures(int(self._indices[index]), page)


def label_of(source: Source) -> str:
    """What messages call a source."""
    return source._label


def facts_of(source: Source, index: int) -> tuple[Facts, ...]:
    return source._facts(source._position(index))


def pictures_of(source: Source, index: int) -> tuple[Picture, ...]:
    """An item's images with their facts. The user is told of what reading them has lost."""
    pictures = source._pictures(index := source._position(index))
    for picture in pictures:
        for notice in picture.facts.notices:
            tell(source, index, notice)
    return pictures


def headers_in(facts: Sequence[Facts]) -> Headers:
    return facts[0].header, facts[1].header if len(facts) > 1 else None


def survey(source: Source) -> Survey:
    """Read every header of a source, going on past those that fail."""
    return source._survey()


def survey_items(source: Source, indices: Sequence[int]) -> Survey:
    places: dict[Headers, int] = {}
    found = Survey([], np.full(len(indices), -1, np.int32), Faults(), Tally(), [], [])
    for turn, index in enumerate(indices):
        try:
            facts = source._facts(index)
        except (ValueError, OSError) as error:
            found.faults.add(UNREADABLE, [str(error)])
            continue
        found.which[turn] = places.setdefault(headers_in(facts), len(places))
        if len(facts) == 2 and facts[0].identity is not None and facts[0].identity == facts[1].identity:
            found.faults.add(_OWN_PARTNERS, [source._name(index)])
        for notice in {notice.what: notice for each in facts for notice in each.notices}.values():
            found.notices.add(notice, source._name(index))
        if any(each.may_change_on_white for each in facts):
            found.on_white.append(index)
        if facts[0].bands and facts[0].bands.alpha:
            found.with_alpha.append(index)
    return found._replace(distinct=list(places))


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
    found = found or survey_items(source, _spread(range(len(source)), _MOST_COUNTED))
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
