"""Every operation, declared once. Steps lower to these, and each backend has a function of its name in snake case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base.arrays import Doubles2, Floats2
from srdata._plan.geometry import Box, along
from srdata._plan.operation import (
    AFFINE,
    BLOCKS,
    FIXED_ONE,
    GIVEN,
    MARGIN,
    SCALED,
    TAPS,
    TILED,
    Op,
    OpTables,
    Reach,
    operation,
)
from srdata._plan.weights import Weights
from srdata._tables import jpeg
from srdata._tables.borders import WRAP
from srdata._tables.terms import approximated


@operation
@dataclass(slots=True)
class Input(Op):
    @property
    def reach(self) -> Reach:
        return GIVEN, 0, 0, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class View(Op):
    """A window or a flip, as `geometry` says: a reach of the form SHIFT or TURN. A device only reads differently."""

    geometry: Reach

    @property
    def reach(self) -> Reach:
        return self.geometry


@operation
@dataclass(slots=True)
class Extend(Op):
    """The image, continued past its edges. `border` is a place in EXTENSIONS. Its box may begin below 0."""

    border: int

    @property
    def reach(self) -> Reach:
        return TILED if self.border == WRAP else MARGIN, 0, 0, 0, 0, 0, 0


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


@dataclass(slots=True)
class Codec(Op):
    """A round trip through 8 bits. With `keep_depth`, what rounding to them took away is added back."""

    quality: int
    keep_depth: bool


@operation
@dataclass(slots=True)
class Jpeg(Codec):
    """On a device, its second input is the result of JpegBlocks."""

    subsampled: bool
    halves_height: bool  # as well as the width, if it is subsampled
    to_byte: float
    from_byte: float

    @property
    def reach(self) -> Reach:
        # Enlarging the chroma again reads one pixel into the next block, but libjpeg does not smooth it in an image
        # narrower than 5.
        return (BLOCKS, 16, 1, 5, 0, 0, 0) if self.subsampled else (BLOCKS, 8, 0, 0, 0, 0, 0)

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(jpeg.tables(self.quality))


@operation
@dataclass(slots=True)
class JpegBlocks(Jpeg):
    """The first half of Jpeg on a device: a plane for each channel, after its blocks' round trip.

    Planes are padded to a multiple of 16, and subsampled chroma fills a quarter or a half of one.
    """


@operation
@dataclass(slots=True)
class Webp(Codec):
    on_host = True


@operation
@dataclass(slots=True)
class Bc1(Codec):
    on_host = True

    @property
    def reach(self) -> Reach:
        return BLOCKS, 4, 0, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class VideoCodec(Codec):
    """`quality` is the CRF, unless there is a `bitrate`. The image holds so many `frames`, one below the other."""

    codec: str
    bitrate: int
    fps: int
    frames: int = 1
    on_host = True


@operation
@dataclass(slots=True)
class Call(Op):
    """A user's `function`, of an image with `ndim` axes, and of `seed` if that is not None."""

    label: str
    function: Callable[..., Any] | None
    seed: int | None
    ndim: int
    on_host = True


@operation
@dataclass(slots=True)
class Matrix(Op):
    """Mix the first three channels by three float32 rows of three. Any other channel stays."""

    rows: Floats2

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.rows)


@operation
@dataclass(slots=True)
class Curve(Op):
    """Clip, and interpolate in `shares` of white: one float32 row, for equal steps from black to white."""

    to_index: float
    shares: Floats2

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.shares)


@operation
@dataclass(slots=True)
class Mask(Op):
    """Multiply by a float32 `pattern`, or add it. It repeats from the image's corner, and across the channels."""

    adds: bool
    tall: int
    wide: int
    deep: int
    pattern: Floats2  # `tall` rows of `wide` pixels of `deep` values

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(floats=self.pattern)


@operation
@dataclass(slots=True)
class Add(Op):
    """Of two images: their sum, with these weights."""

    first: float
    second: float
    input_count = 2


@operation
@dataclass(slots=True)
class Magnitude(Op):
    """Of (real, imaginary): the root of the sum of their squares."""

    input_count = 2


@operation
@dataclass(slots=True)
class ErrorDiffusion(Op):
    """Clip, and round to `levels` steps, handing each error on to later pixels as `method` of DIFFUSIONS does."""

    levels: int
    method: str
    on_host = True


@operation
@dataclass(slots=True)
class Palette(Op):
    """As the step of this name."""

    colours: int
    dither: float
    on_host = True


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
