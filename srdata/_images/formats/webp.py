"""WebP. The container is read here, since Pillow would load the whole file and apply a pixel limit of its own."""

import io
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import WebPImagePlugin

from srdata._base.arrays import UINT8
from srdata._base.limits import check_pixels
from srdata._images.formats.exif import exif_orientation
from srdata._images.formats.pillow import save, with_frames
from srdata._images.formats.stored import CUT_SHORT, Stored, Unreadable, channels_of, read_at, size_of

_HAS_ALPHA, _IS_ANIMATED = 0x10, 0x02  # flags of the extended header; a lossless one marks alpha with the same bit
_LOSSLESS_FLAGS = 24  # their place in a file that has no extended header


def read(file: BinaryIO) -> Stored:
    end = 8 + int.from_bytes(read_at(file, 4, 4), "little")
    if end > size_of(file):
        raise Unreadable(CUT_SHORT)
    kind = read_at(file, 12, 4)
    flags = 0
    exif = b""
    profile = b""
    if kind == b"VP8X":
        flags = read_at(file, 20, 1)[0]
        width, height = (1 + int.from_bytes(read_at(file, offset, 3), "little") for offset in (24, 27))
        exif, profile = _chunk(file, b"EXIF", end), _chunk(file, b"ICCP", end)
    elif kind == b"VP8L":
        flags = read_at(file, _LOSSLESS_FLAGS, 1)[0] & _HAS_ALPHA
        bits = int.from_bytes(read_at(file, 21, 4), "little")
        width = 1 + (bits & 0x3FFF)
        height = 1 + (bits >> 14 & 0x3FFF)
    else:
        width, height = (side & 0x3FFF for side in struct.unpack("<HH", read_at(file, 26, 4)))
    alpha = bool(flags & _HAS_ALPHA)
    stored = Stored(
        (height, width, 3 + alpha),
        UINT8,
        lambda: imagecodecs.webp_decode(read_at(file, 0, end), hasalpha=alpha),
        exif_orientation(exif),
        profile=profile or None,
    )
    if flags & _IS_ANIMATED:
        check_pixels("Its canvas", height, width)  # which opening takes memory for
        return with_frames(stored, WebPImagePlugin.WebPImageFile(io.BytesIO(read_at(file, 0, end))))
    return stored


def encode(image: np.ndarray) -> bytes:
    # `exact` keeps the colours under transparent pixels. For lossless files, `quality` is only effort.
    data = bytearray(save(image, "WEBP", lossless=True, exact=True, method=1, quality=25))
    if channels_of(image.shape) == 4 and data[12:16] == b"VP8L":
        data[_LOSSLESS_FLAGS] |= _HAS_ALPHA  # the encoder clears it for an opaque image, which would lose the band
    return bytes(data)


def _chunk(file: BinaryIO, wanted: bytes, end: int) -> bytes:
    offset = 12
    while offset + 8 <= end:
        kind, length = struct.unpack("<4sI", read_at(file, offset, 8))
        if kind == wanted:
            return read_at(file, offset + 8, length)
        offset += 8 + length + length % 2
    return b""
