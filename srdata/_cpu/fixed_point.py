"""Exact weighted sums of bytes, in integers.

Processors multiply pairs of 16-bit numbers fastest, but 16 bits hold only the weights of scales such as 2 and 4.
So a weight is split in a high and a low part, of about 30 bits together, and the low part is summed where it is
not zero. That is exact for Pillow's weights and at whole scales. Elsewhere, only a sum less than a millionth
below a tie may round up.

Bytes multiply faster still, if their sums fit 16 bits. That serves weights of 12 bits, in two parts, and small
fractions of one denominator, as the 81sts at a scale of 3, whose sum is then divided exactly.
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
_HIGH_BYTE_BITS, _LOW_BYTE_BITS = 7, 5
_MID_GRAY = 128  # taken from a sum of high bytes, so that it fits a signed word
_DENOMINATORS = np.arange(2, 128)
# A row of the table: these five, then the pairs of high parts or of numerators, then the pairs of low parts.
_FORM, _COUNT, _SHIFT, _BIAS, _RECIPROCAL, _PAIRS = range(6)
_FRACTION, _TWO_BYTES, _ONE_WORD, _TWO_WORDS = range(4)


def table(taps: Taps) -> np.ndarray:
    if "fixed point" not in taps.derived:
        weights = np.zeros((taps.length_out, taps.count + taps.count % 2))
        weights[:, -taps.count :] = taps.weights
        head = np.zeros((taps.length_out, _PAIRS), np.int32)
        head[:, _COUNT] = taps.count
        parts = _as_fractions(weights, head) or _as_bytes(weights, head) or _as_words(weights, head)
        taps.derived["fixed point"] = np.hstack([head, *parts])
    return taps.derived["fixed point"]


def _is_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - np.rint(values)) < 1e-12).all(axis=-1)


def _byte_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.tile(numbers.astype(np.int8).reshape(len(numbers), -1, 2), 2).view(np.int32)[..., 0]


# Each of these gives the pairs and fills in the head, or gives nothing if its form cannot hold the weights.


def _as_fractions(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    sample = weights[[0, len(weights) // 2]].ravel()
    for denominator in _DENOMINATORS[_is_whole(_DENOMINATORS[:, None] * sample)][:4].tolist():
        numerators = np.rint(weights * denominator)
        if _is_whole((weights * denominator).ravel()) and np.abs(numerators).sum(axis=1).max() <= 127:
            shift = (denominator - 1).bit_length() - 1
            head[:, _FORM], head[:, _SHIFT], head[:, _BIAS] = _FRACTION, shift, denominator // 2
            head[:, _RECIPROCAL] = -(-(2 ** (16 + shift)) // denominator)  # exact for any sum below 2^15
            return [_byte_pairs(numerators)]
    return []


def _as_bytes(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    scaled = weights * 2**_HIGH_BYTE_BITS
    high = np.rint(scaled)
    low = (scaled - high) * 2**_LOW_BYTE_BITS
    if (low != np.rint(low)).any():
        return []
    for part, most, least in ((high, 187, 59), (low, 128, 128)):  # times 255, and with the offsets, these fit a word
        for share, limit in ((part.clip(min=0), most), (-part.clip(max=0), least)):
            if share.sum(axis=1).max() > limit or share.reshape(-1, 2).sum(axis=1).max() > 127:
                return []
    head[:, _FORM], head[:, _BIAS] = _TWO_BYTES, (1 - 2 * _MID_GRAY) << (_HIGH_BYTE_BITS - 1)
    return [_byte_pairs(high), _byte_pairs(low)]


def _as_words(weights: np.ndarray, head: np.ndarray) -> list[np.ndarray]:
    high_bits = min(21, int(np.log2(32766 / np.abs(weights).max())))
    scaled = weights * 2.0 ** (high_bits + _LOW_BITS)
    whole = np.rint(scaled).astype(np.int64)
    high = (whole + 2 ** (_LOW_BITS - 1)) >> _LOW_BITS
    low = whole - (high << _LOW_BITS)
    # The most that rounding the weights can take from a sum. Adding it keeps a true tie from rounding down.
    bias = np.ceil(255 * np.maximum(scaled - whole, 0).sum(axis=1))
    head[:, _FORM] = np.where(low.any(axis=1) | (bias > 0), _TWO_WORDS, _ONE_WORD)
    head[:, _SHIFT], head[:, _BIAS] = high_bits, bias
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


def _summing(products: Any) -> Any:
    @inlined
    def sums(source: Any, index: int, stride: int, weights: Any, count: int, like: Any, high: Any, low: Any) -> Any:
        """Add the products with the high parts to `high`, and with the low parts to `low`. An unused sum is dropped."""
        pairs = (count + 1) >> 1
        simd.assume(pairs > 0)
        following = index + (0 if count & 1 else stride)  # an odd count takes the first vector twice
        for pair in range(_PAIRS, _PAIRS + pairs):
            first, second = simd.load(source, index, like), simd.load(source, following, like)
            high += products(first, second, simd.item(weights, pair))
            low += products(first, second, simd.item(weights, pair + pairs))
            index, following = following + stride, following + 2 * stride
        return high, low

    return sums


_wide_sums, _narrow_sums = _summing(_wide_products), _summing(_narrow_products)


def weighted_sums(
    source: Any, index: int, stride: int, weights: Any, target: Any, place: int, length: int, like: Any, top: float
) -> None:
    """`resample._weighted_sums` for bytes. `weights` is one row of a `table`."""
    form, count, shift, bias = weights[_FORM], weights[_COUNT], weights[_SHIFT], weights[_BIAS]
    wide, narrow, lanes = _wide_products(like, like, 0), _narrow_products(like, like, 0), simd.lanes_of(like)
    half, reciprocal = wide + ((1 << shift) >> 1), weights[_RECIPROCAL]
    x = -lanes
    while x < length - lanes:
        x = min(x + lanes, length - lanes)
        if form == _TWO_BYTES:
            if count == 16:  # bicubic ×4, the commonest of all, gets its loop unrolled
                upper, lower = _narrow_sums(source, index + x, stride, weights, 16, like, narrow + bias, narrow)
            else:
                upper, lower = _narrow_sums(source, index + x, stride, weights, count, like, narrow + bias, narrow)
            result = _to_bytes(((upper + (lower >> _LOW_BYTE_BITS)) >> _HIGH_BYTE_BITS) + _MID_GRAY)
        elif form == _FRACTION:
            total = _narrow_sums(source, index + x, stride, weights, count, like, narrow + bias, narrow)[0]
            result = _to_bytes(_high_product(maximum(total, 0), reciprocal) >> shift)
        elif form == _ONE_WORD:
            result = _to_bytes(_wide_sums(source, index + x, stride, weights, count, like, half, wide)[0] >> shift)
        else:
            high, low = _wide_sums(source, index + x, stride, weights, count, like, half, wide + bias)
            result = _to_bytes((high + (low >> _LOW_BITS)) >> shift)
        simd.store(target, place + x, minimum(result, top))
