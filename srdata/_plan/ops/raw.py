"""Operations that pack and unpack a Bayer mosaic."""

from dataclasses import dataclass

from srdata._plan.operation import SCALED, Op, Reach, operation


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
