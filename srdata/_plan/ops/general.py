"""Inputs and views, and the general operations from which many steps are built."""

from dataclasses import dataclass

from srdata._base.arrays import Floats2
from srdata._plan.geometry import Box
from srdata._plan.operation import GIVEN, MARGIN, TILED, Op, OpTables, Reach, operation
from srdata._tables.borders import WRAP


@operation
@dataclass(slots=True)
class Input(Op):
    @property
    def reach(self) -> Reach:
        return GIVEN, 0, 0, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class View(Op):
    """A window or a flip, as `geometry` says: a reach of the form SHIFT or TURN. A device only reads differently."""

    geometry: Reach

    @property
    def reach(self) -> Reach:
        return self.geometry


@operation
@dataclass(slots=True)
class Extend(Op):
    """The image, continued past its edges. `border` is a place in EXTENSIONS. Its box may begin below 0."""

    border: int

    @property
    def reach(self) -> Reach:
        return TILED if self.border == WRAP else MARGIN, 0, 0, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class Matrix(Op):
    """Mix the first three channels by three float32 rows of three. Any other channel stays."""

    rows: Floats2

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.rows)


@operation
@dataclass(slots=True)
class Curve(Op):
    """Clip, and interpolate in `shares` of white: one float32 row, for equal steps from black to white."""

    to_index: float
    shares: Floats2

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.shares)


@operation
@dataclass(slots=True)
class Mask(Op):
    """Multiply by a float32 `pattern`, or add it. It repeats from the image's corner, and across the channels."""

    adds: bool
    tall: int
    wide: int
    deep: int
    pattern: Floats2  # `tall` rows of `wide` pixels of `deep` values

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.pattern)


@operation
@dataclass(slots=True)
class Add(Op):
    """Of two images: their sum, with these weights."""

    first: float
    second: float
    input_count = 2


@operation
@dataclass(slots=True)
class Magnitude(Op):
    """Of (real, imaginary): the root of the sum of their squares."""

    input_count = 2
