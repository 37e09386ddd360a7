"""Any Python sequence as a source."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from srdata._base.arrays import as_image
from srdata._io.images import Header, read_header, read_image
from srdata._io.source import Headers, Item, Source

_PATHS = (str, os.PathLike)


class Items(Source):
    """A sequence of arrays, PIL images or paths, or of (hr, lr) pairs of those. Only files are read in `mode`."""

    _label = "The sequence"

    def __init__(self, items: Any, mode: str | None) -> None:
        if isinstance(items, (Mapping, bytes)) or not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise TypeError(
                f"source is of type {type(items).__name__}. Give a path, or a sequence such as a list of images."
            )
        shape = tuple(getattr(items, "shape", ())) if hasattr(items, "dtype") else ()
        if len(shape) in (2, 3) and (len(shape) == 2 or shape[2] <= 4) and np.dtype(items.dtype).kind in "uf":
            raise TypeError(f"source has shape {shape}, so it is one image. Put it in a list: [image].")
        if len(items) == 0:
            raise ValueError("source is an empty sequence. Give at least one image.")
        self._items = items
        self._mode = mode

    def __len__(self) -> int:
        return len(self._items)

    def _item(self, index: int) -> Item:
        images = [self._image(part, index) for part in self._parts(index)]
        return images[0] if len(images) == 1 else (images[0], images[1])

    def _name(self, index: int) -> str:
        # Other sequences may have to decode an item to give it.
        hr = self._parts(index)[0] if isinstance(self._items, (list, tuple)) else None
        return os.fspath(hr) if isinstance(hr, _PATHS) else f"item {index}"

    def _headers(self, index: int) -> Headers:
        hr, *lr = (self._header(part, index) for part in self._parts(index))
        return hr, lr[0] if lr else None

    def _parts(self, index: int) -> tuple[Any, ...]:
        item = self._items[index]
        if not isinstance(item, (tuple, list)):
            return (item,)
        if len(item) != 2:
            raise ValueError(f"item {index} has {len(item)} parts. Give one image, or an (hr, lr) pair.")
        return tuple(item)

    def _image(self, part: Any, index: int) -> np.ndarray:
        return read_image(part, mode=self._mode) if isinstance(part, _PATHS) else as_image(part, f"item {index}")

    def _header(self, part: Any, index: int) -> Header:
        if isinstance(part, _PATHS):
            return read_header(part, mode=self._mode)
        # This also loads a lazily opened PIL image, whose file position forked workers would otherwise share.
        image = self._image(part, index)
        return Header(image.shape, image.dtype)
