"""Rearranging pixels: flips, and windows that reach past the edge."""

import functools
from typing import Any

import numpy as np

from srdata._base.arrays import UINT8
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._cpu.transpose import transposed
from srdata._jit import simd
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import intrinsic, ir, types
from srdata._jit.simd import copy_bytes
from srdata._plan.geometry import Box, Size
from srdata._tables.borders import fold

_BLOCK = 32  # pixels a side: a transposed block's rows stay in the cache


def orient(image: np.ndarray, transpose: int, flip_rows: int, flip_columns: int) -> np.ndarray:
    view = (image.transpose(1, 0, 2) if transpose else image)[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    (_, across, deep), channels, size = view.strides, view.shape[2], view.itemsize
    if not (transpose or flip_columns) or (channels > 1 and deep != size):
        return view
    if abs(across) < channels * size:  # as in a broadcast, where a wide move could overrun
        return view
    # NumPy copies such a view one value at a time, ten times slower than this.
    target = np.empty(view.shape, view.dtype)
    _copy_pixels()(*((view, target) if size == 1 else (view.view(UINT8), target.view(UINT8))))
    return target


@inlined
def _copy_blocks(source: Any, target: Any, size: int, rounded: int) -> None:
    """Inner pixels move `rounded` bytes, which takes one instruction. The next pixel overwrites the excess."""
    (height, width, _), (down, across, _) = source.shape, source.strides
    first, into = np.intp(source.ctypes.data), np.intp(target.ctypes.data)
    block = width if abs(across) < abs(down) else _BLOCK
    for left in range(0, width, block):
        count = min(block, width - left)
        for y in range(height):
            origin, place = first + y * down + left * across, into + (y * width + left) * size
            copy_bytes(place, origin, size)
            for x in range(1, count - 1):
                copy_bytes(place + x * size, origin + x * across, rounded)
            copy_bytes(place + (count - 1) * size, origin + (count - 1) * across, size)


def _at(builder: Any, address: Any, count: int) -> Any:
    return builder.inttoptr(address, ir.VectorType(ir.IntType(8), count).as_pointer())


@intrinsic
def _mirror_run(typing: Any, place: Any, origin: Any) -> Any:
    """Copy five RGB pixels in reverse order. The byte before them is read too, and the one after them overwritten."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        run = builder.load(_at(builder, builder.sub(arguments[1], arguments[1].type(1)), 16), align=1)
        order = [first + channel for first in range(13, 0, -3) for channel in range(3)] + [0]
        builder.store(simd.shuffle(builder, run, run, order), _at(builder, arguments[0], 16), align=1)

    return types.void(types.intp, types.intp), generate


@inlined
def _mirror_rgb(source: Any, target: Any) -> None:
    (height, width, _), down = source.shape, source.strides[0]
    for y in range(height):
        origin, place = np.intp(source.ctypes.data) + y * down, np.intp(target.ctypes.data) + y * width * 3
        for x in range(0, 3 * (width - 6), 15):
            _mirror_run(place + x, origin - x - 12)
        _mirror_run(place + 3 * (width - 6), origin - 3 * (width - 2))
        copy_bytes(place + 3 * (width - 1), origin - 3 * (width - 1), 3)


@intrinsic
def _turn_tile(typing: Any, place: Any, down: Any, origin: Any, across: Any) -> Any:
    """Make four rows of eight RGB pixels from eight runs of four. Four bytes more of each are read or overwritten."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def address(which: int, steps: int, more: int = 0) -> Any:
            first, step = arguments[which : which + 2]
            return builder.add(first, builder.add(builder.mul(step, step.type(steps)), step.type(more)))

        runs = [builder.load(_at(builder, address(2, x), 16), align=1) for x in range(8)]
        spread = [half + min(byte // 4 * 3 + byte % 4, 11) for half in (0, 16) for byte in range(16)]
        lines = [simd.shuffle(builder, a, b, spread) for a, b in zip(runs[:4], runs[4:], strict=True)]
        turned = transposed(builder, [builder.bitcast(line, ir.VectorType(simd.I32, 8)) for line in lines])
        for y, pixels in enumerate(turned):
            line = builder.bitcast(pixels, lines[0].type)
            for half in (0, 1):
                order = [16 * half + byte for byte in range(16) if byte % 4 < 3] + [16 * half] * 4
                packed = simd.shuffle(builder, line, line, order)
                builder.store(packed, _at(builder, address(0, y, 12 * half), 16), align=1)

    return types.void(*[types.intp] * 4), generate


@inlined
def _turn_rgb(source: Any, target: Any) -> None:
    (height, width, _), (down, across, _) = source.shape, source.strides
    first, into, pitch = np.intp(source.ctypes.data), np.intp(target.ctypes.data), 3 * width
    if down < 0:  # go up instead, so that runs lie forwards
        first, into, pitch = first + (height - 1) * down, into + (height - 1) * pitch, -pitch
    for column in range(0, width - 2, 8):
        x = min(column, width - 10)
        for row in range(0, height - 2, 4):
            y = min(row, height - 6)
            _turn_tile(into + y * pitch + 3 * x, pitch, first + 3 * y + x * across, across)
    for y in range(height):  # the last two rows and columns, where a tile would overrun
        for x in range(width - 2 if y < height - 2 else 0, width):
            copy_bytes(into + y * pitch + 3 * x, first + 3 * y + x * across, 3)


@kernel(lambda: (reads(UINT8, 3), writes(UINT8, 3)))
def _copy_pixels(source: Any, target: Any) -> None:
    size = source.shape[2]
    has_tiles = size == 3 and len(source) >= 6 and source.shape[1] >= 10
    if has_tiles and source.strides[1] == -3:
        _mirror_rgb(source, target)
    elif has_tiles and abs(source.strides[0]) == 3:
        _turn_rgb(source, target)
    elif size == 1:
        _copy_blocks(source, target, 1, 1)
    elif size == 2:
        _copy_blocks(source, target, 2, 2)
    elif size == 3:
        _copy_blocks(source, target, 3, 4)
    elif size == 4:
        _copy_blocks(source, target, 4, 4)
    elif size == 6:
        _copy_blocks(source, target, 6, 8)
    elif size == 12:
        _copy_blocks(source, target, 12, 16)
    else:
        _copy_blocks(source, target, size, size)


def extended_indices(box: Box, have: Box, size: Size, border: str) -> tuple[np.ndarray, np.ndarray]:
    """For a box that may leave an image of `size`, the rows and columns to read from its window `have`."""
    return _indices(*box[:2], *have[:2], size[0], border), _indices(*box[2:], *have[2:], size[1], border)


@functools.lru_cache(maxsize=64)
def _indices(low: int, high: int, first: int, end: int, length: int, border: str) -> np.ndarray:
    index = np.arange(low - first, high - first, dtype=np.int64)
    before, after = max(-low, 0), max(high - length, 0)
    # Kernels trust these assertions instead of checking each read.
    if max(before, after) < min(end - first, high - low - before - after, MAX_KERNEL_SIDE):  # one reflection at most
        assert first <= low + before and high - after <= end
        if before:
            index[:before] = _outwards(border)[before - 1 :: -1]
        if after:
            index[-after:] = length - 1 - first - _outwards(border)[:after]
        return index
    index = fold(index + first, length, border)
    assert first <= index.min() and index.max() < end
    return index - first


@functools.cache
def _outwards(border: str) -> np.ndarray:
    """For each pixel beyond an edge, how far inside it the one lies that stands in for it."""
    return fold(-1 - np.arange(MAX_KERNEL_SIDE), MAX_KERNEL_SIDE + 1, border)
