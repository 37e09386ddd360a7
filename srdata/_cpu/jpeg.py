"""JPEG's round trip, bit for bit as libjpeg's, without the lossless coding that takes most of libjpeg's time.

`_tables.jpeg` defines the numbers.
"""

import numpy as np
from numpy import float32, int32

from srdata._base.arrays import UINT8, Bytes2, Ints1
from srdata._cpu.image import Image, new_like
from srdata._jit import integers, simd
from srdata._jit.memory import address_of, macro
from srdata._jit.simd import Vector, maximum, minimum, where
from srdata._jit.workspace import kernel
from srdata._tables import jpeg

# A vector is one row of a few blocks side by side. Every pass's result fits 16 bits, in which multiplying is fastest.
_LANES = simd.REGISTER_BYTES // 2
# Floats multiply faster than 32-bit integers, and are exact here: no product or sum reaches 2^24.
_TO_Y, _TO_CB, _TO_CR = (tuple(map(np.float32, weights)) for weights in jpeg.TO_YCBCR)
_TO_RED, _TO_GREEN, _TO_BLUE = (tuple(map(np.float32, weights)) for weights in jpeg.TO_RGB)


def round_trip(image: Image, quality: int, subsampled: bool, halves_height: bool) -> Image:
    """Of a uint8 image with one channel or three."""
    height, width = image.height, image.width
    padded = height + -height % 16, width + -width % (2 * _LANES)
    tables = jpeg.tables(quality)
    luma = np.empty(padded, UINT8)
    if image.channels == 1:
        _pad(image.rows(UINT8), luma)
        _code_blocks(luma, tables[:64])
        return Image(address_of(luma), UINT8, height, width, 1, padded[1])
    blue, red = np.empty(padded, UINT8), np.empty(padded, UINT8)
    _to_ycbcr(image.rows(UINT8), luma, blue, red)
    _code_blocks(luma, tables[:64])
    half = np.empty((padded[0] // (1 + halves_height), padded[1] // 2), UINT8)
    for plane in (blue, red):
        if subsampled:
            _halve(plane, half, height, int(halves_height))
        _code_blocks(half if subsampled else plane, tables[64:])
        if subsampled:
            _double(half, plane, height, width, int(halves_height))
    result = new_like(image, UINT8)
    _to_rgb(luma, blue, red, result.rows())
    return result


@kernel()
def _pad(source: Bytes2, target: Bytes2) -> None:
    for y in range(len(target)):
        given = source[min(y, len(source) - 1)]
        made = target[y]
        for x in range(len(given)):
            made[x] = given[x]
        for x in range(len(given), len(made)):
            made[x] = given[len(given) - 1]


def _weigh(weights: tuple[np.float32, ...], red: Vector, green: Vector, blue: Vector) -> Vector:
    return int32(weights[0] * red + weights[1] * green + weights[2] * blue + weights[3]) >> 16


@kernel()
def _to_ycbcr(source: Bytes2, luma: Bytes2, blue: Bytes2, red: Bytes2) -> None:
    width = source.shape[1] // 3
    for y in range(len(luma)):
        rgb = source[min(y, len(source) - 1)]
        to_y = luma[y]
        to_cb = blue[y]
        to_cr = red[y]
        for x in range(width):
            pixel = float32(rgb[3 * x]), float32(rgb[3 * x + 1]), float32(rgb[3 * x + 2])
            to_y[x] = _weigh(_TO_Y, *pixel)
            to_cb[x] = _weigh(_TO_CB, *pixel)
            to_cr[x] = _weigh(_TO_CR, *pixel)
        for x in range(width, len(to_y)):
            to_y[x] = to_y[x - 1]
            to_cb[x] = to_cb[x - 1]
            to_cr[x] = to_cr[x - 1]


def _tint(weights: tuple[np.float32, ...], luma: Vector, blue: Vector, red: Vector) -> Vector:
    value = int32(luma + (int32(weights[0] * blue + weights[1] * red + float32(32768)) >> 16))
    return min(max(value, int32(0)), int32(255))


@kernel()
def _to_rgb(luma: Bytes2, blue: Bytes2, red: Bytes2, target: Bytes2) -> None:
    for y in range(len(target)):
        rgb = target[y]
        of_y = luma[y]
        of_cb = blue[y]
        of_cr = red[y]
        for x in range(len(rgb) // 3):
            pixel = of_y[x], float32(of_cb[x]) - float32(128), float32(of_cr[x]) - float32(128)
            rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2] = (
                _tint(_TO_RED, *pixel),
                _tint(_TO_GREEN, *pixel),
                _tint(_TO_BLUE, *pixel),
            )


@kernel()
def _halve(source: Bytes2, target: Bytes2, height: int, tall: int) -> None:
    """`tall` is 1 if the height is halved too, and otherwise 0."""
    even = int32(tall)
    odd = int32(2)
    for y in range(len(target)):
        top = min(y, (height - 1) >> tall) << tall
        upper = source[top]
        lower = source[top + tall]
        half = target[y]
        for x in range(len(half)):
            bias = odd if int32(x) & 1 else even
            half[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + bias) >> 2


@kernel()
def _double(source: Bytes2, target: Bytes2, height: int, width: int, tall: int) -> None:
    count = (width + 1) >> 1
    smooth = width > 4
    sums = np.empty(count + 2, np.int32)
    even = int32(4 + 4 * tall)
    odd = int32(8 - tall)
    for y in range(height):
        far_y = min(max((y >> 1) + 2 * (y & 1) - 1, 0), (height - 1) >> 1) if tall else y
        near = source[y >> tall]
        far = source[far_y]
        full = target[y]
        for x in range(count):
            sums[x + 1] = 3 * near[x] + far[x]
        sums[0], sums[count + 1] = sums[1], sums[count]
        for x in range(count):
            left = int32(3 * sums[x + 1] + sums[x] + even) >> 4
            right = int32(3 * sums[x + 1] + sums[x + 2] + odd) >> 4
            full[2 * x], full[2 * x + 1] = (left, right) if smooth else (int32(near[x]), int32(near[x]))


@macro
def _rounded_sums(halves: list[list[Vector]], weights: list[np.ndarray], shift: int) -> Vector:
    """For each half of a block's row, four vectors of pairs of values, each times its row of that half's weights."""
    sums = []
    for pairs, rows in zip(halves, weights, strict=True):
        total = simd.zeros(np.int32) + (1 << (shift - 1))
        for values, lanes in zip(pairs, rows, strict=True):
            total += integers.multiply_pairs(values, simd.constant(lanes, values))
        sums.append(total >> shift)
    return integers.pack(*sums)


@macro
def _along_rows(values: Vector, matrix: np.ndarray, shift: int) -> Vector:
    weights = list(matrix.reshape(2, 4, 4, 2).swapaxes(1, 2))  # by half, pair of values, output, and value
    orders = ([lane // 8 * 8 + first + lane % 2 for lane in range(_LANES)] for first in range(0, 8, 2))
    pairs = [simd.shuffle(values, values, order) for order in orders]
    return _rounded_sums([pairs, pairs], weights, shift)


@macro
def _along_columns(rows: tuple[Vector, ...], matrix: np.ndarray, shift: int) -> tuple[Vector, ...]:
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    halves = [[simd.interleave(a, b, 8, half) for a, b in pairs] for half in (0, 1)]
    return tuple(_rounded_sums(halves, [weights] * 2, shift) for weights in matrix.reshape(8, 4, 2))


def _quantize(value: Vector, divisor: Vector) -> Vector:
    # The extra half keeps float32's quotient clear of every whole number.
    steps = (float32(maximum(value, -value) + 4 * divisor) + 0.5) / float32(8 * divisor)
    return np.int16(steps) * where(value < 0, -divisor, divisor)


@kernel()
def _code_blocks(plane: Bytes2, table: Ints1) -> None:
    height, width = plane.shape
    like = simd.zeros(np.int16)
    shifts = jpeg.DCT_SHIFTS
    divisors = np.empty((8, _LANES), np.int16)
    for y in range(8):
        for lane in range(_LANES):
            divisors[y, lane] = table[8 * y + lane % 8]
    for top in range(0, height, 8):
        for at in range(top * width, (top + 1) * width, _LANES):
            rows = tuple(
                _along_rows(simd.load(plane, at + y * width, like) - 128, jpeg.DCT, shifts[0]) for y in range(8)
            )
            spectrum = _along_columns(rows, jpeg.DCT, shifts[1])
            coded = tuple(_quantize(spectrum[y], simd.load(divisors, y * _LANES, like)) for y in range(8))
            for y, values in enumerate(_along_columns(coded, jpeg.DCT.T, shifts[2])):
                restored = _along_rows(values, jpeg.DCT.T, shifts[3]) + 128
                simd.store(plane, at + y * width, minimum(maximum(restored, 0), 255))
