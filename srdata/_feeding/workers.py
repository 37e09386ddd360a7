"""The threads that make batches ahead of the training."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from srdata._base import checks
from srdata._base.machine import usable_cores
from srdata._base.threads import in_threads
from srdata._feeding.ranks import local_ranks

Result = TypeVar("Result")

_MOST_BY_DEFAULT = 32  # each holds batches and decoded pictures, and more would only queue for the GIL
_FORK_PATIENCE = 60  # seconds


def check_workers(num_workers: int | None) -> int | None:
    return None if num_workers is None else checks.integer("num_workers", num_workers, 0)


def workers_for(num_workers: int | None) -> int:
    """By default, one for each core that this rank may use. Ask when a pass begins: ranks may start until then."""
    return min(usable_cores(local_ranks()), _MOST_BY_DEFAULT) if num_workers is None else num_workers


def made_ahead(make: Callable[[int], Result], steps: Iterable[int], threads: int, each: int) -> Iterator[Result]:
    """The batches of these steps, in order, with `each` under way for every thread. With no thread, none is ahead."""
    if threads == 0:
        return map(make, steps)
    return in_threads(partial(_between_forks, make), steps, threads, ahead=threads * each + 1)  # with the one in use


# A process that is forked while a thread holds a lock, such as the compiler's, would wait for that lock for ever. So a
# fork, as for the workers of some other DataLoader, waits until no batch is being made.
_own = threading.local()
_working: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_joining = threading.RLock()


def _between_forks(make: Callable[[int], Result], step: int) -> Result:
    if not hasattr(_own, "lock"):
        with _joining:
            _own.lock = threading.RLock()
            _working.add(_own.lock)
    with _own.lock:
        return make(step)


def _pause() -> None:
    _joining.acquire()
    _own.paused = [lock for lock in _working if lock.acquire(timeout=_FORK_PATIENCE)]


def _go_on() -> None:
    for lock in vars(_own).pop("paused"):
        lock.release()
    _joining.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_go_on, after_in_child=_go_on)
