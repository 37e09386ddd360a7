"""A kernel with its arguments."""

from collections.abc import Hashable
from typing import Any, NamedTuple


class KernelLaunch(NamedTuple):
    kernel: Any
    grid: tuple[int, ...]
    arguments: tuple[Any, ...]  # the first is a tensor
    constants: dict[str, Any]
    warps: int = 4
    fuses: bool = False
    registers: int | None = None  # for each thread

    @property
    def variant(self) -> Hashable:
        """What makes it another compiled kernel."""
        return self.arguments[0].dtype, self.warps, *self.constants.values()

    @property
    def options(self) -> dict[str, Any]:
        return {"num_warps": self.warps, "num_stages": 1, "enable_fp_fusion": self.fuses, "maxnreg": self.registers}

    def __call__(self) -> None:
        self.kernel[self.grid](*self.arguments, **self.constants, **self.options)
