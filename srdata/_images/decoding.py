"""From an open file to what is known about its picture, and to the pixels."""

import contextlib
import dataclasses
import math
import zlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import check_shape
from srdata._base.errors import ImageError, SetupError, Unreachable
from srdata._base.frames import Pixels, size_of, with_size
from srdata._base.limits import check_block, check_pixels
from srdata._base.nodata import missing_in
from srdata._base.notices import Notice
from srdata._base.windowed import Windowed
from srdata._images import modes
from srdata._images.colour import to_srgb
from srdata._images.formats import FORMATS, SIGNATURE_BYTES, recognise
from srdata._images.formats.stored import LARGE_BYTES, Bands, Stored, Unreadable, WindowReader, channels_of
from srdata._images.georeference import Georeference
from srdata._images.pages import AS_GENERATED, PAGES, chosen_pages, decoded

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
_SAMPLED_SIDE = 256


class ReadOptions(NamedTuple):
    """The options that say how files become arrays."""

    mode: str | None = None
    pages: str | None = None
    matrix: str | None = None  # of a video that does not state its own
    labels: str | None = None  # "mask" or "guide", for values that are data and not colours
    # These make one side of a pair agree with the other.
    orientation: int | None = None  # in place of the file's
    ignores_alpha: bool = False
    alpha_is_band: bool = False
    swaps_profile: bool = False  # that of RGB is applied, and that of CMYK is not

    @property
    def splits_files(self) -> bool:
        """Whether the user has said that a file may hold several items."""
        return self.pages in ("items", "volume")

    @property
    def is_adjusted(self) -> bool:
        return bool(self.orientation or self.ignores_alpha or self.alpha_is_band or self.swaps_profile)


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
    georeference: Georeference | None = None  # known only once it is decoded
    identity: Hashable = None  # of its file, by whatever path or link that was reached

    @property
    def keeps_alpha(self) -> bool:
        """Whether one of the delivered channels is alpha."""
        return bool(self.bands and self.bands.alpha)


class Picture(NamedTuple):
    pixels: Any  # an array, or what is `Windowed`
    facts: Facts


class Reopening(NamedTuple):
    """How to get at a file again, so that a large picture can be read window by window."""

    open: Callable[[], contextlib.AbstractContextManager[BinaryIO]]
    version: Hashable


def check_read_options(mode: object, pages: object = None) -> ReadOptions:
    return ReadOptions(modes.check_mode(mode), None if pages is None else checks.one_of("pages", pages, PAGES))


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
    pixels, is_changed = modes.to_mode_with_holes(pixels, mode, bands, facts.nodata)
    return Picture(pixels, facts._replace(notices=(*facts.notices, modes.ON_WHITE)) if is_changed else facts)


def inspect(file: BinaryIO, name: str, reading: ReadOptions, page: int = 0, *, can_reopen: bool = False) -> Facts:
    """What `decode` would give, without decoding. A file that is cut short is refused here too."""
    stored, facts = _inspect(file, name, reading, page)
    _check_size(stored, name, is_windowed=can_reopen and _is_large(stored))
    return facts


def decode(
    file: BinaryIO,
    name: str,
    reading: ReadOptions,
    page: int = 0,
    bands: Bands | None = None,
    reopening: Reopening | None = None,
) -> Picture:
    """The upright picture. `bands` takes the place of what the file says. Errors call it `name`.

    With `reopening`, a large picture whose format allows it is `Windowed`.
    """
    stored, facts = _inspect(file, name, reading, page, bands)
    is_windowed = reopening is not None and _is_large(stored)
    _check_size(stored, name, is_windowed=is_windowed)
    with blaming(name):
        if stored.georeference:
            facts = facts._replace(georeference=stored.georeference())
    if reopening and is_windowed:
        return windowed_in_mode(_windowed(stored, name, reopening), stored.bands, reading.mode, facts)
    with blaming(name):
        image = decoded(stored)
    image, facts = picture_in_mode(image, stored.bands, reading.mode, facts)
    swap, down, across = _UPRIGHT.get(stored.orientation, _AS_STORED)
    frames = (slice(None),) * (image.ndim == 4)
    if swap:
        image = image.swapaxes(len(frames), len(frames) + 1)
    image = image[(*frames, slice(None, None, down), slice(None, None, across))]
    return Picture(image if _is_mapped(image) else np.require(image, requirements=("C_CONTIGUOUS", "WRITEABLE")), facts)


def windowed_in_mode(pixels: Windowed, bands: Bands | None, mode: str | None, facts: Facts) -> Picture:
    """As `picture_in_mode`. A corner and the middle stand for the whole in what the user is told."""
    if modes.mode_for(pixels.shape, mode, bands) is None:
        return Picture(pixels, facts)
    for share in (0, 0.5) if facts.may_change_on_white else ():
        sample = pixels.read(*(slice(int(share * side), int(share * side) + _SAMPLED_SIDE) for side in pixels.extent))
        if modes.to_mode(sample, mode, bands)[1]:
            facts = facts._replace(notices=(*facts.notices, modes.ON_WHITE))
            break

    def convert(window: np.ndarray) -> np.ndarray:
        return modes.to_mode_with_holes(window, mode, bands, facts.nodata)[0]

    return Picture(pixels.converted(convert, *facts.header), facts)


def _is_large(stored: Stored) -> bool:
    is_upright = stored.orientation not in _UPRIGHT
    return bool(stored.parts) and is_upright and math.prod(stored.shape) * stored.dtype.itemsize > LARGE_BYTES


def _check_size(stored: Stored, name: str, *, is_windowed: bool) -> None:
    """Of what is read by the window, each window is held to the limit."""
    if is_windowed:
        check_pixels(name, max(stored.shape), 1)
    else:
        check_block(name, tuple(map(int, stored.shape)))


def _windowed(stored: Stored, name: str, reopening: Reopening) -> Windowed:
    assert stored.parts
    with blaming(name):
        parts = stored.parts()
    shape = tuple(map(int, stored.shape))

    def read(*window: slice) -> np.ndarray:
        check_block(name, (*(part.stop - part.start for part in window), *shape[len(window) :]))
        with reopening.open() as file, blaming(name):
            return parts.read(file, *window)

    return Windowed(shape, stored.dtype, read, parts.chunks, reopening.version)


def in_memory(pixels: Pixels) -> np.ndarray:
    """Pixels that are `Windowed` or mapped from a file, as an array of the caller's own. Others stay as they are."""
    if isinstance(pixels, Windowed):
        return np.require(pixels.read(), requirements=("C_CONTIGUOUS", "WRITEABLE", "OWNDATA"))
    if isinstance(pixels, np.ma.MaskedArray):
        return pixels
    return pixels if type(pixels) is np.ndarray and not _is_mapped(pixels) else np.array(pixels, order="C")


def as_array(picture: Picture) -> np.ndarray:
    """A picture as users get it. Only a mask lets an array carry the no-data that its file declares."""
    pixels = in_memory(picture.pixels)
    nodata = picture.facts.nodata
    if nodata is None or math.isnan(nodata) or picture.facts.keeps_alpha:
        return pixels
    return np.ma.MaskedArray(pixels, missing_in(pixels, nodata), fill_value=nodata)


def _is_mapped(image: object) -> bool:
    while type(image) is np.ndarray:
        image = image.base
    return isinstance(image, np.memmap)


def _inspect(
    file: BinaryIO, name: str, reading: ReadOptions, page: int, bands: Bands | None = None
) -> tuple[Stored, Facts]:
    with blaming(name):
        start = file.read(SIGNATURE_BYTES)
    format = recognise(start)
    if format is None:
        raise ImageError(f"{name} {_why_unknown(start)}")
    with blaming(name):
        whole = format.read(file, reading.labels)
        stored, pages, notices = chosen_pages(whole, reading.pages, page)
        stored = _adjusted(stored, reading)
        shape = tuple(map(int, stored.shape))
    check_shape(shape[-3:] if reading.pages in ("volume", AS_GENERATED) else shape, name)
    if stored.is_bare_array and not bands:
        bands = modes.bands_of_array(shape, reading.mode)
    else:
        bands = modes.worth_noting(bands or stored.bands or modes.usual_bands(shape), shape)
    if bands != stored.bands:
        stored = dataclasses.replace(stored, bands=bands)
    if _UPRIGHT.get(stored.orientation, _AS_STORED)[0]:
        shape = with_size(shape, size_of(shape)[::-1])
    facts = facts_in_mode(Header(shape, stored.dtype), bands, reading.mode, name)
    return stored, facts._replace(
        notices=facts.notices + notices,
        orientation=int(stored.orientation),
        pages=pages,
        bits=stored.bits,
        nodata=stored.nodata,
        profile=zlib.crc32(stored.profile) if stored.profile else 0,
    )


def _adjusted(stored: Stored, reading: ReadOptions) -> Stored:
    if reading.orientation:
        stored = dataclasses.replace(stored, orientation=reading.orientation)
    if reading.swaps_profile and (profile := stored.profile):
        as_stored = stored.decode
        swapped = stored.decode_without_profile or (lambda: to_srgb(as_stored(), profile))
        stored = dataclasses.replace(stored, decode=swapped, parts=None)
    colours, alpha = stored.bands or modes.usual_bands(stored.shape)
    if reading.ignores_alpha and alpha and not stored.is_bare_array:
        stored = _colours_of(stored, colours)
    elif reading.alpha_is_band and alpha:
        stored = dataclasses.replace(stored, bands=Bands(channels_of(stored.shape), False))
    return stored


def _colours_of(stored: Stored, colours: int) -> Stored:
    kept = 0 if colours == 1 and len(stored.shape) == 3 else slice(colours)

    def parts() -> WindowReader:
        assert stored.parts
        of_all = stored.parts()
        return of_all._replace(read=lambda *where: of_all.read(*where)[..., kept])

    return dataclasses.replace(
        stored,
        shape=stored.shape[:-1] + (() if kept == 0 else (colours,)),
        bands=None,
        decode=lambda: stored.decode()[..., kept],
        parts=stored.parts and parts,
    )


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
