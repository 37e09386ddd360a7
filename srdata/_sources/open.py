"""Opening whatever holds a set of images as one kind of sequence."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from srdata._sources.default_mode import in_fitting_mode
from srdata._sources.opening import Opening, check_opening
from srdata._sources.paired_tables import open_paired_tables
from srdata._sources.pairs import in_pages, joined
from srdata._sources.source import Source
from srdata._sources.table import Table


class Indexable(Protocol):
    """A list, an array, a `Source`, or a dataset of torch or Hugging Face."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> object: ...


PathOrUrl = str | os.PathLike[str]
SourceLike = PathOrUrl | Indexable


def open_source(
    path: PathOrUrl | Sequence[Any],
    lr: PathOrUrl | Sequence[PathOrUrl] | None = None,
    mode: str | None = "auto",
    *,
    pages: str | None = None,
    root: PathOrUrl | None = None,
    trim: bool = False,
    split: str | None = None,
    matrix: str | None = None,
    meta: PathOrUrl | Mapping[str, Any] | None = None,
    masks: Mapping[str, PathOrUrl] | Sequence[str] | None = None,
    guides: Mapping[str, PathOrUrl] | Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: PathOrUrl | None = None,
    cache_size: float = 20_000,
    unreadable: str = "error",
) -> Source:
    """Open a set of images as a sequence of arrays, or a set of pairs as a sequence of (hr, lr) tuples.

    Items are read when they are asked for. `source[a:b]` and `source[[3, 5, 8]]` are sources too, and
    `source.name(i)` gives an item's name.

    Args:
        path: Give a folder (with its subfolders), a pattern such as "{scene}/{n}_GT.png", a list file, a table whose
            columns name images, zip, tar or Parquet files, a zarr or HDF5 array, a BasicSR LMDB, a pack, a generated
            dataset or one image. It may be on the disk or at a URL of fsspec. A list of such places works too, and so
            does a sequence of images or dict rows, such as a Hugging Face dataset.
        lr: Give the LR images in any of those forms, or the name of their column. A list of places needs a list of as
            many. Within a place, images are paired by name or by equal fields, and never by position.
        mode: Convert to "rgb", "rgba" or "gray", as `read_image` does. None keeps the stored channels. "auto" is
            "rgb", except for sources that this would spoil: volumes, gray images of more than 8 bits, and pairs with
            raw data or further bands on one side.
        pages: Of a stack or an animation, "items" makes each page an item, "channels" makes one image of them all,
            "volume" makes an item of (Z, H, W, C), "first" reads only the first page, and "none" takes an array as
            (H, W, C) whatever it looks like. By default a stack's own axes decide, and of an animation the first frame
            is read.
        root: Look in this place for the names of a list file.
        trim: Drop HR's bottom rows and right columns that make up less than an LR pixel, without measuring whether
            LR was made so.
        split: Split images that hold a pair side by side. Give the order as "hr|lr" or "lr|hr".
        matrix: Use this colour matrix for videos that state none: "bt601", "bt709" or "bt2020".
        meta: Read metadata from sidecar files of this extension, such as ".txt", from a folder of them, or from a JSONL
            or CSV file. Loaders deliver its fields. A dict, such as {"text": ""}, gives every image the same values.
        masks, guides: Each maps a name to the place of arrays that are cropped and flipped with the images. A mask
            holds labels, and a guide holds values, such as depth.
        storage_options: These go to fsspec when it opens a URL, and may hold keys.
        cache: Keep remote files and the index of headers in this local folder, which workers and ranks share.
        cache_size: Remote files may take this many megabytes of the cache.
        unreadable: "skip" leaves out, and names, the pairs and videos that cannot be opened. Loaders have this option
            too, for damage that shows only later.

    Raises:
        ImageError: Listed files are missing, or pairs have orphans, unreadable files or sizes that do not fit one
            scale. The message names them all.

    >>> source = srdata.open_source("photos")
    >>> len(source), source.name(0), source[0].shape
    (4, '0001.png', (480, 640, 3))
    >>> training, validation = source[:3], source[3:]
    """
    opening = check_opening(
        mode,
        pages,
        root=root,
        trim=trim,
        split=split,
        matrix=matrix,
        meta=meta,
        masks=masks,
        guides=guides,
        storage_options=storage_options,
        cache=cache,
        cache_size=cache_size,
        unreadable=unreadable,
    )
    if isinstance(path, Source) and is_open(path, lr, opening):
        return path
    return Source(in_pages(open_table(path, lr, opening), unreadable))


def is_open(source: object, lr: object, opening: Opening) -> bool:
    """Whether it is a source already, to which the options add nothing."""
    asked = lr, opening.reading.pages, opening.root, opening.trim, opening.split, opening.meta, opening.companions
    return isinstance(source, Source) and not any(asked)


def open_table(path: object, lr: object, opening: Opening, *, any_sizes: bool = False) -> Table:
    """With each stack as one row. Pairs that are yet to be aligned have `any_sizes`."""
    sides = open_paired_tables(path, lr, opening)
    if opening.chooses_mode:
        sides = in_fitting_mode(sides)
    return joined(sides, trim=opening.trim, any_sizes=any_sizes, unreadable=opening.unreadable)


def as_source(source: Any, mode: str | None = "auto", unreadable: str = "error") -> Source:
    """A Source from a place, or from a sequence of images, pairs or dict rows."""
    return source if isinstance(source, Source) else open_source(source, mode=mode, unreadable=unreadable)
