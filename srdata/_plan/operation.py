"""What an operation declares about itself. The operations are in `ops/`.

The fields of type int, bool and float reach a device as its job's named numbers, and `reach` tells the walk which
pixels it reads.
"""

import re
from dataclasses import fields
from typing import ClassVar, NamedTuple, TypeVar

from srdata._base.arrays import Doubles2, Floats2, Ints1
from srdata._plan.geometry import Box

# The forms of reach. Each is followed by six whole numbers, of which it uses these:
GIVEN = 0  # none: the image is an input
SAME = 1  # none: each pixel needs the same pixel of its inputs
SHIFT = 2  # the top and left of a window
TURN = 3  # whether the axes are swapped; whether the rows, and the columns, are then reversed
MARGIN = 4  # the rows and the columns read on either side, folded back at the edges
TAPS = 5  # the axis; a, b and c, where output i reads from (a·i + b) // c on; how many; the least that a window holds
BLOCKS = 6  # a block's side; how far a pixel reads into the next; the least width that does without the block before
WHOLE = 7  # none: it needs all of its input
TILED = 8  # none: each pixel needs the same pixel, of an input that repeats without end
SCALED = 9  # a and b, where a window of the output covers a/b times as many pixels of the input on each axis
AFFINE = 10  # the two rows of a matrix that takes a pixel's middle to the input, in units of 1/FIXED_ONE
FIXED_ONE = 2**32

Reach = tuple[int, int, int, int, int, int, int]
MOST_INPUTS = 3
OPS: list[type["Op"]] = []  # in the order of their kinds
Declared = TypeVar("Declared", bound=type["Op"])


class OpTables(NamedTuple):
    """What a device needs beside an operation's numbers."""

    integers: Ints1 | None = None
    floats: Floats2 | None = None
    doubles: Doubles2 | None = None


class Op:
    __slots__ = ()
    kind: ClassVar[int]
    name: ClassVar[str]
    integers: ClassVar[tuple[str, ...]]
    floats: ClassVar[tuple[str, ...]]
    input_count: ClassVar[int] = 1
    on_host: ClassVar[bool] = False  # whether only the CPU can run it. By default, it then needs all of its input

    @property
    def reach(self) -> Reach:
        return WHOLE if self.on_host else SAME, 0, 0, 0, 0, 0, 0

    def tables(self, box: Box, needs: Box) -> OpTables:
        """For computing this box."""
        return OpTables()


def operation(op: Declared) -> Declared:
    """Register a dataclass as an operation."""
    declared = fields(op)  # type: ignore[arg-type]
    op.kind, op.name = len(OPS), re.sub("(?<=[a-z])(?=[A-Z])", "_", op.__name__).lower()
    op.integers = tuple(field.name for field in declared if field.type in (int, bool))
    op.floats = tuple(field.name for field in declared if field.type is float)
    OPS.append(op)
    return op
