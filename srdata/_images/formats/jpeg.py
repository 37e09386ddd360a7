"""JPEG. Pillow reads the header, and imagecodecs the pixels, in two thirds of Pillow's time.

Where the coded data ends too early, libjpeg fills in the rest without a sign, so that is looked for here.
"""

import contextlib
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from typing import BinaryIO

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
_SEQUENTIAL_MARKERS = (0xC0, 0xC1)
_START_OF_SCAN = 0xDA
# libjpeg reads up to 8 bytes ahead. These are no valid code, so they last for two blocks at most.
_READ_AHEAD = b"\xff\0" * 8
_ENDINGS = _READ_AHEAD, bytes(8), b"\xaa" * 8, b"\x55" * 8
_MP_ENTRIES = 0xB002
_PROGRESSIVE_MARKERS = 0xC2, 0xCA
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # restarts belong to the coded data
_UNWRITTEN = bytes(8)  # as a stopped download leaves the rest of its file
_LUMA = 0.299, 0.587, 0.114


def read(file: BinaryIO) -> Stored:
    try:
        image = JpegImagePlugin.JpegImageFile(file)
    except SyntaxError:
        return _read_deep(read_at(file, 0))
    first_scan = file.tell()

    def decode(profile: bytes | None = image.info.get("icc_profile")) -> np.ndarray:
        data = read_at(file, 0)
        _check_scans(data)
        if image.mode == "CMYK":
            inks = _decode_one_scan(data, first_scan, image, _READ_AHEAD) or image
            return cmyk_to_rgb(np.asarray(inks), profile)
        pixels = imagecodecs.jpeg8_decode(data)
        if _ends_in_gray(pixels):
            _decode_one_scan(data, first_scan, image, _READ_AHEAD)  # raises if that is filling
        return pixels

    # Phones append videos and depth maps, so the marker need not come last. Without it, only decoding tells.
    if read_at(file, size_of(file) - 2) != _END and _END not in (data := read_at(file, 0))[first_scan:]:
        check_pixels("Its picture", image.height, image.width)
        data = data.rstrip(b"\0") if data.endswith(_UNWRITTEN) else data
        one, *others = (_decode_one_scan(data, first_scan, image, ending) for ending in _ENDINGS)
        if one is None or any(other != one for other in others):  # some pixel came from the ending
            raise Unreadable(CUT_SHORT)
    stored = dataclasses.replace(describe(image), decode=decode)
    if image.mode == "CMYK":
        stored = dataclasses.replace(stored, decode_without_profile=lambda: decode(None))
    if "mp" in image.info and image.mode == "RGB":
        stored = dataclasses.replace(stored, stack=_views(file, stored).stack)
    return stored


def encode(image: np.ndarray) -> bytes:
    return save(image, "JPEG", quality=95, subsampling="4:4:4")


def _segments(data: bytes) -> Iterator[tuple[int, int]]:
    """The marker of each segment of the first picture, and where its content begins."""
    offset = 2
    while (found := _MARKER.search(data, offset)) and found[0] != _END:
        yield found[0][1], found.end() + 2
        offset = found.end() + int.from_bytes(data[found.end() : found.end() + 2], "big")


def _frame(data: bytes) -> tuple[int, int]:
    """The marker that says how the picture is coded, and where its content begins: depth, size and components."""
    for marker, start in _segments(data):
        if marker in _FRAME_MARKERS:
            return marker, start
    raise Unreadable(CUT_SHORT)


def _scans(data: bytes) -> Iterator[tuple[bytes, range, int]]:
    """The components and the coefficients that each scan holds, and how many of their low bits it leaves to others."""
    for marker, start in _segments(data):
        if marker == _START_OF_SCAN:
            end = start + 1 + 2 * data[start]
            first, last, bits = data[end : end + 3]
            yield data[start + 1 : end : 2], range(first, last + 1), bits & 0xF


def _check_scans(data: bytes) -> None:
    """Together they must hold every bit of every coefficient."""
    marker, start = _frame(data)
    components = data[start + 6 : start + 6 + 3 * data[start + 5] : 3]
    if marker not in _PROGRESSIVE_MARKERS:
        # Counted, since some encoders give all components one number. The first scan is mostly the only one.
        counts = itertools.accumulate(len(held) for held, _, _ in _scans(data))
        is_whole = any(count >= len(components) for count in counts)
    else:
        whole = {(each, at) for held, band, left in _scans(data) if not left for each in held for at in band}
        is_whole = whole >= set(itertools.product(components, range(64)))
    if not is_whole:
        raise Unreadable(CUT_SHORT)


def _ends_in_gray(pixels: np.ndarray) -> bool:
    """Blocks that are filled in have the middle luma. Their chroma is blended with their neighbours'."""
    last = pixels[-1, -1]
    return bool(abs((last @ _LUMA if last.ndim else float(last)) - 128) <= 1)


def _decode_one_scan(
    data: bytes, first_scan: int, image: JpegImagePlugin.JpegImageFile, ending: bytes
) -> Image.Image | None:
    """Decode a file that holds all its pixels in one scan, as baseline files do. None for any other.

    Unlike imagecodecs, Pillow asks for more when the data runs out before an end marker.
    """
    if _frame(data)[0] not in _SEQUENTIAL_MARKERS or len(next(_scans(data))[0]) != len(image.getbands()):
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
    depth_at = _frame(data)[1]
    if _END not in data[depth_at:]:
        raise Unreadable(CUT_SHORT)
    bits = data[depth_at]
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data[:depth_at] + b"\x08" + data[depth_at + 1 :]))
    if not 8 < bits <= 16 or image.mode == "CMYK":
        raise Unreadable(f"is a JPEG of {bits} bits in {image.mode}, which srdata does not read. Convert it to TIFF.")
    _check_scans(data)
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
