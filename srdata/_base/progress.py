"""Saying how far a long wait has come, on standard error."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, TypeVar

from srdata._base.wording import printable

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
Report = Callable[[int, int | None], None]

QUIET_SECONDS = 3.0
_LOG_SECONDS = 30.0  # between lines, where they cannot overwrite each other


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Report]:
    """Yield `report(done, total)`. Bars that are open at one time stand below each other."""
    display, lock = _display(os.getpid())
    with lock:
        task = display.add_task(printable(label), total=None)
        display.start()
    logged = time.monotonic()
    has_begun = False

    def report(done: int, total: int | None) -> None:
        nonlocal logged, has_begun
        has_begun = True
        display.update(task, completed=done, total=total)
        if time.monotonic() - logged >= _LOG_SECONDS and not display.console.is_interactive:
            logged = time.monotonic()
            display.console.print(display)

    try:
        yield report
    finally:
        with lock:
            display.update(task, visible=has_begun)
            if len(display.tasks) == 1:
                display.stop()
            display.remove_task(task)


def shown_progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """The items. Once they have taken a few seconds, a bar counts them."""
    total = len(items) if total is None and isinstance(items, Sized) else total
    due = time.monotonic() + QUIET_SECONDS
    report = None
    with contextlib.ExitStack() as shown:
        for done, item in enumerate(items, 1):
            yield item
            if report is None and time.monotonic() >= due:
                report = shown.enter_context(progress_bar(what))
            if report:
                report(done, total)


@functools.cache
def _display(process: int) -> tuple["Progress", threading.Lock]:
    """One for each process, since a forked worker lacks the thread that draws its parent's."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    # What a program prints for a pipe must not be drawn in with the bars.
    return progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False), threading.Lock()
