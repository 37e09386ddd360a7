"""What all sources have in common."""

import abc
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from srdata._base.errors import ImageError
from srdata._io.faults import Faults
from srdata._io.images import Header

Item = np.ndarray | tuple[np.ndarray, np.ndarray]
Headers = tuple[Header, Header | None]  # of hr, and of lr if the item is a pair

UNREADABLE = "These cannot be read:"
_SLOW_SURVEY = 50_000

_log = logging.getLogger("srdata")


class Survey(NamedTuple):
    """The headers of a whole source."""

    distinct: list[Headers]
    which: np.ndarray  # for each item, its place in `distinct`; -1 if it cannot be read
    errors: list[str]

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

    A kind of source defines `__len__`, `_item`, `_name` and `_headers`, which are given only valid, positive indices.
    """

    _label = "The source"

    @abc.abstractmethod
    def _item(self, index: int) -> Item: ...

    @abc.abstractmethod
    def _name(self, index: int) -> str: ...

    @abc.abstractmethod
    def _headers(self, index: int) -> Headers: ...

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> "Source": ...

    def __getitem__(self, index: Any) -> "Item | Source":
        if isinstance(index, slice):
            return Selection(self, range(len(self))[index])
        return self._item(self._position(index))

    def __iter__(self) -> Iterator[Item]:
        # Sequence's own would take an IndexError from inside an item for the end.
        return map(self._item, range(len(self)))

    def __repr__(self) -> str:
        return f"<srdata source of {len(self):,} items: {self._label}>"

    def name(self, index: int) -> str:
        """The name of an item within its source: for a pair, that of its HR image."""
        return self._name(self._position(index))

    def headers(self, index: int) -> Headers:
        """The shape and dtype of an item's HR image, and of its LR image or None, without decoding them."""
        return self._headers(self._position(index))

    def _survey(self) -> Survey:
        if len(self) >= _SLOW_SURVEY:
            _log.info("Reading the headers of %s items in %s.", f"{len(self):,}", self._label)
        places: dict[Headers, int] = {}
        which, errors = np.full(len(self), -1, np.int32), []
        for index in range(len(self)):
            try:
                which[index] = places.setdefault(self._headers(index), len(places))
            except (ValueError, OSError) as error:
                errors.append(str(error))
        return Survey(list(places), which, errors)

    def _position(self, index: int) -> int:
        index, count = operator.index(index), len(self)
        if not -count <= index < count:
            raise IndexError(f"index is {index}, but {self._label} has {count:,} items.")
        return index % count


class Selection(Source):
    """Some items of another source, in any order."""

    def __init__(self, source: Source, indices: range | np.ndarray) -> None:
        self._label = label_of(source)
        self._source = source
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def _item(self, index: int) -> Item:
        return self._source[self._indices[index]]

    def _name(self, index: int) -> str:
        return self._source.name(self._indices[index])

    def _headers(self, index: int) -> Headers:
        return self._source.headers(self._indices[index])


def label_of(source: Source) -> str:
    """What messages call a source."""
    return source._label


def survey(source: Source) -> Survey:
    """Read every header of a source, going on past those that fail."""
    return source._survey()


def check_source(source: Source, accept: Callable[[Header, Header | None], object]) -> None:
    """Name, in one ImageError, every item that cannot be read or that `accept` refuses. No pixel is decoded.

    `accept(hr, lr)` is called once for each distinct pair of headers, and raises ValueError to refuse it.
    """
    found, faults = survey(source), Faults()
    faults.add(UNREADABLE, found.errors)
    for index, reason in found.refusals(accept):
        faults.add(reason, [source.name(index)])
    if faults:
        raise ImageError(faults.report(label_of(source)))


def headers_of(item: Item) -> Headers:
    if isinstance(item, tuple):
        return Header(item[0].shape, item[0].dtype), Header(item[1].shape, item[1].dtype)
    return Header(item.shape, item.dtype), None
