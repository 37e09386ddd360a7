"""Operations that round, clip and tone each pixel by itself, and those that handle alpha."""

from dataclasses import dataclass

from srdata._plan.operation import Op, operation


@operation
@dataclass(slots=True)
class Quantize(Op):
    """Clip, and round half up to `levels` steps from 0 to `top`; and then, if `integral`, to whole numbers."""

    integral: bool
    to_levels: float
    levels: float
    top: float


@operation
@dataclass(slots=True)
class Tone(Op):
    """Scale the distance from luma, apply gain and offset, clip, and raise the share of white to `gamma`."""

    saturation: float
    gain: float
    offset: float
    gamma: float


@operation
@dataclass(slots=True)
class Clip(Op):
    """Limit to the range from black to white."""


@operation
@dataclass(slots=True)
class Confine(Op):
    """Limit to low..high."""

    low: float
    high: float


@operation
@dataclass(slots=True)
class SwapChroma(Op):
    """Of (image, smooth): smooth + luma(image − smooth), clipped, in the colour channels, and image in any other."""

    input_count = 2


@operation
@dataclass(slots=True)
class Offset(Op):
    """Add `amount`, to bring black to 0 and back."""

    amount: float


@operation
@dataclass(slots=True)
class Premultiply(Op):
    """Multiply the colours by alpha's share of white. With `rounds`, to whole numbers, as Pillow does."""

    rounds: bool


@operation
@dataclass(slots=True)
class Unpremultiply(Op):
    """Divide the colours by alpha's share of white, where that is positive, and clip them and alpha.

    A `bias` above 0 is added to every value, which is then rounded down.
    """

    bias: float


@operation
@dataclass(slots=True)
class KeepAlpha(Op):
    """Of (changed, image): image's alpha, with changed's colours where it is positive and black elsewhere."""

    input_count = 2
