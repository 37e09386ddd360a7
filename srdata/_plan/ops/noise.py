"""Operations that add noise."""

from dataclasses import dataclass

from srdata._base.arrays import Floats2
from srdata._plan.geometry import Box
from srdata._plan.operation import Op, OpTables, operation


@dataclass(slots=True)
class Noise(Op):
    """Random values that depend only on the key and the pixel's position. The result is limited to low..high."""

    key_low: int
    key_high: int
    gray: bool  # the same in all channels
    low: float
    high: float


@operation
@dataclass(slots=True)
class GaussianNoise(Noise):
    sigma: float
    speckle: bool  # whether sigma is a share of the pixel's own value
    mixed: bool
    mix: Floats2 | None  # three rows of three, which correlate the first three channels

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.mix)


@operation
@dataclass(slots=True)
class PoissonNoise(Noise):
    to_rate: float
    to_value: float
    peak: float


@operation
@dataclass(slots=True)
class ImpulseNoise(Noise):
    amount: float  # the share of the values that is hit
    salt: float  # the share of the values that turns white
