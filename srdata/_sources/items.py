"""Any Python sequence as a source."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.arrays import channels_first_notice, looks_channels_first
from srdata._base.entries import is_integer, parse_element
from srdata._base.frames import Frames, frames_of, is_clip
from srdata._base.windowed import as_windowed, is_chunked
from srdata._images.decoding import Facts, Header, Picture, Reading, decode, facts_in_mode, inspect, picture_in_mode
from srdata._images.labels import as_labels
from srdata._sources.source import META, Source

SEQUENCE = "The sequence"  # what messages call it
_PATHS = (str, os.PathLike)
_IMAGES = ("hr", "image", "lr")


class Items(Source):
    """A sequence of images, of (hr, lr) or (image, label) tuples, or of dicts with `image` or `hr`, and perhaps `lr`.

    An image is an array, a PIL image, a path or a file's bytes. Files get a mode, and so do PIL images in dicts.
    An array may be a clip. `companions` gives, for each mask and guide, its kind and its key.
    """

    def __init__(self, items: Any, reading: Reading, companions: Mapping[str, tuple[str, str]] | None = None) -> None:
        super().__init__(SEQUENCE)
        has_length = hasattr(items, "__len__") or is_chunked(items)
        if isinstance(items, (Mapping, bytes)) or not (has_length and hasattr(items, "__getitem__")):
            raise TypeError(
                f"source is of type {type(items).__name__}. Give a path, or a sequence such as a list of images."
            )
        shape = tuple(getattr(items, "shape", ())) if hasattr(items, "dtype") else ()
        if len(shape) in (2, 3) and (len(shape) == 2 or shape[2] <= 4) and np.dtype(items.dtype).kind in "uif":
            raise TypeError(f"source has shape {shape}, so it is one image. Put it in a list: [image].")
        self._items, self._reading, self._length = items, reading, shape[0] if shape else len(items)
        if self._length == 0:
            raise ValueError("source is an empty sequence. Give at least one image.")
        self._last: tuple[int, Any] = -1, None  # a row may be decoded each time that it is asked for
        self._keys = {name: key for name, (_, key) in (companions or {}).items()}
        self._columns = {name: kind for name, (kind, _) in (companions or {}).items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": (-1, None)}

    def __len__(self) -> int:
        return self._length

    def _learn_columns(self) -> None:
        if isinstance(row := self._item(0), Mapping):
            others = (key for key in row if key not in (*_IMAGES, *self._keys.values()) and isinstance(key, str))
            self._columns = dict.fromkeys(others, META) | self._columns

    def _name(self, index: int) -> str:
        # Other sequences may have to decode an item to give it.
        hr = self._parts(index)[0] if isinstance(self._items, (list, tuple)) else None
        return os.fspath(hr) if isinstance(hr, _PATHS) else f"item {index}"

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        for index in indices.tolist() if isinstance(self._items, (list, tuple)) else ():
            row = self._item(index)
            arrays = [row.get(key) for key in self._keys.values()] if isinstance(row, Mapping) else []
            yield from (Path(part).absolute() for part in (*self._parts(index), *arrays) if isinstance(part, _PATHS))

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return tuple(self._facts_of(part, index) for part in self._parts(index))

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        return tuple(self._picture_of(part, index) for part in self._parts(index))

    def _value(self, index: int, column: str) -> Any:
        row = self._item(index)
        value = row.get(self._keys.get(column, column)) if isinstance(row, Mapping) else None
        if value is None or self._columns[column] == META:
            return value
        return as_labels(_file_in(value), f"{column} of item {index}", self._columns[column])

    def _facts_of(self, part: Any, index: int) -> Facts:
        if not isinstance(part, _PATHS):
            # This also loads a lazily opened PIL image, whose file position forked workers would otherwise share.
            return self._picture_of(part, index).facts
        with Path(part).open("rb") as file:
            status = os.fstat(file.fileno())
            return inspect(file, os.fspath(part), self._reading)._replace(
                identity=(status.st_dev, status.st_ino or os.fspath(part))
            )

    def _picture_of(self, part: Any, index: int) -> Picture:
        name = os.fspath(part) if isinstance(part, _PATHS) else f"item {index}"
        if isinstance(part, (bytes, *_PATHS)):
            with io.BytesIO(part) if isinstance(part, bytes) else Path(part).open("rb") as file:
                return decode(file, name, self._reading)
        pixels: Any = Frames(frames_of(part, name)) if is_clip(part) and len(part) else as_windowed(part, name)
        header, mode = Header(pixels.shape, pixels.dtype), self._reading.mode
        if hasattr(part, "getbands") and isinstance(self._item(index), Mapping):
            return picture_in_mode(pixels, None, mode, facts_in_mode(header, None, mode, name))
        notices = (channels_first_notice(pixels.shape),) if looks_channels_first(pixels.shape) else ()
        return Picture(pixels, Facts(header, notices=notices))

    def _item(self, index: int) -> Any:
        last, item = self._last
        if last != index:
            item = _as_row(self._items[index], index)
            self._last = (index, item) if isinstance(item, Mapping) else (-1, None)
        return item

    def _parts(self, index: int) -> tuple[Any, ...]:
        hr, lr, *_ = parse_element(self._item(index), f"item {index}")
        return tuple(_file_in(part) for part in (hr, lr) if part is not None)


def _as_row(item: Any, index: int) -> Any:
    """`(image, label)` as a dict."""
    if not isinstance(item, (tuple, list)):
        return item
    hr, lr, _, _, others = parse_element(item, f"item {index}")
    if "label" in others and is_integer(others["label"]):
        others["label"] = int(others["label"])  # which may have been a tensor
    return {"hr": hr, "lr": lr, **others} if others else item


def _file_in(value: Any) -> Any:
    """Hugging Face gives an image that it has not decoded as a dict."""
    return value.get("bytes") or value.get("path") if isinstance(value, Mapping) else value
