"""TIFF. tifffile gives the raw samples; the tags that say what they mean are applied here."""

import dataclasses
import io
import logging
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT, TiffFile, TiffPage

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT8, UINT16, WHITE
from srdata._base.frames import size_of as size_in_plane
from srdata._base.limits import check_pixels
from srdata._images.colour import cmyk_to_rgb, lab_to_rgb, to_full_range, unpremultiply
from srdata._images.formats.pillow import describe
from srdata._images.formats.stored import (
    CUT_SHORT,
    LARGE_BYTES,
    UNEVEN_PAGES,
    Bands,
    Notes,
    Stack,
    Stored,
    Unreadable,
    Volumes,
    WindowReader,
    channels_of,
    declared_nodata,
    read_at,
    shape_of,
    size_of,
)
from srdata._images.formats.tiff_stacks import Pages, axes_across_pages, image_pages, pages_of, refusal, volume_pages
from srdata._images.formats.tiff_tiles import TiffTiles, has_parts, hides_nan
from srdata._images.georeference import Georeference

# For each colour model: the samples that it takes in the file, and the bands that they become.
_MODELS = {
    PHOTOMETRIC.MINISBLACK: (1, 1),
    PHOTOMETRIC.MINISWHITE: (1, 1),
    PHOTOMETRIC.PALETTE: (1, 3),
    PHOTOMETRIC.RGB: (3, 3),
    PHOTOMETRIC.YCBCR: (3, 3),
    PHOTOMETRIC.CIELAB: (3, 3),
    PHOTOMETRIC.SEPARATED: (4, 3),
}
_FAX = (2, 3, 4)  # CCITT run lengths, Group 3 and Group 4, which tifffile has renamed between releases
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_AS_STORED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)  # once JPEG is decoded
_ONLY_LABELS = ("bool", "int8", "int32", "uint32", "int64", "uint64")
_NODATA_TAG = 42113
_GDAL_TAGS = 33550, 33922, 34264, 34735, 42112, _NODATA_TAG  # of a place on the ground, and of GDAL's metadata
_TILE = (256, 256)  # of a large image that is written
_CONVERT = "Convert it to gray or RGB with samples of up to 16 bits, or floats."


# tifffile complains of GDAL's usual value for floats, at every read. `_nodata` reads that tag by itself.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def read(file: BinaryIO, labels: str | None = None) -> Stored:
    """`labels` is "mask" or "guide" for values that are data, which may have any dtype."""
    tiff = tifffile.TiffFile(file, name="image.tif", _multifile=False)
    if not tiff.pages:
        raise Unreadable(CUT_SHORT)
    first = tiff.pages.first
    if first.is_reduced:
        raise Unreadable("starts with a preview, as camera raw files do. Export the full picture as a plain TIFF.")
    stored = _describe(first, file, labels)
    pages = pages_of(tiff)
    stack = None
    if pages.length > 1:
        stack = Stack(
            pages.length,
            lambda number: _describe(pages.page(number), file, labels),
            refusal(first, pages.length),
            image_pages(tiff, pages.length),
        )
    if _needs_pillow(first):
        return dataclasses.replace(stored, stack=stack)
    return dataclasses.replace(stored, stack=stack, volumes=lambda: _volumes(tiff, pages, file, labels))


def encode(image: np.ndarray, notes: Notes) -> bytes:
    """A volume becomes a stack, with a page for each slice."""
    channels = channels_of(image.shape)
    colours, alpha = notes.bands or (channels - (channels in (2, 4)), channels in (2, 4))
    extras = ["unassalpha" if alpha and band == colours else "unspecified" for band in range(channels)]
    tags = notes.georeference.tags() if notes.georeference else []
    if notes.nodata is not None:
        tags.append((_NODATA_TAG, "s", 0, repr(notes.nodata).removesuffix(".0"), False))
    is_large = image.nbytes > LARGE_BYTES and min(size_in_plane(image.shape)) >= 2 * _TILE[0]
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        image[..., 0] if image.ndim == 4 and channels == 1 else image,
        bigtiff=image.nbytes > 2**31,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extras[3 if colours == 3 else 1 :] or None,
        tile=_TILE if is_large else None,
        compression="adobe_deflate",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
        extratags=tags,
        maxworkers=1,
    )
    return file.getvalue()


def _needs_pillow(page: TiffPage) -> bool:
    """No tifffile for Python 3.10 decodes these. Pillow does, and applies the tags itself."""
    return page.compression in _FAX and page.compression not in tifffile.TIFF.DECOMPRESSORS


def _describe(page: Any, file: BinaryIO, labels: str | None) -> Stored:
    _check_intact(page, file)
    if _needs_pillow(page):
        image = TiffImagePlugin.TiffImageFile(io.BytesIO(read_at(file, 0)))
        image.seek(page.index)
        return describe(image)
    _check_supported(page)
    orientation = page.tags.valueof("Orientation", 1)
    parts = (lambda: _parts(TiffTiles(page), labels)) if has_parts(page) else None
    if _keeps_samples(page, labels):
        shape = shape_of(page.imagelength, page.imagewidth, page.samplesperpixel)
        bands = Bands(page.samplesperpixel, False)
        return Stored(shape, page.dtype, lambda: _samples(page, file).reshape(shape), orientation, bands, parts=parts)
    samples, colours = _MODELS[page.photometric]
    channels = colours + page.samplesperpixel - samples
    alpha = any(kind in _ALPHAS for kind in page.extrasamples)
    profile = page.tags.valueof("InterColorProfile")
    is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED
    return Stored(
        shape_of(page.imagelength, page.imagewidth, channels),
        _dtype(page),
        lambda: _pixels(page, _samples(page, file), profile),
        orientation,
        Bands(_colours(page), alpha),
        bits=_significant_bits(page),
        profile=profile,
        decode_without_profile=(lambda: _pixels(page, _samples(page, file), None)) if is_cmyk else None,
        nodata=_nodata(page),
        parts=parts,
        georeference=(lambda: Georeference.from_tags(page.tags.valueof)) if orientation == 1 else None,
    )


def _colours(page: Any) -> int:
    """GDAL and others tag any stack of bands as gray."""
    colours = _MODELS[page.photometric][1]
    alpha = any(kind in _ALPHAS for kind in page.extrasamples)
    return page.samplesperpixel - alpha if colours == 1 else colours


def _keeps_samples(page: TiffPage, labels: str | None) -> bool:
    """A mask's palette gives its indices, which are the labels."""
    if labels is None or page.dtype is None:
        return False
    return page.dtype.name in _ONLY_LABELS or (page.photometric == PHOTOMETRIC.PALETTE and labels == "mask")


def _parts(tiles: TiffTiles, labels: str | None) -> WindowReader:
    page = tiles.page
    profile = page.tags.valueof("InterColorProfile")
    keeps_samples = _keeps_samples(page, labels)

    def read(file: BinaryIO, rows: slice, columns: slice) -> np.ndarray:
        samples = tiles.read(file, rows, columns)
        return samples.reshape(shape_of(*samples.shape)) if keeps_samples else _pixels(page, samples, profile)

    return WindowReader(read, tiles.chunks)


def _volumes(tiff: TiffFile, pages: Pages, file: BinaryIO, labels: str | None) -> Volumes:
    if axes := axes_across_pages(tiff):
        dtype = _describe(pages.page(pages.length - 1), file, labels).dtype
        stored = Stored(axes.shape, dtype, lambda: tiff.asarray(maxworkers=1).astype(dtype), is_bare_array=True)
        return Volumes(1, lambda _: stored)
    volumes = volume_pages(tiff, pages.length)
    return Volumes(len(volumes), lambda number: _volume(pages, volumes[number].tolist(), file, labels))


def _volume(pages: Pages, numbers: list[list[int]], file: BinaryIO, labels: str | None) -> Stored:
    """`numbers` has the pages of each slice, one for each channel."""
    key = pages.page(numbers[0][0])
    first = _describe(key, file, labels)
    of_page = channels_of(first.shape)
    shape = len(numbers), first.shape[0], first.shape[1], len(numbers[0]) * of_page

    def checked(number: int) -> TiffPage:
        page = pages.page(number)
        stored = _describe(page, file, labels)
        if (stored.shape, stored.dtype) != (first.shape, first.dtype):
            raise Unreadable(UNEVEN_PAGES)
        return page

    def parts() -> WindowReader:
        slices = [[_parts(TiffTiles(checked(number), key), labels) for number in row] for row in numbers]

        def read(file: BinaryIO, frames: slice, rows: slice, columns: slice) -> np.ndarray:
            size = rows.stop - rows.start, columns.stop - columns.start
            block = np.empty((frames.stop - frames.start, *size, len(numbers[0]), of_page), first.dtype)
            for frame, channels in zip(block, slices[frames], strict=True):
                for channel, page in enumerate(channels):
                    frame[:, :, channel] = np.atleast_3d(page.read(file, rows, columns))
            return block.reshape(*block.shape[:3], -1)

        return WindowReader(read, (1, *(slices[0][0].chunks or ())))

    checked(numbers[-1][-1])  # a file that is cut short lacks its last page
    return dataclasses.replace(
        first,
        shape=shape,
        decode=lambda: parts().read(file, *(slice(0, length) for length in shape[:3])),
        bands=first.bands if len(numbers[0]) == 1 else Bands(shape[3], False),
        profile=None,
        parts=parts,
    )


def _nodata(page: TiffPage) -> float | None:
    """GDAL's tag is about the stored samples, so it says nothing once their colours are converted."""
    text = page.tags.valueof(_NODATA_TAG)
    if not (page.photometric in _AS_STORED and isinstance(text, str)):
        return None
    try:
        value = declared_nodata(float(text.replace(",", ".")), _dtype(page))
    except ValueError:
        return None
    if value is None or page.bitspersample >= 8:
        return value
    return float(_full_range(page, np.array(value, UINT8))) if value < 2**page.bitspersample else None


def _holds_counts(page: TiffPage) -> bool:
    """GDAL packs a sensor's counts into fewer than 16 bits. In any other TIFF, their largest value stands for white."""
    is_packed = page.photometric in _AS_STORED and 8 < page.bitspersample < 16
    return is_packed and any(code in page.tags for code in _GDAL_TAGS)


def _significant_bits(page: TiffPage) -> int | None:
    """Cameras store 12 bits in 16, and say so by the largest value."""
    if _holds_counts(page):
        return int(page.bitspersample)
    largest = np.max(page.tags.valueof("MaxSampleValue", 0))
    is_short = page.bitspersample == 16 and page.sampleformat == SAMPLEFORMAT.UINT and 255 <= largest < 2**15
    return int(largest).bit_length() if is_short else None


def _check_intact(page: Any, file: BinaryIO) -> None:
    """tifffile leaves out a tag whose value is past the end, and fills missing strips with black."""
    form = page.parent.tiff
    (count,) = struct.unpack(form.tagnoformat, read_at(file, page.offset, form.tagnosize))
    entries = read_at(file, page.offset + form.tagnosize, count * form.tagsize)
    ends = [offset + length for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True)]
    for _, kind, values, offset in struct.iter_unpack(
        form.byteorder + ("HHQQ" if form.is_bigtiff else "HHII"), entries
    ):
        length = values * struct.calcsize(form.byteorder + tifffile.TIFF.DATA_FORMATS.get(kind, ""))
        if length > form.offsetsize:
            ends.append(offset + length)
    if len(page.dataoffsets) < np.prod(page.chunked) or max(ends) > size_of(file):
        raise Unreadable(CUT_SHORT)


def _check_supported(page: Any) -> None:
    model = getattr(page.photometric, "name", page.photometric)
    decoded_as_rgb = page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    if page.photometric not in _MODELS or (page.photometric == PHOTOMETRIC.YCBCR and not decoded_as_rgb):
        raise Unreadable(f"has the colour model {model}, which srdata does not read. {_CONVERT}")
    if page.samplesperpixel < _MODELS[page.photometric][0] or page.tags.valueof("InkSet", 1) != 1:
        raise Unreadable(f"has {page.samplesperpixel} bands that do not fit its colour model, {model}. {_CONVERT}")
    if page.imagedepth > 1:
        raise Unreadable(f"is a volume of {page.imagedepth} slices. Save each slice as an image.")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        scheme = getattr(page.compression, "name", page.compression)
        raise Unreadable(f"has the compression {scheme}, which srdata cannot decode. Save it with deflate or LZW.")
    if page.is_tiled:
        check_pixels("one tile", page.tilelength, page.tilewidth, page.samplesperpixel)


def _dtype(page: Any) -> np.dtype:
    bits = page.bitspersample
    if isinstance(bits, int) and page.sampleformat == SAMPLEFORMAT.UINT and bits <= 16:
        return UINT8 if bits <= 8 and not _has_deep_palette(page) else UINT16
    if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        if page.sampleformat == SAMPLEFORMAT.IEEEFP:
            return FLOAT64 if bits == 64 else FLOAT32
        if page.sampleformat == SAMPLEFORMAT.INT and bits in (8, 16):
            return INT16
    raise Unreadable(f"has {page.dtype} samples of {bits} bits, for which black and white are not defined. {_CONVERT}")


def _has_deep_palette(page: Any) -> bool:
    """Palettes always have 16 bits, but most hold 8-bit colours: as they are, times 256, or times 257."""
    if page.photometric != PHOTOMETRIC.PALETTE:
        return False
    high, low = np.divmod(page.colormap, 256)
    return bool(high.any() and low.any() and (high != low).any())


def _samples(page: TiffPage, file: BinaryIO) -> np.ndarray:
    if hides_nan(page):
        return TiffTiles(page).read(file, slice(0, page.imagelength), slice(0, page.imagewidth))
    planes = page.asarray(squeeze=False, maxworkers=1)  # (planes, depth, height, width, samples)
    return np.moveaxis(planes[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _pixels(page: Any, samples: np.ndarray, profile: bytes | None) -> np.ndarray:
    if page.photometric in _AS_STORED and EXTRASAMPLE.ASSOCALPHA not in page.extrasamples:
        return _full_range(page, samples).reshape(shape_of(*samples.shape))
    taken = _MODELS[page.photometric][0]
    image = _colour_bands(page, samples[..., :taken], profile)
    if page.samplesperpixel > taken:
        extras = _full_range(page, samples[..., taken:])
        if extras.dtype != image.dtype:  # beside a deep palette
            extras = extras.astype(UINT16) * 257
        image = np.concatenate([image, extras], axis=-1)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        image = unpremultiply(image, _colours(page))
    return image[..., 0] if image.shape[2] == 1 else image


def _colour_bands(page: Any, samples: np.ndarray, profile: bytes | None) -> np.ndarray:
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        if _dtype(page) == UINT8:
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(UINT8)
        return palette[samples[..., 0].astype(UINT16)]
    samples = _full_range(page, samples)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return WHITE[samples.dtype] - samples
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return cmyk_to_rgb(samples, profile)
    if page.photometric == PHOTOMETRIC.CIELAB:
        return lab_to_rgb(samples)
    return samples


def _full_range(page: TiffPage, samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind in "fi" or _holds_counts(page):
        return samples.astype(_dtype(page), copy=False)
    return to_full_range(samples, page.bitspersample)
