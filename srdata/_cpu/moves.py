"""Rearranging pixels: flips, and windows that reach past the edge."""

import functools
from typing import Any

import numpy as np

from srdata._base.arrays import UINT8
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.simd import copy_bytes
from srdata._plan.geometry import Box, Size
from srdata._tables.borders import fold

_BLOCK = 32  # pixels a side: a transposed block's rows stay in the cache


def orient(image: np.ndarray, transpose: bool, flip_rows: bool, flip_columns: bool) -> np.ndarray:
    view = (image.transpose(1, 0, 2) if transpose else image)[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    if not (transpose or flip_columns) or (view.shape[2] > 1 and view.strides[2] != view.itemsize):
        return view
    if abs(view.strides[1]) < view.shape[2] * view.itemsize:  # as in a broadcast, where a wide move could overrun
        return view
    # NumPy copies such a view one value at a time, ten times slower than this.
    target = np.empty(view.shape, view.dtype)
    _copy_pixels()(view.view(UINT8), target.view(UINT8))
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


@kernel(lambda: (reads(UINT8, 3), writes(UINT8, 3)))
def _copy_pixels(source: Any, target: Any) -> None:
    size = source.shape[2]
    if size == 1:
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
    if first <= low and high <= end:
        return np.arange(low - first, high - first, dtype=np.int64)
    index = fold(np.arange(low, high, dtype=np.int64), length, border)
    assert first <= index.min() and index.max() < end  # kernels trust this instead of checking each read
    return index - first
