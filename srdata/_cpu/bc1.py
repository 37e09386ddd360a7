"""BC1, also called DXT1: each block of 4×4 pixels keeps two colours of 5, 6 and 5 bits, and two more between them.

The format fixes only the decoder. Encoders differ in how they find the two ends, and `quality` picks among three ways.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from srdata._base.arrays import FLOAT32, UINT8, Floats2, Ints2
from srdata._cpu.image import Image, new_like
from srdata._jit.workspace import kernel

Colour = tuple[Any, ...]
_PIXELS = 16
_FIELDS = ((11, 5), (5, 6), (0, 5))  # where red, green and blue lie in an end's 16 bits, and how many they take
_INDEX_AT_THIRDS = 0b01_11_10_00  # two bits for each third of the way from the first end to the second
_POWER_STEPS, _REFINEMENTS = 4, 2


class _Block(NamedTuple):
    first: int  # it is above the second, which tells a decoder that there is no transparency, or all indices are 0
    second: int
    indices: int  # two bits for each pixel
    error: int


def round_trip(image: Image, quality: int) -> Image:
    """Of a uint8 image with three channels, or with one, which is coded as gray and read from green."""
    blocks = np.empty((-(-image.height // 4) * -(-image.width // 4), 3), np.int64)
    result = new_like(image, UINT8)
    encode(image, quality, blocks)
    _decode(blocks, result)
    return result


@kernel()
def encode(image: Image, quality: int, blocks: Ints2) -> None:
    """Give each block, row by row, its two ends and its indices."""
    rows = image.rows(UINT8)
    channels = image.channels
    across = -(-image.width // 4)
    pixels = np.empty((3, _PIXELS), FLOAT32)
    for number in range(len(blocks)):
        top, left = number // across * 4, number % across * 4
        for pixel in range(_PIXELS):
            y = min(top + pixel // 4, image.height - 1)
            x = min(left + pixel % 4, image.width - 1)
            for channel in range(3):
                pixels[channel, pixel] = rows[y, x * channels + min(channel, channels - 1)]
        block = _fitted(pixels, quality)
        blocks[number, 0], blocks[number, 1], blocks[number, 2] = block[:3]


def _fitted(pixels: Floats2, quality: int) -> _Block:
    """1 takes the corners of the pixels' box. 2 tries their principal axis too, and 3 goes on by least squares."""
    total = (float32(0),) * 3
    low = _at(pixels, 0)
    high = _at(pixels, 0)
    for pixel in range(_PIXELS):
        colour = _at(pixels, pixel)
        total = _plus(total, colour, float32(1))
        low = tuple(min(low[n], colour[n]) for n in range(3))
        high = tuple(max(high[n], colour[n]) for n in range(3))
    mean = _times(total, float32(1 / _PIXELS))
    extent = _plus(high, low, float32(-1))
    axis = _principal_axis(pixels, mean)
    # The diagonal that follows the pixels, drawn in by a sixteenth at either end as real-time encoders do.
    diagonal = tuple(extent[n] if axis[n] >= 0 else -extent[n] for n in range(3))
    middle = _plus(low, extent, float32(0.5))
    best = _with_ends(pixels, _plus(middle, diagonal, float32(7 / 16)), _plus(middle, diagonal, float32(-7 / 16)))
    if quality > 1:
        least = most = float32(0)
        for pixel in range(_PIXELS):
            place = _dot(_plus(_at(pixels, pixel), mean, float32(-1)), axis)
            least = min(least, place)
            most = max(most, place)
        best = _better(best, _with_ends(pixels, _plus(mean, axis, most), _plus(mean, axis, least)))
    for _ in range(_REFINEMENTS if quality > 2 else 0):
        best = _better(best, _refined(pixels, best, mean))
    return best


def _principal_axis(pixels: Floats2, mean: Colour) -> Colour:
    """Of length 1, or 0 in a flat block."""
    red = green = blue = (float32(0),) * 3  # the rows of the covariance
    for pixel in range(_PIXELS):
        away = _plus(_at(pixels, pixel), mean, float32(-1))
        red = _plus(red, away, away[0])
        green = _plus(green, away, away[1])
        blue = _plus(blue, away, away[2])
    axis = red if red[0] >= max(green[1], blue[2]) else green if green[1] >= blue[2] else blue
    for _ in range(_POWER_STEPS):
        axis = _dot(red, axis), _dot(green, axis), _dot(blue, axis)
        axis = _times(axis, float32(1) / max(np.sqrt(_dot(axis, axis)), float32(1e-12)))
    return axis


def _refined(pixels: Floats2, block: _Block, mean: Colour) -> _Block:
    """With the ends that suit its indices best: a straight line is fitted to the pixels over their thirds."""
    total = float32(0)
    squares = float32(0)
    slope = (float32(0),) * 3
    for pixel in range(_PIXELS):
        thirds = float32(_thirds(block.indices, pixel))
        total = total + thirds
        squares = squares + thirds * thirds
        slope = _plus(slope, _plus(_at(pixels, pixel), mean, float32(-1)), thirds)
    middle = total / float32(_PIXELS)
    slope = _times(slope, float32(1) / max(squares - total * middle, float32(0.5)))
    return _with_ends(pixels, _plus(mean, slope, -middle), _plus(mean, slope, float32(3) - middle))


@kernel()
def _with_ends(pixels: Floats2, one: tuple[float, float, float], other: tuple[float, float, float]) -> _Block:
    codes = _packed(one), _packed(other)
    first = max(codes)
    second = min(codes)
    start, end = (tuple(float32(value) for value in _unpacked(code)) for code in (first, second))
    way = _plus(end, start, float32(-1))
    to_thirds = float32(3) / max(_dot(way, way), float32(1))
    indices = 0
    error = 0
    for pixel in range(_PIXELS):
        away = _plus(_at(pixels, pixel), start, float32(-1))
        thirds = np.floor(min(max(_dot(away, way) * to_thirds, float32(0)), float32(3)) + float32(0.5))
        miss = _plus(away, way, thirds * float32(-1 / 3))
        indices |= (_INDEX_AT_THIRDS >> 2 * int(thirds) & 3) << 2 * pixel
        error += int(_dot(miss, miss))
    return _Block(first, second, indices, error)


@kernel()
def _decode(blocks: Ints2, target: Image) -> None:
    rows = target.rows(UINT8)
    channels = target.channels
    across = -(-target.width // 4)
    for number in range(len(blocks)):
        top, left = number // across * 4, number % across * 4
        start, end = _unpacked(blocks[number, 0]), _unpacked(blocks[number, 1])
        for y in range(min(4, target.height - top)):
            for x in range(min(4, target.width - left)):
                thirds = _thirds(blocks[number, 2], 4 * y + x)
                colour = tuple(((3 - thirds) * start[n] + thirds * end[n]) // 3 for n in range(3))
                if channels == 1:
                    rows[top + y, left + x] = colour[1]
                else:
                    for channel, value in enumerate(colour):
                        rows[top + y, 3 * (left + x) + channel] = value


def _thirds(indices: int, pixel: int) -> int:
    """How far the pixel lies towards the second end."""
    return 0b10_01_11_00 >> 2 * (indices >> 2 * pixel & 3) & 3


def _packed(colour: Colour) -> int:
    return sum(
        int(min(max(value, 0.0), 255.0) * ((2**bits - 1) / 255) + 0.5) << place
        for value, (place, bits) in zip(colour, _FIELDS, strict=True)
    )


def _unpacked(code: int) -> Colour:
    """The highest bits fill the lowest again."""
    return tuple((code >> place & 2**bits - 1) * (2**bits + 1) >> 2 * bits - 8 for place, bits in _FIELDS)


def _better(one: _Block, other: _Block) -> _Block:
    return other if other.error < one.error else one


def _at(pixels: Floats2, pixel: int) -> Colour:
    return pixels[0, pixel], pixels[1, pixel], pixels[2, pixel]


def _plus(colour: Colour, other: Colour, times: Any) -> Colour:
    return tuple(colour[n] + other[n] * times for n in range(3))


def _times(colour: Colour, factor: Any) -> Colour:
    return tuple(value * factor for value in colour)


def _dot(one: Colour, other: Colour) -> Any:
    return sum(one[n] * other[n] for n in range(3))
