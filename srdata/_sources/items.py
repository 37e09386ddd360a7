"""Any Python sequence as a source."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.arrays import as_image, channels_first_notice, looks_channels_first
from srdata._images.decoding import Facts, Header, Picture, Reading
from srdata._sources.files import file_facts, file_picture
from srdata._sources.source import Source

_PATHS = (str, os.PathLike)


class Items(Source):
    """A sequence of arrays, PIL images or paths, or of (hr, lr) pairs of those. Only files get a mode."""

    def __init__(self, items: Any, reading: Reading) -> None:
        super().__init__("The sequence")
        if isinstance(items, (Mapping, bytes)) or not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise TypeError(
                f"source is of type {type(items).__name__}. Give a path, or a sequence such as a list of images."
            )
        shape = tuple(getattr(items, "shape", ())) if hasattr(items, "dtype") else ()
        if len(shape) in (2, 3) and (len(shape) == 2 or shape[2] <= 4) and np.dtype(items.dtype).kind in "uif":
            raise TypeError(f"source has shape {shape}, so it is one image. Put it in a list: [image].")
        if len(items) == 0:
            raise ValueError("source is an empty sequence. Give at least one image.")
        self._items = items
        self._reading = reading

    def __len__(self) -> int:
        return len(self._items)

    def _name(self, index: int) -> str:
        # Other sequences may have to decode an item to give it.
        hr = self._parts(index)[0] if isinstance(self._items, (list, tuple)) else None
        return os.fspath(hr) if isinstance(hr, _PATHS) else f"item {index}"

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        # This also loads a lazily opened PIL image, whose file position forked workers would otherwise share.
        return tuple(
            file_facts(Path(part), self._reading) if isinstance(part, _PATHS) else _in_memory(part, index).facts
            for part in self._parts(index)
        )

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return tuple(
            file_picture(Path(part), self._reading) if isinstance(part, _PATHS) else _in_memory(part, index)
            for part in self._parts(index)
        )

    def _parts(self, index: int) -> tuple[Any, ...]:
        item = self._items[index]
        if not isinstance(item, (tuple, list)):
            return (item,)
        if len(item) != 2:
            raise ValueError(f"item {index} has {len(item)} parts. Give one image, or an (hr, lr) pair.")
        return tuple(item)


def _in_memory(image: Any, index: int) -> Picture:
    pixels = as_image(image, f"item {index}")
    notices = (channels_first_notice(pixels.shape),) if looks_channels_first(pixels.shape) else ()
    return Picture(pixels, Facts(Header(pixels.shape, pixels.dtype), notices=notices))
