"""The threads that make batches ahead of the training."""

import atexit
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

from srdata._base import checks
from srdata._base.machine import usable_cores
from srdata._feeding.ranks import local_ranks

Result = TypeVar("Result")

_MOST_BY_DEFAULT = 32  # each holds batches and decoded pictures, and more would only queue for the GIL
_PATIENCE = 60  # seconds that a fork or an exit waits for a batch


def check_workers(num_workers: int | None) -> int | None:
    return None if num_workers is None else checks.integer("num_workers", num_workers, 0)


def workers_for(num_workers: int | None) -> int:
    """By default, one for each core that this rank may use. Ask when a pass begins: ranks may start until then."""
    return min(usable_cores(local_ranks()), _MOST_BY_DEFAULT) if num_workers is None else num_workers


def made_ahead(make: Callable[[int], Result], steps: Iterable[int], threads: int, each: int) -> Iterator[Result]:
    """The batches of these steps, in order, with `each` under way for every thread. With no thread, none is ahead."""
    return _on_threads(make, iter(steps), threads, threads * each) if threads else map(make, steps)


def _on_threads(make: Callable[[int], Result], steps: Iterator[int], threads: int, ahead: int) -> Iterator[Result]:
    """With bare queues. The futures of `in_threads` would take the training thread longer than all else does."""
    crew = _Crew(make)
    outboxes = deque(map(crew.ask, itertools.islice(steps, ahead)))
    try:
        crew.start(min(threads, len(outboxes)))
        while outboxes:
            if crew.is_dismissed:
                raise RuntimeError("Python is exiting, so the loader's threads have ended. Give num_workers=0.")
            batch, error = outboxes.popleft().get()
            if error is not None:
                raise error
            outboxes.extend(map(crew.ask, itertools.islice(steps, 1)))
            yield batch
    finally:
        crew.dismiss()  # with no wait: the garbage collector may run this on one of the crew's own threads


class _Crew:
    def __init__(self, make: Callable[[int], Any]) -> None:
        self._make = make
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self.is_dismissed = False

    def ask(self, step: int) -> "SimpleQueue[Any]":
        """A queue that will get the step's batch, or its error."""
        outbox: SimpleQueue[Any] = SimpleQueue()
        self._tasks.put((step, outbox))
        return outbox

    def start(self, threads: int) -> None:
        for _ in range(threads):
            at_work = threading.RLock()
            thread = threading.Thread(target=self._serve, args=(at_work,), name="srdata", daemon=True)
            with _joining:
                _threads[thread] = self.dismiss, at_work
                thread.start()

    def dismiss(self) -> None:
        self.is_dismissed = True
        self._tasks.put(None)

    def _serve(self, at_work: "threading.RLock") -> None:
        for step, outbox in iter(self._tasks.get, None):
            if self.is_dismissed:
                break
            with at_work:
                try:
                    outbox.put((self._make(step), None))
                except BaseException as error:
                    outbox.put((None, error))
        self._tasks.put(None)  # for the next thread


# Each thread, with the call that ends it, and a lock that it holds while it makes a batch.
_threads: "weakref.WeakKeyDictionary[threading.Thread, tuple[Callable[[], None], threading.RLock]]"
_threads = weakref.WeakKeyDictionary()
_paused: "list[threading.RLock]" = []
_joining = threading.RLock()


@atexit.register
def _end_threads() -> None:
    """Python would stop them in the middle of a library's code, and torch then aborts the process."""
    running = list(_threads.items())
    for _, (dismiss, _) in running:
        dismiss()
    for thread, _ in running:
        thread.join(_PATIENCE)


def _pause() -> None:
    """A fork, as for another DataLoader's workers, waits until no batch is being made.

    A child that inherited a held lock, such as the compiler's, would wait for it for ever.
    """
    _joining.acquire()
    _paused.extend(lock for _, lock in list(_threads.values()) if lock.acquire(timeout=_PATIENCE))


def _go_on() -> None:
    while _paused:
        _paused.pop().release()
    _joining.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_go_on, after_in_child=_go_on)
