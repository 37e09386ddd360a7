"""The formats that Pillow reads correctly, and what all readers that use it share.

Its plugin classes are called directly, as `Image.open` would add a pixel limit of its own. Whether a file is intact is
checked here, as many training scripts turn Pillow's own check off for the whole process.
"""

import dataclasses
import io
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, TgaImagePlugin

from srdata._base.arrays import UINT8, stored_pixels
from srdata._images.formats.exif import exif_orientation
from srdata._images.formats.stored import CUT_SHORT, Stack, Stored, Unreadable, channels_of, read_at, shape_of, size_of

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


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


def read_gif(file: BinaryIO) -> Stored:
    data = read_at(file, 0)
    if not data.endswith(b"\0") and b"\0;" not in data[-1024:]:  # the last block's end, then the file's
        raise Unreadable(CUT_SHORT)
    image = GifImagePlugin.GifImageFile(io.BytesIO(data))
    return with_frames(describe(image), image)


def read_tga(file: BinaryIO) -> Stored:
    image = TgaImagePlugin.TgaImageFile(file)
    decoder, _, offset, _ = image.tile[0]
    bits = read_at(file, 16, 1)[0]
    if decoder == "raw" and offset + image.width * image.height * bits // 8 > size_of(file):
        raise Unreadable(CUT_SHORT)
    return describe(image)


def describe(image: Image.Image) -> Stored:
    """An 8-bit file that Pillow has opened and not yet loaded."""
    channels = (1 if image.mode in ("1", "L", "LA") else 3) + image.has_transparency_data
    shape = shape_of(image.height, image.width, channels)
    orientation = exif_orientation(image.info.get("exif", b""))
    return Stored(shape, UINT8, lambda: stored_pixels(image), orientation, profile=image.info.get("icc_profile"))


def with_frames(first: Stored, animation: Any) -> Stored:
    """An animation, read as its first frame. A frame may cover only part of the canvas, and Pillow places it."""

    def frame(number: int) -> Stored:
        def decode() -> np.ndarray:
            animation.seek(number)
            return np.asarray(animation.convert(_MODES[channels_of(first.shape)]))

        return dataclasses.replace(first, decode=decode)

    return dataclasses.replace(frame(0), stack=Stack(animation.n_frames, frame) if animation.n_frames > 1 else None)


def encode_bmp(image: np.ndarray) -> bytes:
    return save(image, "BMP")


def save(image: np.ndarray, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, **options)
    return file.getvalue()
