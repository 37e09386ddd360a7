"""Samples as the tensors of a batch."""

from collections.abc import Sequence

import numpy as np
import torch

from srdata._feeding.delivery import to_arrays
from srdata._feeding.passes import Batch
from srdata._feeding.samples import Sample


def to_batch(samples: Sequence[Sample], dtype: np.dtype, ragged: str | None) -> Batch:
    """Copy channels-first samples into a batch on the CPU, whatever torch's default device is."""
    return {
        name: list(map(torch.from_numpy, value)) if name == ragged else torch.from_numpy(value)
        for name, value in to_arrays(samples, dtype, ragged).items()
    }
