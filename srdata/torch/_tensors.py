"""Samples as the tensors of a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from srdata._feeding.samples import Sample
from srdata._feeding.values import DTYPES, ROLES, stack

NO_INDEX = -1


def numpy_dtype(dtype: Any) -> np.dtype:
    """Check an adapter's `dtype`."""
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise ValueError(f"dtype is {dtype!r}. Use one of: {', '.join(f'torch.{known}' for known in DTYPES)}.")
    return np.dtype(name)


def to_batch(samples: Sequence[Sample], dtype: np.dtype, ragged: str | None) -> dict[str, Any]:
    """Copy channels-first samples into a batch. The `ragged` image, if there is one, becomes a list of tensors."""
    batch: dict[str, Any] = {}
    for role in ROLES:
        if role == ragged:
            batch[role] = [torch.from_numpy(stack([sample], role, dtype)[0]) for sample in samples]
        else:
            batch[role] = torch.from_numpy(stack(samples, role, dtype))
    batch["index"] = torch.tensor([NO_INDEX if sample.index is None else sample.index for sample in samples])
    return batch
