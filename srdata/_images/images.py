"""Reading and writing image files."""

import io
import math
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from srdata._base import checks
from srdata._base.arrays import as_image, image_dtype
from srdata._base.errors import ImageError, suggestion
from srdata._base.files import write_atomically
from srdata._base.notices import WarnOnce
from srdata._base.urls import Url, is_url
from srdata._images.decoding import Header, Picture, as_array, check_read_options, decode, inspect
from srdata._images.formats import BY_SUFFIX, WRITTEN
from srdata._images.formats.stored import Notes, channels_of, declared_nodata, open_view
from srdata._images.modes import shape_in_mode
from srdata._images.pages import first_page_notice

IMAGE_SUFFIXES = frozenset(BY_SUFFIX)  # in lower case, with the dot
_WARN_ONCE = WarnOnce()
_NO_NOTES = Notes()


def read_image(
    path: str | os.PathLike[str] | bytes | BinaryIO, *, mode: str | None = None, pages: str | None = None
) -> np.ndarray:
    """Read an image file as an upright (H, W) or (H, W, C) array.

    It reads PNG, JPEG, WebP, AVIF, HEIC, BMP, TIFF, .npy, GIF, PBM, PGM, PPM, TGA and JPEG XL. Depth is kept: up to
    8 bits give uint8 and up to 16 give uint16, both scaled to the dtype's range; int16 and floats stay as they are.
    Palettes, CMYK and Lab become RGB. Gray and RGB values are never changed by an ICC profile. A GeoTIFF keeps its
    counts at any depth, and gives a masked array if it declares a no-data value.

    Args:
        path: Give a path, the file's bytes, or the file opened as binary. Its content decides the format, not its
            extension.
        mode: None keeps the stored channels, with straight alpha last. "rgb" gives (H, W, 3) and "gray" gives
            (H, W), by BT.601's weights; both lay transparent pixels on white. "rgba" gives (H, W, 4).
        pages: Of a stack or an animation, "first" reads the first page, and "channels" all, as one image's channels.
            By default a file's own axis of channels is followed, and the first image is read, with a warning if there
            are more. "volume" gives a stack as (Z, H, W, C). "none" takes an array as (H, W, C) whatever it looks like.

    Raises:
        ImageError: The file is empty, cut short, damaged, of an unknown kind, or above the pixel limit.

    >>> srdata.read_image("photos/0001.png", mode="gray").shape
    (480, 640)
    """
    reading = check_read_options(mode, pages)
    if pages == "items":
        raise ValueError('pages is "items", and read_image gives one image. Use open_source(path, pages="items").')
    if isinstance(path, (bytes, bytearray, memoryview)) or hasattr(path, "read"):
        name = str(getattr(path, "name", "The data"))
        data = path.read() if hasattr(path, "read") else path
        if isinstance(data, str):
            raise TypeError(f"{name} was opened as text. Open it with the mode 'rb'.")
        return _with_warnings(decode(io.BytesIO(data), name, reading), name, mode)
    with as_path("path", path).open("rb") as file:
        return _with_warnings(decode(file, os.fspath(path), reading), os.fspath(path), mode)


def write_image(path: str | os.PathLike[str], image: ArrayLike) -> None:
    """Write an array or PIL image in the format that the extension names. No reader ever sees half a file.

    Every format but JPEG is written losslessly. An image that the format cannot hold, such as floats in a PNG, is
    refused with `ImageError`; TIFF and .npy hold any image, and TIFF also a volume of (Z, H, W, C) or a masked array.

    >>> srdata.write_image("black.png", np.zeros((64, 64, 3), np.uint8))
    """
    target = as_path("path", path)
    notes = _NO_NOTES
    if isinstance(image, np.ma.MaskedArray) and target.suffix.lower() in (".tif", ".tiff"):
        image, nodata = _with_value_for_mask(image, target)
        notes = Notes(nodata=nodata)
    data = encode_image(image, target.suffix, name=str(target), notes=notes)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{target} cannot be written: there is no folder {target.parent}. Create it first.")
    write_atomically(target, data)


def _with_value_for_mask(image: np.ma.MaskedArray, target: Path) -> tuple[np.ndarray, float | None]:
    """The fill value stands for no data, as in what `read_image` gives. Floats can always use NaN."""
    if not np.ma.is_masked(image):
        return image.data, None
    nodata = declared_nodata(float(image.fill_value), image.dtype)
    if nodata is not None and np.array_equal(image.data == nodata, image.mask):
        return image.data, nodata
    if image.dtype.kind == "f":
        return image.filled(math.nan), math.nan
    if nodata is None or (image == nodata).any():
        raise ImageError(
            f"{target} cannot be written: the mask needs a value that no pixel has. Set the array's fill_value to one, "
            "or write its .data."
        )
    return image.filled(), nodata


def decode_as_rgb(file: BinaryIO, name: str) -> np.ndarray:
    """For a file in an element of the user's own dataset, where no mode can be given."""
    picture = decode(file, name, check_read_options("rgb"))
    if (channels := channels_of(picture.pixels.shape)) != 3:
        raise ImageError(
            f"{name} has {channels} bands that are neither gray nor RGB, and a file in an element is read as RGB. Give "
            "the array that srdata.read_image returns, or give the folder to a loader."
        )
    return _with_warnings(picture, name, "rgb")


def decode_header(data: bytes | memoryview, name: str, *, mode: str | None = None) -> Header:
    """What `read_image` would return, without decoding. A file that is cut short is refused here too."""
    return inspect(open_view(data), name, check_read_options(mode)).header


def encode_image(image: Any, suffix: str, *, name: str = "The image", notes: Notes = _NO_NOTES) -> bytes:
    """The bytes that `write_image` writes: always the same ones for the same pixels."""
    is_volume = getattr(image, "ndim", None) == 4 and suffix.lower() in (".tif", ".tiff")
    pixels = np.asarray(image, image_dtype(image.dtype)) if is_volume else as_image(image)
    format = WRITTEN.get(suffix.lower())
    if format is None:
        raise ValueError(
            f"{name} has the extension {suffix!r}, which names no format that is written. {suggestion(suffix, WRITTEN)}"
        )
    if lost := format.cannot_hold(pixels.shape, pixels.dtype, notes):
        raise ImageError(
            f"{name} cannot be written: it is {pixels.dtype} of shape {pixels.shape}, and {format.name} does not "
            f"hold {lost}. Convert the image, or use .tif or .npy, which hold any."
        )
    if channels_of(pixels.shape) == 1 and format.name != "NumPy" and not is_volume:
        pixels = pixels.reshape(pixels.shape[:2])
    return format.encode(np.ascontiguousarray(pixels), notes)


def can_hold(suffix: str, header: Header, notes: Notes = _NO_NOTES) -> bool:
    """Whether `encode_image` accepts such an image for this format."""
    return WRITTEN[suffix.lower()].cannot_hold(*header, notes) is None


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{name} is of type {type(value).__name__}. Give a path, as a str or a pathlib.Path.")
    if isinstance(value, str) and is_url(value):
        raise ValueError(f"{name} is the URL {Url.parse(value)}. Give a local path; `open_source` reads a URL.")
    path = Path(value)
    if "\0" in str(path):
        raise ValueError(f"{name} is {checks.brief(str(path))}, which holds a null character. Give a path.")
    return path


def _with_warnings(picture: Picture, name: str, mode: str | None) -> np.ndarray:
    """Files that are read one by one have no source, so their folder stands for it."""
    facts = picture.facts
    shape_in_mode(facts.header.shape, mode, name, facts.bands)  # unlike a source's, this mode is never a default
    for notice in facts.notices + (first_page_notice(facts.pages),) * (facts.pages > 1):
        if _WARN_ONCE.is_new(notice, about=str(Path(name).absolute().parent)):
            notice.warn(1, example=name, bound="at least")
    return as_array(picture)
