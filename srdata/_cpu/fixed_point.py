"""Exact weighted sums of bytes, in integers. `_tables.fixed_point` defines the numbers."""

from typing import Any

import numpy as np

from srdata._jit import simd
from srdata._jit.integers import multiply_pairs, pack
from srdata._jit.memory import macro
from srdata._jit.simd import Vector, maximum, minimum
from srdata._tables import fixed_point as table


@macro
def _pair_products(first: Vector, second: Vector, pair: Any, dtype: Any) -> Vector:
    """first · (the pair's first weight) + second · (its second), in a lane order that `_to_bytes` undoes."""
    mixed = [simd.interleave(first, second, 16, half) for half in (0, 1)]
    if dtype == np.int32:
        widened = (simd.interleave(each, simd.zeros(np.uint8), 16, half) for each in mixed for half in (0, 1))
        mixed = [simd.reinterpret(each, np.int16) for each in widened]
    weights = simd.reinterpret(simd.zeros(np.int32) + pair, np.int16 if dtype == np.int32 else np.int8)
    return simd.concatenate([multiply_pairs(each, weights) for each in mixed])


@macro
def _to_bytes(sums: Vector) -> Vector:
    """Clip to 0..255 and narrow."""
    count = sums.dtype.itemsize
    registers = [simd.piece(sums, index, sums.lanes // count) for index in range(count)]
    while len(registers) > 1:
        registers = [pack(*pair) for pair in zip(registers[::2], registers[1::2], strict=True)]
    return registers[0]


def _high_product(words: Vector, factor: int) -> Vector:
    """The upper 16 bits of each unsigned product."""
    return np.int16((np.uint32(np.uint16(words)) * np.uint16(factor)) >> 16)


def _sums(
    source: np.ndarray,
    index: int,
    stride: int,
    weights: np.ndarray,
    count: int,
    high: Vector,
    low: Vector,
    has_low: bool = True,
) -> Any:
    """Add the products with the high parts to `high`, and with the low parts to `low`. An unused sum is dropped."""
    pairs = (count + 1) >> 1
    like = simd.zeros(np.uint8)
    simd.assume(pairs > 0)
    following = index + (0 if count & 1 else stride)  # an odd count takes the first vector twice
    for pair in range(table.PAIRS, table.PAIRS + pairs):
        first = simd.load(source, index, like)
        second = simd.load(source, following, like)
        high += _pair_products(first, second, weights[pair], high.dtype)
        low += _pair_products(first, second, weights[pair + pairs * has_low], low.dtype)
        index = following + stride
        following = following + 2 * stride
    return high, low


def weighted_sums(
    source: np.ndarray,
    index: int,
    stride: int,
    weights: np.ndarray,
    target: np.ndarray,
    place: int,
    length: int,
    like: Vector,
    top: float,
) -> None:
    """As `resample._float_sums`, for bytes. `weights` is one row of a table."""
    form = weights[table.FORM]
    count = weights[table.COUNT]
    shift = weights[table.SHIFT]
    bias = weights[table.BIAS]
    wide, narrow = simd.zeros(np.int32, 4), simd.zeros(np.int16, 2)
    half = wide + ((1 << shift) >> 1)
    reciprocal = weights[table.RECIPROCAL]
    x = -like.lanes
    while x < length - like.lanes:
        x = min(x + like.lanes, length - like.lanes)
        if form == table.TWO_BYTES:
            if count == 16:  # bicubic ×4, the commonest of all, gets its loop unrolled
                upper, lower = _sums(source, index + x, stride, weights, 16, narrow + bias, narrow)
            else:
                upper, lower = _sums(source, index + x, stride, weights, count, narrow + bias, narrow)
            result = _to_bytes(((upper + (lower >> table.LOW_BYTE_BITS)) >> table.HIGH_BYTE_BITS) + table.MID_GRAY)
        elif form == table.FRACTION:
            total, _ = _sums(source, index + x, stride, weights, count, narrow + bias, narrow, False)
            result = _to_bytes(_high_product(maximum(total, 0), reciprocal) >> shift)
        elif form == table.ONE_WORD:
            result = _to_bytes(_sums(source, index + x, stride, weights, count, half, wide)[0] >> shift)
        else:
            high, low = _sums(source, index + x, stride, weights, count, half, wide + bias)
            result = _to_bytes((high + (low >> table.LOW_BITS)) >> shift)
        simd.store(target, place + x, minimum(result, top))
