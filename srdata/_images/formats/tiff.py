"""TIFF. tifffile gives the raw samples; the tags that say what they mean are applied here."""

import copy
import dataclasses
import io
import math
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT8, UINT16, WHITE
from srdata._base.limits import check_pixels
from srdata._images.colour import cmyk_to_rgb, lab_to_rgb, to_full_range, unpremultiply
from srdata._images.formats.pillow import describe
from srdata._images.formats.stored import (
    CUT_SHORT,
    PAGES_REMEDY,
    Bands,
    Stack,
    Stored,
    Unreadable,
    channels_of,
    declared_nodata,
    read_at,
    shape_of,
    size_of,
)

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
_CONVERT = "Convert it to gray or RGB with samples of up to 16 bits, or floats."


def read(file: BinaryIO) -> Stored:
    tiff = tifffile.TiffFile(file, name="image.tif", _multifile=False)
    if not tiff.pages:
        raise Unreadable(CUT_SHORT)
    page: Any = tiff.pages[0]
    if page.is_reduced:
        raise Unreadable("starts with a preview, as camera raw files do. Export the full picture as a plain TIFF.")
    return dataclasses.replace(_describe(page, file), stack=_stack(tiff, file))


def encode(image: np.ndarray, bands: Bands | None) -> bytes:
    channels = channels_of(image.shape)
    colours, alpha = bands or (channels - (channels in (2, 4)), channels in (2, 4))
    extras = ["unassalpha" if alpha and band == colours else "unspecified" for band in range(channels)]
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        image,
        bigtiff=image.nbytes > 2**31,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extras[3 if colours == 3 else 1 :] or None,
        compression="adobe_deflate",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
        maxworkers=1,
    )
    return file.getvalue()


def _describe(page: Any, file: BinaryIO) -> Stored:
    _check_intact(page, file)
    if page.compression in _FAX and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        # No tifffile for Python 3.10 decodes these. Pillow does, and applies the tags itself.
        image = TiffImagePlugin.TiffImageFile(io.BytesIO(read_at(file, 0)))
        image.seek(page.index)
        return describe(image)
    _check_supported(page)
    samples, colours = _MODELS[page.photometric]
    channels = colours + page.samplesperpixel - samples
    alpha = any(kind in _ALPHAS for kind in page.extrasamples)
    if colours == 1:  # GDAL and others tag any stack of bands as gray
        colours = channels - alpha
    profile, is_cmyk = page.tags.valueof("InterColorProfile"), page.photometric == PHOTOMETRIC.SEPARATED
    return Stored(
        shape_of(page.imagelength, page.imagewidth, channels),
        _dtype(page),
        lambda: _decode(page, colours, profile),
        page.tags.valueof("Orientation", 1),
        Bands(colours, alpha),
        bits=_significant_bits(page),
        profile=profile,
        decode_without_profile=(lambda: _decode(page, colours, None)) if is_cmyk else None,
        nodata=_nodata(page),
    )


def _nodata(page: Any) -> float | None:
    """GDAL's tag is about the stored samples, so it says nothing once those are converted."""
    is_as_stored = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    text = page.tags.valueof("GDAL_NODATA")
    if not (is_as_stored and page.bitspersample in (8, 16, 32, 64) and isinstance(text, str)):
        return None
    try:
        return declared_nodata(float(text.replace(",", ".")), _dtype(page))
    except ValueError:
        return None


def _significant_bits(page: Any) -> int | None:
    """Cameras store 12 bits in 16, and say so by the largest value. Samples of an odd depth are scaled instead."""
    largest = np.max(page.tags.valueof("MaxSampleValue", 0))
    is_short = page.bitspersample == 16 and page.sampleformat == SAMPLEFORMAT.UINT and 255 <= largest < 2**15
    return int(largest).bit_length() if is_short else None


def _items(tiff: Any, count: int) -> np.ndarray:
    """The pages of each item: those along the axis of channels, if ImageJ, OME or tifffile has named one."""
    pages = np.arange(count)
    if not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped) or not tiff.series:
        return pages[:, np.newaxis]
    series = tiff.series[0]
    shape = series.shape[: len(series.shape) - len(tiff.pages[0].shape)]
    if "C" not in series.axes[: len(shape)] or math.prod(shape) != count:
        return pages[:, np.newaxis]
    axis = series.axes.index("C")
    return np.moveaxis(pages.reshape(shape), axis, -1).reshape(-1, shape[axis])


def _stack(tiff: Any, file: BinaryIO) -> Stack | None:
    """The pages that are pictures of their own, and not previews, levels of a pyramid or masks."""
    page, count = tiff.pages[0], len(tiff.pages)
    if count == 1:
        return _stack_behind_one_page(tiff, file) if page.is_imagej or page.is_shaped else None
    # Previews are few, and parsing each of a thousand frames would cost more than reading one.
    numbers = [n for n in range(count) if count > 64 or not (tiff.pages[n].is_reduced or tiff.pages[n].is_mask)]
    refusal = None
    if page.is_shaped and page.samplesperpixel == 1 and page.imagewidth <= 64 and len(numbers) > page.imagewidth:
        refusal = (
            f"is a stack of {len(numbers):,} pages of {page.imagelength}x{page.imagewidth}. {PAGES_REMEDY} If it is "
            "one image with many bands, save it with srdata.write_image, or give tifffile planarconfig='contig'."
        )
    if len(numbers) < 2:
        return None
    items = _items(tiff, len(numbers))
    return Stack(len(numbers), lambda number: _describe(tiff.pages[numbers[number]].aspage(), file), refusal, items)


def _stack_behind_one_page(tiff: Any, file: BinaryIO) -> Stack | None:
    """ImageJ describes only the first page of a large stack, and lays the others directly after it."""
    page = tiff.pages[0]
    if not page.is_final or (count := tiff.series[0].size // page.size) < 2:
        return None

    def page_at(number: int) -> Stored:
        moved = copy.copy(page)
        moved.dataoffsets = tuple(offset + number * page.nbytes for offset in page.dataoffsets)
        return _describe(moved, file)

    return Stack(count, page_at, items=_items(tiff, count))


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


def _decode(page: Any, colours: int, profile: bytes | None) -> np.ndarray:
    planes = page.asarray(squeeze=False, maxworkers=1)  # (planes, depth, height, width, samples)
    samples = np.moveaxis(planes[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    taken = _MODELS[page.photometric][0]
    image = _colour_bands(page, samples[..., :taken], profile)
    if page.samplesperpixel > taken:
        extras = _full_range(page, samples[..., taken:])
        if extras.dtype != image.dtype:  # beside a deep palette
            extras = extras.astype(UINT16) * 257
        image = np.concatenate([image, extras], axis=-1)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        image = unpremultiply(image, colours)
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


def _full_range(page: Any, samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind in "fi":
        return samples.astype(_dtype(page), copy=False)
    return to_full_range(samples, page.bitspersample)
