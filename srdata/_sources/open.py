"""Opening whatever holds a set of images as one kind of sequence."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from srdata._base.urls import is_url
from srdata._images.images import as_path
from srdata._sources.containers.folder import Folder
from srdata._sources.encoded import Encoded
from srdata._sources.items import Items
from srdata._sources.pages import PageItems
from srdata._sources.pairs import join_in_order, pairing_faults
from srdata._sources.sides import Opening, Sides, as_place, check_opening, open_sides
from srdata._sources.source import Derived, Source, label_of

Place = str | os.PathLike[str]


def open_source(
    path: Place | Sequence[Any],
    lr: Place | None = None,
    mode: str | None = "rgb",
    *,
    pages: str | None = None,
    root: Place | None = None,
    trim: bool = False,
    split: str | None = None,
    meta: Place | Mapping[str, Any] | None = None,
    masks: Mapping[str, Place] | Sequence[str] | None = None,
    guides: Mapping[str, Place] | Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: Place | None = None,
    cache_size: float = 20_000,
) -> Source:
    """Open a set of images as a sequence of arrays, or a set of pairs as a sequence of (hr, lr) tuples.

    Items are read when they are asked for. The source can be sliced, pickled and shared by workers.
    `source.name(i)` gives an item's name.

    Args:
        path: A folder (with its subfolders), a pattern such as "{scene}/{n}_GT.png", a list file, zip, tar or Parquet
            files, a zarr or HDF5 array, a BasicSR LMDB, a pack, a generated dataset or one image; on the disk, or at a
            URL of fsspec. Or a sequence of images or dict rows.
        lr: The LR images, in any of those forms. They are paired by name or by equal fields, never by position.
        mode: As for `read_image`: "rgb", "rgba", "gray", or None for the channels as stored.
        pages: Of a stack or an animation, "items" makes each page an item, "channels" makes one image of them all,
            and "first" reads only the first. By default the first is read, with a warning.
        root: The place that a list file's names start from.
        trim: Drop HR's bottom rows and right columns that make up less than an LR pixel.
        split: "hr|lr" or "lr|hr", for pairs that lie side by side in one image.
        meta: The extension of sidecar files, such as ".txt", or a metadata.jsonl or CSV file. Loaders give its fields.
            A dict, such as {"text": ""}, gives every image the same.
        masks, guides: By name, the places of arrays that follow each image. A mask holds labels.
        storage_options: What fsspec needs to reach a URL, such as keys.
        cache: A local folder for remote files, which workers and ranks share, and for the index of headers.
        cache_size: The megabytes that remote files may take there.

    Raises:
        ImageError: Listed files are missing, or pairs have orphans, unreadable files or sizes that do not fit one
            scale. The message names them all.
    """
    opening = check_opening(
        mode,
        pages,
        root=root,
        trim=trim,
        split=split,
        meta=meta,
        masks=masks,
        guides=guides,
        storage_options=storage_options,
        cache=cache,
        cache_size=cache_size,
    )
    return in_pages(joined(opened_sides(path, lr, opening)), opening)


def opened_sides(path: Any, lr: Any, opening: Opening, *, repeats: bool = True) -> Sides:
    """Of a place, a sequence, or a source that is open already."""
    if isinstance(path, (str, bytes, os.PathLike)) or not hasattr(path, "__getitem__"):
        return open_sides(as_place("path", path), None if lr is None else as_place("lr", lr), opening, repeats=repeats)
    if lr is not None or opening.reading.pages or opening.root or opening.trim or opening.split or opening.meta:
        raise TypeError(
            "The source is a sequence, which takes only mode, masks and guides. Give a path for the others."
        )
    return Sides(path if isinstance(path, Source) and not opening.companions else _sequence(path, opening))


def joined(sides: Sides, *, any_sizes: bool = False) -> Source:
    """One source of the two sides. Raises if they have faults. Pairs that are yet to be aligned have `any_sizes`."""
    if sides.lr is None:
        return sides.hr
    return join_in_order(
        sides.hr,
        sides.lr,
        pairing_faults(sides.pairing),
        is_titled=sides.is_titled,
        advice=sides.advice,
        any_sizes=any_sizes,
    )


def in_pages(source: Source, opening: Opening) -> Source:
    """With pages="items", each page of a file as an item. Arrays do that themselves, and other sources have none."""
    files = source
    while isinstance(files, Derived):
        files = files._parent
    return PageItems(source) if opening.reading.pages == "items" and isinstance(files, Encoded) else source


def as_source(source: Any, mode: str | None = "rgb") -> Source:
    """A Source from a place, or from a sequence of images, pairs or dict rows."""
    if isinstance(source, Source):
        return source
    return (
        open_source(source, mode=mode)
        if isinstance(source, (str, os.PathLike))
        else _sequence(source, check_opening(mode))
    )


def _sequence(source: Any, opening: Opening) -> Source:
    items = Items(source, opening.reading, opening.companions)
    if isinstance(source, (list, tuple)) and all(isinstance(item, (str, os.PathLike)) for item in source):
        for url in filter(is_url, source):
            as_path("An item of the source", url)
        return Encoded(Folder(Path()), map(os.fspath, source), opening.reading, label_of(items))  # holds them compactly
    return items
