"""Running a function over batches of keys, in order, in a DataLoader's processes."""

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from srdata._base import checks
from srdata._base.rng import fresh_key
from srdata._feeding.sampler import Key
from srdata.torch._handover import Inbox, Outbox

Work = Callable[[list[Key]], Any]  # it and its result can be pickled


class Workers:
    def __init__(self, count: int, prefetch_factor: int, multiprocessing_context: Any) -> None:
        self._count = checks.integer("num_workers", count, 0)
        self._prefetch_factor = checks.integer("prefetch_factor", prefetch_factor, 1)
        self._context = multiprocessing_context

    @property
    def options(self) -> dict[str, Any]:
        """As a DataLoader shows them to trainers."""
        return {"num_workers": self._count, "persistent_workers": self._count > 0}

    def results(self, work: Work, batches: Iterable[list[Key]]) -> Iterator[Any]:
        """`work(keys)` for each batch. The arrays in a result last only until the next one is asked for.

        The processes start with the first result, and end when the iterator is exhausted or dropped.
        """
        if self._count == 0:
            yield from map(work, batches)
            return
        parcels = DataLoader(
            _Indexed(work),
            batch_size=None,
            sampler=batches,
            collate_fn=Outbox(),
            num_workers=self._count,
            worker_init_fn=_collect_garbage_rarely,
            prefetch_factor=self._prefetch_factor,
            multiprocessing_context=self._context,
            # Drawing the workers' seeds from torch's global stream would set a resumed run apart from an unbroken one.
            generator=torch.Generator().manual_seed(fresh_key()),
        )
        inbox = Inbox()
        with torch.device("cpu"):  # the DataLoader makes the workers' seed on the default device
            arriving = iter(parcels)
        for parcel in arriving:
            with inbox.opened(parcel) as result:
                yield result


def _collect_garbage_rarely(_: int) -> None:
    # A batch's plans are thousands of objects without cycles. They would set off scan after scan of all that the
    # worker inherited, and each scan copies pages that a fork shares.
    gc.freeze()
    gc.set_threshold(50_000)


class _Indexed(Dataset[Any]):
    def __init__(self, work: Work) -> None:
        self._work = work

    def __getitem__(self, keys: list[Key]) -> Any:
        return self._work(keys)
