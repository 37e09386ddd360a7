"""A blur kernel as a short sum of separable terms, each a row filter followed by a column filter.

A kernel that is the same when turned by half a circle is a part that is even on both axes plus one that is odd on
both. Each is factored by itself, so whatever is left out has that symmetry too, and cannot move the picture.
"""

import math
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, Doubles1, Doubles2, Floats2, Ints1
from srdata._jit.workspace import kernel
from srdata._tables.matrices import dot

# How much of a kernel's weight may be misplaced: at worst an eighth of a level of 8 bits, or what float32 resolves.
BYTES_TOLERANCE, FLOATS_TOLERANCE = 1e-3, 1e-6
_MOST_TERMS = 24
_REFINEMENTS = 2  # of each term, by the power method. More would not save another term
_FIXED_COST = 2  # of a term, in multiplications for each value


class Terms(NamedTuple):
    """Each filter is a column of weights: for each distance j, that of the sum, or difference, of the pixels at ±j."""

    down: Floats2
    across: Floats2
    reaches: Ints1  # how many of each term's weights in `down` count
    even_count: int  # the even terms come first


@kernel()
def separable_terms(weights: Floats2, tolerance: float) -> Terms | None:
    """Their sum differs from the kernel by at most `tolerance` in all. None where the plain sum is the quicker."""
    tall, wide = weights.shape
    used = 0
    rows, columns = tall // 2 + 1, wide // 2 + 1
    parts = np.empty((2, rows, columns))
    total = 0.0
    for y in range(tall):
        for x in range(wide):
            if weights[y, x] != weights[tall - 1 - y, wide - 1 - x]:
                return None
            used += weights[y, x] != 0
            total += weights[y, x]
    for y in range(rows):
        for x in range(columns):
            right, left = (float(weights[rows - 1 + y, columns - 1 + side * x]) for side in (1, -1))
            parts[0, y, x], parts[1, y, x] = (right + left) / 2, (right - left) / 2
    most = min(_MOST_TERMS, used * (tall + 2) // tall // (rows + 2 * columns + _FIXED_COST))
    downs, acrosses = np.empty((2, most, rows)), np.empty((2, most, columns))
    counts = np.zeros(2, np.int64)
    left_out = np.empty(2)
    left_out[0], left_out[1] = _weight_of(parts[0], True), _weight_of(parts[1], True)
    while left_out[0] + left_out[1] > tolerance:
        if counts[0] + counts[1] == most:
            return None
        part = int(left_out[1] > left_out[0])
        _take_term(parts[part], downs[part, counts[part]], acrosses[part, counts[part]], tolerance / 16)
        counts[part] += 1
        left_out[part] = _weight_of(parts[part], True)
    gain = total / (total - _weight_of(parts[0], False))  # so that a flat image stays as it is
    count = counts[0] + counts[1]
    even_count = counts[0]
    down = np.empty((rows, count), FLOAT32)
    across = np.empty((columns, count), FLOAT32)
    reaches = np.full(count, 1, np.int64)
    for term in range(count):
        own = (0, term) if term < even_count else (1, term - even_count)
        for y, weight in enumerate(downs[own]):
            down[y, term] = weight * gain
            reaches[term] = y + 1 if weight else reaches[term]
        for x, weight in enumerate(acrosses[own]):
            across[x, term] = weight if x else weight / 2  # the middle pixel is added to itself
    return Terms(down, across, reaches, even_count)


def approximated(weights: Floats2) -> Floats2:
    """The kernel that the terms for an 8-bit source add up to."""
    terms = separable_terms(weights, BYTES_TOLERANCE)
    if terms is None:
        return weights
    tall, wide = weights.shape
    summed = np.empty(weights.shape, FLOAT32)
    for y in range(tall // 2 + 1):
        for x in range(wide // 2 + 1):
            even, odd = 0.0, 0.0
            for term in range(terms.even_count):
                even += terms.down[y, term] * terms.across[x, term]
            for term in range(terms.even_count, len(terms.reaches)):
                odd += terms.down[y, term] * terms.across[x, term]
            even *= 1 if x else 2
            summed[tall // 2 + y, wide // 2 + x] = summed[tall // 2 - y, wide // 2 - x] = even + odd
            summed[tall // 2 + y, wide // 2 - x] = summed[tall // 2 - y, wide // 2 + x] = even - odd
    return summed


def _weight_of(quarter: Doubles2, is_absolute: bool) -> float:
    """The sum over the whole kernel that this is a quarter of."""
    total = 0.0
    for y in range(len(quarter)):
        for x, weight in enumerate(quarter[y]):
            total += (abs(weight) if is_absolute else weight) * (2 if y else 1) * (2 if x else 1)
    return total


def _take_term(quarter: Doubles2, down: Doubles1, across: Doubles1, negligible: float) -> None:
    """Find the nearest product of a column and a row, and subtract it."""
    rows, columns = quarter.shape
    largest = 0.0
    first = 0
    for y in range(rows):
        for x in range(columns):
            if abs(quarter[y, x]) > largest:
                largest = abs(quarter[y, x])
                first = y
    for x in range(columns):
        across[x] = quarter[first, x]
    for turn in range(_REFINEMENTS + 1):
        for x in range(columns if turn else 0):
            across[x] = 0
            for y in range(rows):
                across[x] += quarter[y, x] * down[y]
        length = math.sqrt(dot(across, across))
        for x in range(columns):
            across[x] /= length
        for y in range(rows):
            down[y] = dot(quarter[y], across)
    _drop_tail(down, negligible / _magnitude(across))
    _drop_tail(across, negligible / _magnitude(down))
    for y in range(rows):
        for x in range(columns):
            quarter[y, x] -= down[y] * across[x]


def _magnitude(half: Doubles1) -> float:
    total = 0.0
    for weight in half:
        total += 2 * abs(weight)
    return total


def _drop_tail(half: Doubles1, negligible: float) -> None:
    dropped = 0.0
    for place in range(len(half) - 1, 0, -1):
        dropped += 2 * abs(half[place])
        if dropped > negligible:
            return
        half[place] = 0
