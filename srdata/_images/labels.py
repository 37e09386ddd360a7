"""Reading masks and guides, whose values are data and not colours."""

import io
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from srdata._base.arrays import FLOAT32, FLOAT64, UINT8, UINT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.frames import Pixels
from srdata._base.limits import check_pixels
from srdata._base.nodata import is_masked
from srdata._base.windowed import Windowed, is_chunked, slabs
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, Reopening, blaming, decode, in_memory, inspect
from srdata._images.formats import SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import CUT_SHORT, Unreadable

_MOST_HEADER_BYTES = 4096


def as_labels(value: Any, name: str, kind: str) -> Pixels:
    """The array of a mask or guide, from an array, a PIL image, a path or a file's bytes."""
    if isinstance(value, (bytes, str, os.PathLike)):
        with io.BytesIO(value) if isinstance(value, bytes) else Path(value).open("rb") as file:
            return in_memory(decode_labels(file, name, ReadOptions(labels=kind)).pixels)
    if is_masked(value) and kind == "guide":
        return _as_floats(np.asarray(value), np.ma.getmaskarray(value))
    return value if is_chunked(value) else np.asarray(value)


def decode_labels(
    file: BinaryIO, name: str, reading: ReadOptions, page: int = -1, reopening: Reopening | None = None
) -> Picture:
    """As an image is decoded, but with any dtype; and a mask's palette gives its indices, which are the labels.

    For one `page` of a stack of images, a TIFF stack gives that page. A volume of one channel is (Z, H, W).
    """
    picture = _decode_labels(file, name, reading, page, reopening)
    nodata = picture.facts.nodata
    return picture if reading.labels == "mask" or nodata is None else _with_nan_for(nodata, picture)


def _with_nan_for(nodata: float, guide: Picture) -> Picture:
    """NaN stays no data through packs and datasets, which keep nothing but a guide's array."""
    pixels, facts = guide
    dtype = FLOAT64 if pixels.dtype == FLOAT64 else FLOAT32

    def convert(values: np.ndarray) -> np.ndarray:
        return _as_floats(values, values == nodata)

    converted = pixels.converted(convert, pixels.shape, dtype) if isinstance(pixels, Windowed) else convert(pixels)
    return Picture(converted, facts._replace(header=Header(pixels.shape, dtype), nodata=math.nan))


def _as_floats(guide: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """In the units that a loader delivers for a guide without holes."""
    values = guide.astype(FLOAT64 if guide.dtype == FLOAT64 else FLOAT32)
    if is_scaled(guide.dtype):
        values /= WHITE[guide.dtype]
    values[missing] = np.nan
    return values


def is_scaled(guide: np.dtype) -> bool:
    """Whether a guide is an image, with a white of its own."""
    return guide in (UINT8, UINT16)


def _decode_labels(file: BinaryIO, name: str, reading: ReadOptions, page: int, reopening: Reopening | None) -> Picture:
    format = recognise(file.read(SIGNATURE_BYTES))
    kind = format and format.name
    file.seek(0)
    if reading.pages == "volume":
        pixels, facts = decode(file, name, reading, max(page, 0), reopening=reopening)
        return Picture(without_lone_channel(pixels), facts)
    if kind == "NumPy":
        return _picture(array_in(file.read(), name))
    if kind in ("PNG", "GIF", "BMP") and reading.labels == "mask":
        with blaming(name):
            picture = Image.open(file)
            if picture.mode in ("P", "1"):
                check_pixels(name, picture.height, picture.width)
                return _picture(np.array(ImageOps.exif_transpose(picture), np.uint8))
        file.seek(0)
    if kind == "TIFF" and page >= 0:
        as_items = reading._replace(pages="items")
        is_stack = inspect(file, name, as_items, can_reopen=True).pages > 1
        file.seek(0)
        return decode(file, name, as_items, page if is_stack else 0, reopening=reopening)
    return decode(file, name, reading._replace(pages="channels"), reopening=reopening)


def without_lone_channel(volume: Any) -> Any:
    if volume.shape[3] > 1:
        return volume
    if isinstance(volume, Windowed):
        return volume.converted(lambda block: block[..., 0], volume.shape[:3], volume.dtype)
    return volume[..., 0]


def _picture(array: np.ndarray) -> Picture:
    return Picture(array, Facts(Header(array.shape, array.dtype)))


def npy_bytes(array: np.ndarray | Windowed) -> bytes:
    return b"".join(npy_parts(array))


def npy_parts(array: np.ndarray | Windowed) -> Iterator[bytes | memoryview]:
    """The bytes of a .npy file, in parts of which each fits in memory."""
    header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": tuple(array.shape)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    yield file.getvalue()
    yield from (slab.data for slab in slabs(array))


def array_in(data: bytes | memoryview, name: str) -> np.ndarray:
    """A view of the array in the bytes of a .npy file."""
    npy = np.lib.format
    file = io.BytesIO(data[:_MOST_HEADER_BYTES])
    with blaming(name):
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.kind not in "biuf" or len(shape) not in (2, 3, 4):
            raise ImageError(f"It holds {dtype} of shape {shape}. Save numbers, as (H, W) or (H, W, C).")
        if file.tell() + math.prod(shape) * dtype.itemsize > len(data):
            raise Unreadable(CUT_SHORT)
    array: np.ndarray = np.ndarray(shape, dtype, data, file.tell(), order="F" if is_fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
