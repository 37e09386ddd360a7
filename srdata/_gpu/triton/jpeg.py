"""JPEG jobs. `_tables.jpeg` defines the numbers."""

import triton
import triton.language as tl

from srdata._gpu.jobs import JPEG_GRID
from srdata._gpu.triton.fields import (
    FIRST,
    HEIGHT,
    IN_HEIGHT,
    IN_LEFT,
    IN_TOP,
    IN_WIDTH,
    LEFT,
    SECOND,
    TABLE,
    TOP,
    WIDTH,
    field,
    integers_of,
    limit,
    number,
    places,
    read,
    start_of,
    white_of,
)
from srdata._plan import ops
from srdata._tables.jpeg import DCT_SHIFTS, TO_RGB, TO_YCBCR

_TO_YCBCR, _TO_RGB = (tl.constexpr(sum(table, ())) for table in (TO_YCBCR, TO_RGB))
_SHIFTS, _GRID = tl.constexpr(DCT_SHIFTS), tl.constexpr(JPEG_GRID)
_KEEP_DEPTH, _SUBSAMPLED, _TO_BYTE, _FROM_BYTE = places(ops.Jpeg, "keep_depth subsampled to_byte from_byte")
(_HALVES_HEIGHT,) = places(ops.Jpeg, "halves_height")


@triton.jit
def _to_byte(value, job):
    return (limit(value * number(job, _TO_BYTE), 0.0, 255.0) + 0.5).to(tl.int32)


@triton.jit
def _of_three(index, TABLE: tl.constexpr, COLUMN: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.where(
        index == 0, TABLE[COLUMN], tl.where(index == 1, TABLE[COLUMNS + COLUMN], TABLE[2 * COLUMNS + COLUMN])
    )


@triton.jit
def _sample(job, y, x, plane, COLOUR: tl.constexpr):
    y, x = tl.minimum(y, field(job, IN_HEIGHT) - 1), tl.minimum(x, field(job, IN_WIDTH) - 1)
    if COLOUR and plane < 3:
        value = tl.zeros(y.shape, tl.int32) + _of_three(plane, _TO_YCBCR, 3, 4)
        for colour in tl.static_range(3):
            value += _to_byte(read(job, FIRST, y, x, colour), job) * _of_three(plane, _TO_YCBCR, colour, 4)
        value = value >> 16
    else:
        value = _to_byte(read(job, FIRST, y, x, plane), job)
    return value


@triton.jit
def _along_rows(tiles, matrix, SHIFT: tl.constexpr):
    return (tl.sum(tiles[:, :, None, :] * matrix[None, None, :, :], 3) + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def _along_columns(tiles, matrix, SHIFT: tl.constexpr):
    return (tl.sum(tiles[:, None, :, :] * matrix[None, :, :, None], 2) + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def jpeg_blocks(job, start, COLOUR: tl.constexpr, BLOCK: tl.constexpr):
    """The round trip of one plane's square of four blocks. Returns the values, and their places in the result."""
    height, width = field(job, HEIGHT), field(job, WIDTH)
    plane, square = start // (height * width), start % (height * width) // BLOCK
    lane = tl.arange(0, BLOCK)
    y = square // (width // _GRID) * _GRID + (lane >> 7) * 8 + ((lane >> 3) & 7)
    x = square % (width // _GRID) * _GRID + ((lane >> 6) & 1) * 8 + (lane & 7)
    is_chroma = (plane > 0) & (plane < (3 if COLOUR else 0))
    if is_chroma & (field(job, _SUBSAMPLED) == 1):
        tall = field(job, _HALVES_HEIGHT)
        row = tl.minimum(y, (field(job, IN_HEIGHT) - 1) >> tall) << tall
        values = tall + (2 - tall) * (x & 1)
        for corner in range(4):
            values += _sample(job, row + (corner >> 1) * tall, 2 * x + (corner & 1), plane, COLOUR)
        values = values >> 2
    else:
        values = _sample(job, y, x, plane, COLOUR)

    entries = tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :]
    matrix = tl.load(integers_of(job) + entries).to(tl.int32)
    divisors = tl.load(integers_of(job) + field(job, TABLE) + tl.where(is_chroma, 64, 0) + entries).to(tl.int32)[
        None, :, :
    ]
    tiles = _along_columns(_along_rows(tl.reshape(values - 128, (4, 8, 8)), matrix, _SHIFTS[0]), matrix, _SHIFTS[1])
    tiles = tl.where(tiles < 0, -divisors, divisors) * ((tl.abs(tiles) + 4 * divisors) // (8 * divisors))
    inverse = tl.trans(matrix)
    tiles = _along_rows(_along_columns(tiles, inverse, _SHIFTS[2]), inverse, _SHIFTS[3])
    return limit(tl.reshape(tiles, (BLOCK,)) + 128, 0, 255).to(tl.float32), (plane * height + y) * width + x


@triton.jit
def _chroma(plane, down, job, y, x):
    if field(job, _SUBSAMPLED) == 1:
        tall = field(job, _HALVES_HEIGHT)
        near_y, near_x, bias = y >> tall, x >> 1, 4 + 4 * tall + (4 - 5 * tall) * (x & 1)
        far_y = limit(near_y + tall * (2 * (y & 1) - 1), 0, (field(job, IN_HEIGHT) - 1) >> tall)
        far_x = limit(near_x + 2 * (x & 1) - 1, 0, (field(job, IN_WIDTH) - 1) >> 1)
        near, far = plane + near_y * down, plane + far_y * down
        nearest = tl.load(near + near_x)
        smooth = 9 * nearest + 3 * (tl.load(far + near_x) + tl.load(near + far_x)) + tl.load(far + far_x)
        value = tl.where(field(job, IN_WIDTH) > 4, (smooth.to(tl.int32) + bias) >> 4, nearest.to(tl.int32))
    else:
        value = tl.load(plane + y * down + x).to(tl.int32)
    return value - 128


@triton.jit
def jpeg(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    y, x, white = y + field(job, TOP) - field(job, IN_TOP), x + field(job, LEFT) - field(job, IN_LEFT), white_of(job)
    down = tl.cdiv(field(job, IN_WIDTH), _GRID) * _GRID
    planes, area = start_of(job, SECOND), tl.cdiv(field(job, IN_HEIGHT), _GRID) * _GRID * down
    if COLOURS == 3:
        own = tl.load(planes + tl.where(channel < 3, 0, channel) * area + y * down + x).to(tl.int32)
        blue, red = _chroma(planes + area, down, job, y, x), _chroma(planes + 2 * area, down, job, y, x)
        tint = (blue * _of_three(channel, _TO_RGB, 0, 2) + red * _of_three(channel, _TO_RGB, 1, 2) + 32768) >> 16
        coded = tl.where(channel < 3, limit(own + tint, 0, 255), own)
    else:
        coded = tl.load(planes + channel * area + y * down + x).to(tl.int32)
    level = number(job, _FROM_BYTE)
    value = coded.to(tl.float32) * level
    if field(job, _KEEP_DEPTH) == 1:
        before = read(job, FIRST, y, x, channel)
        value = limit(limit(before, 0.0, white) + (coded - _to_byte(before, job)).to(tl.float32) * level, 0.0, white)
    return value
