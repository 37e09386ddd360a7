"""Warnings of what srdata leaves out, replaces or reinterprets: once, with a count, an example and a remedy."""

import logging
import mmap
import os
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

from srdata._base.rng import text_key
from srdata._base.wording import counted, printable

_log = logging.getLogger("srdata")
# The keys of recent notices, in memory that forked workers share. One that is overwritten may be given again.
_GIVEN = memoryview(mmap.mmap(-1, 2**15)).cast("q")


class Notice(NamedTuple):
    """Something that happens to an item without the user having asked for it."""

    what: str  # worded to precede a count, as in "Only the first page is read of"
    remedy: str  # names the option that ends it
    detail: str = ""  # about this one item
    noun: str = "image"

    def warn(self, count: int, where: object = None, example: str = "", bound: str = "") -> None:
        """`bound` is "at least" where not every item was looked at."""
        amount = f"{bound} {counted(count, self.noun)}".lstrip() + (f" in {where}" if where else "")
        instance = (f", such as {example}" if example else "") + (f" ({self.detail})" if self.detail else "")
        _log.warning("%s", printable(f"{self.what} {amount}{instance}. {self.remedy}"))


Tell = Callable[[Notice], None]


class NoticeCounts:
    """For each kind of notice, how many items it is about, and the first of them by name."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[int, str, Notice]] = {}

    def add(self, notice: Notice, example: str, count: int = 1) -> None:
        earlier, *_ = first = self._kinds.get(notice.what, (0, example, notice))
        self._kinds[notice.what] = earlier + count, *min(first[1:], (example, notice))

    def update(self, other: "NoticeCounts") -> None:
        for count, example, notice in other._kinds.values():
            self.add(notice, example, count)

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def count(self, notice: Notice) -> int:
        return self._kinds.get(notice.what, (0,))[0]

    def warn(self, where: object, is_new: Callable[[Notice], bool] = lambda _: True) -> None:
        for count, example, notice in self._kinds.values():
            if is_new(notice):
                notice.warn(count, where, example)


class WarnOnce:
    """The kinds of notice that one source or pipeline has given, here or in a forked worker.

    A spawned worker knows of those that were given before it started.
    """

    def __init__(self, seen: Iterable[str] = ()) -> None:
        self._name = os.urandom(8).hex()
        self._seen = set(seen)

    def is_new(self, notice: Notice, about: str = "") -> bool:
        """True once for each kind, and for each thing that it is `about`."""
        if (kind := notice.what + about) in self._seen:
            return False
        self._seen.add(kind)
        key = text_key(self._name + kind)
        slot = key % len(_GIVEN)
        earlier = _GIVEN[slot]
        _GIVEN[slot] = key
        return earlier != key

    def was_given(self, notice: Notice) -> bool:
        return notice.what in self._seen

    def __call__(self, notice: Notice) -> None:
        """Tell of an image that has no name."""
        if self.is_new(notice):
            notice.warn(1, bound="at least")

    def __reduce__(self) -> tuple[type["WarnOnce"], tuple[list[str]]]:
        # Any other copy starts afresh, so that equal pipelines have equal pickles, by which datasets key their caches.
        spawning = (context := sys.modules.get("multiprocessing.context")) and context.get_spawning_popen()
        return WarnOnce, (list(self._seen) if spawning else [],)
