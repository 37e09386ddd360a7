"""Writing a finished image where its user wants it, in that layout and dtype."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint32

from srdata._base.arrays import FLOAT32, INT16, UINT8
from srdata._base.levels import Levels
from srdata._cpu.image import CACHE_LINE, Image, image_of
from srdata._jit import simd
from srdata._jit.memory import array_at
from srdata._jit.simd import Vector
from srdata._jit.workspace import kernel
from srdata._plan.pixels import PixelFormat

# NumPy has no bfloat16, so both short floats are written as their bits.
STORED = {"float32": FLOAT32, "float16": INT16, "bfloat16": INT16}
# With the reciprocal in two parts, each byte gives the very float of a user's own `image / 255`, without a division.
_BY_255 = float32(1 / 255), float32(1 / 255 - float(float32(1 / 255)))


class Form(NamedTuple):
    floats: str | None = None  # one of STORED, to scale black and white to `limits`; None keeps the source's dtype
    planar: bool = False  # (C, H, W), and not (H, W, C)
    limits: tuple[float, float] = (0.0, 1.0)
    marks_missing: bool = False  # write 1 where there is no data, and 0 elsewhere, in place of the pixels


class Destination(NamedTuple):
    """Contiguous memory for an image of so many rows."""

    address: int
    height: int


def deliver_array(array: np.ndarray, levels: Levels, form: Form, address: int) -> None:
    """Of (H, W, C) or (T, H, W, C)."""
    frames = np.ascontiguousarray(array).reshape(-1, *array.shape[-3:])
    pixels = PixelFormat(array.dtype, array.shape[-1], levels, False)
    size = frames[0].size * (STORED[form.floats] if form.floats else array.dtype).itemsize
    for number, frame in enumerate(frames):
        deliver(image_of(frame), 0, pixels, form, Destination(address + number * size, len(frame)))


@kernel("image.dtype", "pixels.dtype", "form.floats")
def deliver(image: Image, top: int, pixels: PixelFormat, form: Form, target: Destination) -> None:
    """Write the rows from `top` on."""
    dtype = pixels.dtype if form.floats is None else STORED[form.floats]
    source = image.rows()
    width = image.width
    channels = image.channels
    low, high = form.limits
    plane = target.height * width
    scaling = float32(pixels.levels.black), float32(pixels.white), float32(high - low), float32(low)
    made = array_at(target.address, dtype, plane * channels)
    is_planar = form.planar and channels > 1
    # A batch is larger than the cache, so whole cache lines of it are written without being fetched first.
    lanes = CACHE_LINE // dtype.itemsize
    has_lines = target.address % CACHE_LINE == 0 and (width if is_planar else image.length) % lanes == 0
    streams = form.floats is not None and has_lines and (channels == 3 or not is_planar)
    for y in range(image.height):
        row = source[y]
        first = (top + y) * width
        for x in range(0, len(row), CACHE_LINE // row.itemsize):  # a window of a photo is seldom in the cache
            simd.prefetch(row, 2 * source.strides[0] + x)
        if form.floats is not None and streams:
            _stream_row(row, made[first if is_planar else first * channels :], plane * is_planar, scaling, form.floats)
        elif not is_planar:
            values = made[first * channels :]
            for x in range(len(row)):
                values[x] = _delivered(row[x], scaling, form.floats)
        elif channels == 3:  # LLVM vectorises only a stride that it knows
            red = made[first:]
            green = made[plane + first :]
            blue = made[2 * plane + first :]
            for x in range(width):
                red[x], green[x], blue[x] = (_delivered(row[3 * x + n], scaling, form.floats) for n in range(3))
        else:
            for channel in range(channels):
                band = made[channel * plane + first :]
                for x in range(width):
                    band[x] = _delivered(row[x * channels + channel], scaling, form.floats)
    simd.fence()


def _stream_row(row: np.ndarray, made: np.ndarray, plane: int, scaling: tuple[Any, ...], floats: str) -> None:
    """Into three planes that lie so far apart, or as it is if that is 0."""
    lanes = CACHE_LINE // made.itemsize
    if plane:
        for x in range(0, len(row) // 3, lanes):
            pixels = simd.load(row, 3 * x, simd.zeros_in_lanes(row.dtype, 3 * lanes))
            for channel in (0, 1, 2):
                values = simd.shuffle(pixels, pixels, range(channel, 3 * lanes, 3))
                simd.stream(made, channel * plane + x, _delivered(values, scaling, floats))
    else:
        for x in range(0, len(row), lanes):
            simd.stream(made, x, _delivered(simd.load(row, x, simd.zeros_in_lanes(row.dtype, lanes)), scaling, floats))


def _delivered(value: Vector, scaling: tuple[Any, ...], floats: str | None) -> Vector:
    if floats is None:
        return value
    given = float32(value)
    if value.dtype == UINT8 and scaling == (0, 255, 1, 0):
        scaled = simd.multiply_add(given, _BY_255[0], given * _BY_255[1])
    else:
        black, span, extent, low = scaling
        scaled = (given - black) / span * extent + low
    return scaled if floats == "float32" else _as_half(scaled) if floats == "float16" else _as_bfloat(scaled)


def _as_bfloat(value: Vector) -> Vector:
    bits = simd.reinterpret(value, uint32)
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # to the nearest, and ties to even


def _as_half(value: Vector) -> Vector:
    """Not every processor has an instruction for this."""
    size = abs(value)
    bits = simd.reinterpret(size, uint32)
    normal = (bits - ((127 - 15) << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    tiny = simd.reinterpret(size + 0.5, uint32) - 0x3F000000  # the addition rounds to float16's smallest step
    magnitude = simd.where(size < 2.0**-14, tiny, min(normal, 0x7C00))
    return magnitude | ((simd.reinterpret(value, uint32) >> 16) & 0x8000)
