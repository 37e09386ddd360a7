"""Rearranging pixels: flips, and windows that reach past the edge."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import Ints1
from srdata._cpu.image import Image, new_image
from srdata._cpu.transpose import transposed
from srdata._jit import simd
from srdata._jit.memory import array_at, copy_bytes, macro
from srdata._jit.simd import Vector
from srdata._jit.workspace import kernel
from srdata._plan.geometry import Interval
from srdata._tables.borders import fold_one

_BLOCK = 32  # pixels a side: a transposed block's rows stay in the cache


class _View(NamedTuple):
    """The address of a pixel, and the bytes to the next one down and across."""

    first: int
    down: int
    across: int


def orient(image: Image, transpose: int, flip_rows: int, flip_columns: int) -> Image:
    height, width = (image.width, image.height) if transpose else (image.height, image.width)
    down, across = (image.pixel_bytes, image.stride) if transpose else (image.stride, image.pixel_bytes)
    first = image.address + flip_rows * (height - 1) * down + flip_columns * (width - 1) * across
    view = _View(first, -down if flip_rows else down, -across if flip_columns else across)
    if not (transpose or flip_columns):
        return image._replace(address=view.first, stride=view.down)
    target = new_image(height, width, image.channels, image.dtype)
    is_tiled = image.pixel_bytes == 3 and height >= 6 and width >= 10
    if is_tiled and view.across == -3:
        _mirror_rgb(view, target)
    elif is_tiled and abs(view.down) == 3:
        _turn_rgb(view, target)
    else:
        _copy_pixels(view, target)
    return target


def _copy_blocks(view: _View, target: Image, size: int, rounded: int) -> None:
    """Inner pixels move `rounded` bytes, which takes one instruction. The next pixel overwrites the excess."""
    first, down, across = view
    block = target.width if abs(across) < abs(down) else _BLOCK
    for left in range(0, target.width, block):
        count = min(block, target.width - left)
        for y in range(target.height):
            origin = first + y * down + left * across
            place = target.address + y * target.stride + left * size
            copy_bytes(place, origin, size)
            for x in range(1, count - 1):
                copy_bytes(place + x * size, origin + x * across, rounded)
            copy_bytes(place + (count - 1) * size, origin + (count - 1) * across, size)


@kernel()
def _copy_pixels(view: _View, target: Image) -> None:
    size = target.pixel_bytes
    if abs(view.across) >= size:  # unlike in a broadcast, where a wide move could overrun
        for usual, rounded in ((1, 1), (2, 2), (3, 4), (4, 4), (6, 8), (12, 16)):
            if size == usual:
                _copy_blocks(view, target, usual, rounded)
                return
    _copy_blocks(view, target, size, size)


def _load_run(address: int) -> Vector:
    return simd.load(array_at(address, np.uint8, 16), 0, simd.zeros_in_lanes(np.uint8, 16))


@macro
def _store_run(address: int, values: Any, order: list[int]) -> None:
    simd.store(array_at(address, np.uint8, 16), 0, simd.shuffle(values, values, order))


_MIRRORED = [first + channel for first in range(13, 0, -3) for channel in range(3)] + [0]


def _mirror_run(place: int, origin: int) -> None:
    """Copy five RGB pixels in reverse order. The byte before them is read too, and the one after them overwritten."""
    _store_run(place, _load_run(origin - 1), _MIRRORED)


@kernel()
def _mirror_rgb(view: _View, target: Image) -> None:
    width = target.width
    for y in range(target.height):
        origin = view.first + y * view.down
        place = target.address + y * target.stride
        for x in range(0, 3 * (width - 6), 15):
            _mirror_run(place + x, origin - x - 12)
        _mirror_run(place + 3 * (width - 6), origin - 3 * (width - 2))
        copy_bytes(place + 3 * (width - 1), origin - 3 * (width - 1), 3)


@macro
def _turn_tile(place: int, down: int, origin: int, across: int) -> None:
    """Make four rows of eight RGB pixels from eight runs of four. Four bytes more of each are read or overwritten."""
    runs = [_load_run(origin + x * across) for x in range(8)]
    spread = [half + min(byte // 4 * 3 + byte % 4, 11) for half in (0, 16) for byte in range(16)]
    lines = [simd.reinterpret(simd.shuffle(a, b, spread), np.int32) for a, b in zip(runs[:4], runs[4:], strict=True)]
    for y, pixels in enumerate(transposed(lines)):
        for half in (0, 1):
            order = [16 * half + byte for byte in range(16) if byte % 4 < 3] + [16 * half] * 4
            _store_run(place + y * down + 12 * half, simd.reinterpret(pixels, np.uint8), order)


@kernel()
def _turn_rgb(view: _View, target: Image) -> None:
    first, down, across = view
    into = target.address
    pitch = target.stride
    height, width = target.height, target.width
    if down < 0:  # go up instead, so that runs lie forwards
        first = first + (height - 1) * down
        into = into + (height - 1) * pitch
        pitch = -pitch
    for column in range(0, width - 2, 8):
        left = min(column, width - 10)
        for row in range(0, height - 2, 4):
            top = min(row, height - 6)
            _turn_tile(into + top * pitch + 3 * left, pitch, first + 3 * top + left * across, across)
    for y in range(height):  # the last two rows and columns, where a tile would overrun
        for x in range(width - 2 if y < height - 2 else 0, width):
            copy_bytes(into + y * pitch + 3 * x, first + 3 * y + x * across, 3)


@kernel()
def extended_indices(wanted: Interval, have: Interval, length: int, border: int) -> Ints1:
    """For a range that may leave an axis of this length, the pixels to read from the window that is at hand."""
    indices = np.empty(wanted[1] - wanted[0], np.int64)
    for place in range(len(indices)):
        index = fold_one(wanted[0] + place, length, border)
        assert have[0] <= index < have[1]  # kernels trust this, and check no read
        indices[place] = index - have[0]
    return indices


@kernel()
def picked(image: Image, rows: Ints1, columns: Ints1) -> Image:
    """image[rows][:, columns]."""
    target = new_image(len(rows), len(columns), image.channels, image.dtype)
    size = image.pixel_bytes
    x = 0
    while x < len(columns):
        run = 1
        while x + run < len(columns) and columns[x + run] == columns[x] + run:
            run += 1
        place = target.address + x * size
        origin = image.address + columns[x] * size
        for y, row in enumerate(rows):
            copy_bytes(place + y * target.stride, origin + row * image.stride, run * size)
        x += run
    return target
