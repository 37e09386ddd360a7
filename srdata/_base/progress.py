"""Saying how far a long wait has come."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from srdata._base.wording import printable

Item = TypeVar("Item")

QUIET_SECONDS = 3.0
_LOG_SECONDS = 30.0  # between lines, where they cannot overwrite each other


def shown_progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """The items. Once they have taken a few seconds, their count is shown on standard error."""
    total = len(items) if total is None and isinstance(items, Sized) else total
    due, is_shown = time.monotonic() + QUIET_SECONDS, False
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    for done, item in enumerate(items):
        if time.monotonic() >= due:
            due, is_shown = time.monotonic() + (0.2 if is_terminal else _LOG_SECONDS), True
            print(f"{printable(what)}: {done:,} of {total:,}", end="\r" if is_terminal else "\n", file=sys.stderr)
        yield item
    if is_shown:
        print(f"{printable(what)}: {total:,} of {total:,}", file=sys.stderr)
