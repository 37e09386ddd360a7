"""Resampling weights for only the outputs that are needed, made by compiled code.

A random resize has new sizes for every sample, so a table of the whole axis would be made once and hardly read. These
weights equal those of `resampling` in every bit, since they take the same steps in the same order.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from srdata._base.arrays import Doubles2, Floats2, Ints1
from srdata._jit.workspace import kernel
from srdata._tables.borders import BORDERS, RENORMALIZE, fold_one
from srdata._tables.conventions import TENSORFLOW, Method

_POOLED, _AREA, _BILINEAR, _BICUBIC, _POINT, _LISTED = range(6)
_CURVES = {"area": _AREA, "bilinear": _BILINEAR, "bicubic": _BICUBIC, "point": _POINT}


class TapRule(NamedTuple):
    """Output i reads `span` pixels from (slope · i + offset) // divisor on. The remainder says with which weights."""

    slope: int
    offset: int
    divisor: int
    span: int
    length_in: int
    border: int
    curve: int
    length_out: int = 0
    unit: int = 0  # distances are counted in 1 / (2 · length_out) pixels, and the kernel's own in twice this
    radius: int = 0
    cubic: float = 0.0
    bits: int = 0  # if above 0, each weight is rounded to so many binary places
    listed: Doubles2 | None = None  # a row of weights for each remainder


def has_rule(length_in: int, length_out: int, method: Method) -> bool:
    """The other kernels and conventions have only the table of the whole axis."""
    is_stepped = method.like in TENSORFLOW and method.kernel == "bicubic" and not method.antialias
    is_known = method.grid == "center" and method.kernel in _CURVES and not is_stepped
    return is_known and length_out not in (1, length_in)


def resize_rule(length_in: int, length_out: int, method: Method, bits: int) -> TapRule:
    p = length_in
    q = length_out
    border = BORDERS.index(method.border)
    if method.kernel == "area" and method.like == "torch":
        return TapRule(p, 0, q, -(-p // q) + 1, p, border, _POOLED, q, bits=bits)
    curve = _CURVES[method.kernel]
    unit = p if method.antialias and p > q else q
    radius = p + q if curve == _AREA else 4 * unit if curve == _BICUBIC else 2 * unit
    return TapRule(2 * p, p + q - radius, 2 * q, -(-radius // q), p, border, curve, q, unit, radius, method.cubic, bits)


def filter_rule(length_in: int, weights: Doubles2, stride: int, first: int, border: int) -> TapRule:
    """Output i reads from `first + i · stride // len(weights)` on, with the rows of `weights` in turn."""
    phases, span = weights.shape
    return TapRule(stride, first * phases, phases, span, length_in, border, _LISTED, listed=weights)


@kernel()
def in_floats(rule: TapRule, outputs: tuple[int, int], window: tuple[int, int]) -> tuple[Ints1, Floats2]:
    """The starts and weights of these outputs, which lie within this window of the source."""
    return _rows(rule, outputs, window, np.float32)


@kernel()
def in_doubles(rule: TapRule, outputs: tuple[int, int], window: tuple[int, int]) -> tuple[Ints1, Doubles2]:
    start, weights = _rows(rule, outputs, window, np.float64)
    if rule.bits:
        for row in range(len(weights)):
            for tap, weight in enumerate(weights[row]):
                rounded = math.floor(abs(weight) * 2**rule.bits + 0.5) / 2**rule.bits
                weights[row, tap] = rounded if weight > 0 else -rounded
    return start, weights


def _rows(
    rule: TapRule, outputs: tuple[int, int], window: tuple[int, int], dtype: DTypeLike
) -> tuple[np.ndarray, np.ndarray]:
    low, high = outputs
    end = window[1]
    span = rule.span
    count = min(span, end - window[0])
    start = np.empty(high - low, np.int64)
    weights = np.empty((high - low, count), dtype)
    raw, folded = np.empty(span), np.empty(span)
    # `first` and `rest` are a quotient and its remainder, which move on without a division.
    first, rest = divmod(rule.slope * low + rule.offset, rule.divisor)
    stride, extra = divmod(rule.slope, rule.divisor)
    period = rule.divisor // math.gcd(extra, rule.divisor)
    inside = 0
    for row in range(len(start)):
        inside = inside + 1 if first >= 0 and first + span <= end else 0  # rows in a run that meets no border
        start[row] = first
        if inside > period:
            for tap in range(span):
                weights[row, tap] = weights[row - period, tap]
        elif inside:
            total = _unscaled(rule, first, rest, raw)
            for tap in range(span):
                weights[row, tap] = raw[tap] / total
        else:
            total = _unscaled(rule, first, rest, raw)
            lowest = end - count
            for tap in range(span):
                lowest = min(lowest, fold_one(first + tap, rule.length_in, rule.border))
                folded[tap] = 0
            for tap in range(span):
                folded[fold_one(first + tap, rule.length_in, rule.border) - lowest] += raw[tap] / total
            start[row] = lowest
            for tap in range(count):
                weights[row, tap] = folded[tap]
        carry = rest + extra >= rule.divisor
        first += stride + carry
        rest += extra - carry * rule.divisor
    return start, weights


def _unscaled(rule: Any, first: int, rest: int, raw: np.ndarray) -> float:
    """Fill in the weights of one output, and return their sum."""
    total = 0.0
    for tap in range(rule.span):
        is_dropped = rule.border == RENORMALIZE and not 0 <= first + tap < rule.length_in
        raw[tap] = 0.0 if is_dropped else _weight(rule, rest, tap)
        total += raw[tap]
    return total


def _weight(rule: Any, rest: int, tap: int) -> float:
    p, q, cubic = rule.length_in, rule.length_out, rule.cubic
    if rule.curve == _LISTED:
        return rule.listed[rest, tap]
    if rule.curve == _POOLED:
        return 1.0 if tap * q < rest + p else 0.0
    distance = 2 * q * (tap + 1) - rest - rule.radius
    if rule.curve == _AREA:
        return float(min(max(p + q - abs(distance), 0), 2 * min(p, q)))
    t = abs(distance / (2 * rule.unit))
    if rule.curve == _BILINEAR:
        return max(1 - t, 0.0)
    if rule.curve == _POINT:
        return 1.0 if t < 0.5 else 0.5 if t == 0.5 else 0.0
    if t < 1:
        return ((cubic + 2) * t - (cubic + 3)) * t * t + 1
    return (((t - 5) * t + 8) * t - 4) * cubic if t < 2 else 0.0
