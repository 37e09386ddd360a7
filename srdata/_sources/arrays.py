"""zarr and HDF5 arrays as a source. They are read only under the window that a plan needs."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import numpy as np

from srdata._base.arrays import check_shape, image_dtype, is_channels_first
from srdata._base.errors import ImageError, Unreachable, require
from srdata._base.urls import Url, is_url, related
from srdata._base.windowed import Windowed
from srdata._images.decoding import Facts, Header, Picture, Reading, facts_in_mode
from srdata._images.formats.stored import PAGES_REMEDY, Bands, channels_of
from srdata._images.modes import to_mode
from srdata._sources.containers.storage import Access, Disk, File, Replaced
from srdata._sources.source import Source

Result = TypeVar("Result")

_STORE = re.compile(r"(.*?\.(zarr|h5|hdf5))(?:/(.*))?", re.IGNORECASE | re.DOTALL)


def is_array_store(place: str) -> bool:
    found = _STORE.fullmatch(place.replace(os.sep, "/"))
    return found is not None and (is_url(place) or Path(found[1]).exists())


class Arrays(Source):
    """An array of (H, W) or (H, W, C) is one item, and one of four axes is many. A group gives all its arrays."""

    def __init__(self, place: str, reading: Reading, access: Access) -> None:
        super().__init__(place)
        store, kind, inner = _STORE.fullmatch(place.replace(os.sep, "/")).groups()  # type: ignore[union-attr]
        self._store = related(place, store) if is_url(store) else str(Path(store).absolute())
        self._is_zarr, self._reading, self._options = kind.lower() == "zarr", reading, access.storage_options
        self._opened: tuple[int, Any, dict[str, Any]] = 0, None, {}
        self._inner = (inner or "").strip("/")
        self._disk = Disk(access)
        self._shapes: dict[str, tuple[object, ...]] = {}
        self._paths = self._guarded(
            lambda: sorted(_arrays_in(self._array(self._inner), self._inner)),
            "cannot be opened ({}). Check the path, and the array's name.",
        )
        if not self._paths:
            raise ValueError(f"{self._label} holds no array of two to four axes. Name one after the file's name.")
        arrays = self._guarded(lambda: list(map(self._array, self._paths)), "cannot be opened ({}). Check the path.")
        self._files = {path: self._file_of(path) for path in self._paths}
        counts = [self._stack_length(array.shape) or 1 for array in arrays]
        self._starts = np.cumsum([0, *counts])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": (0, None, {})}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        if not is_url(self._store):
            yield Path(self._store)

    def _name(self, index: int) -> str:
        path, _, lead = self._item(index)
        return "/".join(filter(None, [path[len(self._inner) :].strip("/"), *(f"{n:08}" for n in lead)])) or "array"

    def _facts(self, index: int, page: int = 0) -> tuple[Facts]:
        return (self._pictures(index)[0].facts,)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture]:
        (path, array, lead), name, mode = self._item(index), f"{self._name(index)} in {self._label}", self._reading.mode
        shape = tuple(array.shape[len(lead) :])
        is_planar = len(shape) == 3 and (is_channels_first(shape) or self._reading.pages == "channels")
        if len(shape) == 3 and not is_planar and shape[2] > 4 and mode and not self._reading.pages:
            raise ImageError(f"{name} has shape {shape}. {PAGES_REMEDY} For bands that come last, give mode=None.")
        check_shape(shape := (*shape[1:], shape[0]) if is_planar else shape, name)
        bands = Bands(channels_of(shape), False) if channels_of(shape) not in (1, 3) else None  # nothing says alpha
        facts = facts_in_mode(Header(shape, image_dtype(array.dtype, name)), bands, mode, name)

        def read(rows: slice, columns: slice) -> np.ndarray:
            where = (*lead, slice(None), rows, columns) if is_planar else (*lead, rows, columns)
            window = self._guarded(lambda: array[where], "cannot be read ({}). Check the connection, or copy it again.")
            self._check_unchanged(path)
            window = np.moveaxis(window, 0, -1) if is_planar else window
            return to_mode(window.astype(facts.header.dtype, copy=False), mode, bands)[0]

        return (Picture(Windowed(*facts.header, read), facts),)  # type: ignore[arg-type]

    def _stack_length(self, shape: tuple[int, ...]) -> int:
        if len(shape) == 4 or (len(shape) == 3 and self._reading.pages in ("items", "first")):
            return 1 if self._reading.pages == "first" else shape[0]
        return 0

    def _item(self, index: int) -> tuple[str, Any, tuple[int, ...]]:
        place = int(self._starts.searchsorted(index, "right")) - 1
        self._check_unchanged(self._paths[place])
        array = self._guarded(lambda: self._array(self._paths[place]), "cannot be opened again ({}). Check the path.")
        return (
            self._paths[place],
            array,
            (index - int(self._starts[place]),) if self._stack_length(array.shape) else (),
        )

    def _array(self, path: str) -> Any:
        if self._opened[0] != os.getpid():  # HDF5's handles do not survive a fork
            self._opened = os.getpid(), self._open(), {}
        _, root, arrays = self._opened
        if path not in arrays:
            node = root[path] if path else root
            layout = getattr(node, "shape", None), getattr(node, "dtype", None)
            if self._shapes.setdefault(path, layout) != layout:
                raise Replaced.named(self._label)
            arrays[path] = node
        return arrays[path]

    def _file_of(self, path: str) -> File | None:
        """The local file that says where an array's values lie."""
        names = (
            [f"{self._store}/{path}/{name}" for name in ("zarr.json", ".zarray")] if self._is_zarr else [self._store]
        )
        return next(filter(None, map(self._disk.file, names)), None)

    def _check_unchanged(self, path: str) -> None:
        if file := self._files[path]:
            self._disk.check(file, Path(file.path).stat())

    def _guarded(self, action: Callable[[], Result], problem: str) -> Result:
        """The libraries raise errors of many kinds, which may show a key."""
        try:
            return action()
        except (ImageError, ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:
            reason = Url.parse(self._store).quote(error, self._options)
            kind = Unreachable if is_url(self._store) and hasattr(self, "_starts") else ImageError
        raise kind(f"{self._label} {problem.format(reason)}")

    def _open(self) -> Any:
        if not self._is_zarr:
            if is_url(self._store):
                raise ValueError("HDF5 is read only from a local file")
            return require("h5py", extra="hdf5", purpose=f"Reading {self._label}").File(self._store, "r", locking=False)
        zarr = require("zarr", extra="zarr", purpose=f"Reading {self._label}")
        if not is_url(self._store):
            return zarr.open(self._store, mode="r")
        url = Url.parse(self._store)
        address, options = url.connection(self._options)
        if url.is_web and url.credentials.query:
            options["params"] = parse_qsl(url.credentials.query[1:], keep_blank_values=True)
        return zarr.open(address, mode="r", **({"storage_options": options} if options else {}))


def _arrays_in(node: Any, path: str, depth: int = 0) -> Iterator[str]:
    if hasattr(node, "shape"):
        yield from [path] if 2 <= len(node.shape or ()) <= 4 and node.shape[0] else []
    elif depth < 8 and hasattr(node, "keys"):  # HDF5's groups may hold themselves
        for key in node.keys():  # noqa: SIM118 (a zarr group is no dict)
            yield from _arrays_in(node[key], f"{path}/{key}".lstrip("/"), depth + 1)
