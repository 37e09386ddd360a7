"""Images as compiled code holds them: rows of interleaved channels, any distance apart."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, WHITE
from srdata._jit import simd, transfer
from srdata._jit.memory import address_of, array_at, copy_bytes
from srdata._jit.symbols import symbol
from srdata._jit.workspace import kernel
from srdata._plan.geometry import Box

ITEM_SIZES = {dtype: dtype.itemsize for dtype in WHITE}
CACHE_LINE = 64


class Image(NamedTuple):
    address: int
    dtype: np.dtype
    height: int
    width: int
    channels: int
    stride: int  # in bytes from one row to the next. It may be negative, or 0

    @property
    def length(self) -> int:
        """Of a row, in values."""
        return self.width * self.channels

    @property
    def pixel_bytes(self) -> int:
        return self.channels * ITEM_SIZES[self.dtype]

    def rows(self, dtype: Any = None) -> Any:
        """As an array of two axes. The dtype must be a constant: its own, in a kernel that is specialised by it."""
        known = self.dtype if dtype is None else dtype
        return array_at(self.address, known, (self.height, self.length), (self.stride // known.itemsize,))

    def window(self, top: int, left: int, height: int, width: int) -> "Image":
        address = self.address + top * self.stride + left * self.pixel_bytes
        return Image(address, self.dtype, height, width, self.channels, self.stride)

    def cut(self, have: Box, want: Box) -> "Image":
        """Part of an image that is the box `have` of a larger one."""
        return self.window(want[0] - have[0], want[2] - have[2], want[1] - want[0], want[3] - want[2])


def new_image(height: int, width: int, channels: int, dtype: np.dtype = FLOAT32) -> Image:
    """Its rows begin on cache lines, so that no vector of a pass along the height lies across two."""
    length = width * channels * ITEM_SIZES[dtype]
    stride = length + -length % CACHE_LINE
    memory = simd.aligned_empty((height - 1) * stride + length, np.uint8)
    return Image(address_of(memory), dtype, height, width, channels, stride)


def new_like(image: Image, dtype: np.dtype = FLOAT32) -> Image:
    return new_image(image.height, image.width, image.channels, dtype)


def as_floats(image: Image) -> Image:
    if image.dtype == FLOAT32:
        return image
    floats = new_like(image)
    copy_values(image, floats)
    return floats


@kernel("source.dtype", "target.dtype")
def copy_values(source: Image, target: Image) -> None:
    """A float that becomes an integer is truncated."""
    before = source.rows()
    after = target.rows()
    for y in range(source.height):
        given = before[y]
        made = after[y]
        for x in range(0, len(given), CACHE_LINE // given.itemsize):  # a window of a photo is seldom in the cache
            simd.prefetch(given, 2 * before.strides[0] + x)
        for x in range(len(given)):
            made[x] = given[x]


def at_least(image: Image, length: int) -> Image:
    """With rows of this many values, padded with zeros if need be. A kernel can then end each with a whole vector."""
    if image.length >= length:
        return image
    wider = new_image(image.height, -(-length // image.channels), image.channels, image.dtype)
    memory = array_at(wider.address, np.uint8, (wider.height - 1) * wider.stride + wider.width * wider.pixel_bytes)
    for place in range(len(memory)):
        memory[place] = 0
    copy_rows(image, wider)
    return wider


def copy_rows(source: Image, target: Image) -> None:
    """Between images of one dtype."""
    for y in range(source.height):
        copy_bytes(
            target.address + y * target.stride, source.address + y * source.stride, source.width * source.pixel_bytes
        )


# Python's side. The caller keeps the array alive.


def has_rows(array: np.ndarray) -> bool:
    """Whether an (H, W) or (H, W, C) array is laid out as an Image."""
    if array.flags.c_contiguous:
        return True
    _, width, channels = (*array.shape, 1)[:3]
    down, across, deep = (*array.strides, 0)[:3]
    size = array.itemsize
    return (channels == 1 or deep == size) and (width == 1 or across == channels * size) and down % size == 0


def image_of(array: np.ndarray) -> Image:
    """It must have rows."""
    height, width, channels = (*array.shape, 1)[:3]
    stride = array.strides[0] if height > 1 else width * channels * array.itemsize
    return Image(transfer.data_address(array), array.dtype, height, width, channels, stride)


def image_words(array: np.ndarray) -> tuple[int, ...]:
    """`image_of`, spelt out for a `Flat` list."""
    address, dtype, *sizes = image_of(array)
    return address, symbol(dtype), *sizes


def array_of(image: Image) -> np.ndarray:
    """A view of three axes."""
    strides = image.stride, image.pixel_bytes, image.dtype.itemsize
    return transfer.view(image.address, image.dtype, (image.height, image.width, image.channels), strides)
