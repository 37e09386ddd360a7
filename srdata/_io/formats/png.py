"""PNG."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from srdata._base.arrays import UINT8, UINT16
from srdata._io.formats.exif import exif_orientation
from srdata._io.formats.stored import CUT_SHORT, Stored, Unreadable, read_at, shape_of, size_of

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_PALETTE = 3
_CHANNELS = {0: 1, 4: 2, 2: 3, 6: 4, _PALETTE: 3}  # by colour type

# Chunks that change no pixel in any reader, and colour chunks with the values that only restate sRGB.
_INERT = {b"IHDR", b"IDAT", b"IEND", b"sRGB", b"pHYs", b"tIME", b"bKGD", b"tEXt", b"zTXt", b"iTXt"}
_SRGB = {
    b"gAMA": struct.pack(">I", 45455),
    b"cHRM": struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000),
}
# Some readers take an orientation from text with these keywords.
_ORIENTING_TEXT = (b"Raw profile type exif", b"Raw profile type APP1", b"XML:com.adobe.xmp", b"exif\0")


class _Chunk(NamedTuple):
    kind: bytes
    start: int  # of the content
    end: int


class _Layout(NamedTuple):
    width: int
    height: int
    bits: int
    colour_type: int
    interlaced: bool

    @property
    def is_direct(self) -> bool:
        """Whether the rows hold the pixels themselves, in order and in whole bytes."""
        return self.bits in (8, 16) and self.colour_type != _PALETTE and not self.interlaced


def read(file: BinaryIO) -> Stored:
    layout = _layout(file)
    channels, orientation = _CHANNELS[layout.colour_type], 1
    for kind, start, end in _chunks(file):
        if kind == b"IDAT":
            break
        if kind == b"tRNS" and channels in (1, 3):
            channels += 1
        elif kind == b"eXIf":
            orientation = exif_orientation(read_at(file, start, end - start))
    if read_at(file, size_of(file) - len(_END)) != _END:
        for _ in _chunks(file):  # tells a file that is cut short from one with bytes appended
            pass
    shape = shape_of(layout.height, layout.width, channels)
    return Stored(shape, UINT16 if layout.bits == 16 else UINT8, lambda: _decode(read_at(file, 0)), orientation)


def is_plain_png(data: bytes) -> bool:
    """Whether a file that decodes is a PNG with no palette, colour key, orientation, profile or further frames.

    Every reader of its depth then gets what `read_image` does, so a copy is as good as encoding it again.
    """
    if not (data.startswith(SIGNATURE) and data.endswith(_END)):
        return False
    file = io.BytesIO(data)
    try:
        return _layout(file).is_direct and all(
            not data.startswith(_ORIENTING_TEXT, start, end) if kind in _INERT else data[start:end] == _SRGB.get(kind)
            for kind, start, end in _chunks(file)
        )
    except Unreadable:
        return False


def encode(image: np.ndarray) -> bytes:
    options = imagecodecs.PNG
    return bytes(imagecodecs.png_encode(image, 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.PAETH))


def _decode(data: bytes) -> np.ndarray:
    return imagecodecs.png_decode(data)


def _layout(file: BinaryIO) -> _Layout:
    kind, *fields = struct.unpack(">4x4sIIBB2x?", read_at(file, len(SIGNATURE), 21))
    layout = _Layout(*fields)
    if kind != b"IHDR" or layout.colour_type not in _CHANNELS:
        raise Unreadable("has no valid PNG header. Save it again as a standard PNG.")
    return layout


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    offset, size, kind = len(SIGNATURE), size_of(file), b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", read_at(file, offset, 8))
        offset += length + 12
        if offset > size:
            raise Unreadable(CUT_SHORT)
        yield _Chunk(kind, offset - 4 - length, offset - 4)
