"""JPEG. Pillow reads 8 bits, and imagecodecs 12."""

import contextlib
import dataclasses
import io
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, JpegImagePlugin, MpoImagePlugin

from srdata._base.arrays import UINT16
from srdata._base.limits import check_pixels
from srdata._images.colour import cmyk_to_rgb, to_full_range
from srdata._images.formats.pillow import describe, save, with_frames
from srdata._images.formats.stored import CUT_SHORT, Stored, Unreadable, read_at, size_of

_END = b"\xff\xd9"
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_MARKERS, _START_OF_SCAN = (0xC0, 0xC1), 0xDA
# libjpeg reads up to 8 bytes ahead. These are no valid code, so they last for two blocks at most.
_READ_AHEAD = b"\xff\0" * 8
_ENDINGS = _READ_AHEAD, bytes(8), b"\xaa" * 8, b"\x55" * 8
_MP_ENTRIES = 0xB002


def read(file: BinaryIO) -> Stored:
    try:
        image = JpegImagePlugin.JpegImageFile(file)
    except SyntaxError:
        return _read_deep(read_at(file, 0))
    first_scan = file.tell()

    def decode() -> np.ndarray:
        decoded = _decode_one_scan(read_at(file, 0), first_scan, image, _READ_AHEAD) or image
        pixels = np.asarray(decoded)
        return cmyk_to_rgb(pixels, image.info.get("icc_profile")) if image.mode == "CMYK" else pixels

    # Phones append videos and depth maps, so the marker need not come last. Without it, only decoding tells.
    if read_at(file, size_of(file) - 2) != _END and _END not in (data := read_at(file, 0))[first_scan:]:
        check_pixels("Its picture", image.height, image.width)
        one, *others = (_decode_one_scan(data, first_scan, image, ending) for ending in _ENDINGS)
        if one is None or any(other != one for other in others):  # some pixel came from the ending
            raise Unreadable(CUT_SHORT)
    stored = dataclasses.replace(describe(image), decode=decode)
    if "mp" in image.info and image.mode == "RGB":
        stored = dataclasses.replace(stored, stack=_views(file, stored).stack)
    return stored


def encode(image: np.ndarray) -> bytes:
    return save(image, "JPEG", quality=95, subsampling="4:4:4")


def _segments(data: bytes) -> dict[int, int]:
    """Where the content of each kind of segment begins, up to the first scan."""
    found, offset = {}, 2
    while _START_OF_SCAN not in found and offset + 4 <= len(data) and data[offset] == 0xFF:
        found[data[offset + 1]] = offset + 4
        is_fill = data[offset + 1] == 0xFF
        offset += 1 if is_fill else 2 + int.from_bytes(data[offset + 2 : offset + 4], "big")
    return found


def _decode_one_scan(data: bytes, first_scan: int, image: Any, ending: bytes) -> Image.Image | None:
    """Decode a file that holds all its pixels in one scan, as baseline files do. None for any other.

    At an end marker that comes too early, libjpeg fills the rest with gray. Without the marker it asks for more.
    """
    segments = _segments(data)
    is_sequential = any(marker in segments for marker in _SEQUENTIAL_MARKERS) and _START_OF_SCAN in segments
    if not is_sequential or data[segments[_START_OF_SCAN]] != len(image.getbands()):
        return None
    end = data.find(_END, first_scan)
    coded = (data[:end] if end > 0 else data.removesuffix(b"\xff")) + ending
    try:
        return Image.frombytes(image.mode, image.size, coded, "jpeg", image.tile[0][3])
    except ValueError as error:
        if "not enough" in str(error):
            raise Unreadable(CUT_SHORT) from None
        raise


def _read_deep(data: bytes) -> Stored:
    """Pillow reads the header once it is told that the depth is 8."""
    depth_at = next((start for marker, start in _segments(data).items() if marker in _FRAME_MARKERS), len(data))
    if _END not in data[depth_at:]:
        raise Unreadable(CUT_SHORT)
    bits = data[depth_at]
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data[:depth_at] + b"\x08" + data[depth_at + 1 :]))
    if not 8 < bits <= 16 or image.mode == "CMYK":
        raise Unreadable(f"is a JPEG of {bits} bits in {image.mode}, which srdata does not read. Convert it to TIFF.")
    return dataclasses.replace(
        describe(image), dtype=UINT16, decode=lambda: to_full_range(imagecodecs.jpeg8_decode(data), bits)
    )


def _views(file: BinaryIO, first: Stored) -> Stored:
    """The views of a stereo or panorama camera. The previews and gain maps of other cameras are no pages."""
    with contextlib.suppress(Exception):  # a garbled index leaves an ordinary JPEG
        file.seek(0)
        views = MpoImagePlugin.MpoImageFile(file)
        if all("Multi-Frame" in entry["Attribute"]["MPType"] for entry in (views.mpinfo or {})[_MP_ENTRIES][1:]):
            return with_frames(first, views)
    return first
