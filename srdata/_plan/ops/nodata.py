"""Operations that mark missing values, and keep them out of sums."""

from dataclasses import dataclass

from srdata._plan.operation import Op, operation


@operation
@dataclass(slots=True)
class MarkMissing(Op):
    """1 where a value is NaN, equals `nodata` or is `above` that number, and 0 elsewhere."""

    nodata: float
    above: float


@operation
@dataclass(slots=True)
class Replace(Op):
    """Of (image, marks): `value` where the marks are not 0. Any other place that holds it gets `nudge` added."""

    value: float
    nudge: float
    input_count = 2


@operation
@dataclass(slots=True)
class Where(Op):
    """Of (test, chosen, other): `chosen` where the test lies within low..high, and `other` elsewhere."""

    low: float
    high: float
    input_count = 3


@operation
@dataclass(slots=True)
class Divide(Op):
    """Of (sums, weights): the sums over (offset + gain · weights) where that is above `least`, and 0 elsewhere."""

    offset: float
    gain: float
    least: float
    input_count = 2
