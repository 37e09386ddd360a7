"""NumPy's .npy."""

import functools
import io
import math
from typing import BinaryIO

import numpy as np

from srdata._base.arrays import WHITE, WIDENED, is_channels_first, looks_channels_first
from srdata._images.axes import MOST_AXES, Axes, volume_axes
from srdata._images.formats.stored import (
    CUT_SHORT,
    Stack,
    Stored,
    Unreadable,
    Volumes,
    WindowReader,
    ambiguous_axes,
    read_at,
    size_of,
)

_MAPPED_BYTES = 2**22  # of a larger file, only the pages under a patch are read


def read(file: BinaryIO, labels: str | None = None) -> Stored:
    """Masks and guides, which are `labels`, may be numbers of any dtype."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, stored_dtype = read_header(file)
    start = file.tell()
    dtype = stored_dtype.newbyteorder("=")
    if not (labels and dtype.kind in "biuf"):
        dtype = WIDENED.get(dtype, dtype)
        if dtype not in WHITE:
            raise Unreadable(f"has dtype {dtype}. Save it as uint8, uint16, int16, float32 or float64.")
    if start + math.prod(shape) * stored_dtype.itemsize > size_of(file):
        raise Unreadable(CUT_SHORT)
    can_map = size_of(file) > _MAPPED_BYTES and isinstance(getattr(file, "raw", None), io.FileIO)

    def mapped(opened: BinaryIO) -> np.ndarray:
        return np.asarray(np.memmap(opened, stored_dtype, "r", start, shape, "F" if is_fortran else "C"))

    @functools.cache
    def decode() -> np.ndarray:
        if can_map and dtype == stored_dtype:
            return mapped(file)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False).astype(dtype, copy=False)

    def volume(axes: Axes, number: int) -> Stored:
        def read_window(opened: BinaryIO, *window: slice) -> np.ndarray:
            return np.array(axes.arranged(mapped(opened)[axes.where(number, *window)]), dtype, order="C")

        return Stored(
            axes.item_shape,
            dtype,
            lambda: read_window(file) if can_map else axes.arranged(decode()[axes.where(number)]),
            is_bare_array=True,
            parts=(lambda: WindowReader(read_window, None)) if can_map else None,
        )

    def volumes() -> Volumes:
        if not 2 <= len(shape) <= MOST_AXES:
            raise Unreadable(f"has shape {shape}. Save a volume as (Z, H, W) or (Z, H, W, C).")
        axes = volume_axes(shape)
        return Volumes(axes.item_count, functools.partial(volume, axes))

    def page(number: int) -> Stored:
        size = math.prod(shape[1:]) * stored_dtype.itemsize

        def decode_page() -> np.ndarray:
            if is_fortran:
                return decode()[number]
            return (
                np.frombuffer(read_at(file, start + number * size, size), stored_dtype).astype(dtype).reshape(shape[1:])
            )

        if len(shape) == 4 and is_channels_first(shape[1:]):
            return Stored((*shape[2:], shape[1]), dtype, lambda: np.moveaxis(decode_page(), 0, -1), is_bare_array=True)
        return Stored(shape[1:], dtype, decode_page, is_bare_array=True)

    stack = None
    if len(shape) == 4 and shape[0]:
        stack = Stack(shape[0], page, items=np.arange(shape[0])[:, np.newaxis])
    elif len(shape) == 3 and shape[2] > 4 and shape[0]:  # up to four channels, it is plainly one image
        if is_channels_first(shape):
            stack = Stack(shape[0], page, items=np.arange(shape[0])[np.newaxis])
        else:
            stack = Stack(shape[0], page, ambiguous_axes(shape) if looks_channels_first(shape) else None)
    return Stored(shape, dtype, decode, stack=stack, is_bare_array=True, volumes=volumes)


def encode(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, image, allow_pickle=False)
    return file.getvalue()
