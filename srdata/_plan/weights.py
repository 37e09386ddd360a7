"""Where the weights of a pass come from: a table of the whole axis, which Python makes once, or a compiled rule."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import UINT8, Doubles2, Floats2, Ints1
from srdata._jit.linking import linked, tabulated
from srdata._plan.geometry import Interval, Size
from srdata._plan.pixels import PixelFormat
from srdata._tables import fixed_point, resample, tap_rules
from srdata._tables.borders import WRAP
from srdata._tables.conventions import Axis, Method
from srdata._tables.tap_rules import TapRule

# An exact pass whose weights repeat so soon is at a usual scale. Its table is used again, and has the quickest forms.
_SHORT_PERIOD = 16
_LONGEST_BY_RULE = 2**20  # beyond it, the table's own limits decide


class WeightTable(NamedTuple):
    start: Ints1
    doubles: Doubles2
    floats: Floats2
    fixed_point: fixed_point.Table | None


@dataclass(slots=True)
class Weights:
    """It has a table or a rule."""

    length: int  # of the output
    count: int  # of the taps
    line: tuple[int, int, int, int, int]  # which pixels each output reads, as for the reach TAPS
    table: WeightTable
    rule: TapRule
    margins: tuple[int, int]  # that its input needs from the far sides, as for `Taps`

    def in_floats(self, outputs: Interval, window: Interval) -> tuple[Ints1, Floats2]:
        """The starts and weights of these outputs, which lie within this window of the source."""
        if self.table is None:
            return tap_rules.in_floats(self.rule, outputs, window)
        return self.table.start[outputs[0] : outputs[1]], self.table.floats[outputs[0] : outputs[1]]

    def in_doubles(self, outputs: Interval, window: Interval) -> tuple[Ints1, Doubles2]:
        if self.table is None:
            return tap_rules.in_doubles(self.rule, outputs, window)
        return self.table.start[outputs[0] : outputs[1]], self.table.doubles[outputs[0] : outputs[1]]

    def in_fixed_point(self, outputs: Interval, window: Interval) -> tuple[Ints1, fixed_point.Table]:
        start, doubles = self.in_doubles(outputs, window)
        if self.table is None or self.table.fixed_point is None:
            return start, fixed_point.in_words(doubles)
        return start, self.table.fixed_point[outputs[0] : outputs[1]]


class Sums(NamedTuple):
    """`resample.Pass`, as compiled code takes it."""

    axis: int
    exact: bool
    rounds: bool
    weights: Weights


def tabled(passes: tuple[resample.Pass, ...], dtype: np.dtype) -> list[Sums]:
    made = []
    for axis, taps, exact, rounds in passes:
        sums_bytes = rounds and dtype == UINT8 and taps.count <= fixed_point.MAX_TAPS
        table = WeightTable(taps.start, taps.weights, taps.single, fixed_point.table(taps) if sums_bytes else None)
        weights = Weights(taps.length_out, taps.count, taps.reach, table, None, taps.margins)  # type: ignore[arg-type]
        made.append(Sums(axis, exact, rounds, weights))
    return made


def _by_rule(length: int, rule: TapRule) -> Weights:
    before = after = 0
    if rule.border == WRAP:
        before = max(0, -(rule.offset // rule.divisor))
        after = max(0, (rule.slope * (length - 1) + rule.offset) // rule.divisor + rule.span - rule.length_in)
    moved = rule._replace(offset=rule.offset + before * rule.divisor)
    count = before + rule.length_in + after
    return Weights(length, min(rule.span, count), (*moved[:4], 0), None, moved, (before, after))  # type: ignore[arg-type]


def filtering(length_in: int, length_out: int, weights: Doubles2, stride: int, first: int, border: int) -> Weights:
    """As `tap_rules.filter_rule` says."""
    return _by_rule(length_out, tap_rules.filter_rule(length_in, weights, stride, first, border))


@linked()
def resize_sums(size: Size, new_size: Size, method: Method, pixels: PixelFormat) -> list[Sums]:
    """The passes of a resize, in order."""
    height, width = size
    new_height, new_width = new_size
    rounding = method.rounding if pixels.is_integer else "never"
    exact = rounding != "never"
    has_rules = tap_rules.has_rule(height, new_height, method) and tap_rules.has_rule(width, new_width, method)
    is_usual = exact and new_height <= _SHORT_PERIOD * math.gcd(height, new_height)
    if is_usual or not has_rules or (exact and max(new_size) > _LONGEST_BY_RULE):
        return _tabled_resize(size, new_size, method, pixels.dtype)
    is_pillows = method.like == "pillow" and rounding == "each" and pixels.dtype == UINT8
    lost = height - new_height, width - new_width
    is_height_first = resample.is_height_first(lost, height * new_width >= width * new_height, method.like, rounding)
    passes: list[Sums] = []
    for turn in range(2):
        axis = turn if is_height_first else 1 - turn
        rule = tap_rules.resize_rule(size[axis], new_size[axis], method, is_pillows * resample.PILLOW_WEIGHT_BITS)
        passes.append(Sums(axis, exact, exact and (turn == 1 or rounding == "each"), _by_rule(new_size[axis], rule)))
    return passes


@tabulated
def _tabled_resize(size: Size, new_size: Size, method: Method, dtype: np.dtype) -> list[Sums]:
    return tabled(resample.passes(Axis(size[0], new_size[0]), Axis(size[1], new_size[1]), method, dtype), dtype)
