"""Operations that blur, erode and sharpen."""

from dataclasses import dataclass

from srdata._base.arrays import Floats2
from srdata._plan.geometry import Box
from srdata._plan.operation import MARGIN, Op, OpTables, Reach, operation
from srdata._tables.terms import approximated


@operation
@dataclass(slots=True)
class Correlate(Op):
    """The sum of each pixel's neighbourhood, weighted by a float32 kernel with odd sides, row by row."""

    border: int  # first, as in Extend, which lays out its input on a device. Never WRAP: see `steps.tiling`
    tall: int
    wide: int
    kernel: Floats2
    is_approximate: bool = False  # whether it may err by a small part of a level of 8 bits

    @property
    def reach(self) -> Reach:
        return MARGIN, self.tall // 2, self.wide // 2, 0, 0, 0, 0

    def tables(self, box: Box, needs: Box) -> OpTables:
        # A device takes the kernel that the CPU applies, since noise and JPEG would magnify the difference.
        is_changed = self.is_approximate and self.tall > 1 and self.wide > 1
        return OpTables(floats=approximated(self.kernel) if is_changed else self.kernel)


@operation
@dataclass(slots=True)
class CorrelateChannels(Correlate):
    """The same with a kernel for each channel. They lie one below the other, and are never approximated."""


@operation
@dataclass(slots=True)
class Erode(Op):
    """The least value of the odd `side` × `side` pixels around each."""

    border: int  # as in Correlate
    side: int

    @property
    def reach(self) -> Reach:
        return MARGIN, self.side // 2, self.side // 2, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class MarkEdges(Op):
    """Of (image, blurred): 1 where they differ by more than `threshold`, and 0 elsewhere."""

    threshold: float
    input_count = 2


@operation
@dataclass(slots=True)
class BoostEdges(Op):
    """Of (image, blurred, mask): image + mask · (clip(image + amount · (image − blurred)) − image)."""

    amount: float
    input_count = 3
