"""Running jobs, with only a few waiting at any time."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from srdata._base.threads import usable_cores
from srdata._generate.jobs import Run, SourceJob
from srdata._generate.report import Report


def run_on_threads(work: Run, jobs: Iterator[SourceJob], workers: int | None, done: Callable[[Report], None]) -> None:
    """Kernels, codecs and hashes release the GIL. Unlike processes, threads need no main guard and pickle nothing."""
    threads = workers or usable_cores()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="srdata")
    try:
        for _, future in as_they_end(jobs, lambda job: pool.submit(work.do, job), lambda: 2 * threads):
            done(future.result())
    finally:
        pool.shutdown(cancel_futures=True)  # waits for those that have begun, while the share is still held


def as_they_end(
    jobs: Iterator[SourceJob], submit: Callable[[SourceJob], "Future[Report]"], capacity: Callable[[], int]
) -> Iterator[tuple[SourceJob, "Future[Report]"]]:
    pending: dict[Future[Report], SourceJob] = {}
    while True:
        pending.update((submit(job), job) for job in itertools.islice(jobs, max(0, capacity() - len(pending))))
        if not pending:
            return
        # Without a timeout, Windows would not deliver Ctrl-C.
        for future in wait(pending, timeout=1, return_when=FIRST_COMPLETED).done:
            yield pending.pop(future), future
