"""The pages of a TIFF stack: which are pictures, and which make up each image or volume."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPage

from srdata._images.axes import Axes, volume_axes
from srdata._images.formats.stored import CUT_SHORT, PAGES_REMEDY, Unreadable

_MOST_WITH_PREVIEWS = 64  # previews are few, and parsing each of a thousand pages would cost more than reading one


class Pages(NamedTuple):
    """The pages that are pictures of their own, and not previews, levels of a pyramid or masks."""

    length: int
    page: Callable[[int], TiffPage]


def pages_of(tiff: TiffFile) -> Pages:
    first = tiff.pages.first
    count = len(tiff.pages)
    if count == 1 and (first.is_imagej or first.is_shaped) and first.is_final:
        return _behind_one_page(tiff)
    numbers = [0] + [n for n in range(1, count) if count > _MOST_WITH_PREVIEWS or _is_picture(tiff.pages[n].aspage())]
    return Pages(len(numbers), lambda number: tiff.pages[numbers[number]].aspage())


def _is_picture(page: TiffPage) -> bool:
    return not (page.is_reduced or page.is_mask)


def _behind_one_page(tiff: TiffFile) -> Pages:
    """ImageJ describes only the first page of a large stack, and lays the others directly after it."""
    first = tiff.pages.first

    def page(number: int) -> TiffPage:
        moved = copy.copy(first)
        moved.dataoffsets = tuple(offset + number * first.nbytes for offset in first.dataoffsets)
        return moved

    # A program that saves one slice may copy the stack's description, but then nothing follows that slice.
    declared = (tiff.imagej_metadata or {}).get("images", 1)
    if 2 <= (tiff.filehandle.size - first.dataoffsets[0]) / first.nbytes < declared:
        raise Unreadable(CUT_SHORT)
    return Pages(max(tiff.series[0].size // first.size, 1), page)


def refusal(first: TiffPage, count: int) -> str | None:
    """tifffile writes an array of (H, W, C) with few bands as H pages of W x C."""
    if not (first.is_shaped and first.samplesperpixel == 1 and first.imagewidth <= 64 and count > first.imagewidth):
        return None
    return (
        f"is a stack of {count:,} pages of {first.imagelength}x{first.imagewidth}. {PAGES_REMEDY} If it is "
        "one image with many bands, save it with srdata.write_image, or give tifffile planarconfig='contig'."
    )


def image_pages(tiff: TiffFile, count: int) -> np.ndarray:
    """A row of pages for each image: those along the axis of channels, if ImageJ, OME or tifffile has named one."""
    rows = []
    for letters, pages in _series(tiff, count):
        channels = np.moveaxis(pages, letters.index("c"), -1) if "c" in letters else pages[..., np.newaxis]
        rows.append(channels.reshape(-1, channels.shape[-1]))
    return np.vstack(rows) if len({row.shape[1] for row in rows}) == 1 else np.arange(count)[:, np.newaxis]


def volume_pages(tiff: TiffFile, count: int) -> list[np.ndarray]:
    """The pages of each volume, as (slices, channels)."""
    volumes = []
    for letters, pages in _series(tiff, count):
        if letters == "c" and tiff.is_imagej and not _shows_channels(tiff):
            letters = "z"
        shape = (*pages.shape, 1, 1)
        if set(letters) == {"q"} and len(letters) > 1:
            letters = volume_axes((*pages.shape, 2**16, 2**16)).letters[:-2]
        axes = volume_axes(shape, letters + "yx")
        volumes += [axes.arranged(pages.reshape(shape)[axes.where(item)])[:, 0, 0] for item in range(axes.item_count)]
    return volumes


def _shows_channels(tiff: TiffFile) -> bool:
    """tifffile calls the first axis of any (Z, Y, X) array channels. ImageJ's own channels come with display ranges."""
    metadata = tiff.imagej_metadata or {}
    return metadata.get("mode") in ("composite", "color") or "Ranges" in metadata


def axes_across_pages(tiff: TiffFile) -> Axes | None:
    """tifffile writes a volume of (Z, H, W, C) with few channels as Z x H pages of W x C."""
    if not tiff.is_shaped or len(tiff.series) != 1 or tiff.series[0].axes != "QQYX":
        return None
    axes = volume_axes(tuple(tiff.series[0].shape))
    return axes if axes.letters == "zyxc" else None


def _series(tiff: TiffFile, count: int) -> list[tuple[str, np.ndarray]]:
    """The axes and the pages of each array that the metadata describes. Without any, all pages make one."""
    all_pages = [("z", np.arange(count))]
    found = []
    start = 0
    for series in tiff.series if tiff.is_imagej or tiff.is_ome or tiff.is_shaped else ():
        shape = _leading_shape(tuple(series.shape), series.keyframe.size)
        numbers = np.arange(start, start + math.prod(shape))
        if tiff.is_ome and count == len(tiff.pages):  # OME may list its planes in any order, or in other files
            numbers = np.array([-1 if page is None else page.index for page in series.pages])
        if numbers.size != math.prod(shape) or numbers.min() < 0:
            return all_pages
        found.append((series.axes[: len(shape)].lower(), numbers.reshape(shape)))
        start += numbers.size
    # A stack that was written slice by slice has a series for each.
    return found if start == count > len(found) else all_pages


def _leading_shape(shape: tuple[int, ...], page_size: int) -> tuple[int, ...]:
    """The axes before those of a page."""
    return next((shape[:axis] for axis in range(len(shape)) if math.prod(shape[axis:]) == page_size), ())
