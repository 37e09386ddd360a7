"""Multiplying and narrowing small integers, one register at a time. These write LLVM instructions.

x86 has an instruction for each, which LLVM does not reliably find by itself.
"""

from typing import Any

from srdata._jit import simd
from srdata._jit.compiler import CPU_FEATURES
from srdata._jit.language import ir

BYTES, WORDS, SUMS = (ir.VectorType(ir.IntType(bits), simd.REGISTER_BYTES * 8 // bits) for bits in (8, 16, 32))
_WIDER, _NARROWER = {BYTES: WORDS, WORDS: SUMS}, {SUMS: WORDS, WORDS: BYTES}


def _x86(feature: str, *names: str) -> str | None:
    """Of the instruction's names for registers of 16, 32 and 64 bytes, the one that this processor has, if any."""
    has_it = simd.REGISTER_BYTES > 16 or feature in CPU_FEATURES
    return f"llvm.x86.{names[simd.REGISTER_BYTES // 32]}" if has_it else None


_MULTIPLY = {
    BYTES: _x86("+ssse3", "ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
    WORDS: _x86("+sse2", "sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
}
_PACK = {
    WORDS: _x86("+sse2", "sse2.packuswb.128", "avx2.packuswb", "avx512.packuswb.512"),
    SUMS: _x86("+sse2", "sse2.packssdw.128", "avx2.packssdw", "avx512.packssdw.512"),
}


def multiply_pairs(builder: Any, values: Any, weights: Any) -> Any:
    """The sum of each two neighbouring products, in lanes twice as wide, which it must fit.

    Values are unsigned bytes or signed words. Weights are signed.
    """
    result = _WIDER[values.type]
    if instruction := _MULTIPLY[values.type]:
        return simd.call(builder, instruction, result, values, weights)
    wide, extend = ir.VectorType(result.element, values.type.count), builder.zext if result == WORDS else builder.sext
    products = builder.mul(extend(values, wide), builder.sext(weights, wide))
    return builder.add(*(simd.shuffle(builder, products, products, range(odd, wide.count, 2)) for odd in (0, 1)))


def pack(builder: Any, first: Any, second: Any) -> Any:
    """Clip sums to signed words, or words to unsigned bytes. Each 16 bytes take from `first` and then from `second`."""
    result = _NARROWER[first.type]
    if instruction := _PACK[first.type]:
        return simd.call(builder, instruction, result, first, second)
    both = simd.concatenate(builder, [first, second])  # a register is only 16 bytes here
    for relation, limit in zip("><", (0, 255) if result == BYTES else (-(2**15), 2**15 - 1), strict=True):
        limits = both.type([limit] * result.count)
        both = builder.select(builder.icmp_signed(relation, both, limits), both, limits)
    return builder.trunc(both, result)
