"""The operation that reads an image through a fitted warp."""

from dataclasses import dataclass

from srdata._base.arrays import Doubles2
from srdata._plan.operation import Op, operation


@operation
@dataclass(slots=True)
class Warp(Op):
    """The image at `matrix · (x, y, 1)`, with the `width`, `colours` and `lens` of the step of this name."""

    matrix: Doubles2
    width: float
    colours: Doubles2 | None
    lens: Doubles2 | None
    on_host = True
