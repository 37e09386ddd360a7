"""Who makes a torch loader's batches: threads, or a DataLoader's processes."""

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from srdata._base import checks
from srdata._base.rng import fresh_key
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.batcher import Batcher
from srdata._feeding.delivery import Allocate
from srdata._feeding.sampler import Keys, Sampler
from srdata._feeding.workers import check_workers, made_ahead, workers_for
from srdata.torch._handover import Inbox, Outbox
from srdata.transforms import Apply, Transform

Work = Callable[[Keys, Allocate], Any]  # it and its result can be pickled


class Workers:
    """Unless `num_workers` asks for them, no processes start: they need a main guard, and code that can be pickled."""

    def __init__(self, batcher: Batcher, num_workers: int | None, prefetch_factor: int, context: Any) -> None:
        self.asked = check_workers(num_workers)
        self._prefetch_factor = checks.integer("prefetch_factor", prefetch_factor, 1)
        self._context = context
        has_users_code = batcher.has_users_dataset or any(_is_users(each.transforms) for each in batcher.pipelines)
        self.are_processes = self.asked != 0 and (context is not None or (has_users_code and self.asked is not None))
        if self.are_processes:
            batcher.share_with_processes()
        elif self.asked is None:
            batcher.read_users_datasets_in_turn()

    def results(
        self,
        work: Work,
        adopt: Callable[[Any, Allocate], Any],
        pinned: Allocate | None,
        sampler: Sampler,
        steps: Iterable[int],
    ) -> Iterator[Any]:
        """`adopt(work(keys))` for each step. Only `work` runs in another process.

        The workers start with the first result, and end when the iterator is exhausted or dropped.
        """
        count = workers_for(self.asked)
        allocate = pinned or BatchMemory(count + 1)
        if self.are_processes:
            inbox = Inbox()
            messages = self._from_processes(work, map(sampler.keys, steps), count)
            return (adopt(inbox.open(message, pinned), allocate) for message in messages)

        def make(step: int) -> Any:
            return adopt(work(sampler.keys(step), allocate), allocate)

        return made_ahead(make, steps, count, self._prefetch_factor)

    def _from_processes(self, work: Work, batches: Iterable[Keys], count: int) -> Iterator[Any]:
        messages = DataLoader(
            _Indexed(work),
            batch_size=None,
            sampler=batches,
            collate_fn=Outbox(),
            num_workers=count,
            worker_init_fn=_collect_garbage_rarely,
            prefetch_factor=self._prefetch_factor,
            multiprocessing_context=self._context,
            # Drawing the workers' seeds from torch's global stream would set a resumed run apart from an unbroken one.
            generator=torch.Generator().manual_seed(fresh_key()),
        )
        with torch.device("cpu"):  # the DataLoader makes the workers' seed on the default device
            return iter(messages)


def _is_users(value: object) -> bool:
    """Whether some transform within it runs Python that is not srdata's, and so may hold the GIL."""
    if isinstance(value, (tuple, list)):
        return any(map(_is_users, value))
    if not isinstance(value, Transform):
        return False
    is_built_in = type(value).__module__.startswith(("srdata.transforms", "srdata.recipes"))
    return isinstance(value, Apply) or not is_built_in or _is_users(list(vars(value).values()))


def _collect_garbage_rarely(_: int) -> None:
    # A batch's plans are thousands of objects without cycles. They would set off scan after scan of all that the
    # worker inherited, and each scan copies pages that a fork shares.
    gc.freeze()
    gc.set_threshold(50_000)


class _Indexed(Dataset[Any]):
    def __init__(self, work: Work) -> None:
        self._work = work
        self._allocate = BatchMemory()

    def __getitem__(self, keys: Keys) -> Any:
        return self._work(keys, self._allocate)
