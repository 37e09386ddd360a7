"""Arrays as the tensors of a batch."""

from functools import partial

import numpy as np
import torch

from srdata._feeding.delivery import Allocate, Arrays, Batch, Delivery, adopted


def to_tensors(arrays: Arrays, delivery: Delivery) -> Batch:
    """On the CPU, whatever torch's default device is. Nothing is copied."""
    dtype = getattr(torch, delivery.name)
    return adopted(arrays, lambda array, is_scaled: as_tensor(array).view(dtype) if is_scaled else as_tensor(array))


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """For a pinned array, this is the tensor that owns it. Only by that does torch see that a copy is under way."""
    owner = array.base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, torch.Tensor) and owner.nbytes == array.nbytes and array.flags.c_contiguous:
        return owner.view(getattr(torch, array.dtype.name)).view(array.shape)
    return torch.from_numpy(array)


def pinned_memory(device: torch.device | None = None) -> Allocate:
    """Allocates page-locked arrays for a card; by default the calling thread's. torch itself reuses their memory."""
    return partial(_pinned, torch.cuda.current_device() if device is None else device)


def _pinned(device: torch.device | int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    with torch.cuda.device(device):  # or a new thread would open a context on card 0
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device="cpu", pin_memory=True).numpy()


def first_row(batch: Batch) -> Batch:
    return {name: first_row(values) if isinstance(values, dict) else values[0] for name, values in batch.items()}
