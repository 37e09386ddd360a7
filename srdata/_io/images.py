"""Reading and writing image files."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import as_image, check_shape
from srdata._base.errors import ImageError, suggestion
from srdata._base.files import write_atomically
from srdata._base.limits import check_pixels
from srdata._io.colour import over_white, to_gray
from srdata._io.formats import BY_SUFFIX, FORMATS, SIGNATURE_BYTES, recognise
from srdata._io.formats.png import is_plain_png as is_plain_png
from srdata._io.formats.stored import Stored, Unreadable, channels_of, open_view

IMAGE_SUFFIXES = frozenset(BY_SUFFIX)  # in lower case, with the dot

# For each EXIF orientation: whether to swap the axes, then the steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_AS_STORED = (False, 1, 1)


class Header(NamedTuple):
    """The shape and dtype of an image, known without its pixels."""

    shape: tuple[int, ...]
    dtype: np.dtype


def read_image(path: str | os.PathLike[str], *, mode: str | None = None) -> np.ndarray:
    """Read a PNG, JPEG, WebP, AVIF, HEIC, BMP, TIFF or .npy file as an upright (H, W) or (H, W, C) array.

    Depth is kept: up to 8 bits give uint8 and up to 16 give uint16, both scaled to the dtype's range; floats stay
    floats. Palettes, CMYK and Lab become RGB. Gray and RGB values are never changed by an ICC profile. Of several
    frames or pages, the first is read.

    Args:
        path: The file. Its content decides the format, not its extension.
        mode: None keeps the stored channels, with straight alpha last. "rgb" gives (H, W, 3) and "gray" gives
            (H, W), by BT.601's weights; both lay transparent pixels on white.

    Raises:
        ImageError: The file is empty, cut short, damaged, of an unknown kind, or above the pixel limit.
    """
    with as_path("path", path).open("rb") as file:
        return _decode(file, os.fspath(path), mode)


def write_image(path: str | os.PathLike[str], image: Any) -> None:
    """Write an array or PIL image in the format that the extension names. No reader ever sees half a file.

    Every format but JPEG is written losslessly. An image that the format cannot hold, such as floats in a PNG, is
    refused with `ImageError`; TIFF and .npy hold any image.
    """
    target = as_path("path", path)
    data = encode_image(image, target.suffix, name=str(target))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{target} cannot be written: there is no folder {target.parent}. Create it first.")
    write_atomically(target, data)


def read_header(path: str | os.PathLike[str], *, mode: str | None = None) -> Header:
    """What `read_image` would return, without decoding. A file that is cut short is refused here too."""
    with as_path("path", path).open("rb") as file:
        return _inspect(file, os.fspath(path), mode)[1]


def decode_image(data: bytes, name: str, *, mode: str | None = None) -> np.ndarray:
    """`read_image` for a file's bytes. Errors call it `name`."""
    return _decode(io.BytesIO(data), name, mode)


def decode_header(data: bytes | memoryview, name: str, *, mode: str | None = None) -> Header:
    """`read_header` for a file's bytes."""
    return _inspect(open_view(data), name, mode)[1]


def encode_image(image: Any, suffix: str, *, name: str = "The image") -> bytes:
    """The bytes that `write_image` writes: always the same ones for the same pixels."""
    pixels = as_image(image)
    format = BY_SUFFIX.get(suffix.lower())
    if format is None:
        raise ValueError(f"{name} has the extension {suffix!r}, which names no format. {suggestion(suffix, BY_SUFFIX)}")
    if lost := format.cannot_hold(pixels.shape, pixels.dtype):
        raise ImageError(
            f"{name} cannot be written: it is {pixels.dtype} of shape {pixels.shape}, and {format.name} does not "
            f"hold {lost}. Convert the image, or use .tif or .npy, which hold any."
        )
    if channels_of(pixels.shape) == 1 and format.name != "NumPy":
        pixels = pixels.reshape(pixels.shape[:2])
    return format.encode(np.ascontiguousarray(pixels))


def can_hold(suffix: str, header: Header) -> bool:
    """Whether `encode_image` accepts such an image for this format."""
    return BY_SUFFIX[suffix.lower()].cannot_hold(*header) is None


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{name} is of type {type(value).__name__}. Give a path, as a str or a pathlib.Path.")
    return Path(value)


def check_mode(mode: Any) -> str | None:
    return None if mode is None else checks.one_of("mode", mode, ("rgb", "gray"))


def shape_in_mode(
    shape: tuple[int, ...], mode: str | None, name: str, bands: tuple[int, bool] | None = None
) -> tuple[int, ...]:
    """The shape that `to_mode` gives, or an error where the bands are not colours."""
    if mode is None:
        return shape
    if (bands or _usual_bands(shape))[0] not in (1, 3):
        raise ImageError(
            f"{name} has {channels_of(shape)} bands that are neither gray nor RGB, so it cannot be read with "
            f"mode={mode!r}. Use mode=None, which keeps them all."
        )
    return (*shape[:2], 3) if mode == "rgb" else shape[:2]


def to_mode(image: np.ndarray, mode: str | None, bands: tuple[int, bool] | None = None) -> np.ndarray:
    """An image that `shape_in_mode` has accepted, as RGB or gray. Where no arithmetic is needed, it is a view."""
    if mode is None:
        return image
    colours, alpha = bands or _usual_bands(image.shape)
    image = np.atleast_3d(image)[..., : colours + alpha]
    if alpha:
        image = over_white(image)
    if mode == "gray":
        return to_gray(image) if colours == 3 else image[..., 0]
    return image if colours == 3 else np.broadcast_to(image, (*image.shape[:2], 3))


def _usual_bands(shape: tuple[int, ...]) -> tuple[int, bool]:
    alpha = channels_of(shape) in (2, 4)
    return channels_of(shape) - alpha, alpha


def _inspect(file: BinaryIO, name: str, mode: str | None) -> tuple[Stored, Header]:
    check_mode(mode)
    start = file.read(SIGNATURE_BYTES)
    format = recognise(start)
    if format is None:
        raise ImageError(f"{name} {_why_unknown(start)}")
    with _blaming(name):
        stored = format.read(file)
        swap = _UPRIGHT.get(stored.orientation, _AS_STORED)[0]
        shape = tuple(map(int, stored.shape))
    check_shape(shape, name)
    check_pixels(name, *shape)
    if swap:
        shape = (shape[1], shape[0], *shape[2:])
    return stored, Header(shape_in_mode(shape, mode, name, stored.bands), stored.dtype)


def _decode(file: BinaryIO, name: str, mode: str | None) -> np.ndarray:
    stored, _ = _inspect(file, name, mode)
    with _blaming(name):
        image = stored.decode()
        if (image.shape, image.dtype) != (stored.shape, stored.dtype):
            raise Unreadable(
                f"declares {stored.dtype} of shape {stored.shape} but holds {image.dtype} of shape {image.shape}. "
                "Save it again with another program."
            )
    swap, down, across = _UPRIGHT.get(stored.orientation, _AS_STORED)
    image = to_mode(image, mode, stored.bands)
    image = (image.swapaxes(0, 1) if swap else image)[::down, ::across]
    return np.require(image, requirements=("C_CONTIGUOUS", "WRITEABLE"))


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Turn whatever a codec raises, which on a damaged file can be anything, into an error that names the file."""
    try:
        yield
    except Unreadable as reason:
        raise ImageError(f"{name} {reason}") from None
    except ModuleNotFoundError as error:
        raise ImageError(f"{name} cannot be read. {error}") from error
    except MemoryError:
        raise
    except Exception as error:
        detail = str(error).strip().rstrip(".")[:300] or type(error).__name__
        raise ImageError(f"{name} is damaged or cut short ({detail}). Replace it with a good copy.") from error


def _why_unknown(start: bytes) -> str:
    if not start:
        return "is empty. Download or copy it again."
    if start.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the image itself. Run `git lfs pull`."
    known = ", ".join(format.name for format in FORMATS)
    return f"starts with {start[:12]!r}, so it is none of {known}. Convert it to one of these, or remove it."
