"""zarr and HDF5 arrays as a reader. They are read only under the window that a plan needs."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import check_shape, image_dtype, is_channels_first, looks_channels_first
from srdata._base.errors import ImageError
from srdata._base.limits import check_pixels
from srdata._base.urls import is_url, related
from srdata._base.windowed import Windowed
from srdata._images.decoding import Facts, Header, Picture, Reading, facts_in_mode
from srdata._images.formats.stored import Bands, ambiguous_axes, channels_of
from srdata._images.modes import bands_of_array, to_mode
from srdata._sources.array_stores import ArrayStore
from srdata._sources.finding import Found, Query, among_parts
from srdata._sources.matching import Side
from srdata._sources.reader import FactsTable, Reader
from srdata._sources.roles import name_roles
from srdata._sources.table import Table

MAX_ITEMS = 10**8
_STORE = re.compile(r"(.*?\.(zarr|h5|hdf5))(?:/(.*))?", re.IGNORECASE | re.DOTALL)


def is_array_store(place: str) -> bool:
    found = _STORE.fullmatch(place.replace(os.sep, "/"))
    return found is not None and (is_url(place) or Path(found[1]).exists())


def find_arrays(request: Query) -> Found | None:
    place, reading = request.place, request.opening.reading
    if not is_array_store(place):
        return None
    path, kind, inner = _STORE.fullmatch(place.replace(os.sep, "/")).groups("")  # type: ignore[union-attr]
    inner = inner.strip("/")
    store = ArrayStore(related(place, path), kind.lower() == "zarr", str(place), request.opening.access)
    if not (axes := store.images_in(inner)):
        raise ValueError(f"{place} holds no array of two to four axes. Name one after the file's name.")

    def table_of(paths: dict[str, str | None], start: str = inner) -> Table:
        return Table.of(ArrayReader(store, paths, start, reading))

    if inner and request.lr and "/" not in request.lr and store.has(beside := str(Path(inner).with_name(request.lr))):
        return Found(Side(table_of(axes)), _in_step(table_of(axes), table_of(store.images_in(beside), beside)), True)
    if not (parts := _parts(axes, inner, request.named | {request.lr or ""})):
        return Found(Side(table_of(axes)))
    found = among_parts(request, list(parts), lambda title: table_of(parts[title]))
    return found._replace(lr=found.lr and _in_step(found.hr.table, found.lr))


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


class _Layout(NamedTuple):
    """What the axes of an array are: "y", "x", "c" for channels, and any other letter for one along which items lie."""

    axes: str
    shape: tuple[int, ...]

    @property
    def items(self) -> list[int]:
        return [size for axis, size in zip(self.axes, self.shape, strict=True) if axis not in "yxc"]

    @property
    def image(self) -> tuple[int, ...]:
        return tuple(self.shape[self.axes.index(axis)] for axis in "yxc" if axis in self.axes)


class ArrayReader(Reader):
    """An array of (H, W) or (H, W, C) is one item, and one of four axes is many, unless metadata names its axes."""

    def __init__(self, store: ArrayStore, axes: dict[str, str | None], start: str, reading: Reading) -> None:
        super().__init__(store.label, reading)
        self._store, self._start, self._paths = store, start, sorted(axes)
        self._layouts = [self._layout(path, axes[path]) for path in self._paths]
        counts = [1 if reading.pages == "first" else math.prod(layout.items) for layout in self._layouts]
        if sum(counts) > MAX_ITEMS:
            raise ImageError(f"{self.label} has {sum(counts):,} items, above the limit of {MAX_ITEMS:,}. Split it.")
        self._firsts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        return self._store.local_paths()

    def name(self, row: int) -> str:
        path, _, lead = self._item(row)
        return "/".join(filter(None, [path[len(self._start) :].strip("/"), *(f"{n:08}" for n in lead)])) or "array"

    def facts(self, row: int, page: int) -> tuple[Facts]:
        return (self.pictures(row, page)[0].facts,)

    def headers(self, rows: np.ndarray) -> FactsTable:
        """The first item of an array stands for all."""
        wanted, places = np.unique(self._firsts.searchsorted(rows, "right") - 1, return_inverse=True)
        return super().headers(self._firsts[wanted]).take(places)

    def pictures(self, row: int, page: int) -> tuple[Picture]:
        (path, layout, lead), mode = self._item(row), self.reading.mode
        name = f"{self.name(row)} in {self.label}"
        check_shape(shape := layout.image, name)
        bands: Bands | None = bands_of_array(shape, mode)
        facts = facts_in_mode(Header(shape, image_dtype(self._store.array(path).dtype, name)), bands, mode, name)
        kept = [axis for axis in layout.axes if axis in "yxc"]

        def read(rows: slice, columns: slice) -> np.ndarray:
            check_pixels(name, len(range(shape[0])[rows]), len(range(shape[1])[columns]), channels_of(shape))
            numbers, parts = iter(lead), {"y": rows, "x": columns, "c": slice(None)}
            where = tuple(parts[axis] if axis in parts else next(numbers) for axis in layout.axes)
            window = self._store.read(path, where, layout.axes).transpose([kept.index(a) for a in "yxc" if a in kept])
            return to_mode(window.astype(facts.header.dtype, copy=False), mode, bands)[0]

        return (Picture(Windowed(*facts.header, read), facts),)  # type: ignore[arg-type]

    def _item(self, row: int) -> tuple[str, _Layout, tuple[int, ...]]:
        place = int(self._firsts.searchsorted(row, "right")) - 1
        layout = self._layouts[place]
        lead = np.unravel_index(row - self._firsts[place], layout.items) if layout.items else ()
        return self._paths[place], layout, tuple(map(int, lead))

    def _layout(self, path: str, axes: str | None) -> _Layout:
        shape, pages = tuple(self._store.array(path).shape), self.reading.pages
        if axes:
            return _Layout(axes.replace("z", "c") if pages == "channels" and "c" not in axes else axes, shape)
        if len(shape) > 4:
            raise ImageError(
                f"{path} in {self.label} has shape {shape}, and nothing says what its axes are. Name another."
            )
        if len(shape) == 2 or (len(shape) == 3 and pages in ("items", "first")):
            return _Layout("nyx"[-len(shape) :], shape)
        last = shape[-3:]
        is_planar = pages != "none" and (is_channels_first(last) or pages == "channels")
        if not (is_planar or pages) and looks_channels_first(last):
            raise ImageError(f"{path or 'The array'} in {self.label} {ambiguous_axes(shape)}")
        return _Layout(("ncyx" if is_planar else "nyxc")[-len(shape) :], shape)
