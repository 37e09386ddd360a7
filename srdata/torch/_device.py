"""The device's part of a batch: taking what the host has staged, and running it."""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from srdata._base.entries import UNLESS_STORED
from srdata._feeding.delivery import ROLES, Batch, Delivery, Shape, check_delivery, check_stackable
from srdata._feeding.fields import Fields
from srdata._feeding.staging import Concatenation, Staged, StagedBatch
from srdata._gpu.execute import execute
from srdata._sources.source import META
from srdata.torch._resize import resize
from srdata.torch._tensors import as_tensor, to_tensors

_warned_steps: set[str] = set()


def run_staged(staged: Staged, sources: torch.Tensor, dtype: torch.dtype) -> Batch:
    """`sources` is flat, and on the device."""
    for name in staged.host_steps - _warned_steps:
        _warned_steps.add(name)
        warnings.warn(
            f"The step {name} cannot run on the device, so it runs on the CPU, with all that comes before it.",
            RuntimeWarning,
            stacklevel=2,
        )
    values = execute(staged.program, sources, _send(staged.made, sources.device) if staged.made.size else None)
    black, span = (staged.pixels.levels.black, staged.pixels.white) if dtype.is_floating_point else (0, 1)
    # A tensor, since torch would multiply by the reciprocal of a number, and differ from the CPU in the last bit.
    divisor = values.new_full((), span)
    batch = {}
    for role, shapes in staged.shapes.items():
        counts = list(map(math.prod, shapes))
        own, values = values[: sum(counts)], values[sum(counts) :]
        own = ((own - black if black else own) / divisor).to(dtype)
        batch[role] = _as_images(own, shapes, counts)
    return batch


def _as_images(values: torch.Tensor, shapes: list[Shape], counts: list[int]) -> torch.Tensor | list[torch.Tensor]:
    """With their channels before their rows, and as a list where their sizes differ."""
    if len(set(shapes)) == 1:
        return values.view(len(shapes), *shapes[0]).movedim(-1, -3).contiguous()
    return [image.view(shape).movedim(-1, -3) for image, shape in zip(values.split(counts), shapes, strict=True)]


def _send(windows: Concatenation, device: torch.device) -> torch.Tensor:
    is_cuda = device.type == "cuda"
    dtype = getattr(torch, windows.dtype.name)
    if len(windows.parts) == 1 and windows.parts[0].ndim == 1:  # a worker has joined them
        tensor = as_tensor(windows.parts[0])
        if not is_cuda or tensor.is_pinned():
            return tensor.to(device, non_blocking=is_cuda)
    tensor = torch.empty(windows.size, dtype=dtype, device="cpu", pin_memory=is_cuda)
    windows.copy_to(tensor.numpy())  # torch's own copy would wake a thread on every core that the workers use
    return tensor.to(device, non_blocking=is_cuda)


def _enlarged(staged: Staged, result: Batch) -> Any:
    """LR at HR's size. Integers are resized as such, as on the CPU."""
    dtype, levels = staged.pixels.dtype, staged.pixels.levels
    if staged.has_missing:
        raise ValueError('fields has "lr_up", which a device cannot make of an LR with no-data. Leave one of them out.')

    def enlarged(lr: torch.Tensor, hr: torch.Tensor) -> torch.Tensor:
        is_scaled = dtype.kind != "f" and lr.is_floating_point()
        stored = (lr * levels.span + levels.black).round().to(getattr(torch, dtype.name)) if is_scaled else lr
        large = resize(stored.reshape(-1, *lr.shape[-3:]), hr.shape[-2:])
        if large.numel() != hr.numel():  # it has fewer frames, which are resized as the rows of one plane
            values = math.prod(hr.shape[-3:])
            large = resize(large.reshape(-1, 1, lr.shape[-4], values), (hr.shape[-4], values))
        large = large.reshape(hr.shape)
        return (large.float() - levels.black) / lr.new_full((), levels.span) if is_scaled else large

    if isinstance(result["hr"], list) or isinstance(result["lr"], list):
        images = list(map(enlarged, result["lr"], result["hr"]))
        return images if isinstance(result["hr"], list) else torch.stack(images)
    return enlarged(result["lr"], result["hr"])


def _each(function: Callable[[torch.Tensor], Any], images: Any) -> Any:
    return list(map(function, images)) if isinstance(images, list) else function(images)


@contextlib.contextmanager
def _explaining(device: Any) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(
            f"device is {str(device)!r}, which torch cannot use ({error}). Leave it out for the CPU."
        ) from None


class DeviceRunner:
    """Finishes batches on a device. On CUDA it never waits: work is queued on a stream beside the training's own."""

    def __init__(self, device: Any, delivery: Delivery, fields: Fields | None) -> None:
        with _explaining(device):
            self._named = torch.device(device)
        self._delivery = delivery
        self._ragged = delivery.ragged
        self._dtype = getattr(torch, delivery.dtype.name)
        names, kinds = (fields.names, fields.kinds) if fields else ([], {})
        self._with_lr_up = "lr_up" in names
        self._layers = [
            name
            for name in names
            if name in ("hr_plain", *set(UNLESS_STORED) - {*kinds}) or kinds.get(name, META) != META
        ]
        self._is_cuda = self._named.type == "cuda"
        self._stream: torch.cuda.Stream | None = None

    @functools.cached_property
    def device(self) -> torch.device:
        """Found at the first batch: by then a trainer has told torch which card "cuda" is for this rank."""
        with _explaining(self._named):
            return torch.empty(0, device=self._named).device

    def __call__(self, staged: StagedBatch) -> Batch:
        parts = staged.parts
        self._check(parts)
        others = to_tensors(staged.others, self._delivery)
        with self._side_stream():
            results = [run_staged(part, _send(part.sources, self.device), self._dtype) for part in parts]
            images = {role: self._joined(role, parts, results) for role in ROLES}
            if self._with_lr_up:
                results = [{"hr": _enlarged(part, result)} for part, result in zip(parts, results, strict=True)]
                images["lr_up"] = self._joined("hr", parts, results)
            images = {name: _each(self._delivered, value) for name, value in images.items()}
            images |= {name: _each(self._sent, others[name]) for name in self._layers}
        if self._is_cuda:
            for value in images.values():  # or their memory could be reused early
                _each(lambda tensor: tensor.record_stream(torch.cuda.current_stream(self.device)), value)
        return {role: images[role] for role in ROLES} | others | images

    def _delivered(self, images: torch.Tensor) -> torch.Tensor:
        return self._delivery.in_range(images).to(getattr(torch, self._delivery.name))

    def _sent(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.pin_memory().to(self.device, non_blocking=True) if self._is_cuda else tensor.to(self.device)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "device"} | {"_stream": None}

    def _check(self, parts: list[Staged]) -> None:
        for part in parts:
            check_delivery(part.pixels.dtype, self._delivery.dtype)
        for role in set(ROLES) - {self._ragged}:
            check_stackable(role, {shape for part in parts for shape in part.shapes[role]})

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
        self._stream = self._stream or torch.cuda.Stream(self.device)
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream(self.device).wait_stream(self._stream)
