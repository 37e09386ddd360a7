"""`srdata.torch.loader`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from srdata._base import checks
from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import Batch, check_dtype
from srdata._feeding.feed import Feed
from srdata._feeding.passes import Passes
from srdata._feeding.sampler import Key
from srdata._feeding.samples import Sample, channels_first
from srdata._feeding.staging import stage_keys
from srdata._gpu.dispatch import prefers_cpu_kernels
from srdata._pipeline.pipeline import Pipeline
from srdata.torch import _accelerate
from srdata.torch._feeder import Feeder
from srdata.torch._samplers import KeySampler, Request, StepSampler
from srdata.torch._tensors import first_row, to_batch
from srdata.torch._workers import Work, Workers


def loader(
    source: Any,
    pipeline: Pipeline | None = None,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    even: bool | None = None,
    fields: Sequence[str] | None = None,
    kernel_size: int = 21,
    patches: int = 1,
    skip_flat: float | None = None,
    small: str = "error",
    value_range: tuple[float, float] | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str | int | None = None,
    check: bool = True,
    num_workers: int = 0,
    persistent_workers: bool = True,
    prefetch_factor: int = 2,
    multiprocessing_context: Any = None,
) -> "Loader":
    """A DataLoader of dicts with `hr` and `lr`, as NCHW tensors, and `index`. Each pass is the next epoch.

    It needs no hook under Lightning, accelerate or DDP. The order, the bytes, the methods and the other options are
    those of `srdata.batches`.

    Args:
        device: where to degrade and deliver the images. Workers then only draw plans and cut windows.
        num_workers, persistent_workers, prefetch_factor, multiprocessing_context: as for a DataLoader.
    """
    feed = Feed(
        source, pipeline, check_dtype(dtype, "torch", value_range), fields, kernel_size, patches, skip_flat, small
    )
    cursor = Cursor(feed.sampler(batch_size, shuffle, repeats, drop_last, epoch), rank, world_size, even, start_step)
    workers = Workers(num_workers, prefetch_factor, multiprocessing_context)
    feed.check(check, batch_size)
    work: Work
    finish: Callable[[Any], Batch]
    if device is None or prefers_cpu_kernels(device):
        # The parent makes the floats, so that only a quarter of their bytes pass between processes.
        work, finish = partial(_make_planes, feed), partial(to_batch, delivery=feed.delivery)
    else:
        work, finish = (
            partial(stage_keys, feed),
            Feeder(device, feed.delivery, with_lr_up="lr_up" in (feed.fields.names if feed.fields else ())),
        )
    return Loader(_Steps(cursor, workers, work, finish, checks.flag("persistent_workers", persistent_workers)))


def _make_planes(feed: Feed, keys: list[Key]) -> list[Sample]:
    return [channels_first(sample) for sample in feed.samples(keys)]


class _Steps(Dataset[Batch]):
    """A loader's `dataset`. It holds all of the loader's state, since trainers build new loaders around it.

    A worker runs `work(keys)`, and this process runs `finish` on the result, which must copy the arrays it keeps.
    """

    def __init__(
        self, cursor: Cursor, workers: Workers, work: Work, finish: Callable[[Any], Batch], persistent: bool
    ) -> None:
        self.cursor, self.workers, self._work, self._finish = cursor, workers, work, finish
        self.passes = Passes(cursor, partial(_finished, workers, work, finish), persistent=persistent)

    def __len__(self) -> int:
        return self.cursor.sampler().total

    def __getitem__(self, index: int) -> Batch:
        if not 0 <= checks.integer("index", index) < len(self):
            raise IndexError(f"index is {index}, but an epoch has {len(self):,} samples.")
        batch = self.__getitems__([Key(self.cursor.sampler().epoch or 0, int(index))])
        return first_row(batch)

    def __getitems__(self, keys: list[Key]) -> Batch:
        if isinstance(keys, Request):
            return keys.take()
        if not all(isinstance(key, Key) for key in keys) or (get_worker_info() and isinstance(self._finish, Feeder)):
            raise ValueError(
                "A DataLoader was built anew from this loader's dataset, with a sampler or workers of its own. Give it "
                "a srdata.torch.PairDataset instead; under accelerate, call prepare before skip_first_batches."
            )
        return self._finish(self._work(keys))

    def batches_at(self, steps: range) -> Iterator[Batch]:
        batches = self.passes.batches_at(steps)
        if self.cursor.trainers_place is None:
            return batches
        return _accelerate.PreparedPass(self.cursor.sampler()).deliver(batches, len(steps))


def _finished(
    workers: Workers, work: Work, finish: Callable[[Any], Batch], keys: Iterable[list[Key]]
) -> Iterator[Batch]:
    return map(finish, workers.results(work, keys))


def _as_it_is(batch: Any) -> Any:
    return batch


class Loader(DataLoader[Batch]):
    """What `loader` returns. Its length is the number of batches in an epoch."""

    def __init__(self, dataset: _Steps, **_: Any) -> None:
        """Lightning builds a copy with a sampler of its own for prediction. The dataset's order stands."""
        self._steps, order = dataset, dataset.cursor.sampler()
        steps = StepSampler(KeySampler(dataset.cursor, dataset), order.batch_size, order.drop_last)
        steps.cursor, steps.batches_at = dataset.cursor, dataset.batches_at
        super().__init__(dataset, batch_sampler=steps, collate_fn=_as_it_is, generator=torch.Generator())
        vars(self).update(dataset.workers.options, sampler=steps.sampler, drop_last=order.drop_last)
        self.use_stateful_dataloader = order.epoch is None  # makes accelerate's checkpoints hold the state

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        yield from self._steps.batches_at(self._steps.cursor.begin())

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A run resumed within it keeps its place. Without this, epochs count up."""
        self._steps.passes.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The number of batches handed out, and the settings that give it meaning. It is the same on all ranks."""
        return self._steps.passes.state_dict()

    def load_state_dict(self, state: Any) -> None:
        """Make the next pass go on after the last batch that was handed out when the state was taken."""
        self._steps.passes.load_state_dict(state)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """`Accelerator.prepare` asks this, and that is the only sign that it has been given the loader."""
        cursor = self._steps.cursor
        if place := _accelerate.accelerators_place(needs_rank=not cursor.has_given_place):
            cursor.trainers_place = place
            # skip_first_batches copies these into a DataLoader. With none of its own, it draws on this one's workers.
            vars(self).update(num_workers=0, prefetch_factor=None, persistent_workers=False)
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass
