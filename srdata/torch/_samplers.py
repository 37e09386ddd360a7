"""The samplers through which trainers name the epoch, and skip batches."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch.utils.data import BatchSampler, DistributedSampler

from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import Batch
from srdata._feeding.lightning import EpochStart
from srdata._feeding.sampler import Key
from srdata.torch import _accelerate


class KeySampler(DistributedSampler[Any]):
    """`PairDataset.sampler` gives this. It yields this rank's `(epoch, index)` keys, and no trainer shards it again."""

    def __init__(self, _cursor: Cursor, dataset: Any) -> None:
        self._cursor = _cursor
        self.dataset = dataset

    def __len__(self) -> int:
        return self._cursor.sampler().samples_per_epoch

    def __iter__(self) -> Iterator[Any]:
        return _Keys(self._cursor)

    def set_epoch(self, epoch: int) -> None:
        """For trainers. If they count from 0 while the loader has been resumed further on, it keeps its place."""
        if _accelerate.is_iterating_over(self.dataset) and self._cursor.sampler().world_size > 1:
            raise ValueError(
                "accelerate shards a DataLoader itself, and this sampler has already done so. Give the sampler "
                "rank=0, world_size=1; or prepare a srdata.torch.loader."
            )
        start = EpochStart.find(self._cursor)
        if start is None:
            self._cursor.set_epoch(epoch, by_trainer=True)
        elif self._cursor.began_blindly and (progress := start.resumed_progress()):
            self._cursor.join(progress)
            start.start_again()


class _Keys(Iterator[Key]):
    """One pass. Its state is what torchdata's StatefulDataLoader saves."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._steps: range | None = None  # that are left
        self._batch: list[Key] = []

    def __next__(self) -> Key:
        if not self._batch:
            if self._steps is None:
                self._steps = self._cursor.begin()
            if not self._steps:
                raise StopIteration
            step, self._steps, sampler = self._steps[0], self._steps[1:], self._cursor.sampler()
            self._cursor.handed_out(step, sampler)
            self._batch = sampler.keys(step).each()
        return self._batch.pop(0)

    def state_dict(self) -> dict[str, Any]:
        return {"loader": self._cursor.state_dict(), "ended": self._steps is not None and not self._steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._cursor.load_state_dict(state["loader"])
        self._steps = range(0) if state["ended"] else None
        self._batch = []


class StepRequest(list[Key]):
    """A step's keys, with a call that gives its batch from the loader's own workers."""

    take: Callable[[], Batch]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # another process makes the batch itself


class StepSampler(BatchSampler):
    """The steps of the next epoch, from its start, for a DataLoader that is built from a loader's parts."""

    cursor: Cursor
    batches_at: Callable[[range], Iterator[Batch]]

    @property
    def even_batches(self) -> bool | None:
        """The loader's `even`, which accelerate's `join_uneven_inputs` sets for a while."""
        return self.cursor.even

    @even_batches.setter
    def even_batches(self, even: bool | None) -> None:
        self.cursor.even = even

    def __len__(self) -> int:
        return self.cursor.sampler().batches_per_epoch

    def __iter__(self) -> Iterator[Any]:
        end = self.cursor.begin().stop
        sampler = self.cursor.sampler()
        running: dict[int, Iterator[Batch]] = {}  # under the step that it gives next

        def take(step: int) -> Batch:
            if running and step not in running:
                raise ValueError(
                    "Something takes only some of this loader's steps, as if to shard it. It shards itself: iterate "
                    "over it directly, or give the trainer a DataLoader over srdata.torch.PairDataset."
                )
            running[step + 1] = running.pop(step) if running else self.batches_at(range(step, end))
            return next(running[step + 1])

        for step in range(end - sampler.batches_per_epoch, end):
            request = StepRequest(sampler.keys(step).each())
            request.take = functools.partial(take, step)
            yield request
        self.cursor.handed_out(end - 1, sampler)  # also if every step was skipped, or made elsewhere
