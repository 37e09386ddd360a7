"""JPEG's round trip, bit for bit as libjpeg's, without the lossless coding that takes most of libjpeg's time.

`_tables.jpeg` defines the numbers.
"""

import functools
from typing import Any

import numpy as np

from srdata._base.arrays import UINT8
from srdata._cpu.rows import as_rows
from srdata._jit import integers, simd
from srdata._jit.arithmetic import maximum, minimum, to_float, to_integer, where
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import float32, int32, intrinsic, types
from srdata._jit.simd import row
from srdata._tables import jpeg

# One row of a few blocks side by side. The result of every pass fits 16 bits, in which multiplying is fastest.
_BLOCK_ROW = simd.Vector(types.int16, integers.WORDS.count)
_LANES = _BLOCK_ROW.lanes
# Floats multiply faster than 32-bit integers, and are exact here: no product or sum reaches 2^24.
_TO_Y, _TO_CB, _TO_CR = (tuple(map(np.float32, weights)) for weights in jpeg.TO_YCBCR)
_TO_RED, _TO_GREEN, _TO_BLUE = (tuple(map(np.float32, weights)) for weights in jpeg.TO_RGB)


def round_trip(image: np.ndarray, quality: int, subsampled: bool) -> np.ndarray:
    """Of an (H, W, 1) or (H, W, 3) uint8 image."""
    height, width, channels = image.shape
    padded = height + -height % 16, width + -width % (2 * _LANES)
    luma_table, chroma_table = _tables(quality)
    if channels == 1:
        plane = np.pad(np.ascontiguousarray(image[..., 0]), ((0, padded[0] - height), (0, padded[1] - width)), "edge")
        _code_blocks()(plane, luma_table)
        return plane[:height, :width, None]
    luma, blue, red = np.empty((3, *padded), UINT8)
    _to_ycbcr()(as_rows(image), luma, blue, red)
    _code_blocks()(luma, luma_table)
    for plane in (blue, red):
        coded = np.empty((padded[0] // 2, padded[1] // 2), UINT8) if subsampled else plane
        if subsampled:
            _halve()(plane, coded, height)
        _code_blocks()(coded, chroma_table)
        if subsampled:
            _double()(coded, plane, np.empty(padded[1] // 2 + 2, np.int32), height, width)
    result = np.empty(image.shape, UINT8)
    _to_rgb()(luma, blue, red, result.reshape(height, -1))
    return result


@functools.cache
def _tables(quality: int) -> tuple[np.ndarray, ...]:
    return tuple(np.tile(jpeg.tables(quality).reshape(2, 8, 8).astype(np.int16), _LANES // 8))


@inlined
def _weigh(weights: Any, red: Any, green: Any, blue: Any) -> Any:
    return int32(weights[0] * red + weights[1] * green + weights[2] * blue + weights[3]) >> 16


@kernel(lambda: (reads(UINT8), *[writes(UINT8)] * 3))
def _to_ycbcr(source: Any, luma: Any, blue: Any, red: Any) -> None:
    width = source.shape[1] // 3
    for y in range(len(luma)):
        rgb, to_y, to_cb, to_cr = row(source, min(y, len(source) - 1)), row(luma, y), row(blue, y), row(red, y)
        for x in range(width):
            pixel = float32(rgb[3 * x]), float32(rgb[3 * x + 1]), float32(rgb[3 * x + 2])
            to_y[x], to_cb[x], to_cr[x] = _weigh(_TO_Y, *pixel), _weigh(_TO_CB, *pixel), _weigh(_TO_CR, *pixel)
        for x in range(width, len(to_y)):
            to_y[x], to_cb[x], to_cr[x] = to_y[x - 1], to_cb[x - 1], to_cr[x - 1]


@inlined
def _tint(weights: Any, luma: Any, blue: Any, red: Any) -> Any:
    value = int32(luma + (int32(weights[0] * blue + weights[1] * red + float32(32768)) >> 16))
    return min(max(value, int32(0)), int32(255))


@kernel(lambda: (*[reads(UINT8)] * 3, writes(UINT8)))
def _to_rgb(luma: Any, blue: Any, red: Any, target: Any) -> None:
    for y in range(len(target)):
        rgb, of_y, of_cb, of_cr = row(target, y), row(luma, y), row(blue, y), row(red, y)
        for x in range(len(rgb) // 3):
            pixel = of_y[x], float32(of_cb[x]) - float32(128), float32(of_cr[x]) - float32(128)
            rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2] = (
                _tint(_TO_RED, *pixel),
                _tint(_TO_GREEN, *pixel),
                _tint(_TO_BLUE, *pixel),
            )


@kernel(lambda: (reads(UINT8), writes(UINT8), types.intp))
def _halve(source: Any, target: Any, height: int) -> None:
    for y in range(len(target)):
        top = 2 * min(y, (height - 1) >> 1)
        upper, lower, half = row(source, top), row(source, top + 1), row(target, y)
        for x in range(len(half)):
            half[x] = int32(upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 1 + (x & 1)) >> 2


@kernel(lambda: (reads(UINT8), writes(UINT8), writes(np.int32, 1), types.intp, types.intp))
def _double(source: Any, target: Any, sums: Any, height: int, width: int) -> None:
    count, smooth = (width + 1) >> 1, width > 4
    for y in range(height):
        far_y = min(max((y >> 1) + 2 * (y & 1) - 1, 0), (height - 1) >> 1)
        near, far, full = row(source, y >> 1), row(source, far_y), row(target, y)
        for x in range(count):
            sums[x + 1] = 3 * near[x] + far[x]
        sums[0], sums[count + 1] = sums[1], sums[count]
        for x in range(count):
            left, right = int32(3 * sums[x + 1] + sums[x] + 8) >> 4, int32(3 * sums[x + 1] + sums[x + 2] + 7) >> 4
            full[2 * x], full[2 * x + 1] = (left, right) if smooth else (int32(near[x]), int32(near[x]))


@intrinsic
def _block_row(typing: Any) -> Any:
    return _BLOCK_ROW(), lambda context, *_: context.get_value_type(_BLOCK_ROW)(None)


def _rounded_sums(builder: Any, halves: list[list[Any]], weights: list[np.ndarray], shift: int) -> Any:
    """For each half of a block's row, four vectors of pairs of values, each times its row of that half's weights."""
    sums = []
    for pairs, rows in zip(halves, weights, strict=True):
        total = integers.SUMS([1 << (shift - 1)] * integers.SUMS.count)
        for values, lanes in zip(pairs, rows, strict=True):
            repeated = integers.WORDS(np.resize(lanes, _LANES).tolist())
            total = builder.add(total, integers.multiply_pairs(builder, values, repeated))
        sums.append(builder.ashr(total, integers.SUMS([shift] * integers.SUMS.count)))
    return integers.pack(builder, *sums)


def _along_rows(matrix: np.ndarray, shift: int) -> Any:
    weights = list(matrix.reshape(2, 4, 4, 2).swapaxes(1, 2))  # by half, pair of values, output, and value

    @intrinsic
    def transform(typing: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            orders = ([lane // 8 * 8 + first + lane % 2 for lane in range(_LANES)] for first in range(0, 8, 2))
            pairs = [simd.shuffle(builder, arguments[0], arguments[0], order) for order in orders]
            return _rounded_sums(builder, [pairs, pairs], weights, shift)

        return values(values), generate

    return transform


def _along_columns(matrix: np.ndarray, shift: int) -> Any:
    @intrinsic
    def transform(typing: Any, rows: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            lines = [builder.extract_value(arguments[0], index) for index in range(8)]
            pairs = list(zip(lines[::2], lines[1::2], strict=True))
            halves = [[simd.interleave(builder, a, b, 8, half) for a, b in pairs] for half in (0, 1)]
            sums = [_rounded_sums(builder, halves, [weights] * 2, shift) for weights in matrix.reshape(8, 4, 2)]
            return context.make_tuple(builder, rows, sums)

        return rows(rows), generate

    return transform


_forward_rows, _forward_columns = (
    _along_rows(jpeg.DCT, jpeg.DCT_SHIFTS[0]),
    _along_columns(jpeg.DCT, jpeg.DCT_SHIFTS[1]),
)
_inverse_columns, _inverse_rows = (
    _along_columns(jpeg.DCT.T, jpeg.DCT_SHIFTS[2]),
    _along_rows(jpeg.DCT.T, jpeg.DCT_SHIFTS[3]),
)


@inlined
def _load(plane: Any, first: int, y: int) -> Any:
    return _forward_rows(simd.load(plane, first + y * plane.shape[1], _block_row()) - 128)


@inlined
def _quantize(spectrum: Any, table: Any, y: int) -> Any:
    value, divisor = spectrum[y], simd.load(table, y * _LANES, _block_row())
    # The extra half keeps float32's quotient clear of every whole number.
    steps = (to_float(maximum(value, 0 - value) + 4 * divisor) + float32(0.5)) / to_float(8 * divisor)
    return to_integer(steps, value) * where(value < 0, 0 - divisor, divisor)


@kernel(lambda: (writes(UINT8), reads(np.int16, 2, "C")))
def _code_blocks(plane: Any, table: Any) -> None:
    height, width = plane.shape
    for top in range(0, height, 8):
        for at in range(top * width, (top + 1) * width, _LANES):
            upper = _load(plane, at, 0), _load(plane, at, 1), _load(plane, at, 2), _load(plane, at, 3)
            lower = _load(plane, at, 4), _load(plane, at, 5), _load(plane, at, 6), _load(plane, at, 7)
            full = _forward_columns(upper + lower)
            upper = (
                _quantize(full, table, 0),
                _quantize(full, table, 1),
                _quantize(full, table, 2),
                _quantize(full, table, 3),
            )
            lower = (
                _quantize(full, table, 4),
                _quantize(full, table, 5),
                _quantize(full, table, 6),
                _quantize(full, table, 7),
            )
            for y, values in enumerate(_inverse_columns(upper + lower)):
                simd.store(plane, at + y * width, minimum(maximum(_inverse_rows(values) + 128, 0), 255))
