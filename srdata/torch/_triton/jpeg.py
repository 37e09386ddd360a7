"""JPEG jobs. `_filters.jpeg` defines the numbers."""

import triton
import triton.language as tl

from srdata._filters import jpeg
from srdata.torch._batch.jobs import JPEG_GRID
from srdata.torch._triton.fields import EXTRA, HEIGHT, IN, WIDTH, extra, field, limit, read

_TO_YCBCR, _TO_RGB = (tl.constexpr(sum(table, ())) for table in (jpeg.TO_YCBCR, jpeg.TO_RGB))
_SHIFTS, _GRID = tl.constexpr(jpeg.DCT_SHIFTS), tl.constexpr(JPEG_GRID)


@triton.jit
def _to_byte(value, numbers):
    return (limit(value * tl.load(numbers), 0.0, 255.0) + 0.5).to(tl.int32)


@triton.jit
def _of_three(index, TABLE: tl.constexpr, COLUMN: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.where(
        index == 0, TABLE[COLUMN], tl.where(index == 1, TABLE[COLUMNS + COLUMN], TABLE[2 * COLUMNS + COLUMN])
    )


@triton.jit
def _sample(arena, job, numbers, y, x, plane, COLOUR: tl.constexpr):
    y, x = tl.minimum(y, extra(job, 0) - 1), tl.minimum(x, extra(job, 1) - 1)
    if COLOUR and plane < 3:
        value = tl.zeros(y.shape, tl.int32) + _of_three(plane, _TO_YCBCR, 3, 4)
        for colour in tl.static_range(3):
            value += _to_byte(read(arena, job, IN, y, x, colour), numbers) * _of_three(plane, _TO_YCBCR, colour, 4)
        value = value >> 16
    else:
        value = _to_byte(read(arena, job, IN, y, x, plane), numbers)
    return value


@triton.jit
def _along_rows(tiles, matrix, SHIFT: tl.constexpr):
    return (tl.sum(tiles[:, :, None, :] * matrix[None, None, :, :], 3) + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def _along_columns(tiles, matrix, SHIFT: tl.constexpr):
    return (tl.sum(tiles[:, None, :, :] * matrix[None, :, :, None], 2) + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def blocks(arena, integers, job, numbers, start, COLOUR: tl.constexpr, BLOCK: tl.constexpr):
    """The round trip of one plane's square of four blocks. Returns the values, and their places in the result."""
    height, width = field(job, HEIGHT), field(job, WIDTH)
    plane, square = start // (height * width), start % (height * width) // BLOCK
    lane = tl.arange(0, BLOCK)
    y = square // (width // _GRID) * _GRID + (lane >> 7) * 8 + ((lane >> 3) & 7)
    x = square % (width // _GRID) * _GRID + ((lane >> 6) & 1) * 8 + (lane & 7)
    is_chroma = (plane > 0) & (plane < (3 if COLOUR else 0))
    if is_chroma & (extra(job, 2) == 1):
        row = 2 * tl.minimum(y, (extra(job, 0) - 1) >> 1)
        values = 1 + (x & 1)
        for corner in range(4):
            values += _sample(arena, job, numbers, row + (corner >> 1), 2 * x + (corner & 1), plane, COLOUR)
        values = values >> 2
    else:
        values = _sample(arena, job, numbers, y, x, plane, COLOUR)

    entries = tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :]
    matrix = tl.load(integers + entries).to(tl.int32)
    divisors = tl.load(integers + extra(job, 3) + tl.where(is_chroma, 64, 0) + entries).to(tl.int32)[None, :, :]
    tiles = _along_columns(_along_rows(tl.reshape(values - 128, (4, 8, 8)), matrix, _SHIFTS[0]), matrix, _SHIFTS[1])
    tiles = tl.where(tiles < 0, -divisors, divisors) * ((tl.abs(tiles) + 4 * divisors) // (8 * divisors))
    inverse = tl.trans(matrix)
    tiles = _along_rows(_along_columns(tiles, inverse, _SHIFTS[2]), inverse, _SHIFTS[3])
    return limit(tl.reshape(tiles, (BLOCK,)) + 128, 0, 255).to(tl.float32), (plane * height + y) * width + x


@triton.jit
def _chroma(plane, down, job, y, x):
    if extra(job, 2) == 1:
        near_y, near_x = y >> 1, x >> 1
        far_y = limit(near_y + 2 * (y & 1) - 1, 0, (extra(job, 0) - 1) >> 1)
        far_x = limit(near_x + 2 * (x & 1) - 1, 0, (extra(job, 1) - 1) >> 1)
        near, far = plane + near_y * down, plane + far_y * down
        nearest = tl.load(near + near_x)
        smooth = 9 * nearest + 3 * (tl.load(far + near_x) + tl.load(near + far_x)) + tl.load(far + far_x)
        value = tl.where(extra(job, 1) > 4, (smooth.to(tl.int32) + 8 - (x & 1)) >> 4, nearest.to(tl.int32))
    else:
        value = tl.load(plane + y * down + x).to(tl.int32)
    return value - 128


@triton.jit
def pixels(arena, job, numbers, y, x, channel, white, COLOUR: tl.constexpr):
    y, x = y + extra(job, 4), x + extra(job, 5)
    down = tl.cdiv(extra(job, 1), _GRID) * _GRID
    planes, area = arena + tl.load(job + EXTRA + 3), tl.cdiv(extra(job, 0), _GRID) * _GRID * down
    if COLOUR:
        own = tl.load(planes + tl.where(channel < 3, 0, channel) * area + y * down + x).to(tl.int32)
        blue, red = _chroma(planes + area, down, job, y, x), _chroma(planes + 2 * area, down, job, y, x)
        tint = (blue * _of_three(channel, _TO_RGB, 0, 2) + red * _of_three(channel, _TO_RGB, 1, 2) + 32768) >> 16
        coded = tl.where(channel < 3, limit(own + tint, 0, 255), own)
    else:
        coded = tl.load(planes + channel * area + y * down + x).to(tl.int32)
    level = tl.load(numbers + 1)
    value = coded.to(tl.float32) * level
    if extra(job, 6) == 1:
        before = read(arena, job, IN, y, x, channel)
        value = limit(
            limit(before, 0.0, white) + (coded - _to_byte(before, numbers)).to(tl.float32) * level, 0.0, white
        )
    return value
