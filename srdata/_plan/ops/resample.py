"""Operations that give an image other samples: resizes, warps, sums of frames and mosaics."""

from dataclasses import dataclass

import numpy as np

from srdata._base.arrays import Doubles2
from srdata._plan.geometry import Box, along
from srdata._plan.operation import (
    AFFINE,
    FIXED_ONE,
    SCALED,
    TAPS,
    Op,
    OpTables,
    Reach,
    operation,
)
from srdata._plan.weights import Weights


@operation
@dataclass(slots=True)
class ResamplePass(Op):
    """One pass of a resize, summed in float32."""

    axis: int
    rounds: bool
    weights: Weights

    @property
    def reach(self) -> Reach:
        return TAPS, self.axis, *self.weights.line

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(*self.weights.in_floats(along(box, self.axis), along(needs, self.axis)))


@operation
@dataclass(slots=True)
class ExactPass(ResamplePass):
    """The same in integers or float64, since a rounding depends on it. If it `rounds`, it is clipped to 0..top too."""

    top: float

    def tables(self, box: Box, needs: Box) -> OpTables:
        start, weights = self.weights.in_doubles(along(box, self.axis), along(needs, self.axis))
        return OpTables(start, doubles=weights)


@operation
@dataclass(slots=True)
class Warp(Op):
    """The image at `matrix · (x, y, 1)`, with the `width`, `colours` and `lens` of the step of this name."""

    matrix: Doubles2
    width: float
    colours: Doubles2 | None
    lens: Doubles2 | None
    on_host = True


@operation
@dataclass(slots=True)
class Accumulate(Op):
    """Of (frame, total): total + weight · frame, in float64 where there is one. The first of a sum has no total.

    If the last `rounds`, it is clipped to 0..top too.
    """

    is_first: bool
    is_last: bool
    rounds: bool
    weight: float
    top: float
    input_count = 2


@operation
@dataclass(slots=True)
class Affine(Op):
    """The image at `rows · (x, y, 1)`, by linear or `cubic` interpolation. It is mirrored past its edges."""

    cubic: bool
    rows: tuple[tuple[float, float, float], tuple[float, float, float]]

    @property
    def reach(self) -> Reach:
        return AFFINE, *(round(value * FIXED_ONE) for value in self.rows[0] + self.rows[1])  # type: ignore[return-value]

    def tables(self, box: Box, needs: Box) -> OpTables:
        # From the box's first pixel to the input's window, since float32 is too coarse for places in a large scene.
        numbers = np.empty((2, 3), np.float32)
        for axis, (by_x, by_y, offset) in enumerate(self.rows):
            first = by_x * (box[2] + 0.5) + by_y * (box[0] + 0.5) + offset - 0.5 - needs[2 - 2 * axis]
            numbers[axis, 0], numbers[axis, 1], numbers[axis, 2] = by_x, by_y, first
        return OpTables(floats=numbers)


@operation
@dataclass(slots=True)
class PackMosaic(Op):
    """Each 2 × 2 block as a pixel of four channels. Two bits of `colours` say which channel each place reads."""

    colours: int

    @property
    def reach(self) -> Reach:
        return SCALED, 2, 1, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class UnpackMosaic(Op):
    """Each pixel of four channels as a 2 × 2 block of one."""

    @property
    def reach(self) -> Reach:
        return SCALED, 1, 2, 0, 0, 0, 0
