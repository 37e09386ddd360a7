"""zarr and HDF5 files: opening them in any process, finding their images, and knowing that they are whole."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from srdata._base.errors import ImageError, Unreachable, require
from srdata._base.urls import Url, is_url
from srdata._sources.containers.remote import Remote
from srdata._sources.containers.storage import Access, Disk, File, Replaced

Result = TypeVar("Result")

_OME_AXES = "tczyx"  # in the versions of OME-Zarr that do not name them
_CUT_OFF = 0.9  # the share of a chunk's edge that shows a picture to go on beyond it


class ArrayStore:
    def __init__(self, place: str, is_zarr: bool, label: str, access: Access) -> None:
        self.label = label
        self._is_zarr = is_zarr
        self._place = place if is_url(place) else str(Path(place).absolute())
        if is_url(place) and not is_zarr:
            raise ValueError(f"{label} is HDF5, which is read only from a local file. Copy it first.")
        self._storage = Remote(Url.parse(place), access) if is_url(place) else Disk(access)
        self._opened: tuple[int, Any, dict[str, Any]] = 0, None, {}
        self._first_seen: dict[str, tuple[object, File | None]] = {}  # each array's layout, and the file that has it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": (0, None, {})}

    def local_paths(self) -> Iterator[Path]:
        if not self._storage.is_remote:
            yield Path(self._place)

    def has(self, path: str) -> bool:
        return self._guarded(lambda: not hasattr(self._root(), "shape") and path in self._root(), "cannot be opened")

    def images_in(self, path: str) -> dict[str, str | None]:
        """The arrays at or under a path that may hold images, each with its axes if metadata names them."""

        def find() -> dict[str, str | None]:
            return dict(_images_in(self._root()[path] if path else self._root(), path, set()))

        return self._guarded(find, "cannot be opened", "Check the path, and the array's name.")

    def array(self, path: str) -> Any:
        self._check_unchanged(path)
        return self._guarded(lambda: self._array(path), "cannot be opened")

    def read(self, path: str, where: tuple[int | slice, ...], axes: str) -> np.ndarray:
        array = self.array(path)

        def read() -> np.ndarray:
            window = np.asarray(array[where])
            if self._is_zarr and (window == array.fill_value).any():
                self._check_chunks(path, array, where, axes)
            return window

        window = self._guarded(read, "cannot be read", "Copy it again.")
        self._check_unchanged(path)
        return window

    def _check_chunks(self, path: str, array: Any, where: tuple[int | slice, ...], axes: str) -> None:
        """zarr need not store a blank chunk. One is lost, though, if the picture breaks off exactly at its edge."""
        sizes = getattr(array, "shards", None) or array.chunks
        spans = [
            range(size)[part] if isinstance(part, slice) else range(part, part + 1)
            for part, size in zip(where, array.shape, strict=True)
        ]
        chunks = [range(span[0] // size, span[-1] // size + 1) for span, size in zip(spans, sizes, strict=True)]
        for chunk in itertools.product(*chunks):
            key = array.metadata.encode_chunk_key(chunk) if hasattr(array, "metadata") else array._chunk_key(chunk)
            key = key if not hasattr(array, "metadata") else f"{path}/{key}".lstrip("/")
            if self._storage.file(f"{self._place}/{key}") is None and _breaks_off(array, chunk, sizes, where, axes):
                raise ImageError(
                    f"{self.label} lacks the chunk {key}, at whose edge its picture breaks off. Copy it again. If that "
                    "part is meant to be blank, open the array with zarr, and give it in a list."
                )

    def _root(self) -> Any:
        if self._opened[0] != os.getpid():  # HDF5's handles do not survive a fork
            self._opened = os.getpid(), self._open_zarr() if self._is_zarr else self._open_hdf5(), {}
        return self._opened[1]

    def _array(self, path: str) -> Any:
        root = self._root()
        arrays = self._opened[2]
        if path not in arrays:
            node = root[path] if path else root
            layout = node.shape, node.dtype
            if self._first_seen.setdefault(path, (layout, self._file_of(path)))[0] != layout:
                raise Replaced.named(self.label)
            arrays[path] = node
        return arrays[path]

    def _file_of(self, path: str) -> File | None:
        """The local file that says where an array's values lie."""
        names = (
            [f"{self._place}/{path}/{name}" for name in ("zarr.json", ".zarray")] if self._is_zarr else [self._place]
        )
        return None if self._storage.is_remote else next(filter(None, map(self._storage.file, names)), None)

    def _check_unchanged(self, path: str) -> None:
        if path in self._first_seen and (file := self._first_seen[path][1]):
            self._storage.check(file, Path(file.path).stat())

    def _guarded(self, action: Callable[[], Result], problem: str, remedy: str = "Check the path.") -> Result:
        """The libraries raise errors of many kinds."""
        try:
            return action()
        except (ImageError, ModuleNotFoundError, MemoryError, Unreachable):
            raise
        except Exception as error:
            reason = Url.parse(self._place).quote(error, None)
        raise ImageError(f"{self.label} {problem} ({reason}). {remedy}")

    def _open_hdf5(self) -> Any:
        """All handles of one process must lock alike, and some file systems have no locks."""
        h5py = require("h5py", extra="hdf5", purpose=f"Reading {self.label}")
        try:
            return h5py.File(self._place, "r")
        except OSError:
            return h5py.File(self._place, "r", locking=False)

    def _open_zarr(self) -> Any:
        zarr = require("zarr", extra="zarr", purpose=f"Reading {self.label}")
        if not isinstance(self._storage, Remote):
            return zarr.open(self._place, mode="r")
        from srdata._sources.remote_zarr import store_at

        return zarr.open(store_at(self._storage, str(self._place)), mode="r")


def _images_in(node: Any, path: str, seen: set[Any]) -> Iterator[tuple[str, str | None]]:
    if node is None or getattr(node, "id", path) in seen:  # HDF5's links may dangle, or lead in a circle
        return
    seen.add(getattr(node, "id", path))
    if hasattr(node, "shape"):
        if len(node.shape or ()) >= 2 and node.shape[0]:
            yield path, None
    elif pyramids := node.attrs.get("ome", node.attrs).get("multiscales"):
        # OME-Zarr lists the finest level first, and keeps labels in a group beside the levels.
        finest = pyramids[0]["datasets"][0]["path"]
        names = [axis if isinstance(axis, str) else axis["name"] for axis in pyramids[0].get("axes", _OME_AXES)]
        axes = "".join(name.lower() if name.lower() in tuple(_OME_AXES) else "n" for name in names[:-2]) + "yx"
        yield f"{path}/{finest}".lstrip("/"), axes[-len(node[finest].shape) :]
    elif hasattr(node, "keys"):
        for key in node.keys():  # noqa: SIM118 (a zarr group is no dict)
            yield from _images_in(node.get(key), f"{path}/{key}".lstrip("/"), seen)


def _breaks_off(array: Any, chunk: tuple[int, ...], sizes: Any, where: tuple[int | slice, ...], axes: str) -> bool:
    """Whether a line of pixels beside a chunk is nearly nowhere blank."""
    inside = [
        slice(number * size, (number + 1) * size) if isinstance(part, slice) else part
        for number, size, part in zip(chunk, sizes, where, strict=True)
    ]
    for axis in map(axes.index, "yx"):
        for beside in (chunk[axis] * sizes[axis] - 1, (chunk[axis] + 1) * sizes[axis]):
            if 0 <= beside < array.shape[axis]:
                line = np.asarray(array[(*inside[:axis], beside, *inside[axis + 1 :])])
                if np.mean(line != array.fill_value) >= _CUT_OFF:
                    return True
    return False
