"""DirectDraw surfaces, the textures of games. The largest mipmap is the picture, and faces or layers are its pages.

Pillow decodes the blocks. Its own reader lacks the sRGB and BGRA formats, and unpacks plain pixels in Python.
"""

import dataclasses
import struct
from collections.abc import Callable
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from srdata._base.arrays import FLOAT32, UINT8, UINT16
from srdata._images.formats.stored import CUT_SHORT, PAGES_REMEDY, Stack, Stored, Unreadable, read_at, shape_of, size_of

_HEADER, _DX10_HEADER = 128, 20
_HAS_ALPHA, _ONLY_ALPHA, _HAS_CODE, _IS_RGB, _IS_GRAY = 0x1, 0x2, 0x4, 0x40, 0x20000  # flags of the pixel format
_CUBE_FACES, _IS_VOLUME, _DX10_IS_CUBE = 0xFC00, 0x200000, 0x4
_MOST_MIPMAPS = 32


class _Coding(NamedTuple):
    channels: int
    unit_bytes: int  # of a pixel, or of a block
    decode: Callable[[bytes, int, int], np.ndarray]  # of the data, the height and the width
    unit_side: int = 1
    dtype: np.dtype = UINT8

    def length(self, height: int, width: int) -> int:
        return -(-height // self.unit_side) * -(-width // self.unit_side) * self.unit_bytes


def _blocks(number: int, name: str = "") -> _Coding:
    mode = {4: "L", 5: "RGB"}.get(number, "RGBA")

    def decode(data: bytes, height: int, width: int) -> np.ndarray:
        return np.asarray(Image.frombytes(mode, (width, height), data, "bcn", number, name))

    return _Coding(len(mode), 8 if number in (1, 4) else 16, decode, unit_side=4)


def _fields(size: int, *masks: int) -> _Coding:
    """Pixels of `size` bytes, in which each channel has the bits of its mask."""
    dtype = UINT16 if any(mask.bit_count() > 8 for mask in masks) else UINT8

    def decode(data: bytes, height: int, width: int) -> np.ndarray:
        padded = np.zeros((height, width, 4), UINT8)
        image = np.zeros((height, width, len(masks)), dtype)
        padded[..., :size] = np.frombuffer(data, UINT8).reshape(height, width, size)
        for channel, mask in enumerate(masks):
            if lowest := mask & -mask:
                values = (padded.view("<u4")[..., 0] & mask) // lowest
                image[..., channel] = np.rint(values * (np.iinfo(dtype).max / (mask // lowest)))
        return image

    return _Coding(len(masks), size, decode, dtype=dtype)


def _values(channels: int, stored: str) -> _Coding:
    dtype = UINT16 if stored == "<u2" else FLOAT32

    def decode(data: bytes, height: int, width: int) -> np.ndarray:
        return np.frombuffer(data, stored).astype(dtype)

    return _Coding(channels, channels * np.dtype(stored).itemsize, decode, dtype=dtype)


_BC1 = _blocks(1)
_SIGNED_BC5 = _blocks(5, "BC5S")
# By four letters, by the number of a Direct3D 9 format in their place, or by the numbers of DXGI.
_BY_CODE = {
    b"DXT1": _BC1,
    b"DXT3": _blocks(2),
    b"DXT5": _blocks(3),
    **dict.fromkeys((b"ATI1", b"BC4U"), _blocks(4)),
    **dict.fromkeys((b"ATI2", b"BC5U"), _blocks(5)),
    b"BC5S": _SIGNED_BC5,
    **{struct.pack("<I", code): _values(4, stored) for code, stored in ((36, "<u2"), (113, "<f2"), (116, "<f4"))},
}
_BY_DXGI = {
    number: coding
    for numbers, coding in (
        ((2,), _values(4, "<f4")),
        ((10,), _values(4, "<f2")),
        ((11,), _values(4, "<u2")),
        ((24,), _fields(4, 0x3FF, 0xFFC00, 0x3FF00000, 0xC0000000)),
        ((27, 28, 29), _fields(4, 0xFF, 0xFF00, 0xFF0000, 0xFF000000)),
        ((41,), _values(1, "<f4")),
        ((56,), _values(1, "<u2")),
        ((61, 65), _fields(1, 0xFF)),
        ((70, 71, 72), _BC1),
        ((73, 74, 75), _blocks(2)),
        ((76, 77, 78), _blocks(3)),
        ((79, 80), _blocks(4)),
        ((82, 83), _blocks(5)),
        ((84,), _SIGNED_BC5),
        ((85,), _fields(2, 0xF800, 0x7E0, 0x1F)),
        ((87, 90, 91), _fields(4, 0xFF0000, 0xFF00, 0xFF, 0xFF000000)),
        ((88, 92, 93), _fields(4, 0xFF0000, 0xFF00, 0xFF)),
        ((97, 98, 99), _blocks(7)),
    )
    for number in numbers
}


def read(file: BinaryIO) -> Stored:
    header = read_at(file, 0, _HEADER)
    height, width, _, depth, mipmaps = struct.unpack_from("<5I", header, 12)
    flags, code, bits, *masks, _, caps = struct.unpack_from("<I4s7I", header, 80)
    start = _HEADER
    count = (caps & _CUBE_FACES).bit_count()
    if flags & _HAS_CODE and code == b"DX10":
        number, _, options, layers, _ = struct.unpack("<5I", read_at(file, _HEADER, _DX10_HEADER))
        coding = _BY_DXGI.get(number)
        name = f"the DXGI format {number}"
        start = _HEADER + _DX10_HEADER
        count = layers * (6 if options & _DX10_IS_CUBE else 1)
    elif flags & _HAS_CODE:
        coding = _BY_CODE.get(code)
        name = f"the format {code.decode('latin-1')!r}"
    else:
        coding = _masked(flags, bits, masks)
        name = f"{bits} bits and the flags {flags:#x}"
    if coding is None:
        raise Unreadable(f"has pixels of {name}, which srdata does not read. Convert it to PNG or TIFF.")
    length = step = coding.length(height, width)
    if caps & _IS_VOLUME:  # all its slices come before any mipmap
        count = depth
    else:
        levels = range(1, min(mipmaps, _MOST_MIPMAPS))
        step += sum(coding.length(max(height >> level, 1), max(width >> level, 1)) for level in levels)
    if start + max(count - 1, 0) * step + length > size_of(file):
        raise Unreadable(CUT_SHORT)

    def page(number: int) -> Stored:
        data = partial(read_at, file, start + number * step, length)
        channels = 3 if coding is _BC1 and _is_opaque(data()) else coding.channels
        shape = shape_of(height, width, channels)

        def decode() -> np.ndarray:
            return coding.decode(data(), height, width).reshape(height, width, -1)[..., :channels].reshape(shape).copy()

        return Stored(shape, coding.dtype, decode)

    stack = Stack(count, page, f"has {count} faces or layers. {PAGES_REMEDY}") if count > 1 else None
    return dataclasses.replace(page(0), stack=stack)


def _masked(flags: int, bits: int, masks: list[int]) -> _Coding | None:
    if flags & _IS_GRAY and max(masks) >> bits:  # Pillow writes masks that lie outside the pixel
        masks = [0xFF, 0, 0, 0xFF00]
    colours = masks[:3] if flags & _IS_RGB else masks[:1] if flags & _IS_GRAY else []
    used = colours + masks[3:] * bool(flags & (_HAS_ALPHA | _ONLY_ALPHA))
    return _fields(bits // 8, *used) if bits in (8, 16, 24, 32) and (colours or flags & _ONLY_ALPHA) else None


def _is_opaque(data: bytes) -> bool:
    """No flag says so in BC1. A pixel is clear where it has the index 3 in a block whose ends are not falling."""
    blocks = np.frombuffer(data, np.dtype([("first", "<u2"), ("second", "<u2"), ("indices", "<u4")]))
    indices = blocks["indices"][blocks["first"] <= blocks["second"]]
    return not (indices & indices >> 1 & 0x55555555).any()
