"""Resampling weights for only the outputs that are needed, made by compiled code.

A random resize has new sizes for every sample, so a table of the whole axis would be made once and hardly read. These
weights equal those of `_tables.resampling` in every bit, since they take the same steps in the same order.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._jit.compiler import inlined, kernel, writes
from srdata._jit.language import types
from srdata._tables.borders import BORDERS
from srdata._tables.conventions import TENSORFLOW, Method

_POOLED, _AREA, _BILINEAR, _BICUBIC = range(4)
_SYMMETRIC, _MIRROR, _RENORMALIZE = map(BORDERS.index, ("symmetric", "mirror", "renormalize"))


class TapRule(NamedTuple):
    reach: tuple[int, ...]  # as for the form TAPS
    numbers: tuple[Any, ...]

    def rows(self, low: int, high: int, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The starts and weights of outputs low..high-1, which lie within the source pixels first..end-1."""
        start, weights = (
            np.empty(high - low, np.int64),
            np.empty((high - low, min(self.reach[3], end - first)), FLOAT32),
        )
        _fill()(start, weights, np.empty((2, self.reach[3])), low, end, *self.numbers)
        return start, weights


def tap_rule(length_in: int, length_out: int, method: Method) -> TapRule | None:
    """None for the kernels and conventions that only the table of the whole axis has."""
    known = _curve_of(method)
    if known is None or length_out in (1, length_in):
        return None
    p, q, curve = length_in, length_out, known[0]
    unit = p if method.antialias and p > q else q
    if curve == _POOLED:
        return TapRule((p, 0, q, -(-p // q) + 1, 0), (p, q, unit, 0, *known))
    radius = p + q if curve == _AREA else 2 * unit if curve == _BILINEAR else 4 * unit
    return TapRule((2 * p, p + q - radius, 2 * q, -(-radius // q), 0), (p, q, unit, radius, *known))


@functools.lru_cache(maxsize=64)
def _curve_of(method: Method) -> tuple[int, int, float] | None:
    curves = {"area": _POOLED if method.like == "torch" else _AREA, "bilinear": _BILINEAR, "bicubic": _BICUBIC}
    is_stepped = method.like in TENSORFLOW and method.kernel == "bicubic" and not method.antialias
    if method.grid != "center" or method.kernel not in curves or is_stepped:
        return None
    return curves[method.kernel], BORDERS.index(method.border), method.cubic


@inlined
def _fold(index: int, length: int, border: int) -> int:
    if 0 <= index < length:
        return index
    if border == _SYMMETRIC:
        index %= 2 * length
        return min(index, 2 * length - 1 - index)
    if border == _MIRROR and length > 1:
        index %= 2 * length - 2
        return min(index, 2 * length - 2 - index)
    return min(max(index, 0), length - 1)


@inlined
def _weight(distance: int, p: int, q: int, unit: int, curve: int, cubic: float) -> float:
    if curve == _AREA:
        return float(min(max(p + q - abs(distance), 0), 2 * min(p, q)))
    t = abs(distance / (2 * unit))
    if curve == _BILINEAR:
        return max(1 - t, 0.0)
    if t < 1:
        return ((cubic + 2) * t - (cubic + 3)) * t * t + 1
    return (((t - 5) * t + 8) * t - 4) * cubic if t < 2 else 0.0


@kernel(lambda: (writes(np.int64, 1), writes(FLOAT32), writes(np.float64), *[types.int64] * 8, types.float64))
def _fill(
    start: Any,
    weights: Any,
    scratch: Any,
    low: int,
    end: int,
    p: int,
    q: int,
    unit: int,
    radius: int,
    curve: int,
    border: int,
    cubic: float,
) -> None:
    raw, folded, span, count = scratch[0], scratch[1], scratch.shape[1], weights.shape[1]
    # `first` and `rest` are a quotient and its remainder, which move on without a division.
    divisor, slope, offset = (q, p, 0) if curve == _POOLED else (2 * q, 2 * p, p + q - radius)
    (first, rest), (stride, extra) = divmod(slope * low + offset, divisor), divmod(slope, divisor)
    for row in range(len(start)):
        total = 0.0
        for tap in range(span):
            if curve == _POOLED:
                weight = 1.0 if tap * q < rest + p else 0.0
            else:
                weight = _weight(2 * q * (tap + 1) - rest - radius, p, q, unit, curve, cubic)
            raw[tap] = weight = 0.0 if border == _RENORMALIZE and not 0 <= first + tap < p else weight
            total += weight
        if first >= 0 and first + span <= end:
            start[row] = first
            for tap in range(span):
                weights[row, tap] = raw[tap] / total
        else:
            lowest = end - count
            for tap in range(span):
                lowest, folded[tap] = min(lowest, _fold(first + tap, p, border)), 0.0
            for tap in range(span):
                folded[_fold(first + tap, p, border) - lowest] += raw[tap] / total
            start[row] = lowest
            for tap in range(count):
                weights[row, tap] = folded[tap]
        carry = rest + extra >= divisor
        first += stride + carry
        rest += extra - carry * divisor
