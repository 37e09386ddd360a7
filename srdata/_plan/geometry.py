"""Where an image lies on its source, in exact fractions."""

from fractions import Fraction
from typing import NamedTuple

Size = tuple[int, int]
Box = tuple[int, int, int, int]  # top, bottom, left, right; bottom and right are excluded
Exact = int | Fraction  # whole numbers stay ints, which are many times faster
Span = tuple[Exact, Exact]


class Frame(NamedTuple):
    """An image's size, and the source coordinates of its first and last edge on each axis."""

    size: Size
    rows: Span
    columns: Span
    transposed: bool = False

    def window(self, top: Exact, bottom: Exact, left: Exact, right: Exact, size: Size) -> "Frame":
        """The frame of `size` whose edges lie at these coordinates of this one."""
        rows, columns = _part(self.rows, self.size[0], top, bottom), _part(self.columns, self.size[1], left, right)
        return Frame(size, rows, columns, self.transposed)

    def resized(self, size: Size) -> "Frame":
        return Frame(size, self.rows, self.columns, self.transposed)

    def misfit(self, other: "Frame") -> list[tuple[float, float]]:
        """The shift and the drift of `other` against this frame, in this frame's pixels, for each axis."""
        result = []
        for length, (first, last), (other_first, other_last) in zip(self.size, self[1:3], other[1:3], strict=True):
            pixel = Fraction(last - first) / length or 1
            at_first, at_last = (other_first - first) / pixel, (other_last - last) / pixel
            result.append((float(at_first + at_last) / 2, float(at_last - at_first)))
        return result


def _part(span: Span, length: int, low: Exact, high: Exact) -> Span:
    first, last = span
    pixel: Exact = (last - first) // length
    if pixel * length != last - first:
        pixel = Fraction(last - first, length)
    return first + low * pixel, first + high * pixel


def full_box(size: Size) -> Box:
    return 0, size[0], 0, size[1]


def format_size(size: tuple[int, ...]) -> str:
    return f"{size[0]}x{size[1]}"
