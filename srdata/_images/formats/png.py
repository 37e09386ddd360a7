"""PNG. Ordinary pictures go through libdeflate and compiled filters; libpng takes all others."""

import contextlib
import dataclasses
import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from srdata._base.arrays import UINT8, UINT16
from srdata._base.limits import check_pixels
from srdata._images.formats.exif import exif_orientation
from srdata._images.formats.stored import CUT_SHORT, Stored, Unreadable, channels_of, read_at, shape_of, size_of

_libdeflate: Any = imagecodecs  # its annotations allow only bytes, though it takes any buffer

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_PALETTE = 3
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels
_CHANNELS = {_PALETTE: 3} | {colour_type: channels for channels, colour_type in _COLOUR_TYPES.items()}
# Bytes of pixels. Fewer do not repay loading the compiler; for more, libpng's streaming saves a copy of the image.
_COMPILED_SIZES = range(2**16, 2**28)

_MOST_PROFILE_BYTES = 2**24
_NOTES = {b"tIME", b"tEXt", b"zTXt", b"iTXt"}
# Chunks that change no pixel in any reader, and colour chunks with the values that only restate sRGB.
_INERT = {b"IHDR", b"IDAT", b"IEND", b"sRGB", b"pHYs", b"bKGD", *_NOTES}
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
    channels = _CHANNELS[layout.colour_type]
    orientation = 1
    is_animated = False
    palette_size, transparency, profile, bits = 0, b"", None, None
    for kind, start, end in _chunks(file):
        if kind == b"IDAT":
            break
        _check_known(kind)
        if kind == b"PLTE":
            palette_size = (end - start) // 3
        elif kind == b"tRNS" and channels in (1, 3):
            transparency = _transparency(read_at(file, start, min(end - start, 256)), layout, palette_size)
        elif kind == b"eXIf":
            orientation = exif_orientation(read_at(file, start, end - start))
        elif kind == b"iCCP":
            profile = _profile(read_at(file, start, end - start))
        elif kind == b"sBIT" and layout.bits == 16:
            bits = max(read_at(file, start, min(end - start, 3)), default=16) % 16 or None
        is_animated |= kind == b"acTL"
    if read_at(file, size_of(file) - len(_END)) != _END:
        for _ in _chunks(file):  # tells a file that is cut short from one with bytes appended
            pass
    shape = shape_of(layout.height, layout.width, channels + bool(transparency))
    dtype = UINT16 if layout.bits == 16 else UINT8
    stored = Stored(shape, dtype, lambda: _decode(read_at(file, 0), layout, shape, dtype, transparency), orientation)
    stored = dataclasses.replace(stored, bits=bits, profile=profile) if bits or profile else stored
    return _with_later_frames(stored, file) if is_animated else stored


def _profile(content: bytes) -> bytes | None:
    """It follows its name and the number of its compression. Viewers ignore a damaged one."""
    with contextlib.suppress(zlib.error):
        return zlib.decompressobj().decompress(content.partition(b"\0")[2][1:], _MOST_PROFILE_BYTES)
    return None


def _check_known(kind: bytes) -> None:
    if not kind.isalpha():
        raise ValueError(f"a chunk is called {kind!r}")
    if kind[:1].isupper() and kind not in _CRITICAL:
        raise Unreadable(
            f"has the chunk {kind.decode()}, which is marked as critical to the picture and is not in the standard. "
            "Save it again as a standard PNG."
        )


def _transparency(content: bytes, layout: _Layout, palette_size: int) -> bytes:
    """What counts of a tRNS chunk. As in other readers, a surplus is ignored, and so is an incomplete colour."""
    if layout.colour_type == _PALETTE:
        return content[:palette_size]
    size = 2 * _CHANNELS[layout.colour_type]
    return content[:size] if len(content) >= size else b""


def _with_later_frames(first: Stored, file: BinaryIO) -> Stored:
    from PIL import PngImagePlugin

    from srdata._images.formats.pillow import with_frames

    check_pixels("Its canvas", *first.shape)
    frames = with_frames(first, PngImagePlugin.PngImageFile(io.BytesIO(read_at(file, 0)))).stack
    stack = frames and frames._replace(page=lambda number: frames.page(number) if number else first)
    return dataclasses.replace(first, stack=stack)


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


def without_notes(data: bytes) -> bytes:
    """A plain PNG without its text and its date, which may tell who made it, and where."""
    view = memoryview(data)
    chunks = _chunks(io.BytesIO(data))
    return b"".join([SIGNATURE, *(view[start - 8 : end + 4] for kind, start, end in chunks if kind not in _NOTES)])


def encode(image: np.ndarray) -> bytes:
    if image.nbytes not in _COMPILED_SIZES:
        options = imagecodecs.PNG
        return bytes(imagecodecs.png_encode(image, 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.PAETH))
    from srdata._images.formats.png_filters import filter_rows

    height, width = image.shape[:2]
    channels = channels_of(image.shape)
    rows = image.astype(image.dtype.newbyteorder(">"), copy=False).reshape(height, -1).view(UINT8)
    # On photographs level 2 takes 60% longer than level 1 to save 1.4%.
    stream = _libdeflate.deflate_encode(filter_rows(rows, channels * image.itemsize), 1)
    header = struct.pack(">IIBB3x", width, height, 8 * image.itemsize, _COLOUR_TYPES[channels])
    return b"".join([SIGNATURE, *_chunk(b"IHDR", header), *_chunk(b"IDAT", stream), _END])


def _chunk(kind: bytes, content: bytes | bytearray) -> tuple[bytes | bytearray, ...]:
    checksum = _libdeflate.deflate_crc32(content, _libdeflate.deflate_crc32(kind))
    return struct.pack(">I4s", len(content), kind), content, struct.pack(">I", checksum)


def _decode(data: bytes, layout: _Layout, shape: tuple[int, ...], dtype: np.dtype, transparency: bytes) -> np.ndarray:
    view = memoryview(data)
    chunks = list(_chunks(io.BytesIO(data)))
    # libpng would warn about flaws in the others, which change no pixel.
    needed = [chunk for chunk in chunks if chunk.kind[:1].isupper() or (chunk.kind == b"tRNS" and transparency)]
    for kind, start, end in needed:
        _check_known(kind)
        if _libdeflate.deflate_crc32(view[start - 4 : end]) != int.from_bytes(view[end : end + 4], "big"):
            raise ValueError(f"its {kind.decode()} chunk does not match its checksum")
    if layout.is_direct and not transparency and math.prod(shape) * dtype.itemsize in _COMPILED_SIZES:
        stream = b"".join(view[start:end] for kind, start, end in needed if kind == b"IDAT")
        with contextlib.suppress(imagecodecs.DeflateError):  # libpng forgives surplus data, and names other faults
            return _decode_direct(stream, shape, dtype)
    if needed != chunks or transparency:
        key = b"".join(_chunk(b"tRNS", transparency))
        data = b"".join([SIGNATURE, *(key if kind == b"tRNS" else view[at - 8 : end + 4] for kind, at, end in needed)])
    return imagecodecs.png_decode(data)


def _decode_direct(stream: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    from srdata._images.formats.png_filters import restore_rows

    step = channels_of(shape) * dtype.itemsize
    filtered = np.empty((shape[0], 1 + shape[1] * step), UINT8)
    if len(_libdeflate.deflate_decode(stream, out=filtered.reshape(-1).data)) != filtered.size:
        raise Unreadable(CUT_SHORT)
    return restore_rows(filtered, step).view(dtype.newbyteorder(">")).astype(dtype, copy=False).reshape(shape)


def _layout(file: BinaryIO) -> _Layout:
    kind, *fields = struct.unpack(">4x4sIIBB2x?", read_at(file, len(SIGNATURE), 21))
    layout = _Layout(*fields)
    if kind.isalpha():
        _check_known(kind)  # Apple's CgBI comes first
    if kind != b"IHDR" or layout.colour_type not in _CHANNELS:
        raise Unreadable("has no valid PNG header. Save it again as a standard PNG.")
    return layout


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    offset = len(SIGNATURE)
    size = size_of(file)
    kind = b""
    while kind != b"IEND":
        file.seek(offset)
        start = file.read(8)
        length = int.from_bytes(start[:4], "big")
        kind = start[4:]
        offset += length + 12
        if offset > size:
            raise Unreadable(CUT_SHORT)
        yield _Chunk(kind, offset - 4 - length, offset - 4)
