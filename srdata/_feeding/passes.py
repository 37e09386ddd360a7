"""Passes over a source, epoch after epoch."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from srdata._feeding import lightning
from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import Batch
from srdata._feeding.sampler import Sampler

# Gives the batches of some steps. It may work ahead, and ends its workers when it is dropped.
Make = Callable[[Sampler, Iterable[int]], Iterator[Batch]]


class Batches:
    """`batches` returns this. Each pass over it is the next epoch, and its length is the batches in one."""

    def __init__(self, cursor: Cursor, make: Make, *, persistent: bool) -> None:
        self._cursor = cursor
        self._make = make
        self._persistent = persistent
        # What the last pass has left at work, under its order, its next step and its process: a fork has no threads.
        self._running: dict[tuple[Sampler, int, int], Iterator[Batch]] = {}

    def __len__(self) -> int:
        return self._cursor.sampler().batches_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        yield from self.batches_at(self._cursor.begin())

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A run resumed within it keeps its place. Without this, epochs count up."""
        self._cursor.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the count of batches handed out, and the settings of their order. All ranks return the same."""
        return self._cursor.state_dict(repeats_last=lightning.is_saving_within_a_step())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on after the last batch that was handed out when the state was taken."""
        self._cursor.load_state_dict(state)
        self._running = {}  # the state may have another order

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_running": {}}

    def batches_at(self, steps: range) -> Iterator[Batch]:
        sampler = self._cursor.sampler()
        batches = self._running.get((sampler, steps.start, os.getpid()))
        self._running = {}
        if batches is None:
            # Persistent workers run on into the next epoch, so that it starts with no wait.
            ahead = itertools.count(steps.start) if self._persistent else steps
            batches = self._make(sampler, filter(sampler.has_batch, ahead))
        for step in steps:
            batch = next(batches)
            self._cursor.handed_out(step, sampler)
            if step == steps[-1] and self._persistent:
                following = (step // sampler.steps_per_epoch + 1) * sampler.steps_per_epoch
                self._running = {(sampler, following, os.getpid()): batches}
            yield batch
