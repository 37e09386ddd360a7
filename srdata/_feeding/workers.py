"""The threads that make batches ahead of the training."""

import atexit
import itertools
import os
import threading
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
    tasks: SimpleQueue[Any] = SimpleQueue()
    outboxes: deque[SimpleQueue[Any]] = deque()
    dropped = threading.Event()

    def ask(count: int) -> None:
        for step in itertools.islice(steps, count):
            outboxes.append(SimpleQueue())
            tasks.put((step, outboxes[-1]))

    try:
        ask(ahead)
        for _ in range(min(threads, len(outboxes))):
            threading.Thread(target=_serve, args=(make, tasks, dropped), name="srdata", daemon=True).start()
        while outboxes:
            batch, error = outboxes.popleft().get()
            if error is not None:
                raise error
            ask(1)
            yield batch
    finally:
        dropped.set()
        tasks.put(None)


def _serve(make: Callable[[int], Any], tasks: "SimpleQueue[Any]", dropped: threading.Event) -> None:
    at_work = threading.RLock()
    with _joining:
        _at_work.add(at_work)
    for step, outbox in iter(tasks.get, None):
        if dropped.is_set():
            break
        with at_work:
            try:
                if _exiting.is_set():
                    raise RuntimeError("Python is exiting, so threads make no more batches. Give num_workers=0.")
                outbox.put((make(step), None))
            except BaseException as error:
                outbox.put((None, error))
    tasks.put(None)  # for the next thread
    with _joining:
        _at_work.remove(at_work)


# A process that is forked while a thread holds a lock, such as the compiler's, would wait for that lock for ever. So a
# fork, as for the workers of some other DataLoader, waits until no batch is being made. So does the end of Python,
# which would stop a thread in the middle of a library's code.
_at_work: "set[threading.RLock]" = set()
_paused: "list[threading.RLock]" = []
_joining = threading.RLock()
_exiting = threading.Event()


def _pause() -> None:
    _joining.acquire()
    _paused.extend(lock for lock in list(_at_work) if lock.acquire(timeout=_PATIENCE))


def _go_on() -> None:
    while _paused:
        _paused.pop().release()
    _joining.release()


@atexit.register
def _finish() -> None:
    _exiting.set()
    _pause()
    _go_on()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_go_on, after_in_child=_go_on)
