"""zarr and HDF5 arrays as a reader. They are read only under the window that a plan needs."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.arrays import check_shape, image_dtype, is_channels_first, looks_channels_first
from srdata._base.errors import ImageError
from srdata._base.limits import check_block
from srdata._base.notices import Notice
from srdata._base.urls import is_url, related
from srdata._base.windowed import Windowed
from srdata._images.axes import MOST_AXES, Axes, volume_axes
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, facts_in_mode, windowed_in_mode
from srdata._images.formats.stored import ambiguous_axes
from srdata._images.labels import without_lone_channel
from srdata._images.modes import bands_of_array
from srdata._sources.array_stores import ArrayStore
from srdata._sources.finding import Found, Query, among_parts
from srdata._sources.folders import MEDIA_SUFFIXES, suffix_of
from srdata._sources.matching import Side
from srdata._sources.reader import FactsTable, Reader
from srdata._sources.roles import name_roles
from srdata._sources.table import Table

MAX_ITEMS = 10**8
_STORE = re.compile(r"(.*?\.(zarr|h5|hdf5))(?:/(.*))?", re.IGNORECASE | re.DOTALL)
_LABELS = re.compile(r"(^|/)(labels?|masks?|seg|segmentations?)(/|$)", re.IGNORECASE)
_LABELS_LEFT_OUT = Notice(
    "Labels are no images, and so the source leaves out",
    "Name the array of images after the file's name, or name the labels in masks.",
    noun="array",
)


def is_array_store(place: str) -> bool:
    found = _STORE.fullmatch(place.replace(os.sep, "/"))
    return found is not None and (is_url(place) or Path(found[1]).exists())


def store_name(place: str) -> str:
    """That of the file, without its folder, its extension and the array within it."""
    found = _STORE.fullmatch(place.replace(os.sep, "/"))
    return Path(found[1] if found else place).stem


def array_beside(place: str, name: str) -> str:
    """The place of another array in the same group, or in the file if the place names no array."""
    path, _, inner = _STORE.fullmatch(place.replace(os.sep, "/")).groups("")  # type: ignore[union-attr]
    return "/".join([path, *inner.strip("/").split("/")[:-1], name])


def stores_in(place: str) -> list[str]:
    """The places that a local pattern such as `scans/*.h5/raw` stands for, or a folder that holds only such stores."""
    if is_url(place) or is_array_store(place):
        return []
    if found := _STORE.fullmatch(place.replace(os.sep, "/")):
        inner = f"/{found[3]}" if found[3] else ""
        return [f"{path}{inner}" for path in sorted(glob.glob(found[1], recursive=True))]  # noqa: PTH207
    if not Path(place).is_dir():
        return []
    stores = []
    with os.scandir(place) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if _STORE.fullmatch(entry.name):
                stores.append(entry.path)
            elif entry.is_dir() or suffix_of(entry.name) in MEDIA_SUFFIXES:
                return []
    return sorted(stores)


def find_arrays(query: Query) -> Found | None:
    place = query.place
    reading = query.opening.reading
    if not is_array_store(place):
        return None
    path, kind, inner = _STORE.fullmatch(place.replace(os.sep, "/")).groups("")  # type: ignore[union-attr]
    inner = inner.strip("/")
    store = ArrayStore(related(place, path), kind.lower() == "zarr", str(place), query.opening.access)
    if not (axes := store.images_in(inner)):
        raise ValueError(f"{place} holds no array of two or more axes. Name one after the file's name.")

    def table_of(paths: dict[str, str | None], start: str = inner) -> Table:
        return Table.of(ArrayReader(store, paths, start, reading))

    if inner and query.lr and "/" not in query.lr and store.has(beside := str(Path(inner).with_name(query.lr))):
        return Found(Side(table_of(axes)), _in_step(table_of(axes), table_of(store.images_in(beside), beside)), True)
    if not (parts := _parts(axes, inner, query.named | {query.lr or ""})):
        return Found(Side(table_of(_without_labels(axes, place))))
    found = among_parts(query, list(parts), lambda title: table_of(parts[title]))
    return found._replace(lr=found.lr and _in_step(found.hr.table, found.lr))


def _without_labels(axes: dict[str, str | None], place: str) -> dict[str, str | None]:
    """A segmentation that lies beside its image is no image to train on."""
    labels = [path for path in axes if _LABELS.search(path)]
    if not 0 < len(labels) < len(axes):
        return axes
    _LABELS_LEFT_OUT.warn(len(labels), place, labels[0])
    return {path: own for path, own in axes.items() if path not in labels}


def _parts(axes: dict[str, str | None], inner: str, named: set[str]) -> dict[str, dict[str, str | None]]:
    """The arrays by their titles, where those tell roles: as in `hr/0001`, or in `0001/hr`."""
    for level in (0, -1):
        parts: dict[str, dict[str, str | None]] = {}
        others: dict[str, list[list[str]]] = {}
        for path, own in axes.items():
            steps = path[len(inner) :].strip("/").split("/")
            title = steps.pop(level)
            parts.setdefault(title, {})[path] = own
            others.setdefault(title, []).append(steps)
        if len(parts) > 1 and (name_roles(parts) or named & set(parts)):
            if any(each != next(iter(others.values())) for each in others.values()):
                raise ImageError(
                    f"The groups {', '.join(parts)} hold arrays of other names. Give one, and another as `lr`."
                )
            return parts
    return {}


def _in_step(hr: Table, lr: Table) -> Table:
    if len(hr) != len(lr):
        raise ImageError(
            f"{hr.label} has {len(hr):,} HR images and {len(lr):,} LR images. Give one of each for every pair."
        )
    return lr


class ArrayReader(Reader):
    """An array of (H, W) or (H, W, C) is one item, and one of four axes is many, unless metadata names its axes."""

    def __init__(self, store: ArrayStore, axes: dict[str, str | None], start: str, reading: ReadOptions) -> None:
        super().__init__(store.label, reading)
        self._store = store
        self._start = start
        self._paths = sorted(axes)
        self._axes = [self._axes_of(path, axes[path]) for path in self._paths]
        counts = [1 if reading.pages == "first" else each.item_count for each in self._axes]
        if sum(counts) > MAX_ITEMS:
            raise ImageError(f"{self.label} has {sum(counts):,} items, above the limit of {MAX_ITEMS:,}. Split it.")
        self._firsts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        return self._store.local_paths()

    def name(self, row: int) -> str:
        path, axes, item = self._item(row)
        parts = [path[len(self._start) :].strip("/"), *(f"{number:08}" for number in axes.position(item))]
        return "/".join(filter(None, parts)) or "array"

    def facts(self, row: int, page: int) -> tuple[Facts]:
        return (self.pictures(row, page)[0].facts,)

    def headers(self, rows: np.ndarray) -> FactsTable:
        """The first item of an array stands for all."""
        wanted, places = np.unique(self._firsts.searchsorted(rows, "right") - 1, return_inverse=True)
        return super().headers(self._firsts[wanted]).take(places)

    def pictures(self, row: int, page: int) -> tuple[Picture]:
        path, axes, item = self._item(row)
        name = f"{self.name(row)} in {self.label}"
        array = self._store.array(path)

        def read(where: tuple[int | slice, ...]) -> np.ndarray:
            return self._store.read(path, where, axes.letters)

        pixels = windowed_item(array, axes, item, name, self.reading, read)
        if self.reading.labels:
            return (Picture(pixels, Facts(Header(pixels.shape, pixels.dtype))),)
        bands = bands_of_array(pixels.shape, self.reading.mode)
        facts = facts_in_mode(Header(pixels.shape, pixels.dtype), bands, self.reading.mode, name)
        return (windowed_in_mode(pixels, bands, self.reading.mode, facts),)

    def _item(self, row: int) -> tuple[str, Axes, int]:
        place = int(self._firsts.searchsorted(row, "right")) - 1
        return self._paths[place], self._axes[place], int(row - self._firsts[place])

    def _axes_of(self, path: str, letters: str | None) -> Axes:
        shape = tuple(self._store.array(path).shape)
        pages = self.reading.pages
        if not letters and len(shape) > (MOST_AXES if pages == "volume" else 4):
            volumes = ', or give pages="volume" if they are TCZYX' * (len(shape) == MOST_AXES)
            raise ImageError(
                f"{path} in {self.label} has shape {shape}, and nothing says what its axes are. Name another{volumes}."
            )
        if pages == "volume":
            return volume_axes(shape, letters)
        if letters:
            return Axes(letters.replace("z", "c") if pages == "channels" and "c" not in letters else letters, shape)
        if len(shape) == 2 or (len(shape) == 3 and pages in ("items", "first")):
            return Axes("nyx"[-len(shape) :], shape)
        last = shape[-3:]
        is_planar = pages != "none" and (is_channels_first(last) or pages == "channels")
        if not (is_planar or pages) and looks_channels_first(last):
            raise ImageError(f"{path or 'The array'} in {self.label} {ambiguous_axes(shape)}")
        return Axes(("ncyx" if is_planar else "nyxc")[-len(shape) :], shape)


def windowed_item(
    array: Any,
    axes: Axes,
    item: int,
    name: str,
    reading: ReadOptions,
    read: Callable[[tuple[int | slice, ...]], np.ndarray],
) -> Windowed:
    """One image or volume of an array that is sliced before it is read. `read` takes the place of indexing it."""
    shape = axes.item_shape
    check_shape(shape[1:] if axes.of_volumes else shape, name)
    # A proxy may state the dtype of its file, and give scaled values in another.
    stored = np.dtype(array.dtype) if hasattr(array, "chunks") else read(axes.where(item, *[slice(1)] * 3)).dtype
    dtype = stored.newbyteorder("=") if reading.labels else image_dtype(stored, name)
    chunks = getattr(array, "chunks", None)
    is_regular = chunks and all(isinstance(size, int) for size in chunks)  # unlike dask's

    def read_window(*window: slice) -> np.ndarray:
        check_block(name, (*(part.stop - part.start for part in window), *shape[len(window) :]))
        return axes.arranged(read(axes.where(item, *window)))

    of_window = axes.arranged_sizes(chunks)[: 2 + axes.of_volumes] if chunks and is_regular else None
    pixels = Windowed(shape, dtype, read_window, of_window)
    return without_lone_channel(pixels) if reading.labels and axes.of_volumes else pixels
