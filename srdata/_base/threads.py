"""Working through a dataset in parallel. Codecs and kernels release the GIL, so threads do."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from srdata._base import checks
from srdata._base.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # called with the items done, and their total

_MOST_BY_DEFAULT = 8  # each holds decoded images and their working copies


def worker_count(workers: int | None = None) -> int:
    if workers is None:
        return min(usable_cores(), _MOST_BY_DEFAULT)
    return checks.integer("workers", workers, 1)


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, *, ordered: bool = True, waits: bool = False
) -> Generator[Result, None, None]:
    """Results in order, or as they come. Only a few are asked for ahead, so memory stays flat and a stop is prompt.

    With `waits`, closing the generator waits for the work that has begun.
    """
    pool = ThreadPoolExecutor(workers)
    try:
        submitted = (pool.submit(work, item) for item in items)
        pending = deque(itertools.islice(submitted, 2 * workers))
        while pending:
            if not ordered:
                pending.rotate(-pending.index(next(as_completed(pending))))
            yield pending.popleft().result()
            pending.extend(itertools.islice(submitted, 1))
    finally:
        # The garbage collector may run this on one of the pool's own threads, which could not wait for itself.
        pool.shutdown(wait=waits, cancel_futures=True)
