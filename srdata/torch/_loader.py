"""`srdata.torch.loader`."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from srdata._base import checks
from srdata._feeding.planes import channels_first
from srdata._feeding.sampler import Key, Sampler, check_count
from srdata._feeding.samples import Sample, check_pipeline, read_samples
from srdata._feeding.shapes import checked_shapes, ragged_role
from srdata._feeding.values import check_stackable
from srdata._io.source import Source
from srdata._io.sources import as_source
from srdata._pipeline.pipeline import Pipeline
from srdata.torch._feeder import Feeder, plan_batch
from srdata.torch._tensors import numpy_dtype, to_batch
from srdata.torch._workers import Work, Workers

Batch = dict[str, Any]


def loader(
    source: Any,
    pipeline: Pipeline,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str | int | None = None,
    check: bool = True,
    num_workers: int = 0,
    persistent_workers: bool = True,
    prefetch_factor: int = 2,
    multiprocessing_context: Any = None,
) -> "Loader":
    """Batches for training: dicts of `hr` and `lr`, as NCHW tensors, and `index`. Each pass is the next epoch.

    Where the pipeline draws the scale, as `ScaledCrop` does, the image that varies in size is a list of CHW tensors.

    Args:
        source: a path, a result of `open_source`, or a sequence of arrays, PIL images, paths or (hr, lr) tuples.
        batch_size: samples in a step, on each rank.
        repeats: how often an epoch visits each item. Each visit has its own index, and so its own patch.
        drop_last: leave out an epoch's last samples if they do not fill a batch on every rank.
        epoch: makes every pass this one epoch, as for validation.
        start_step: how many batches to skip, across epochs, at no cost.
        rank, world_size: this process's share. By default those of torch.distributed, if it is initialised.
        dtype: torch.float32, with the white level at 1; or the source's own torch.uint8 or torch.uint16.
        device: where to degrade and deliver `hr` and `lr`. Workers then only draw plans and cut windows.
        check: read every header now, and name in one ImageError all the items that the pipeline cannot use.
        num_workers, persistent_workers, prefetch_factor, multiprocessing_context: as for a DataLoader.
    """
    pipeline, items, delivered = check_pipeline(pipeline), as_source(source), numpy_dtype(dtype)
    rank, world_size = _place(rank, world_size)
    sampler = Sampler(len(items), batch_size, shuffle, repeats, drop_last, rank, world_size, pipeline.seed, epoch)
    workers = Workers(num_workers, prefetch_factor, multiprocessing_context)
    ragged = ragged_role(pipeline)
    if checks.flag("check", check):
        for role, shapes in checked_shapes(items, pipeline, delivered).items():
            if sampler.batch_size > 1 and role != ragged:
                check_stackable(role, shapes)
    on_cpu = device is None or str(device).startswith("cpu")
    return Loader(
        sampler,
        workers,
        work=partial(_make_planes if on_cpu else plan_batch, items, pipeline),
        # The parent makes the floats, so that only a quarter of their bytes pass between processes.
        finish=partial(to_batch, dtype=delivered, ragged=ragged)
        if on_cpu
        else Feeder(device, dtype, delivered, ragged),
        persistent=checks.flag("persistent_workers", persistent_workers),
        start_step=check_count("start_step", start_step),
    )


class Loader:
    """What `loader` returns. Its length is the number of steps in an epoch.

    A worker runs `work(keys)`, and this process runs `finish` on the result, which must copy the arrays it keeps.
    """

    def __init__(
        self,
        sampler: Sampler,
        workers: Workers,
        *,
        work: Work,
        finish: Callable[[Any], Batch],
        persistent: bool,
        start_step: int,
    ) -> None:
        self._sampler, self._workers, self._work, self._finish = sampler, workers, work, finish
        self._persistent = persistent
        self._step = start_step  # the next to hand out
        self._resuming = True  # whether the next pass goes on from that step, even in the middle of an epoch
        self._running: dict[int, Iterator[Any]] = {}  # workers left by the last pass, under the step they give next

    def __len__(self) -> int:
        return self._sampler.steps_per_epoch

    def __iter__(self) -> Iterator[Batch]:
        # After a pass that was broken off, the next is a whole epoch again, as with a DataLoader.
        first = self._step if self._resuming else self._step + -self._step % len(self)
        end = (first // len(self) + 1) * len(self)
        results = self._results(first, end)
        for step in range(first, end):
            batch = self._finish(next(results))
            self._step, self._resuming = step + 1, False
            if self._step == end and self._persistent:
                self._running = {end: results}
            yield batch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A run resumed within it keeps its place. Without this, epochs count up."""
        epoch = check_count("epoch", epoch)
        if not (self._resuming and self._step // len(self) == epoch):
            self._step = epoch * len(self)

    def state_dict(self) -> dict[str, Any]:
        """The number of batches handed out, and the settings that give it meaning. It is the same on all ranks."""
        settings = dataclasses.asdict(self._sampler)
        del settings["rank"]
        return {"step": self._step, **settings}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on after the last batch that was handed out when the state was taken."""
        own = self.state_dict()
        if not isinstance(state, Mapping) or set(state) != set(own):
            raise ValueError(f"state is {checks.shown(state)}. Give what a loader's state_dict() returned.")
        if changed := [name for name in own if name != "step" and state[name] != own[name]]:
            then, now = (", ".join(f"{name}={values[name]!r}" for name in changed) for values in (state, own))
            raise ValueError(
                f"The state was saved with {then}, and this loader has {now}, so its batches would differ. "
                "Use the same settings, or choose a place yourself with start_step or set_epoch."
            )
        self._step, self._resuming = check_count("state['step']", state["step"]), True

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_running": {}}

    def _results(self, first: int, end: int) -> Iterator[Any]:
        running, self._running = self._running, {}
        if first in running:
            return running[first]
        # Persistent workers run on into the next epoch, so that it starts with no wait.
        steps = itertools.count(first) if self._persistent else range(first, end)
        return self._workers.results(self._work, map(self._sampler.keys, steps))


def _make_planes(source: Source, pipeline: Pipeline, keys: list[Key]) -> list[Sample]:
    return [channels_first(sample) for sample in read_samples(source, pipeline, keys)]


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise TypeError(f"rank is {rank!r} and world_size is {world_size!r}. Give both, or neither.")
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1
