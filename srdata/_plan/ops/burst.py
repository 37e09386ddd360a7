"""The operation that moves and turns a frame of a burst."""

from dataclasses import dataclass

import numpy as np

from srdata._plan.geometry import Box
from srdata._plan.operation import AFFINE, FIXED_ONE, Op, OpTables, Reach, operation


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
