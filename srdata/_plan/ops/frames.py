"""The operation that sums frames."""

from dataclasses import dataclass

from srdata._plan.operation import Op, operation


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
