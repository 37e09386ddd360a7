"""Exact weighted sums of bytes, in integers.

Processors multiply pairs of 16-bit numbers fastest, but 16 bits hold only the weights of scales such as 2 and 4.
So a weight is split in a high and a low part, of about 30 bits together, and the low part is summed where it is
not zero. That is exact for Pillow's weights and at whole scales. Elsewhere, only a sum less than a millionth
below a tie may round up.
"""

from typing import Any

import numpy as np

from srdata._jit import simd
from srdata._jit.arithmetic import minimum
from srdata._jit.compiler import CPU_FEATURES, inlined
from srdata._jit.language import intrinsic, ir, types
from srdata._tables.taps import Taps

MAX_TAPS = 256  # the sum of the low parts must fit 32 bits
_LOW_BITS = 15
# A row of the table: these three, then the pairs of high parts, then the pairs of low parts.
_COUNT, _HIGH_BITS, _BIAS, _PAIRS = range(4)
_NO_LOW_PART = -1

_X86 = {
    64: "llvm.x86.avx512.{}.512",
    32: "llvm.x86.avx2.{}",
    16: "llvm.x86.sse2.{}.128" if "+sse2" in CPU_FEATURES else None,
}[simd.REGISTER_BYTES]
_X86_MULTIPLY_ADD = {64: "llvm.x86.avx512.pmaddw.d.512", 32: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.sse2.pmadd.wd"}
_BYTES, _WORDS, _SUMS = (ir.VectorType(ir.IntType(bits), simd.REGISTER_BYTES * 8 // bits) for bits in (8, 16, 32))


def table(taps: Taps) -> np.ndarray:
    if "fixed point" not in taps.derived:
        high_bits = min(21, int(np.log2(32766 / np.abs(taps.weights).max())))
        scaled = np.zeros((taps.length_out, taps.count + taps.count % 2))
        scaled[:, -taps.count :] = taps.weights * 2.0 ** (high_bits + _LOW_BITS)
        whole = np.rint(scaled).astype(np.int64)
        high = (whole + 2 ** (_LOW_BITS - 1)) >> _LOW_BITS
        low = whole - (high << _LOW_BITS)
        # The most that rounding the weights can take from a sum. Adding it keeps a true tie from rounding down.
        bias = np.ceil(255 * np.maximum(scaled - whole, 0).sum(axis=1))
        head = np.empty((taps.length_out, _PAIRS), np.int32)
        head[:, _COUNT], head[:, _HIGH_BITS] = taps.count, high_bits
        head[:, _BIAS] = np.where(low.any(axis=1) | (bias > 0), bias, _NO_LOW_PART)
        taps.derived["fixed point"] = np.hstack([head, *(part.astype(np.int16).view(np.int32) for part in (high, low))])
    return taps.derived["fixed point"]


def _multiply_add(builder: Any, words: Any, weights: Any) -> Any:
    if _X86:
        return simd.call(builder, _X86_MULTIPLY_ADD[simd.REGISTER_BYTES], _SUMS, words, weights)
    wide = ir.VectorType(simd.I32, _WORDS.count)
    products = builder.mul(builder.sext(words, wide), builder.sext(weights, wide))
    return builder.add(*(simd.shuffle(builder, products, products, range(odd, wide.count, 2)) for odd in (0, 1)))


@intrinsic
def _pair_products(typing: Any, first: Any, second: Any, pair: Any) -> Any:
    """first · (the pair's first half) + second · (its second half), in a lane order that `_to_bytes` undoes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        weights = builder.bitcast(simd.splat(builder, arguments[2], _SUMS.count), _WORDS)
        sums = []
        for half in (0, 1):
            mixed = simd.interleave(builder, arguments[0], arguments[1], 16, half)
            for quarter in (0, 1):
                words = builder.bitcast(simd.interleave(builder, mixed, _BYTES(None), 16, quarter), _WORDS)
                sums.append(_multiply_add(builder, words, weights))
        return simd.concatenate(builder, sums)

    return simd.Vector(types.int32, first.lanes)(first, second, types.int32), generate


@intrinsic
def _to_bytes(typing: Any, sums: Any) -> Any:
    """Clip to 0..255 and narrow."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = arguments[0]
        if not _X86:  # one group of 16 lanes, so the order is already right
            for comparison, limit in ((">", 0), ("<", 255)):
                limits = simd.splat(builder, simd.I32(limit), sums.lanes)
                value = builder.select(builder.icmp_signed(comparison, value, limits), value, limits)
            return builder.trunc(value, _BYTES)
        a, b, c, d = (simd.piece(builder, value, index, _SUMS.count) for index in range(4))
        words = (simd.call(builder, _X86.format("packssdw"), _WORDS, *pair) for pair in ((a, b), (c, d)))
        return simd.call(builder, _X86.format("packuswb"), _BYTES, *words)

    return simd.Vector(types.uint8, sums.lanes)(sums), generate


@inlined
def _products(source: Any, index: int, stride: int, weights: Any, count: int, high: Any, low: Any, like: Any) -> Any:
    """Add the products with the high parts to `high`, and those with the low parts to `low`."""
    pairs = (count + 1) >> 1
    simd.assume(pairs > 0)
    following = index + (0 if count & 1 else stride)  # an odd count takes the first vector twice
    for pair in range(_PAIRS, _PAIRS + pairs):
        first, second = simd.load(source, index, like), simd.load(source, following, like)
        high += _pair_products(first, second, simd.item(weights, pair))
        low += _pair_products(first, second, simd.item(weights, pair + pairs))
        index, following = following + stride, following + 2 * stride
    return high, low


def weighted_sums(
    source: Any, index: int, stride: int, weights: Any, target: Any, place: int, length: int, like: Any, top: float
) -> None:
    """`resample._weighted_sums` for bytes. `weights` is one row of a `table`."""
    count, bits, bias = weights[_COUNT], weights[_HIGH_BITS], weights[_BIAS]
    nothing, lanes = _pair_products(like, like, 0), simd.lanes_of(like)
    half = nothing + (1 << (bits - 1))
    x = -lanes
    while x < length - lanes:
        x = min(x + lanes, length - lanes)
        if bias == _NO_LOW_PART:  # the compiler then drops the unused half of the work
            total = _products(source, index + x, stride, weights, count, half, nothing, like)[0]
        else:
            high, low = _products(source, index + x, stride, weights, count, half, nothing + bias, like)
            total = high + (low >> _LOW_BITS)
        simd.store(target, place + x, minimum(_to_bytes(total >> bits), top))
