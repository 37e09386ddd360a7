"""Exact weighted sums of bytes, in integers.

Processors multiply pairs of 16-bit numbers fastest, but 16 bits hold only the weights of scales such as 2 and 4.
So a weight is split in a high and a low part, of about 30 bits together, and the low part is summed where it is
not zero. That is exact for Pillow's weights and at whole scales. Elsewhere, only a sum less than a millionth
below a tie may round up.

Weights that are small fractions of one denominator, as the 81sts at a scale of 3, are quicker still: their numerators
are multiplied as bytes and summed in 16 bits, and the sum is divided exactly.
"""

from typing import Any

import numpy as np

from srdata._jit import simd
from srdata._jit.arithmetic import maximum, minimum
from srdata._jit.compiler import inlined
from srdata._jit.integers import BYTES, SUMS, WORDS, multiply_pairs, pack
from srdata._jit.language import intrinsic, ir, types
from srdata._tables.taps import Taps

MAX_TAPS = 256  # the sum of the low parts must fit 32 bits
_LOW_BITS = 15
# A row of the table: these four, then the pairs of high parts or of numerators, then the pairs of low parts.
_COUNT, _SHIFT, _BIAS, _RECIPROCAL, _PAIRS = range(5)
_NO_LOW_PART = -1
_DENOMINATORS = np.arange(2, 128)


def table(taps: Taps) -> np.ndarray:
    if "fixed point" not in taps.derived:
        weights = np.zeros((taps.length_out, taps.count + taps.count % 2))
        weights[:, -taps.count :] = taps.weights
        head = np.zeros((taps.length_out, _PAIRS), np.int32)
        head[:, _COUNT] = taps.count
        taps.derived["fixed point"] = np.hstack([head, *(_fractions(weights, head) or _parts(weights, head))])
    return taps.derived["fixed point"]


def _is_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - np.rint(values)) < 1e-12).all(axis=-1)


def _fractions(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    """The pairs of numerators, if there is a denominator that keeps every sum within 16 bits. Fills in the head."""
    for denominator in _DENOMINATORS[_is_whole(_DENOMINATORS[:, None] * weights[[0, len(weights) // 2]].ravel())][:4]:
        if _is_whole((weights * denominator).ravel()):
            numerators = np.rint(weights * denominator)
            if np.abs(numerators).sum(axis=1).max() > 127:
                break
            shift = int(denominator - 1).bit_length() - 1
            head[:, _SHIFT:] = shift, denominator // 2, -(-(2 ** (16 + shift)) // denominator)
            return [np.tile(numerators.astype(np.int8).reshape(len(head), -1, 2), 2).view(np.int32)[..., 0]]
    return []


def _parts(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    """The pairs of high parts, and those of low parts. Fills in the head."""
    high_bits = min(21, int(np.log2(32766 / np.abs(weights).max())))
    scaled = weights * 2.0 ** (high_bits + _LOW_BITS)
    whole = np.rint(scaled).astype(np.int64)
    high = (whole + 2 ** (_LOW_BITS - 1)) >> _LOW_BITS
    low = whole - (high << _LOW_BITS)
    # The most that rounding the weights can take from a sum. Adding it keeps a true tie from rounding down.
    bias = np.ceil(255 * np.maximum(scaled - whole, 0).sum(axis=1))
    head[:, _SHIFT], head[:, _BIAS] = high_bits, np.where(low.any(axis=1) | (bias > 0), bias, _NO_LOW_PART)
    return [part.astype(np.int16).view(np.int32) for part in (high, low)]


def _pair_products(dtype: Any) -> Any:
    @intrinsic
    def products(typing: Any, first: Any, second: Any, pair: Any) -> Any:
        """first · (the pair's first weight) + second · (its second), in a lane order that `_to_bytes` undoes."""

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            mixed = [simd.interleave(builder, arguments[0], arguments[1], 16, half) for half in (0, 1)]
            if dtype == types.int32:
                widened = (simd.interleave(builder, each, BYTES(None), 16, half) for each in mixed for half in (0, 1))
                mixed = [builder.bitcast(each, WORDS) for each in widened]
            weights = builder.bitcast(simd.splat(builder, arguments[2], SUMS.count), mixed[0].type)
            return simd.concatenate(builder, [multiply_pairs(builder, each, weights) for each in mixed])

        return simd.Vector(dtype, first.lanes)(first, second, types.int32), generate

    return products


_wide_products, _narrow_products = _pair_products(types.int32), _pair_products(types.int16)


@intrinsic
def _to_bytes(typing: Any, sums: Any) -> Any:
    """Clip to 0..255 and narrow."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        count = sums.dtype.bitwidth // 8
        registers = [simd.piece(builder, arguments[0], index, sums.lanes // count) for index in range(count)]
        while len(registers) > 1:
            registers = [pack(builder, *pair) for pair in zip(registers[::2], registers[1::2], strict=True)]
        return registers[0]

    return simd.Vector(types.uint8, sums.lanes)(sums), generate


@intrinsic
def _high_product(typing: Any, words: Any, factor: Any) -> Any:
    """The upper 16 bits of each unsigned product."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        wide = ir.VectorType(simd.I32, words.lanes)
        factors = builder.zext(simd.splat(builder, arguments[1], words.lanes), wide)
        product = builder.mul(builder.zext(arguments[0], wide), factors)
        return builder.trunc(builder.lshr(product, wide([16] * words.lanes)), arguments[0].type)

    return words(words, types.uint16), generate


@inlined
def _products(source: Any, index: int, stride: int, weights: Any, count: int, sums: Any, like: Any) -> Any:
    """Add to `sums` the products with the high parts, the low parts and the numerators. Unused ones are not compiled."""
    (high, low, narrow), pairs = sums, (count + 1) >> 1
    simd.assume(pairs > 0)
    following = index + (0 if count & 1 else stride)  # an odd count takes the first vector twice
    for pair in range(_PAIRS, _PAIRS + pairs):
        first, second = simd.load(source, index, like), simd.load(source, following, like)
        high += _wide_products(first, second, simd.item(weights, pair))
        low += _wide_products(first, second, simd.item(weights, pair + pairs))
        narrow += _narrow_products(first, second, simd.item(weights, pair))
        index, following = following + stride, following + 2 * stride
    return high, low, narrow


def weighted_sums(
    source: Any, index: int, stride: int, weights: Any, target: Any, place: int, length: int, like: Any, top: float
) -> None:
    """`resample._weighted_sums` for bytes. `weights` is one row of a `table`."""
    count, shift, bias, reciprocal = weights[_COUNT], weights[_SHIFT], weights[_BIAS], weights[_RECIPROCAL]
    nothing, lanes = _wide_products(like, like, 0), simd.lanes_of(like)
    sums = nothing + ((1 << shift) >> 1), nothing + bias, _narrow_products(like, like, 0) + bias
    x = -lanes
    while x < length - lanes:
        x = min(x + lanes, length - lanes)
        if reciprocal:
            total = _products(source, index + x, stride, weights, count, sums, like)[2]
            result = _to_bytes(_high_product(maximum(total, 0), reciprocal) >> shift)
        elif bias == _NO_LOW_PART and count == 16:  # bicubic ×4, the commonest of all, gets its loop unrolled
            result = _to_bytes(_products(source, index + x, stride, weights, 16, sums, like)[0] >> shift)
        elif bias == _NO_LOW_PART:
            result = _to_bytes(_products(source, index + x, stride, weights, count, sums, like)[0] >> shift)
        else:
            high, low, _ = _products(source, index + x, stride, weights, count, sums, like)
            result = _to_bytes((high + (low >> _LOW_BITS)) >> shift)
        simd.store(target, place + x, minimum(result, top))
