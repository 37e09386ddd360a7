"""`srdata.torch.loader`."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from srdata._base import checks
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import Allocate, Batch, Delivery, check_dtype
from srdata._feeding.mixing import Mix
from srdata._feeding.options import Options, renamed
from srdata._feeding.passes import Batches
from srdata._feeding.sampler import Key, Keys, Sampler
from srdata._feeding.stages import Stages
from srdata._feeding.staging import stage_inputs
from srdata._feeding.workers import workers_for
from srdata._gpu.dispatch import prefers_cpu_kernels
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import SourceLike
from srdata.torch import _accelerate
from srdata.torch._device import DeviceRunner
from srdata.torch._samplers import KeySampler, StepRequest, StepSampler
from srdata.torch._tensors import first_row, pinned_memory, to_tensors
from srdata.torch._workers import Workers


def loader(
    source: SourceLike | Mix | Stages,
    pipeline: Pipeline | None = None,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    reuse: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    even: bool | None = None,
    fields: Sequence[str] | None = None,
    keys: Mapping[str, str] | None = None,
    kernel_size: int | None = None,
    patches: int = 1,
    skip_flat: float | None = None,
    min_valid: float | None = None,
    small: str = "error",
    unreadable: str = "error",
    value_range: tuple[float, float] | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str | int | None = None,
    memory: float | None = None,
    check: bool = True,
    num_workers: int | None = None,
    pin_memory: bool = False,
    persistent_workers: bool = True,
    prefetch_factor: int = 2,
    multiprocessing_context: Any = None,
) -> "Loader":
    """Make a DataLoader of dicts with `hr` and `lr`, as NCHW tensors, and `index`. Each pass is the next epoch.

    It needs no hook under Lightning, accelerate or DDP. The order, the bytes, the methods and the other options are
    those of `srdata.batches`.

    Args:
        device: Degrade and deliver the images on this device. Workers then only draw plans and cut windows. "cuda" is
            the card that is current at the first batch.
        num_workers: This many workers make batches ahead. The default is one for each core that this rank may use. With
            0, the calling thread makes them. They are threads, unless you give a number and the pipeline or the source
            runs Python code of your own.
        pin_memory: Make the images in page-locked memory, from which a copy to a card need not wait.
        multiprocessing_context: This makes the workers processes, and says how they start.
        persistent_workers, prefetch_factor: These are as for a DataLoader.

    >>> pipeline = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.RandomFlip()], seed=0)
    >>> batch = next(iter(srdata.torch.loader("photos", pipeline, batch_size=2)))
    >>> batch["hr"].shape, batch["lr"].shape
    (torch.Size([2, 3, 64, 64]), torch.Size([2, 3, 16, 16]))
    """
    options = Options.among(locals())
    delivery = check_dtype(dtype, "torch", value_range)
    batcher = Batcher(source, pipeline, options)
    delivery = delivery._replace(ragged=batcher.ragged)
    cursor = batcher.cursor()
    workers = Workers(batcher, num_workers, prefetch_factor, multiprocessing_context)
    device_runner = (
        None if device is None or prefers_cpu_kernels(device) else DeviceRunner(device, delivery, batcher.fields)
    )
    maker = _Maker(batcher, delivery, workers, device_runner, checks.flag("pin_memory", pin_memory))
    batcher.check(delivery)
    return Loader(_Steps(cursor, maker, checks.flag("persistent_workers", persistent_workers)))


class _Maker:
    """Makes batches of tensors: on the CPU, or with a `device_runner` on its device."""

    def __init__(
        self, batcher: Batcher, delivery: Delivery, workers: Workers, device_runner: DeviceRunner | None, pins: bool
    ) -> None:
        self._batcher = batcher
        self._delivery = delivery
        self.workers = workers
        self.device_runner = device_runner
        self.pins = pins

    def __call__(self, sampler: Sampler, steps: Iterable[int]) -> Iterator[Batch]:
        results = self.workers.results(self._work, self._adopt, self._pinned(), sampler, steps)
        return map(self._finished, results)

    def at_once(self, keys: Keys) -> Batch:
        return self._finished(self._adopt(self._work(keys, fresh_array), fresh_array))

    def _finished(self, result: Any) -> Batch:
        return renamed(self.device_runner(result) if self.device_runner else result, self._batcher.new_names)

    def _work(self, keys: Keys, allocate: Allocate) -> Any:
        if self.device_runner:
            return stage_inputs(self._batcher.inputs(keys), self._delivery, allocate)
        return make_batch(self._batcher, keys, self._delivery, allocate)

    def _adopt(self, result: Any, allocate: Allocate) -> Any:
        return result if self.device_runner else to_tensors(result, self._delivery)

    def _pinned(self) -> Allocate | None:
        if self.device_runner:
            return pinned_memory(self.device_runner.device) if self.device_runner.device.type == "cuda" else None
        if self.pins and not torch.cuda.is_available():
            warnings.warn("pin_memory is True, but torch finds no CUDA device, so nothing is pinned.", stacklevel=2)
            return None
        return pinned_memory() if self.pins else None


class _Steps(Dataset[Batch]):
    """A loader's `dataset`. It holds all of the loader's state, since trainers build new loaders around it."""

    def __init__(self, cursor: Cursor, maker: _Maker, persistent: bool) -> None:
        self.cursor = cursor
        self.maker = maker
        self.passes = Batches(cursor, maker, persistent=persistent)

    def __len__(self) -> int:
        return self.cursor.sampler().total

    def __getitem__(self, index: int) -> Batch:
        if not 0 <= checks.integer("index", index) < len(self):
            raise IndexError(f"index is {index}, but an epoch has {len(self):,} samples.")
        batch = self.__getitems__([Key(self.cursor.sampler().epoch or 0, int(index))])
        return first_row(batch)

    def __getitems__(self, keys: list[Key]) -> Batch:
        if isinstance(keys, StepRequest):
            return keys.take()
        if not all(isinstance(key, Key) for key in keys) or (get_worker_info() and self.maker.device_runner):
            raise ValueError(
                "A DataLoader was built anew from this loader's dataset, with a sampler or workers of its own. Give it "
                "a srdata.torch.PairDataset instead; under accelerate, call prepare before skip_first_batches."
            )
        return self.maker.at_once(Keys.of(keys))

    def batches_at(self, steps: range) -> Iterator[Batch]:
        batches = self.passes.batches_at(steps)
        if self.cursor.trainers_place is None:
            return batches
        return _accelerate.PreparedPass(self.cursor.sampler()).deliver(batches, len(steps))


def _shown_workers(workers: Workers) -> int:
    """Lightning warns of a loader that shows few. accelerate would start as many processes to skip batches."""
    if workers.asked is None and _accelerate.is_imported():
        return 0
    return workers_for(workers.asked)


def _as_it_is(batch: Any) -> Any:
    return batch


class Loader(DataLoader[Batch]):
    """`loader` returns this DataLoader. Its length is the number of batches in an epoch."""

    def __init__(self, dataset: _Steps, **_: Any) -> None:
        """Lightning builds a copy with a sampler of its own for prediction. The dataset's order stands."""
        self._steps = dataset
        order = dataset.cursor.sampler()
        steps = StepSampler(KeySampler(dataset.cursor, dataset), order.batch_size, order.drop_last)
        steps.cursor = dataset.cursor
        steps.batches_at = dataset.batches_at
        super().__init__(dataset, batch_sampler=steps, collate_fn=_as_it_is, generator=torch.Generator())
        workers = _shown_workers(dataset.maker.workers)
        vars(self).update(num_workers=workers, persistent_workers=workers > 0, pin_memory=dataset.maker.pins)
        vars(self).update(sampler=steps.sampler, drop_last=order.drop_last, batch_size=order.batch_size * order.patches)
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
    def total_batch_size(self) -> int:
        """The rows of a step on all ranks together, as accelerate's loaders give it."""
        order = self._steps.cursor.sampler()
        return order.batch_size * order.patches * order.world_size

    @property
    def total_dataset_length(self) -> int:
        """The rows of an epoch on all ranks together, likewise."""
        order = self._steps.cursor.sampler()
        return order.total * order.patches

    @property
    def _is_accelerate_prepared(self) -> bool:
        """`Accelerator.prepare` asks this, and that is the only sign that it has been given the loader."""
        cursor = self._steps.cursor
        if place := _accelerate.accelerators_place(needs_rank=not cursor.has_given_place):
            cursor.trainers_place = place
            # skip_first_batches copies these into a DataLoader. With none of its own, it draws on this one's workers.
            vars(self).update(num_workers=0, prefetch_factor=None, persistent_workers=False, pin_memory=False)
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass
