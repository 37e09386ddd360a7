"""Where an image lies on its source, in exact fractions."""

import math
from fractions import Fraction
from typing import NamedTuple

from srdata._base.integers import product
from srdata._jit.linking import linked

Size = tuple[int, int]
Box = tuple[int, int, int, int]  # top, bottom, left, right; bottom and right are excluded
Interval = tuple[int, int]  # one axis of a box


class Span(NamedTuple):
    """The source coordinates of an image's first and last edge on one axis, over their least common denominator."""

    first: int
    last: int
    denominator: int = 1

    @linked()
    def part(self, parts: int, low: int, high: int) -> "Span":
        """Of so many equal parts, those from `low` to `high`. They may lie beyond either edge."""
        start = product(self.first, parts)
        extent = self.last - self.first
        first = start + product(low, extent)
        last = start + product(high, extent)
        denominator = product(self.denominator, parts)
        common = math.gcd(first, math.gcd(last, denominator))
        return Span(first // common, last // common, denominator // common)

    def flipped(self) -> "Span":
        return Span(self.last, self.first, self.denominator)

    def distance(self, other: "Span") -> float:
        """Between the first edges or between the last, whichever is more, as a share of this span."""
        first = self.first / self.denominator
        last = self.last / self.denominator
        apart = max(abs(other.first / other.denominator - first), abs(other.last / other.denominator - last))
        return apart / abs(last - first) if last != first else apart

    def edges(self) -> tuple[Fraction, Fraction]:
        return Fraction(self.first, self.denominator), Fraction(self.last, self.denominator)


class Frame(NamedTuple):
    """An image's size, and its span on each axis."""

    size: Size
    rows: Span
    columns: Span
    transposed: bool = False

    def window(self, top: int, left: int, size: Size) -> "Frame":
        rows = self.rows.part(self.size[0], top, top + size[0])
        return Frame(size, rows, self.columns.part(self.size[1], left, left + size[1]), self.transposed)

    def resized(self, size: Size) -> "Frame":
        return Frame(size, self.rows, self.columns, self.transposed)

    def phase(self) -> tuple[int, int]:
        """For the rows and for the columns: 1 if the first was an odd one before any crop or flip, and otherwise 0."""
        rows, columns = (
            math.floor(span.first * length / abs(span.last - span.first) + (0.5 if span.last > span.first else -0.5))
            % 2
            for length, span in zip(self.size, (self.rows, self.columns), strict=True)
        )
        return rows, columns

    def distance(self, other: "Frame") -> float:
        """The farthest that any place in `other` lies from its place in this frame, along an axis, in pixels."""
        return max(self.size[0] * self.rows.distance(other.rows), self.size[1] * self.columns.distance(other.columns))

    def misfit(self, other: "Frame") -> list[tuple[float, float]]:
        """The shift and the drift of `other` against this frame, in this frame's pixels, for each axis."""
        result = []
        for length, own, others in zip(self.size, self[1:3], other[1:3], strict=True):
            first, last = own.edges()
            other_first, other_last = others.edges()
            pixel = (last - first) / length or 1
            at_first, at_last = (other_first - first) / pixel, (other_last - last) / pixel
            result.append((float(at_first + at_last) / 2, float(at_last - at_first)))
        return result


class FirstAxis(NamedTuple):
    """How many frames an image has, and their span among the source's. Frame k covers [k, k+1), as a pixel does."""

    length: int  # 0 for a still
    span: Span

    def part(self, low: int, high: int) -> "FirstAxis":
        return FirstAxis(high - low, self.span.part(self.length, low, high))


def whole_frame(size: Size) -> Frame:
    return Frame(size, Span(0, size[0]), Span(0, size[1]))


def full_box(size: Size) -> Box:
    return 0, size[0], 0, size[1]


def along(box: Box, axis: int) -> Interval:
    return box[2:] if axis else box[:2]


def format_size(size: tuple[int, ...]) -> str:
    return f"{size[0]}x{size[1]}"
