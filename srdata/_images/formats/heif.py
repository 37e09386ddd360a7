"""AVIF and HEIC: two codecs in one container."""

import functools
import io
from dataclasses import replace
from types import ModuleType
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin, Image

from srdata._base.arrays import UINT8, UINT16
from srdata._base.errors import require
from srdata._base.limits import check_pixels
from srdata._images.colour import to_full_range, unpremultiply
from srdata._images.formats.pillow import describe, with_frames
from srdata._images.formats.stored import CUT_SHORT, Stack, Stored, Unreadable, read_at, shape_of

_HIGH_DEPTH, _TWELVE_BITS, _MONOCHROME = 0x40, 0x20, 0x10


def read_avif(file: BinaryIO) -> Stored:
    """Pillow knows the orientation, but cuts the depth to 8 bits; imagecodecs keeps the depth."""
    data = _intact(file)
    image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    flags = data[data.index(b"av1C") + 6]  # in the codec's configuration box
    bits = 8 if not flags & _HIGH_DEPTH else 12 if flags & _TWELVE_BITS else 10
    channels = (1 if flags & _MONOCHROME else 3) + image.has_transparency_data
    shape = shape_of(image.height, image.width, channels)
    dtype = UINT8 if bits == 8 else UINT16

    @functools.cache
    def decode_all() -> np.ndarray:
        # Asked for one frame of an animation, imagecodecs crashes the process.
        check_pixels("Its frames together", image.n_frames * image.height, image.width)
        return imagecodecs.avif_decode(data).reshape(image.n_frames, *shape)

    def frame(number: int) -> Stored:
        return replace(
            describe(image), shape=shape, dtype=dtype, decode=lambda: to_full_range(decode_all()[number], bits)
        )

    if image.n_frames == 1:
        return frame(0)
    return with_frames(frame(0), image) if bits == 8 else replace(frame(0), stack=Stack(image.n_frames, frame))


def read_heic(file: BinaryIO) -> Stored:
    container = _pillow_heif().open_heif(_intact(file), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(container, key=lambda image: not image.info["primary"])
    stack = Stack(len(images), lambda number: _heic_image(images[number])) if len(images) > 1 else None
    return replace(_heic_image(images[0]), stack=stack)


def _heic_image(image: Any) -> Stored:
    """libheif turns the picture upright itself."""
    bits = image.info["bit_depth"]
    channels = len(image.mode.partition(";")[0])  # as in "RGB;10" or "I;12"

    def decode() -> np.ndarray:
        # libheif pads its rows, and owns their memory.
        pixels = to_full_range(np.array(image)[:, : image.size[0]], bits)
        return unpremultiply(pixels, channels - 1) if image.premultiplied_alpha else pixels

    shape = shape_of(image.size[1], image.size[0], channels)
    return Stored(shape, UINT8 if bits <= 8 else UINT16, decode, profile=image.info.get("icc_profile"))


def encode_avif(image: np.ndarray) -> bytes:
    # Quality 100 is lossless. The bytes would vary with the number of threads.
    return bytes(imagecodecs.avif_encode(image, 100, speed=8, numthreads=1))


def encode_heic(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    # Lossless needs all three: no quantisation, no subsampling, and RGB in place of YCbCr.
    _pillow_heif().from_pillow(Image.fromarray(image)).save(file, quality=-1, chroma=444, matrix_coefficients=0)
    return file.getvalue()


def _pillow_heif() -> ModuleType:
    return require("pillow_heif", extra="heif", purpose="HEIC")


def _intact(file: BinaryIO) -> bytes:
    """The file's bytes, if they hold the pixel data and no box runs past their end."""
    data = read_at(file, 0)
    offset = 0
    kinds = set()
    while offset + 8 <= len(data):
        length = int.from_bytes(data[offset : offset + 4], "big")
        kind = data[offset + 4 : offset + 8]
        if length == 1:
            length = int.from_bytes(data[offset + 8 : offset + 16], "big")
        kinds.add(kind)
        if length < 8 or (b"mdat" in kinds and kind not in (b"mdat", b"meta", b"moov")):
            return data  # a box that extends to the end, or a maker's trailer
        offset += length
    if offset > len(data) or not (b"mdat" in kinds or b"idat" in data):
        raise Unreadable(CUT_SHORT)
    return data
