"""The device's part of a batch: taking what the host has staged, and running it."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from srdata._feeding.delivery import ROLES, check_delivery, check_stackable
from srdata._feeding.passes import Batch
from srdata._feeding.staging import Staged, Windows
from srdata._gpu.execute import execute

_told: set[str] = set()


def run_staged(staged: Staged, sources: torch.Tensor, dtype: torch.dtype) -> Batch:
    """`sources` is flat, and on the device."""
    for name in staged.host_steps - _told:
        _told.add(name)
        warnings.warn(
            f"The step {name} cannot run on the device, so it runs on the CPU, with all that comes before it.",
            RuntimeWarning,
            stacklevel=2,
        )
    return execute(staged.program, sources, _send(staged.made, sources.device) if staged.made.size else None, dtype)


def _send(windows: Windows, device: torch.device) -> torch.Tensor:
    is_cuda, dtype = device.type == "cuda", getattr(torch, windows.dtype.name)
    tensor = torch.empty(windows.size, dtype=dtype, device="cpu", pin_memory=is_cuda)
    windows.copy_to(tensor.numpy())  # torch's own copy would wake a thread on every core that the workers use
    return tensor.to(device, non_blocking=is_cuda)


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

    def __call__(self, work: tuple[list[Staged], list[int]]) -> Batch:
        parts, indices = work
        self._check(parts)
        with self._side_stream():
            results = [run_staged(part, _send(part.sources, self._device), self._dtype) for part in parts]
            batch = {role: self._joined(role, parts, results) for role in ROLES}
        if self._is_cuda:
            for role in ROLES:
                for tensor in batch[role] if role == self._ragged else [batch[role]]:
                    tensor.record_stream(torch.cuda.current_stream(self._device))  # or its memory could be reused early
        return batch | {"index": torch.tensor(indices, device="cpu")}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_stream": None}

    def _check(self, parts: list[Staged]) -> None:
        programs = [part.program for part in parts]
        for program in programs:
            check_delivery(program.pixels.dtype, self._delivered)
        for role in set(ROLES) - {self._ragged}:
            check_stackable(
                role, {(*size, p.pixels.channels) for p in programs for size in getattr(p, f"{role}_sizes")}
            )

    def _joined(self, role: str, parts: list[Staged], results: list[Batch]) -> Any:
        if len(parts) == 1 and role != self._ragged:
            return results[0][role]
        placed = (zip(part.places, result[role], strict=True) for part, result in zip(parts, results, strict=True))
        images = [image for _, image in sorted((pair for part in placed for pair in part), key=lambda pair: pair[0])]
        return images if role == self._ragged else torch.stack(images)

    @contextlib.contextmanager
    def _side_stream(self) -> Iterator[None]:
        if not self._is_cuda:
            yield
            return
        self._stream = self._stream or torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream(self._device).wait_stream(self._stream)
