"""From an open file to what is known about its picture, and to the pixels."""

import contextlib
import dataclasses
import zlib
from collections.abc import Hashable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import check_shape
from srdata._base.errors import ImageError, SetupError, Unreachable
from srdata._base.limits import MAX_CHANNELS, check_pixels
from srdata._base.notices import Notice
from srdata._base.windowed import Windowed
from srdata._images import modes
from srdata._images.colour import to_srgb
from srdata._images.formats import FORMATS, SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import PAGES_REMEDY, Bands, Stack, Stored, Unreadable, channels_of, shape_of

PAGES = ("first", "items", "channels", "none")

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
    matrix: str | None = None  # of a video that does not state its own
    # These make one side of a pair agree with the other.
    orientation: int | None = None  # in place of the file's
    ignores_alpha: bool = False
    swaps_profile: bool = False  # that of RGB is applied, and that of CMYK is not

    @property
    def is_adjusted(self) -> bool:
        return bool(self.orientation or self.ignores_alpha or self.swaps_profile)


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
    has_alpha: bool = False  # that the file declares, whatever the mode does with it
    bits: int | None = None  # that are significant, if the file says that they are fewer than its dtype's
    profile: int = 0  # the checksum of its ICC profile, if it has one
    matrix: str | None = None  # with which a video's colours become RGB
    is_matrix_guessed: bool = False
    nodata: float | None = None  # the value that its file declares for pixels without data. NaN is always `math.nan`
    identity: Hashable = None  # of its file, by whatever path or link that was reached


class Picture(NamedTuple):
    pixels: np.ndarray
    facts: Facts


def check_reading(mode: Any, pages: Any = None) -> Reading:
    return Reading(modes.check_mode(mode), None if pages is None else checks.one_of("pages", pages, PAGES))


def facts_in_mode(header: Header, bands: Bands | None, mode: str | None, name: str) -> Facts:
    """The facts about stored pixels once `mode` is applied, or an error where it cannot be."""
    has_alpha = bool(bands and bands.alpha)
    if (mode := modes.mode_for(header.shape, mode, bands)) is None:
        return Facts(header, bands, has_alpha=has_alpha)
    colours, alpha = bands or modes.usual_bands(header.shape)
    return Facts(
        Header(modes.shape_in_mode(header.shape, mode, name, bands), header.dtype),
        modes.RGBA if mode == "rgba" else None,
        (modes.BANDS_LEFT_OUT,) if colours + alpha < channels_of(header.shape) else (),
        alpha and mode != "rgba",
        has_alpha=has_alpha,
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
    image, facts = picture_in_mode(image, stored.bands, reading.mode, facts)
    swap, down, across = _UPRIGHT.get(stored.orientation, _AS_STORED)
    image = (image.swapaxes(0, 1) if swap else image)[::down, ::across]
    return Picture(image if _is_mapped(image) else np.require(image, requirements=("C_CONTIGUOUS", "WRITEABLE")), facts)


def in_memory(pixels: Any) -> np.ndarray:
    """Pixels that are `Windowed` or mapped from a file, as an array of the caller's own. Others stay as they are."""
    if isinstance(pixels, Windowed):
        return np.require(pixels.read(), requirements=("C_CONTIGUOUS", "WRITEABLE", "OWNDATA"))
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
        stored, pages, notices = _chosen_pages(whole, reading.pages, page)
        stored = _adjusted(stored, reading)
        shape = tuple(map(int, stored.shape))
    check_shape(shape, name)
    check_pixels(name, *shape)
    if stored.is_bare_array and not bands:
        bands = modes.bands_of_array(shape, reading.mode)
    else:
        bands = modes.worth_noting(bands or stored.bands or modes.usual_bands(shape), shape)
    if bands != stored.bands:
        stored = dataclasses.replace(stored, bands=bands)
    if _UPRIGHT.get(stored.orientation, _AS_STORED)[0]:
        shape = (shape[1], shape[0], *shape[2:])
    facts = facts_in_mode(Header(shape, stored.dtype), bands, reading.mode, name)
    return stored, facts._replace(
        notices=facts.notices + notices,
        orientation=int(stored.orientation),
        pages=pages,
        bits=stored.bits,
        nodata=stored.nodata,
        profile=zlib.crc32(stored.profile) if stored.profile else 0,
    )


def _adjusted(stored: Stored, reading: Reading) -> Stored:
    if reading.orientation:
        stored = dataclasses.replace(stored, orientation=reading.orientation)
    if reading.swaps_profile and (profile := stored.profile):
        as_stored = stored.decode
        swapped = stored.decode_without_profile or (lambda: to_srgb(as_stored(), profile))
        stored = dataclasses.replace(stored, decode=swapped)
    colours, alpha = stored.bands or modes.usual_bands(stored.shape)
    if reading.ignores_alpha and alpha and not stored.is_bare_array:
        with_alpha, shape = stored.decode, shape_of(stored.shape[0], stored.shape[1], colours)
        stored = dataclasses.replace(
            stored, shape=shape, bands=None, decode=lambda: with_alpha()[..., :colours].reshape(shape)
        )
    return stored


def _chosen_pages(stored: Stored, pages: str | None, page: int) -> tuple[Stored, int, tuple[Notice, ...]]:
    """One item of a file, how many it has, and what is lost."""
    stack = stored.stack
    if stack is None or (pages == "none" and stored.is_bare_array):
        items = None
    elif pages:
        numbers = np.arange(1 if pages in ("first", "none") else stack.length)
        items = numbers[np.newaxis] if pages == "channels" else numbers[:, np.newaxis]
    elif stack.refusal:
        raise Unreadable(stack.refusal)
    else:
        items = stack.items
    if page >= (1 if items is None else len(items)):
        raise Unreadable(f"has no page {page + 1} any more. Open the source again.")
    if stack is not None and items is not None:
        own = list(map(int, items[page]))
        return stack.page(own[0]) if len(own) == 1 else _as_channels(stack, own), len(items), ()
    if stack is None or stored.is_bare_array:
        return stored, 1, ()
    return stored, 1, (first_page_notice(stack.length),)


def first_page_notice(length: int) -> Notice:
    return Notice("Only the first page or frame is read of", PAGES_REMEDY, f"a stack of {length:,}")


def _as_channels(stack: Stack, numbers: list[int]) -> Stored:
    first = stack.page(numbers[0])
    channels = len(numbers) * channels_of(first.shape)
    if channels > MAX_CHANNELS:
        raise Unreadable(
            f'has {channels:,} channels in its pages, above the limit of {MAX_CHANNELS:,}. Give pages="items".'
        )

    def decode() -> np.ndarray:
        pages = list(map(stack.page, numbers))
        if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
            raise Unreadable('has pages that differ in shape or depth, so they make no one image. Give pages="items".')
        return np.dstack(list(map(_pixels, pages))).reshape(shape)

    shape = shape_of(first.shape[0], first.shape[1], channels)
    return Stored(
        shape, first.dtype, decode, first.orientation, Bands(channels, False), bits=first.bits, nodata=first.nodata
    )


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
