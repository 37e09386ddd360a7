"""Tables of weights on a device, and the limits of its dtypes."""

import torch

from srdata._gpu.dispatch import is_traced
from srdata._tables.taps import Taps

FIXED_BITS = 22  # leaves an int32 room for a byte, its overshoot and its sign


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def table_on(taps: Taps, device: torch.device, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """A table's starts, and its weights as [tap, output]. Integer weights have `FIXED_BITS` binary places."""
    if (table := taps.derived.get((device, dtype))) is None:
        scaled = taps.weights.T * (1 if dtype.is_floating_point else 2**FIXED_BITS)
        table = torch.tensor(taps.start, device=device), torch.tensor(scaled.copy(), dtype=dtype, device=device)
        if not is_traced(table[0]):
            taps.derived[device, dtype] = table
    return table


def bounds(dtype: torch.dtype) -> tuple[int, int]:
    """What a rounded result is clipped to."""
    limits = torch.iinfo(dtype)
    return limits.min, limits.max
