"""From an open file to what is known about its picture, and to the pixels."""

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import channels_first_notice, check_shape, looks_channels_first
from srdata._base.errors import ImageError, SetupError, Unreachable
from srdata._base.limits import MAX_CHANNELS, check_pixels
from srdata._base.telling import Notice
from srdata._images import modes
from srdata._images.formats import FORMATS, SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import PAGES_REMEDY, Bands, Stack, Stored, Unreadable, channels_of, shape_of

PAGES = ("first", "items", "channels")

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


class Reading(NamedTuple):
    """The options that say how files become arrays."""

    mode: str | None = None
    pages: str | None = None


class Header(NamedTuple):
    """The shape and dtype of an image, known without its pixels."""

    shape: tuple[int, ...]
    dtype: np.dtype


class Facts(NamedTuple):
    """What is known about an image as it is delivered."""

    header: Header
    bands: Bands | None = None  # None where the number of channels says all that is known
    notices: tuple[Notice, ...] = ()
    may_change_on_white: bool = False  # only its pixels can tell
    orientation: int = 1  # as stored
    pages: int = 1  # that are items of their own
    identity: Hashable = None  # of its file, by whatever path or link that was reached


class Picture(NamedTuple):
    pixels: np.ndarray
    facts: Facts


def check_reading(mode: Any, pages: Any = None) -> Reading:
    return Reading(modes.check_mode(mode), None if pages is None else checks.one_of("pages", pages, PAGES))


def facts_in_mode(header: Header, bands: Bands | None, mode: str | None, name: str) -> Facts:
    """The facts about stored pixels once `mode` is applied, or an error where it cannot be."""
    if mode is None:
        return Facts(header, bands)
    colours, alpha = bands or modes.usual_bands(header.shape)
    return Facts(
        Header(modes.shape_in_mode(header.shape, mode, name, bands), header.dtype),
        modes.RGBA if mode == "rgba" else None,
        (modes.BANDS_LEFT_OUT,) if colours + alpha < channels_of(header.shape) else (),
        alpha and mode != "rgba",
    )


def picture_in_mode(pixels: np.ndarray, bands: Bands | None, mode: str | None, facts: Facts) -> Picture:
    pixels, is_changed = modes.to_mode(pixels, mode, bands)
    return Picture(pixels, facts._replace(notices=(*facts.notices, modes.ON_WHITE)) if is_changed else facts)


def inspect(file: BinaryIO, name: str, reading: Reading, page: int = 0) -> Facts:
    """What `decode` would give, without decoding. A file that is cut short is refused here too."""
    return _inspect(file, name, reading, page)[1]


def decode(file: BinaryIO, name: str, reading: Reading, page: int = 0, bands: Bands | None = None) -> Picture:
    """The upright picture. `bands` takes the place of what the file says. Errors call it `name`."""
    stored, facts = _inspect(file, name, reading, page, bands)
    with blaming(name):
        image = _pixels(stored)
    bands = stored.bands
    if stored.is_bare_array and bands is None and (bands := modes.bands_of_array(image)):
        facts = facts._replace(bands=facts_in_mode(Header(image.shape, image.dtype), bands, reading.mode, name).bands)
    image, facts = picture_in_mode(image, bands, reading.mode, facts)
    swap, down, across = _UPRIGHT.get(stored.orientation, _AS_STORED)
    image = (image.swapaxes(0, 1) if swap else image)[::down, ::across]
    return Picture(image if _is_mapped(image) else np.require(image, requirements=("C_CONTIGUOUS", "WRITEABLE")), facts)


def in_memory(pixels: Any) -> np.ndarray:
    """Pixels that are `Windowed` or mapped from a file, as an array of the caller's own. Others stay as they are."""
    return pixels if type(pixels) is np.ndarray and not _is_mapped(pixels) else np.array(pixels, order="C")


def _is_mapped(image: Any) -> bool:
    while type(image) is np.ndarray:
        image = image.base
    return isinstance(image, np.memmap)


def _inspect(
    file: BinaryIO, name: str, reading: Reading, page: int, bands: Bands | None = None
) -> tuple[Stored, Facts]:
    with blaming(name):
        start = file.read(SIGNATURE_BYTES)
    format = recognise(start)
    if format is None:
        raise ImageError(f"{name} {_why_unknown(start)}")
    with blaming(name):
        whole = format.read(file)
        stored, notices = _chosen_pages(whole, reading.pages, page)
        shape = tuple(map(int, stored.shape))
    check_shape(shape, name)
    check_pixels(name, *shape)
    if stored.is_bare_array and looks_channels_first(shape):
        notices += (channels_first_notice(shape),)
    if bands or not stored.is_bare_array:
        bands = modes.worth_noting(bands or stored.bands or modes.usual_bands(shape), shape)
    if bands != stored.bands:
        stored = dataclasses.replace(stored, bands=bands)
    if _UPRIGHT.get(stored.orientation, _AS_STORED)[0]:
        shape = (shape[1], shape[0], *shape[2:])
    facts = facts_in_mode(Header(shape, stored.dtype), bands, reading.mode, name)
    pages = whole.stack.length if whole.stack and reading.pages == "items" else 1
    return stored, facts._replace(notices=facts.notices + notices, orientation=int(stored.orientation), pages=pages)


def _chosen_pages(stored: Stored, pages: str | None, page: int) -> tuple[Stored, tuple[Notice, ...]]:
    stack = stored.stack
    if page >= (stack.length if stack else 1):
        raise Unreadable(f"has no page {page + 1} any more. Open the source again.")
    if stack is None:
        return stored, ()
    if pages:
        return _as_channels(stack) if pages == "channels" else stack.page(page), ()
    if stack.refusal:
        raise Unreadable(stack.refusal)
    if stored.is_bare_array:  # read whole
        return stored, ()
    return stored, (Notice("Only the first page or frame is read of", PAGES_REMEDY, f"a stack of {stack.length:,}"),)


def _as_channels(stack: Stack) -> Stored:
    first = stack.page(0)
    channels = stack.length * channels_of(first.shape)
    if channels > MAX_CHANNELS:
        raise Unreadable(
            f'has {channels:,} channels in its pages, above the limit of {MAX_CHANNELS:,}. Give pages="items".'
        )

    def decode() -> np.ndarray:
        pages = [stack.page(number) for number in range(stack.length)]
        if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
            raise Unreadable('has pages that differ in shape or depth, so they make no one image. Give pages="items".')
        return np.dstack(list(map(_pixels, pages))).reshape(shape)

    shape = shape_of(first.shape[0], first.shape[1], channels)
    return Stored(shape, first.dtype, decode, first.orientation, Bands(channels, False))


def _pixels(stored: Stored) -> np.ndarray:
    image = stored.decode()
    if (image.shape, image.dtype) != (stored.shape, stored.dtype):
        raise Unreadable(
            f"declares {stored.dtype} of shape {stored.shape} but holds {image.dtype} of shape {image.shape}. "
            "Save it again with another program."
        )
    return image


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a codec raises, which on a damaged file can be anything, into an error that names the file."""
    try:
        yield
    except Unreadable as reason:
        raise ImageError(f"{name} {reason}") from None
    except (ModuleNotFoundError, ImageError) as error:
        raise ImageError(f"{name} cannot be read. {error}") from error
    except (MemoryError, SetupError, Unreachable):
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
