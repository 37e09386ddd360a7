"""Packs: raw pixels in one file, read through a memory map. docs/formats.md gives the layout."""

import contextlib
import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from srdata._base.arrays import as_image
from srdata._base.errors import ImageError
from srdata._base.files import FileMark, atomic_path
from srdata._base.limits import MAX_CHANNELS, MAX_SIDE, check_pixels
from srdata._base.rng import text_key
from srdata._images.decoding import Facts, Header, Picture, Reading, facts_in_mode, picture_in_mode
from srdata._images.formats.stored import Bands
from srdata._sources.names import ENDS, Names, encode_name
from srdata._sources.pack_columns import CELL, ColumnTable, table_head
from srdata._sources.reader import META, FactsTable, Reader

MAGIC = b"\x89SRDPACK"
VERSION = 2
ALIGNMENT = 64  # a cache line, and the widest vector

_PREAMBLE = struct.Struct("<8sIIQQQQ12xI")
# Where an image is; its height, width and channels (0 for a 2-D array); its place in _DTYPES; and its Bands, with 0
# colours where nothing is known of them.
_RECORD = struct.Struct("<QIIIB?H")
_RECORDS = np.dtype([("offset", "<u8"), ("layout", "<u4", 4)])
_DTYPES = tuple(np.dtype(name) for name in ("u1", "<u2", "<f4", "<f8", "<i2"))


class _Preamble(NamedTuple):
    magic: bytes
    version: int
    images_per_item: int
    items: int
    index_offset: int
    file_size: int
    table_offset: int  # of the columns, just before the index; 0 if there are none
    checksum: int  # of the fields above, of that table and of the index

    def checksum_with(self, *index: bytes | bytearray | memoryview) -> int:
        checksum = zlib.crc32(_PREAMBLE.pack(*self)[:-4])
        for part in index:
            checksum = zlib.crc32(part, checksum)
        return checksum


class PackWriter:
    """Appends items to a pack. Only the index stays in memory: about 32 bytes and the name for each image."""

    def __init__(self, file: BinaryIO, columns: dict[str, str]) -> None:
        self._file, self._columns, self._cells = file, columns, bytearray()
        self._images_per_item = 0
        self._records, self._name_ends, self._names = bytearray(), bytearray(), bytearray()
        file.write(bytes(_PREAMBLE.size))

    def add(
        self, name: str, item: Any, bands: Sequence[Bands | None] = (None, None), values: dict[str, Any] | None = None
    ) -> list[int]:
        """Append an image, or an (hr, lr) tuple, with what is known of the channels of each.

        In `values`, masks and guides are the bytes of .npy files. Returns the offsets of images, then columns.
        """
        images = [as_image(image, name) for image in (item if isinstance(item, tuple) else (item,))]
        if len(images) not in ((self._images_per_item,) if self._images_per_item else (1, 2)):
            raise ValueError(f"{name} has {len(images)} image(s). A pack holds only single images, or only pairs.")
        self._images_per_item = len(images)
        offsets = []
        for image, known in zip(images, bands, strict=False):
            dtype, (colours, alpha) = image.dtype.newbyteorder("<"), known or (0, False)
            layout = *(*image.shape, 0)[:3], _DTYPES.index(dtype), alpha, colours
            self._records += _RECORD.pack(self._file.tell(), *layout)
            offsets.append(self._write(np.ascontiguousarray(image, dtype).data))
        for column, kind in self._columns.items():
            value = (values or {}).get(column)
            data = b"" if value is None else json.dumps(value).encode() if kind == META else value
            offsets.append(self._write(memoryview(data)))
            self._cells += CELL.pack(offsets[-1], len(data))
        self._names += encode_name(name)
        self._name_ends += len(self._names).to_bytes(ENDS.itemsize, "little")
        return offsets

    def _write(self, data: memoryview) -> int:
        offset = self._file.tell()
        self._file.writelines([data, bytes(-data.nbytes % ALIGNMENT)])
        return offset

    def _finish(self) -> None:
        if not self._records:
            raise ValueError("The pack would be empty. Give at least one image.")
        table = table_head(self._columns) + self._cells if self._columns else b""
        index, start = (table, self._records, self._name_ends, self._names), self._file.tell()
        self._file.writelines(index)
        items = len(self._name_ends) // ENDS.itemsize
        places = start + len(table), self._file.tell(), start if table else 0
        preamble = _Preamble(MAGIC, VERSION, self._images_per_item, items, *places, 0)
        self._file.seek(0)
        self._file.write(_PREAMBLE.pack(*preamble._replace(checksum=preamble.checksum_with(*index))))
        self._file.flush()
        os.fsync(self._file.fileno())  # else a power cut could leave a whole index over missing pixels


@contextlib.contextmanager
def write_pack(path: str | os.PathLike[str], columns: dict[str, str] | None = None) -> Iterator[PackWriter]:
    """Yield a writer. The pack appears under its name, whole, only if the block succeeds."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        writer = PackWriter(file, columns or {})
        yield writer
        writer._finish()


def pack_size(items: Iterable[tuple[str, Iterable[Header | None]]]) -> int:
    """The exact size in bytes of a pack of items with these names and headers, and no columns."""
    size = _PREAMBLE.size
    for name, headers in items:
        size += ENDS.itemsize + len(encode_name(name))
        for shape, dtype in filter(None, headers):
            pixels = math.prod(shape) * dtype.itemsize
            size += pixels + -pixels % ALIGNMENT + _RECORD.size
    return size


def is_pack(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


class Pack(Reader):
    """Items are read-only views of the file, so only the pages under a window are read, and workers share them."""

    def __init__(self, path: Path, mode: str | None) -> None:
        super().__init__(path, Reading(mode))
        self._path = path.absolute()
        self._kinds: dict[str, str] = {}
        self._mark = FileMark.of(self._open())

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_map", "_records", "_names", "_cells")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._mark.check(self._open(), self.label)
        if self._preamble != state["_preamble"]:
            raise ImageError(f"{self.label} has been replaced since it was opened. Open it again.")

    def __len__(self) -> int:
        return self._preamble.items

    def _open(self) -> os.stat_result:
        with self._path.open("rb") as file:
            self._preamble = _read_preamble(file, self.label)
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._records, self._names = _read_index(memoryview(self._map), self._preamble, self.label)
            if start := self._preamble.table_offset:
                try:
                    self._cells = ColumnTable(memoryview(self._map), start, self._preamble.index_offset, len(self))
                except (ValueError, RecursionError):
                    raise _damaged(self.label, "its table of columns cannot be read") from None
                self._kinds = self._cells.kinds
            return os.fstat(file.fileno())

    def name(self, row: int) -> str:
        return self._names[row]

    def stamp(self, row: int) -> int:
        return text_key(repr((self._mark, self._preamble, row)))

    def columns(self) -> dict[str, str]:
        return self._kinds

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        yield self._path

    def facts(self, row: int, page: int) -> tuple[Facts, ...]:
        return tuple(
            self._in_mode(row, *self._record(number)[1:])._replace(identity=(self._mark, number))
            for number in self._numbers(row)
        )

    def pictures(self, row: int, page: int) -> tuple[Picture, ...]:
        return tuple(self._picture(row, *self._record(number)) for number in self._numbers(row))

    def headers(self, rows: np.ndarray) -> FactsTable:
        """The same as asking every item, but quick on millions."""
        layouts = np.ascontiguousarray(self._records["layout"].reshape(len(self), -1)[rows])
        _, firsts, which = np.unique(layouts.view(f"V{layouts[0].nbytes}"), return_index=True, return_inverse=True)
        table = super().headers(rows[firsts])
        if table.errors:  # each names its own item
            return super().headers(rows)
        numbers = rows * self._preamble.images_per_item + hash(self._mark) // 2
        return FactsTable(table.distinct, table.which[which.ravel()], {}, np.stack([numbers, 0 * numbers], 1))

    def value(self, row: int, column: str) -> Any:
        if column not in self._kinds:
            return None
        return self._cells.value(row, column, f"{column} of {self._names[row]} in {self.label}")

    def _numbers(self, row: int) -> range:
        return range(row * self._preamble.images_per_item, (row + 1) * self._preamble.images_per_item)

    def _record(self, number: int) -> tuple[int, Header, Bands | None]:
        position = self._preamble.index_offset + number * _RECORD.size
        offset, height, width, channels, dtype, alpha, colours = _RECORD.unpack_from(self._map, position)
        header = Header((height, width, channels) if channels else (height, width), _DTYPES[dtype])
        return offset, header, Bands(colours, alpha) if colours else None

    def _in_mode(self, row: int, header: Header, bands: Bands | None) -> Facts:
        return facts_in_mode(header, bands, self.reading.mode, f"{self._names[row]} in {self.label}")

    def _picture(self, row: int, offset: int, header: Header, bands: Bands | None) -> Picture:
        image: np.ndarray = np.ndarray(*header, self._map, offset)  # NumPy checks the bounds again
        mode = self.reading.mode
        if mode is None or (mode == "rgb" and header.shape[2:] == (3,) and not bands):
            return Picture(image, Facts(header, bands))
        picture = picture_in_mode(image, bands, mode, self._in_mode(row, header, bands))
        picture.pixels.flags.writeable = False
        return picture


def _read_preamble(file: BinaryIO, label: str) -> _Preamble:
    start, size = file.read(_PREAMBLE.size), os.fstat(file.fileno()).st_size
    if len(start) < _PREAMBLE.size:
        raise ImageError(f"{label} is cut short: it has only {size} bytes. Copy it again, or run `srdata pack` again.")
    preamble = _Preamble(*_PREAMBLE.unpack(start))
    if preamble.magic != MAGIC:
        raise _damaged(label, "it does not start as a pack does")
    if not 1 <= preamble.version <= VERSION:
        raise ImageError(
            f"{label} is a pack of version {preamble.version}, and this srdata reads up to {VERSION}. "
            "Upgrade srdata, or run `srdata pack` again."
        )
    if size != preamble.file_size:
        raise ImageError(
            f"{label} is {'cut short' if size < preamble.file_size else 'too long'}: it has {size:,} bytes where it "
            f"should have {preamble.file_size:,}. Copy it again, or run `srdata pack` again."
        )
    return preamble


def _read_index(data: memoryview, preamble: _Preamble, label: str) -> tuple[np.ndarray, Names]:
    """The records and names. Every image that they describe lies within the file's pixels, aligned."""
    images, start = preamble.items * preamble.images_per_item, preamble.index_offset
    ends_start = start + images * _RECORD.size
    names_start = ends_start + preamble.items * ENDS.itemsize
    if preamble.images_per_item not in (1, 2) or not _PREAMBLE.size < start < ends_start < names_start <= len(data):
        raise _damaged(label, "its index does not fit in the file")
    if preamble.checksum_with(data[preamble.table_offset or start :]) != preamble.checksum:
        raise _damaged(label, "its index does not match its checksum")

    records = np.frombuffer(data[start:ends_start], _RECORDS)
    offset, layout = records["offset"], records["layout"]
    height, width, channels, kind = layout.T
    dtype, alpha, colours = kind & 0xFF, kind >> 8 & 0xFF, kind >> 16
    is_too_large = (layout[:, :3] > (MAX_SIDE, MAX_SIDE, MAX_CHANNELS)).any() or (dtype >= len(_DTYPES)).any()
    if (layout[:, :2] < 1).any() or is_too_large or (alpha > 1).any() or (colours + alpha > channels).any():
        raise _damaged(label, "an image has an impossible shape or dtype")
    pixels = height.astype(np.uint64) * width
    # Within the limits above this is at most 2**63, so it cannot overflow.
    sizes = pixels * np.maximum(channels, 1) * np.array([each.itemsize for each in _DTYPES], np.uint64)[dtype]
    misplaced = (offset < _PREAMBLE.size) | (offset > start) | (offset % ALIGNMENT != 0)
    if misplaced.any() or (sizes > np.uint64(start) - offset).any():
        raise _damaged(label, "an image lies outside the pixel data")
    largest = np.argmax(pixels * np.maximum(channels, 4))
    check_pixels(f"An image in {label}", *layout[largest, :3].tolist())

    ends = np.frombuffer(data[ends_start:names_start], ENDS)
    if (ends[1:] < ends[:-1]).any() or int(ends[-1]) != len(data) - names_start:
        raise _damaged(label, "its names do not fit in the file")
    return records, Names(data[names_start:], ends)


def _damaged(label: str, reason: str) -> ImageError:
    return ImageError(f"{label} is damaged: {reason}. Copy it again, or run `srdata pack` again.")
