"""The two halves of `loader(..., device=...)`: workers plan and cut, and the device does the arithmetic."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._cpu.run import check_window
from srdata._feeding.feed import Feed
from srdata._feeding.planes import channels_first
from srdata._feeding.sampler import Key
from srdata._feeding.samples import Sample, naming_errors, read_item
from srdata._feeding.values import ROLES, check_delivery, check_stackable
from srdata._plan.graph import Op
from srdata._plan.plan import ledger_of
from srdata.torch._batch.execute import execute, new_arena, tell_about_host_step
from srdata.torch._batch.program import Program, compile_plans
from srdata.torch._tensors import to_batch


class Planned(NamedTuple):
    program: Program
    windows: np.ndarray  # one after another, in the source's dtype
    indices: list[int]


class Finished(NamedTuple):
    """A batch that the worker made itself, since the device would have had to wait for the CPU in the middle of it."""

    samples: list[Sample]
    host_steps: list[str]


def plan_batch(feed: Feed, keys: list[Key]) -> Planned | Finished:
    source, pipeline, items, plans = feed.source, feed.pipeline, [], []
    for epoch, index in keys:
        with naming_errors(source, epoch, index):
            (hr, *lr), _ = item = read_item(source, index)
            plans.append(
                pipeline.plan(hr.shape, hr.dtype, index=index, epoch=epoch, lr_shape=lr[0].shape if lr else None)
            )
        items.append(item)
    steps = [step for plan in plans for _, step in ledger_of(plan).steps]
    host_steps = [getattr(step, "name", step.kind) for step in steps if isinstance(step, Op) and not step.is_local]
    if host_steps or len({ledger_of(plan).pixels for plan in plans}) > 1:
        return Finished([channels_first(sample) for sample in feed.samples(keys)], host_steps)

    program = compile_plans(plans, whole_sources=False)
    dtype = program.pixels.dtype
    windows, end = np.empty(program.source_values, FLOAT32 if dtype == FLOAT64 else dtype), 0
    for key, plan, (images, tell), boxes in zip(keys, plans, items, program.windows, strict=True):
        for image, box in zip(images, boxes, strict=True):
            window = image[box[0] : box[1], box[2] : box[3]]
            with naming_errors(source, *key):
                check_window(plan, image, box, tell)
            windows[end : (end := end + window.size)].reshape(window.shape)[...] = window
    return Planned(program, windows, [key.index for key in keys])


class Feeder:
    """Finishes batches on a device. On CUDA it never waits: work is queued on a stream beside the training's own."""

    def __init__(self, device: Any, dtype: torch.dtype, delivered: np.dtype, ragged: str | None) -> None:
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(
                f"device is {device!r}, which torch cannot use ({error}). Leave it out for the CPU."
            ) from None
        self._dtype, self._delivered, self._ragged = dtype, delivered, ragged
        self._is_cuda = self._device.type == "cuda"
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, work: Planned | Finished) -> dict[str, Any]:
        with self._side_stream():
            batch = self._compute(work) if isinstance(work, Planned) else self._move(work)
        if self._is_cuda:
            for role in ROLES:
                for tensor in batch[role] if role == self._ragged else [batch[role]]:
                    tensor.record_stream(torch.cuda.current_stream(self._device))  # or its memory could be reused early
        return batch

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_stream": None}

    def _compute(self, work: Planned) -> dict[str, Any]:
        program = work.program
        check_delivery(program.pixels.dtype, self._delivered)
        for role, sizes in zip(ROLES, (program.hr_sizes, program.lr_sizes), strict=True):
            if role != self._ragged:
                check_stackable(role, {(*size, program.pixels.channels) for size in sizes})
        arena = new_arena(program, self._device)
        arena[: program.source_values] = self._send(torch.from_numpy(work.windows))
        batch = execute(program, arena, self._dtype)
        if self._ragged:
            batch[self._ragged] = list(batch[self._ragged])
        return batch | {"index": torch.tensor(work.indices, device="cpu")}

    def _move(self, work: Finished) -> dict[str, Any]:
        for name in work.host_steps:
            tell_about_host_step(name)
        batch = to_batch(work.samples, self._delivered, self._ragged)
        for role in ROLES:
            batch[role] = list(map(self._send, batch[role])) if role == self._ragged else self._send(batch[role])
        return batch

    def _send(self, tensor: torch.Tensor) -> torch.Tensor:
        if not self._is_cuda:
            return tensor.to(self._device)
        pinned = torch.empty_like(tensor, pin_memory=True)
        pinned.numpy()[...] = tensor.numpy()  # torch's own copy would wake a thread on every core that the workers use
        return pinned.to(self._device, non_blocking=True)

    @contextlib.contextmanager
    def _side_stream(self) -> Iterator[None]:
        if not self._is_cuda:
            yield
            return
        self._stream = self._stream or torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream(self._device).wait_stream(self._stream)
