"""The passes of a resize."""

from dataclasses import dataclass

from srdata._plan.geometry import Box, along
from srdata._plan.operation import TAPS, Op, OpTables, Reach, operation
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
