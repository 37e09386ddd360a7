"""The names of Numba and LLVM that kernels are written with. All are public there."""

from llvmlite import ir
from numba import float32, int32, types, uint32, uintp
from numba.extending import intrinsic, overload

__all__ = ["float32", "int32", "intrinsic", "ir", "overload", "types", "uint32", "uintp"]
