"""Tables for a graph that must serve images of any size.

Where samples lie 1/factor apart whatever the size, the weights repeat every few pixels. The graph then holds one period
of them, and lays it out when it runs. A length here may be a tensor or a symbol, so nothing branches on one.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import UINT8
from srdata._base.limits import MAX_SIDE
from srdata._tables import grids
from srdata._tables.conventions import LIBRARIES, Axis, Method, snapped
from srdata._tables.kernels import FOURIER, RADIUS
from srdata._tables.resample import PILLOW_WEIGHT_BITS, Pass, axis_taps, passes
from srdata._tables.taps import Taps

_MAX_PERIOD = 1000
_MARGIN = 2 * int(max(RADIUS.values())) + 2  # this many periods from the edge, no kernel reaches it
_CHECKED_SIDE = 2**16


class GatherTable(NamedTuple):
    """Output pixel i is the sum over k of weights[i, k] · source[indices[i, k]]."""

    indices: Any
    weights: Any


def table_of(taps: Taps) -> GatherTable:
    return GatherTable(taps.wrapped_indices[taps.start[:, None] + np.arange(taps.count)].astype(np.int32), taps.weights)


class Operations(NamedTuple):
    """The tensor functions that a framework must supply."""

    arange: Callable[[Any], Any]
    rows: Callable[[np.ndarray, Any], Any]  # of a NumPy array, by a tensor of indices
    row_sums: Callable[[Any], Any]  # as a column
    where: Callable[[Any, Any, Any], Any]


class Period(NamedTuple):
    """One axis of a resize, in which every p source pixels give q new ones."""

    p: int
    q: int
    first: GatherTable  # of the first q pixels, as if the image had no edges
    border: str
    weight_bits: int | None
    rule: str  # how a length is rounded
    slips: tuple[tuple[int, int], ...]  # see _slips

    def length_out(self, length: Any) -> Any:
        """In 32-bit integers, which is all that TFLite divides."""
        slip = sum(change * ((length + MAX_SIDE - start) // MAX_SIDE) for start, change in self.slips)
        cycles = 0
        if self.p > 1 and self.q > 1:  # the product below could overflow
            cycles, length = length // (2 * self.p), length % (2 * self.p)
        unit = 4 if self.slips else 1  # fine enough that a slip decides nothing but ties
        scaled = length * (self.q * unit) + slip
        divisor = self.p * unit
        if self.rule == "ceil":
            scaled += divisor - 1
        elif self.rule == "round":  # halves go to the even side
            scaled += (divisor - 1) // 2 + (0 if divisor % 2 else scaled // divisor % 2)
        return cycles * 2 * self.q + scaled // divisor

    def table(self, length: Any, operations: Operations) -> GatherTable:
        """What `Taps.bordered` would give."""
        arange, rows, row_sums, where = operations
        output = arange(self.length_out(length))
        indices = rows(self.first.indices, output % self.q) + (output // self.q * self.p)[:, None]
        weights = rows(self.first.weights, output % self.q)
        folded = fold(indices, length, self.border, operations)
        if self.border == "renormalize":
            inside = where(indices == folded, weights, 0.0)
            total = row_sums(inside)
            weights = where(total > 0, inside / where(total > 0, total, 1.0), weights)
        if self.weight_bits:
            size = (abs(weights) * 2**self.weight_bits + 0.5) // 1 / 2**self.weight_bits
            weights = where(weights < 0, -size, size)
        return GatherTable(folded, weights)


def fold(index: Any, length: Any, border: str, operations: Operations) -> Any:
    """`borders.fold`, for tensors."""
    zero = operations.arange(1)
    where = operations.where  # TFLite's converter gives `0 * index` a wrong shape
    last = zero + (length - 1)
    if border == "wrap":
        return index % (last + 1)
    if border not in ("symmetric", "mirror"):
        return where(index < 0, zero, where(index > last, last, index))
    turn = 2 * last + (1 if border == "symmetric" else 0)  # an index and its reflection add up to this
    index = index % (turn + 1 if border == "symmetric" else where(turn > 0, turn, turn + 1))
    return where(index > last, turn - index, index)


@functools.lru_cache(maxsize=64)
def repeating(factor: tuple[float, float], method: Method, dtype: np.dtype) -> tuple[tuple[Pass, Period], ...] | None:
    """The passes of a resize by a checked factor, each with its period. None if the weights depend on the size."""
    height, width = (_period(each, method, dtype) for each in factor)
    if height is None or width is None:
        return None
    rows, columns = (Axis(_MARGIN * each.p, _MARGIN * each.q) for each in (height, width))
    steps = passes(rows, columns, method, dtype)
    return tuple((step, width if step.axis else height) for step in steps)


def _period(factor: float, method: Method, dtype: np.dtype) -> Period | None:
    spacing, factor = snapped(factor)
    p, q = spacing.as_integer_ratio()
    library = LIBRARIES[method.like]
    is_nearest = method.kernel == "nearest"
    # Samples that are spread over the whole side lie 1/factor apart only where the factor is an integer.
    spreads = (
        not library.steps_by_factor
        or grids.pooled_ranges(Axis(p, q), method) is not None
        or (is_nearest and method.like == "opencv" and method.grid == "center")
    )
    if method.grid == "corners" or method.kernel == FOURIER or (spreads and p > 1) or q > _MAX_PERIOD:
        return None
    has_bits = method.like == "pillow" and method.rounding == "each" and dtype == UINT8 and not is_nearest
    if has_bits and method.border not in ("renormalize", "wrap"):  # taps on one pixel are added, and then rounded
        return None

    # Some kernels follow a library's rounding errors, which may or may not repeat, so a long side is tried.
    count = max(2 * _MARGIN + 2, _CHECKED_SIDE // max(p, q))
    indices, weights = (part.reshape(count, q, -1) for part in table_of(axis_taps(Axis(count * p, count * q), method)))
    indices = (indices - p * np.arange(count)[:, None, None])[_MARGIN:-_MARGIN]
    weights = weights[_MARGIN:-_MARGIN]
    if (indices != indices[0]).any() or (weights != weights[0]).any():
        return None
    first = GatherTable(indices[0].astype(np.int32), weights[0].copy())
    border = "replicate" if is_nearest else method.border
    bits = PILLOW_WEIGHT_BITS if has_bits else None
    return Period(p, q, first, border, bits, library.length, _slips(factor, p, q, library.length))


def _slips(factor: float, p: int, q: int, rule: str) -> tuple[tuple[int, int], ...]:
    """Libraries multiply lengths in floats, where 90 × 0.7 comes out below 63, and so loses a pixel.

    The sign of that error is the same over long runs of lengths. These are the runs' starts, and its changes there.
    """
    error = Fraction(factor) * p / q - 1
    if abs(error) <= 2**-54 or rule == ("ceil" if error < 0 else "floor"):  # too small to show, or undone by the rule
        return ()
    step = p if p % 2 else p // 2
    lengths = np.arange(step, MAX_SIDE + 1, step)  # whose exact products are integers, or halves
    changes = np.diff(np.sign(lengths * factor - lengths * q / p), prepend=0)
    return tuple((int(lengths[place]), int(changes[place])) for place in np.flatnonzero(changes))
