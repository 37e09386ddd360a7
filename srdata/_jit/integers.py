"""Multiplying and narrowing small integers, one register at a time.

x86 has an instruction for each, which LLVM does not reliably find by itself.
"""

from typing import Any

from srdata._jit import machine, simd
from srdata._jit.layouts import Number
from srdata._jit.memory import macro
from srdata._jit.simd import REGISTER_BYTES, Vector
from srdata._jit.values import convert, intrinsic

_BYTES = Number("u", 8, REGISTER_BYTES)
_WORDS = Number("i", 16, REGISTER_BYTES // 2)
_SUMS = Number("i", 32, REGISTER_BYTES // 4)


def _x86(feature: str, *names: str) -> str | None:
    """Of the instruction's names for registers of 16, 32 and 64 bytes, the one that this processor has, if any."""
    has_it = REGISTER_BYTES > 16 or feature in machine.FEATURES
    return f"llvm.x86.{names[REGISTER_BYTES // 32]}" if has_it else None


# By the bits of the lanes that they take.
_MULTIPLY = {
    8: _x86("+ssse3", "ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
    16: _x86("+sse2", "sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
}
_PACK = {
    16: _x86("+sse2", "sse2.packuswb.128", "avx2.packuswb", "avx512.packuswb.512"),
    32: _x86("+sse2", "sse2.packssdw.128", "avx2.packssdw", "avx512.packssdw.512"),
}


@macro
def multiply_pairs(values: Vector, weights: Vector) -> Vector:
    """The sum of each two neighbouring products, in lanes twice as wide, which it must fit.

    Values are unsigned bytes or signed words. Weights are signed.
    """
    result = _WORDS if values.layout.bits == 8 else _SUMS
    if instruction := _MULTIPLY[values.layout.bits]:
        return intrinsic(instruction, result, values, weights)
    wide = result._replace(lanes=values.lanes)
    products = convert(values, wide) * convert(weights, wide)
    even, odd = (simd.shuffle(products, products, range(first, wide.lanes, 2)) for first in (0, 1))
    return even + odd


@macro
def pack(first: Vector, second: Vector) -> Any:
    """Clip sums to signed words, or words to unsigned bytes. Each 16 bytes take from `first` and then from `second`."""
    result = _BYTES if first.layout.bits == 16 else _WORDS
    if instruction := _PACK[first.layout.bits]:
        return intrinsic(instruction, result, first, second)
    low, high = (0, 255) if result == _BYTES else (-(2**15), 2**15 - 1)
    both = simd.concatenate([first, second])  # a register is only 16 bytes here
    return convert(simd.minimum(simd.maximum(both, low), high), result)
