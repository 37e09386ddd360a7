"""The table of image formats: how each is recognised, what it can hold, and where its code is."""

import functools
import pkgutil
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from srdata._base.arrays import UINT8, UINT16, WHITE
from srdata._base.limits import MAX_CHANNELS, MAX_SIDE
from srdata._images.formats.stored import Notes, Stored, channels_of


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes  # a pattern for the first bytes
    # Functions are named, not imported, so that a process loads only the codecs that it uses.
    reader: str
    encoder: str = ""
    # What can be written and read back with the same shape and dtype.
    channels: Collection[int] = ()
    dtypes: Collection[np.dtype] = (UINT8,)
    max_side: int = MAX_SIDE
    has_tags: bool = False  # for `Notes`; it also holds volumes
    reads_labels: bool = False  # of any dtype

    def read(self, file: BinaryIO, labels: str | None = None) -> Stored:
        file.seek(0)
        return _function(self.reader)(file, *([labels] if self.reads_labels else []))

    def encode(self, image: np.ndarray, notes: Notes) -> bytes:
        return _function(self.encoder)(image, *([notes] if self.has_tags else []))

    def cannot_hold(self, shape: tuple[int, ...], dtype: np.dtype, notes: Notes) -> str | None:
        """What of such an image would be lost, if anything."""
        bands = notes.bands
        if (notes.nodata is not None or notes.georeference) and not self.has_tags:
            return "a no-data value or a place on the ground"
        if bands and not (self.has_tags or (bands.alpha and bands.colours in (1, 3))):
            return "bands that are not colours or alpha"
        if len(shape) == 4 and not self.has_tags:
            return "volumes"
        if dtype not in self.dtypes:
            return f"{dtype} values"
        if channels_of(shape) not in self.channels:
            return f"{channels_of(shape)}-channel images"
        if max(shape[:2]) > self.max_side:
            return f"sides above {self.max_side:,} pixels"
        return None


_ANY_CHANNELS = range(1, MAX_CHANNELS + 1)
SIGNATURE_BYTES = 64
FORMATS = (
    Format("PNG", (".png",), rb"\x89PNG\r\n\x1a\n", "png:read", "png:encode", (1, 2, 3, 4), (UINT8, UINT16), 10**6),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        rb"\xff\xd8\xff",
        "jpeg:read",
        "jpeg:encode",
        (1, 3),
        max_side=65500,
    ),
    Format("WebP", (".webp",), rb"RIFF....WEBP", "webp:read", "webp:encode", (3, 4), max_side=16383),
    Format("BMP", (".bmp",), rb"BM", "pillow:read_bmp", "pillow:encode_bmp", (1, 3)),
    Format(
        "TIFF",
        (".tif", ".tiff"),
        rb"II[*+]\0|MM\0[*+]",
        "tiff:read",
        "tiff:encode",
        _ANY_CHANNELS,
        WHITE,
        has_tags=True,
        reads_labels=True,
    ),
    Format("NumPy", (".npy",), rb"\x93NUMPY", "npy:read", "npy:encode", _ANY_CHANNELS, WHITE, reads_labels=True),
    # libavif leaves out an alpha band that is opaque, so RGBA is not written.
    Format(
        "AVIF", (".avif",), rb"....ftyp(....)*?avi[fs]", "heif:read_avif", "heif:encode_avif", (1, 3), max_side=16384
    ),
    Format(
        "HEIC",
        (".heic", ".heif", ".hif"),
        rb"....ftyp(he[iv].|m[is]f1)",
        "heif:read_heic",
        "heif:encode_heic",
        (1, 3, 4),
        max_side=16384,
    ),
    Format("GIF", (".gif",), rb"GIF8[79]a", "pillow:read_gif"),
    Format("DDS", (".dds",), rb"DDS \x7c\0\0\0", "dds:read"),
    Format("Netpbm", (".pbm", ".pgm", ".ppm", ".pnm"), rb"P[1-6]\s", "netpbm:read"),
    Format("JPEG XL", (".jxl",), rb"\xff\x0a|\0\0\0\x0cJXL ", "jpeg_xl:read"),
    # It has no signature, so it comes last: these are the only kinds of palette, picture and depth that it knows.
    Format(
        "TGA", (".tga",), rb".(\x01[\x01\x09]|\0[\x02\x03\x0a\x0b]).{13}[\x01\x08\x0f\x10\x18\x20]", "pillow:read_tga"
    ),
)
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
WRITTEN = {suffix: format for suffix, format in BY_SUFFIX.items() if format.encoder}


@functools.cache
def _function(name: str) -> Any:
    return pkgutil.resolve_name(f"{__name__}.{name}")


def recognise(start: bytes) -> Format | None:
    """The format of a file that begins with these bytes. Names are not trusted: many a .jpg is a PNG."""
    return next((format for format in FORMATS if re.match(format.signature, start, re.DOTALL)), None)
