"""A kernel with its arguments."""

import functools
from collections.abc import Hashable
from typing import Any

import torch

_binaries: dict[Hashable, Any] = {}


class KernelLaunch:
    """`arguments`, of which the first is a tensor, and then `constants` follow the order of the kernel's parameters."""

    def __init__(
        self, kernel: Any, programs: int, arguments: tuple, constants: dict, variant: Hashable, warps: int, fuses: bool
    ) -> None:
        self.kernel, self.grid, self.arguments, self.constants = kernel, (programs, 1, 1), arguments, constants
        self.variant = variant  # differs wherever Triton would compile another binary: see `traits`
        self.options = {"num_warps": warps, "num_stages": 1, "enable_fp_fusion": fuses}

    def __call__(self) -> None:
        # Triton takes longer to find its binary than to launch it, so that is left to the first call.
        key = id(self.kernel), self.variant, self.arguments[0].device
        if (binary := _binaries.get(key)) is None:
            _binaries[key] = self.kernel[self.grid](*self.arguments, **self.constants, **self.options)
        else:
            binary[self._grid_for(binary)](*self.arguments, *self.constants.values())

    def _grid_for(self, binary: Any) -> tuple[int, int, int]:
        return self.grid


class LoopingLaunch(KernelLaunch):
    """Its programs share the work among however many there are. Any that could not start at once would finish late."""

    def _grid_for(self, binary: Any) -> tuple[int, int, int]:
        warps = 4 * (64 // -(-binary.n_regs // 8))  # each quarter of a multiprocessor has 512 a lane, given in eights
        resident = max(1, warps // self.options["num_warps"]) * multiprocessors_of(self.arguments[0].device)
        return min(self.grid[0], resident), 1, 1


@functools.cache
def multiprocessors_of(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 1


def traits(*arguments: Any) -> tuple[Hashable, ...]:
    """All that Triton specialises on, of these tensors and integers. A tensor's size counts only on ROCm."""
    return tuple(
        (each == 1, each % 16 == 0, each < 2**31)
        if isinstance(each, int)
        else (each.dtype, each.data_ptr() % 16 == 0, torch.version.hip and each.untyped_storage().nbytes() < 2**31)
        for each in arguments
    )
