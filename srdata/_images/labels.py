"""Reading masks and guides, whose values are data and not colours."""

import io
import math
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from srdata._base.errors import ImageError
from srdata._base.limits import check_pixels
from srdata._base.windowed import is_chunked
from srdata._images.decoding import Reading, blaming, decode, in_memory
from srdata._images.formats import SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import CUT_SHORT, Unreadable

_MOST_HEADER_BYTES = 4096


def as_labels(value: Any, name: str, kind: str) -> Any:
    """The array of a mask or guide, from an array, a PIL image, a path or a file's bytes."""
    if isinstance(value, (bytes, str, os.PathLike)):
        with io.BytesIO(value) if isinstance(value, bytes) else Path(value).open("rb") as file:
            return read_labels(file, name, kind)
    return value if is_chunked(value) else np.asarray(value)


def read_labels(file: BinaryIO, name: str, kind: str, page: int = -1) -> np.ndarray:
    """As an image is read, but with any dtype; and a mask's palette gives its indices, which are the labels.

    For one `page` of a stack of images, a TIFF stack gives that page.
    """
    format = recognise(file.read(SIGNATURE_BYTES))
    file.seek(0)
    if format and format.name == "NumPy":
        return array_in(file.read(), name)
    with blaming(name):
        if format and format.name == "TIFF":
            import tifffile

            pages = tifffile.TiffFile(file, name="labels.tif").pages
            page = page if len(pages) > 1 else -1
            tags = pages[max(page, 0)].aspage()
            is_palette = tags.photometric == tifffile.PHOTOMETRIC.PALETTE and kind == "mask"
            if tags.dtype and (is_palette or tags.dtype.name in ("bool", "int8", "int32", "uint32", "int64", "uint64")):
                check_pixels(name, tags.imagelength, tags.imagewidth, tags.samplesperpixel)
                return np.moveaxis(tags.asarray(), 0, -1) if tags.axes.startswith("S") else tags.asarray()
            if page >= 0:
                file.seek(0)
                return decode(file, name, Reading(None, "items"), page).pixels
        elif format and format.name in ("PNG", "GIF", "BMP") and kind == "mask":
            picture = Image.open(file)
            if picture.mode in ("P", "1"):
                check_pixels(name, picture.height, picture.width)
                return np.array(ImageOps.exif_transpose(picture), np.uint8)
    file.seek(0)
    return in_memory(decode(file, name, Reading(None, "channels")).pixels)


def npy_bytes(array: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
    return file.getvalue()


def array_in(data: bytes | memoryview, name: str) -> np.ndarray:
    """A view of the array in the bytes of a .npy file."""
    npy, file = np.lib.format, io.BytesIO(data[:_MOST_HEADER_BYTES])
    with blaming(name):
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.kind not in "biuf" or len(shape) not in (2, 3):
            raise ImageError(f"It holds {dtype} of shape {shape}. Save numbers, as (H, W) or (H, W, C).")
        if file.tell() + math.prod(shape) * dtype.itemsize > len(data):
            raise Unreadable(CUT_SHORT)
    array: np.ndarray = np.ndarray(shape, dtype, data, file.tell(), order="F" if is_fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
