"""Samples as the tensors of a batch."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from srdata._feeding.delivery import Batch, Delivery, to_arrays
from srdata._feeding.samples import Sample


def to_batch(samples: Sequence[Sample], delivery: Delivery) -> Batch:
    """Copy channels-first samples into a batch on the CPU, whatever torch's default device is."""
    return to_arrays(samples, delivery, partial(adopt, delivery))


def adopt(delivery: Delivery, array: np.ndarray, is_scaled: bool) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.to(getattr(torch, delivery.name)) if is_scaled else tensor


def first_row(batch: Batch) -> Batch:
    return {name: first_row(values) if isinstance(values, dict) else values[0] for name, values in batch.items()}
