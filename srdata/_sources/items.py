"""Any Python sequence as a reader."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.arrays import looks_channels_first
from srdata._base.entries import is_integer, parse_element
from srdata._base.errors import ImageError, suggestion
from srdata._base.frames import as_clip, is_clip
from srdata._base.nodata import is_masked
from srdata._base.windowed import as_windowed, is_chunked
from srdata._images.axes import MOST_AXES, volume_axes
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, decode, facts_in_mode, inspect, picture_in_mode
from srdata._images.formats import SIGNATURE_BYTES, recognise
from srdata._images.labels import as_labels, decode_labels
from srdata._images.modes import usual_bands, worth_noting
from srdata._sources.arrays import windowed_item
from srdata._sources.containers.folder import Folder
from srdata._sources.folders import MEDIA_SUFFIXES, suffix_of
from srdata._sources.large_files import LargeFiles
from srdata._sources.reader import META, Reader
from srdata._sources.roles import choose_roles, role_of

SEQUENCE = "The sequence"  # what messages call it
_PATHS = (str, os.PathLike)
_IMAGES = ("hr", "image", "lr")


class Items(Reader):
    """A sequence of images, of (hr, lr) or (image, label) tuples, or of dicts with `image` or `hr`, and perhaps `lr`.

    An image is an array, a PIL image, a path or a file's bytes. All but arrays get a mode. An array may be a clip.
    `companions` gives, for each mask and guide, its kind and its key. `lr` is the key of LR.
    """

    def __init__(
        self, items: Any, reading: ReadOptions, companions: Mapping[str, tuple[str, str]], lr: str | None = None
    ) -> None:
        super().__init__(SEQUENCE, reading)
        has_length = hasattr(items, "__len__") or is_chunked(items)
        if isinstance(items, (Mapping, bytes)) or not (has_length and hasattr(items, "__getitem__")):
            raise TypeError(
                f"source is of type {type(items).__name__}. Give a path, or a sequence such as a list of images."
            )
        shape = tuple(getattr(items, "shape", ())) if hasattr(items, "dtype") else ()
        if reading.pages == "volume" and len(shape) >= 3:
            items = [items]
            shape = ()
        if len(shape) in (2, 3) and (len(shape) == 2 or shape[2] <= 4) and np.dtype(items.dtype).kind in "uif":
            raise TypeError(f"source has shape {shape}, so it is one image. Put it in a list: [image].")
        self._items = items
        self._length = shape[0] if shape else len(items)
        self.runs_users_code = not isinstance(items, (list, tuple, np.ndarray))
        if self._length == 0:
            raise ValueError("source is an empty sequence. Give at least one image.")
        self._last: tuple[int, Any] = -1, None  # a row may be decoded each time that it is asked for
        self._keys = {name: key for name, (_, key) in companions.items()}
        self._kinds = {name: kind for name, (kind, _) in companions.items()}
        self._columns: dict[str, str] | None = None
        self._lr = lr
        self._large = LargeFiles()
        if lr is not None and not isinstance(row := items[0], Mapping):
            raise TypeError(f"lr is {lr!r}, but the items are no dicts, which it could name a column of. Leave it out.")
        if lr is not None and lr not in row:
            raise ValueError(f"lr is {lr!r}, which is no column of the rows. {suggestion(lr, list(map(str, row)))}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": (-1, None)}

    def __len__(self) -> int:
        return self._length

    def columns(self) -> dict[str, str]:
        if self._columns is None:  # it costs an item, so it waits until it is asked for
            keys = row if isinstance(row := self._item(0), Mapping) else ()
            others = (key for key in keys if key not in (*_IMAGES, *self._keys.values()) and isinstance(key, str))
            self._columns = dict.fromkeys(others, META) | self._kinds
        return self._columns

    def is_stored(self, row: int) -> bool:
        return any(self.paths(np.array([row])))

    def may_hold_pages(self) -> np.ndarray:
        return np.full(len(self), self.reading.splits_files)

    def name(self, row: int) -> str:
        # Other sequences may have to decode an item to give it.
        hr = self._parts(row)[0] if isinstance(self._items, (list, tuple)) else None
        return os.fspath(hr) if isinstance(hr, _PATHS) else f"item {row}"

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        for row in rows.tolist() if isinstance(self._items, (list, tuple)) else ():
            item = self._item(row)
            arrays = [item.get(key) for key in self._keys.values()] if isinstance(item, Mapping) else []
            yield from (Path(part).absolute() for part in (*self._parts(row), *arrays) if isinstance(part, _PATHS))

    def facts(self, row: int, page: int) -> tuple[Facts, ...]:
        return tuple(self._facts_of(part, row, page) for part in self._parts(row))

    def pictures(self, row: int, page: int) -> tuple[Picture, ...]:
        return tuple(self._picture_of(part, row, page) for part in self._parts(row))

    def value(self, row: int, column: str) -> Any:
        item = self._item(row)
        value = item.get(self._keys.get(column, column)) if isinstance(item, Mapping) else None
        if value is None or column not in self._kinds:
            return value
        value = _file_in(value)
        name = f"{column} of item {row}"
        reading = ReadOptions(pages="volume" if self.reading.pages == "volume" else None, labels=self._kinds[column])
        if isinstance(value, _PATHS):
            return self._picture_in_file(value, reading, -1).pixels
        if reading.pages and isinstance(value, bytes):
            return decode_labels(io.BytesIO(value), name, reading).pixels
        return _volume(value, 0, name, reading).pixels if reading.pages else as_labels(value, name, self._kinds[column])

    def _facts_of(self, part: object, index: int, page: int) -> Facts:
        if not isinstance(part, _PATHS):
            # This also loads a lazily opened PIL image, whose file position forked workers would otherwise share.
            return self._picture_of(part, index, page).facts
        with Path(part).open("rb") as file:
            status = os.fstat(file.fileno())
            facts = inspect(file, os.fspath(part), self.reading, page, can_reopen=True)
        return facts._replace(identity=(status.st_dev, status.st_ino or os.fspath(part)))

    def _picture_in_file(self, path: str | os.PathLike[str], reading: ReadOptions, page: int) -> Picture:
        return self._large.in_container(Folder(Path()), os.fspath(path), reading, page, lambda: Path(path).open("rb"))

    def _picture_of(self, part: Any, index: int, page: int) -> Picture:
        name = f"item {index}"
        if isinstance(part, _PATHS):
            return self._picture_in_file(part, self.reading, page)
        if isinstance(part, bytes):
            return decode(io.BytesIO(part), name, self.reading, page)
        if self.reading.pages == "volume" and not hasattr(part, "getbands"):
            return _volume(part, page, name, self.reading)
        pixels = as_clip(part, name) if is_clip(part) else as_windowed(part, name)
        header = Header(pixels.shape, pixels.dtype)
        mode = self.reading.mode
        if hasattr(part, "getbands"):
            bands = worth_noting(usual_bands(pixels.shape), pixels.shape)
            return picture_in_mode(pixels, bands, mode, facts_in_mode(header, bands, mode, name))
        if looks_channels_first(pixels.shape) and self.reading.pages != "none":
            raise ImageError(
                f"{name} has shape {pixels.shape}, which looks channels-first, or like a stack. Give its slices, or "
                'np.moveaxis(array, 0, -1) for bands. Open the source with pages="volume" if it is a volume, or with '
                'pages="none" if it is (H, W, C).'
            )
        return Picture(pixels, Facts(header))

    def _item(self, index: int) -> Any:
        last, item = self._last
        if last != index:
            item = _as_row(self._items[index], index)
            item = self._with_roles(item) if isinstance(item, Mapping) else item
            self._last = (index, item) if isinstance(item, Mapping) else (-1, None)
        return item

    def _with_roles(self, item: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """With the columns of HR and LR called `hr` and `lr`."""
        taken = self._keys.values()
        titles = [key for key, value in item.items() if isinstance(key, str) and key not in taken and _is_image(value)]
        if self._lr is None and {"hr", "image"} & set(item):
            titles = [title for title in titles if title == "image" or role_of(title)]
        if not titles or (self._lr is None and "hr" in titles):
            return item
        hr, lr = choose_roles(titles, "the sequence", lr=self._lr)
        others = {key: value for key, value in item.items() if key not in (hr, lr, "hr", "lr")}
        return others | {"hr": item[hr], "lr": None if lr is None else item[lr]}

    def _parts(self, index: int) -> tuple[Any, ...]:
        hr, lr, *_ = parse_element(self._item(index), f"item {index}")
        return tuple(_file_in(part) for part in (hr, lr) if part is not None)


def _volume(array: Any, item: int, name: str, reading: ReadOptions) -> Picture:
    """An array of (T, C, Z, Y, X) has a volume for each time."""
    array = array if is_chunked(array) or is_masked(array) else np.asarray(array)
    if not 2 <= len(array.shape) <= MOST_AXES:
        raise ImageError(f"{name} has shape {array.shape}. Give a volume as (Z, H, W) or (Z, H, W, C).")
    axes = volume_axes(tuple(array.shape))
    pixels: Any = windowed_item(array, axes, item, name, reading, lambda where: np.asarray(array[where]))
    dtype = pixels.dtype
    if isinstance(array, np.ndarray) and (array.dtype == pixels.dtype or is_masked(array)):
        pixels = axes.arranged(array[axes.where(item)]).reshape(pixels.shape)
        pixels = pixels.astype(dtype, copy=False)
    return Picture(pixels, Facts(Header(pixels.shape, pixels.dtype), pages=axes.item_count))


def _as_row(item: object, index: int) -> Any:
    """`(image, label)` as a dict."""
    if not isinstance(item, (tuple, list)):
        return item
    hr, lr, _, _, others = parse_element(item, f"item {index}")
    if "label" in others and is_integer(others["label"]):
        others["label"] = int(others["label"])  # which may have been a tensor
    return {"hr": hr, "lr": lr, **others} if others else item


def _is_image(value: object) -> bool:
    value = _file_in(value)
    if isinstance(value, _PATHS):
        return suffix_of(os.fspath(value)) in MEDIA_SUFFIXES
    if isinstance(value, bytes):
        return recognise(value[:SIGNATURE_BYTES]) is not None
    return hasattr(value, "getbands") or len(getattr(value, "shape", ())) >= 2


def _file_in(value: object) -> Any:
    """Hugging Face gives an image that it has not decoded as a dict."""
    return value.get("bytes") or value.get("path") if isinstance(value, Mapping) else value
