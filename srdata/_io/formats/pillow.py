"""JPEG and BMP, which Pillow reads correctly.

Its plugin classes are called directly, as `Image.open` would add a pixel limit of its own. Whether a file is whole is
checked here, as many training scripts turn Pillow's own check off for the whole process.
"""

import dataclasses
import io
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin

from srdata._base.arrays import UINT8, as_image
from srdata._io.colour import cmyk_to_rgb
from srdata._io.formats.exif import exif_orientation
from srdata._io.formats.stored import CUT_SHORT, Stored, Unreadable, read_at, shape_of, size_of

_END_OF_JPEG = b"\xff\xd9"


def read_jpeg(file: BinaryIO) -> Stored:
    image = JpegImagePlugin.JpegImageFile(file)
    first_scan = file.tell()
    # Phones append videos and depth maps, so the marker need not come last.
    if read_at(file, size_of(file) - 2) != _END_OF_JPEG and _END_OF_JPEG not in read_at(file, first_scan):
        raise Unreadable(CUT_SHORT)
    stored = describe(image)
    if image.mode == "CMYK":
        return dataclasses.replace(stored, decode=lambda: cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile")))
    return stored


def read_bmp(file: BinaryIO) -> Stored:
    image = BmpImagePlugin.BmpImageFile(file)
    decoder, _, offset, arguments = image.tile[0]
    if decoder == "raw" and isinstance(arguments, tuple):
        length = arguments[1] * image.height
    else:  # run lengths, whose size is in the header
        length = int.from_bytes(read_at(file, 34, 4), "little")
    if offset + length > size_of(file):
        raise Unreadable(CUT_SHORT)
    return describe(image)


def describe(image: Image.Image) -> Stored:
    """An 8-bit file that Pillow has opened and not yet loaded."""
    channels = (1 if image.mode in ("1", "L", "LA") else 3) + image.has_transparency_data
    shape = shape_of(image.height, image.width, channels)
    return Stored(shape, UINT8, lambda: as_image(image), exif_orientation(image.info.get("exif", b"")))


def encode_jpeg(image: np.ndarray) -> bytes:
    return save(image, "JPEG", quality=95, subsampling="4:4:4")


def encode_bmp(image: np.ndarray) -> bytes:
    return save(image, "BMP")


def save(image: np.ndarray, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, **options)
    return file.getvalue()
