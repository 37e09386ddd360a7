"""What the reader of every format returns: a description of the picture, and a way to decode it later."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._images.georeference import Georeference

LARGE_BYTES = 2**24  # of pixels. Up to this, decoding a file once and keeping it is quicker than reading windows
UNEVEN_PAGES = 'has pages that differ in shape or depth, so they make no one image or volume. Give pages="items".'
CUT_SHORT = "is cut short. Download or copy it again."
PAGES_REMEDY = (
    'Give pages="items" for an image of each, pages="channels" for one image of all, pages="volume", or pages="first".'
)

ReadRange = Callable[[int, int], bytes | memoryview]


class Unreadable(Exception):
    """Why a file is refused and what to do, worded to follow the file's name."""


class Bands(NamedTuple):
    """What an image's channels are. Any that follow the colours and alpha are further bands."""

    colours: int  # 1 for gray, 3 for RGB, and any other number for bands that are neither
    alpha: bool  # whether it comes next


class Notes(NamedTuple):
    """What a TIFF is to say about the pixels that are written to it."""

    bands: Bands | None = None
    nodata: float | None = None
    georeference: Georeference | None = None


class Stack(NamedTuple):
    """The pages or frames of a file that has several."""

    length: int
    page: Callable[[int], "Stored"]
    refusal: str | None = None  # why not even the first is read, unless the user says what they are
    # A row of pages for each item that its own axes give. None for an animation, whose first frame stands for it.
    items: np.ndarray | None = None


class WindowReader(NamedTuple):
    """How to read one window of a picture or a volume. It holds no file open."""

    read: Callable[..., np.ndarray]  # takes the file, and slices as `Windowed` gives them
    chunks: tuple[int, ...] | None


class Volumes(NamedTuple):
    """A file as volumes of (Z, H, W, C)."""

    length: int
    volume: Callable[[int], "Stored"]


@dataclass(frozen=True)
class Stored:
    """A picture as its file holds it. A reader learns all of this, and that the file is intact, without decoding."""

    shape: tuple[int, ...]
    dtype: np.dtype
    # Gives that shape and dtype, with palettes, inks, odd depths and premultiplied alpha resolved.
    decode: Callable[[], np.ndarray]
    orientation: int = 1  # as EXIF numbers them
    bands: Bands | None = None  # None in a format whose second or fourth channel is always alpha
    stack: Stack | None = None
    is_bare_array: bool = False  # nothing says what its axes or channels are
    bits: int | None = None  # that are significant, if the file says that they are fewer than its dtype's
    profile: bytes | None = None  # ICC's, of its gray, RGB or CMYK values
    decode_without_profile: Callable[[], np.ndarray] | None = None  # for CMYK, whose profile `decode` applies
    nodata: float | None = None  # as `declared_nodata` gives it
    parts: Callable[[], WindowReader] | None = None  # in a format of which a window costs less than the whole
    volumes: Callable[[], Volumes] | None = None  # in a format that knows more of them than its `stack` says
    georeference: Callable[[], Georeference | None] | None = None


def declared_nodata(value: float | None, dtype: np.dtype) -> float | None:
    """A no-data value as this dtype holds it, or None if it cannot. Facts are compared, so NaN is one object."""
    if value is None:
        return None
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return math.nan if math.isnan(value) else float(dtype.type(value))
    is_held = np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value % 1 == 0
    return float(value) if is_held else None


def ambiguous_axes(shape: tuple[int, ...]) -> str:
    return (
        f"has shape {shape}, which looks channels-first, or like a stack. {PAGES_REMEDY} "
        'If it is (H, W, C), give pages="none".'
    )


def shape_of(height: int, width: int, channels: int) -> tuple[int, ...]:
    return (height, width) if channels == 1 else (height, width, channels)


def channels_of(shape: tuple[int, ...]) -> int:
    return shape[-1] if len(shape) > 2 else 1


def size_of(file: BinaryIO) -> int:
    """The number of bytes in a file. Its position is kept."""
    position = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(position)
    return size


def read_at(file: BinaryIO, offset: int, count: int = -1) -> bytes:
    """`count` bytes, or all that follow `offset`."""
    # A read takes all the memory that it is asked for, so a large one is checked first.
    if offset < 0 or (count > io.DEFAULT_BUFFER_SIZE and offset + count > size_of(file)):
        raise Unreadable(CUT_SHORT)
    file.seek(offset)
    data = file.read(count)
    if len(data) < count:
        raise Unreadable(CUT_SHORT)
    return data


def open_view(data: bytes | memoryview) -> BinaryIO:
    """Memory as a file. BytesIO would first copy all of a view."""
    view = memoryview(data)
    return open_ranges(lambda offset, count: view[offset : offset + count], len(view))


def open_ranges(read: ReadRange, size: int, ahead: int = io.DEFAULT_BUFFER_SIZE) -> BinaryIO:
    """A file of this size, which holds nothing open. `read(offset, count)` gives its bytes."""
    return io.BufferedReader(_Ranges(read, size), ahead)


class _Ranges(io.RawIOBase):
    def __init__(self, read: ReadRange, size: int) -> None:
        self._read = read
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return bytes(self._take(self._size))

    def _take(self, count: int) -> bytes | memoryview:
        count = min(count, self._size - self._position)
        data = self._read(self._position, count) if count > 0 else b""
        self._position += len(data)
        return data
