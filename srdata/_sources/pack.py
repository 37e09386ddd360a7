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

from srdata._base.arrays import image_dtype
from srdata._base.errors import ImageError
from srdata._base.files import FileMark, atomic_path
from srdata._base.limits import MAX_CHANNELS, MAX_SIDE, check_pixels
from srdata._base.rng import text_key
from srdata._base.windowed import Windowed, slabs
from srdata._images.decoding import Facts, Header, Picture, ReadOptions, facts_in_mode, picture_in_mode
from srdata._images.formats.stored import Bands, Notes, declared_nodata
from srdata._images.labels import array_in
from srdata._sources.names import ENDS, Names, encode_name
from srdata._sources.reader import GUIDE, MASK, META, FactsTable, Reader

MAGIC = b"\x89SRDPACK"
VERSION = 3
ALIGNMENT = 64  # a cache line, and the widest vector

_PREAMBLE = struct.Struct("<8sIIQQQQ12xI")
# Where an image is; its height, width and channels (0 for a 2-D array); its place in _DTYPES; and its Bands, with 0
# colours where nothing is known of them. From version 3 on: its frames (0 for a still), and any no-data value.
_RECORD = struct.Struct("<QIIIB?HI?3xd")
_RECORD_SIZES = {1: 24, 2: 24, 3: _RECORD.size}
_CELL = struct.Struct("<QQ")  # where the value of a column lies, and its size; 0 if the item has none
_LENGTH = struct.Struct("<Q")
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


class _Record(NamedTuple):
    offset: int
    header: Header
    bands: Bands | None
    nodata: float | None


class PackWriter:
    """Appends items to a pack. Only the index stays in memory: about 48 bytes and the name for each image."""

    def __init__(self, file: BinaryIO, columns: dict[str, str]) -> None:
        self._file = file
        self._columns = columns
        self._cells = bytearray()
        self._images_per_item = 0
        self._records = bytearray()
        self._name_ends = bytearray()
        self._names = bytearray()
        file.write(bytes(_PREAMBLE.size))

    def add(self, name: str, item: Any, notes: Sequence[Notes] = (), values: dict[str, Any] | None = None) -> list[int]:
        """Append an image or a volume, or an (hr, lr) tuple, with what is known of the channels and no-data of each.

        In `values`, masks and guides are the bytes of .npy files. Returns the offsets of images, then columns. An item
        that fails leaves no trace.
        """
        images = item if isinstance(item, tuple) else (item,)
        if len(images) not in ((self._images_per_item,) if self._images_per_item else (1, 2)):
            raise ValueError(f"{name} has {len(images)} image(s). A pack holds only single images, or only pairs.")
        start = self._file.tell()
        try:
            records = list(map(self._write_image, images, [*notes, Notes(), Notes()], [name] * 2))
        except ImageError:
            self._file.truncate(self._file.seek(start))
            raise
        self._images_per_item = len(images)
        self._records += b"".join(records)
        offsets = [_RECORD.unpack(record)[0] for record in records]
        for column, kind in self._columns.items():
            value = (values or {}).get(column)
            data = b"" if value is None else json.dumps(value).encode() if kind == META else value
            offsets.append(self._write([data]))
            self._cells += _CELL.pack(offsets[-1], len(data))
        self._names += encode_name(name)
        self._name_ends += len(self._names).to_bytes(ENDS.itemsize, "little")
        return offsets

    def _write_image(self, image: np.ndarray | Windowed, notes: Notes, name: str) -> bytes:
        """Returns its record."""
        frames = image.shape[0] if image.ndim == 4 else 0
        height, width, channels = (*image.shape[-3:], 0)[:3]
        check_pixels(name, height, width, channels)
        dtype = image_dtype(image.dtype, name).newbyteorder("<")
        colours, alpha = notes.bands or (0, False)
        offset = self._write(slab.astype(dtype, copy=False).data for slab in slabs(image))
        layout = height, width, channels, _DTYPES.index(dtype), alpha, colours, frames
        return _RECORD.pack(offset, *layout, notes.nodata is not None, notes.nodata or 0)

    def _write(self, parts: Iterable[bytes | memoryview]) -> int:
        offset = self._file.tell()
        self._file.writelines(parts)
        self._file.write(bytes(-self._file.tell() % ALIGNMENT))
        return offset

    def _finish(self) -> None:
        if not self._records:
            raise ValueError("The pack would be empty. Give at least one image.")
        kinds = json.dumps(self._columns).encode()
        table = _LENGTH.pack(len(kinds)) + kinds + self._cells if self._columns else b""
        index = (table, self._records, self._name_ends, self._names)
        start = self._file.tell()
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
        super().__init__(path, ReadOptions(mode))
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
                    self._cells = _ColumnTable(memoryview(self._map), start, self._preamble.index_offset, len(self))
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
            self._facts(row, self._record(number))._replace(identity=(self._mark, number))
            for number in self._numbers(row)
        )

    def pictures(self, row: int, page: int) -> tuple[Picture, ...]:
        return tuple(self._picture(row, self._record(number)) for number in self._numbers(row))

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

    def _record(self, number: int) -> _Record:
        fields = _RECORD.unpack(self._records[number].tobytes().ljust(_RECORD.size, b"\0"))
        offset, height, width, channels, kind, alpha, colours, frames, has_nodata, nodata = fields
        shape = (height, width, channels) if channels else (height, width)
        header = Header((frames, *shape) if frames else shape, _DTYPES[kind])
        bands = Bands(colours, alpha) if colours else None
        return _Record(offset, header, bands, declared_nodata(nodata, header.dtype) if has_nodata else None)

    def _facts(self, row: int, record: _Record) -> Facts:
        facts = facts_in_mode(record.header, record.bands, self.reading.mode, f"{self._names[row]} in {self.label}")
        return facts._replace(nodata=record.nodata)

    def _picture(self, row: int, record: _Record) -> Picture:
        offset, header, bands, nodata = record
        image: np.ndarray = np.ndarray(*header, self._map, offset)  # NumPy checks the bounds again
        mode = self.reading.mode
        if mode is None or (mode == "rgb" and header.shape[2:] == (3,) and not bands):
            return Picture(image, Facts(header, bands, nodata=nodata))
        picture = picture_in_mode(image, bands, mode, self._facts(row, record))
        picture.pixels.flags.writeable = False
        return picture


class _ColumnTable:
    """Raises ValueError if the table is damaged."""

    def __init__(self, data: memoryview, start: int, stop: int, items: int) -> None:
        cells = start + _LENGTH.size + int.from_bytes(data[start : start + _LENGTH.size], "little")
        self.kinds = json.loads(bytes(data[start + _LENGTH.size : min(cells, stop)]))
        if not isinstance(self.kinds, dict) or any(kind not in (META, MASK, GUIDE) for kind in self.kinds.values()):
            raise ValueError(self.kinds)
        self._data, self._cells = data, np.frombuffer(data[cells:stop], "<u8").reshape(items, len(self.kinds), 2)
        self._places = {name: place for place, name in enumerate(self.kinds)}

    def value(self, index: int, column: str, label: str) -> Any:
        offset, size = self._cells[index, self._places[column]].tolist()
        if not size:
            return None
        stored = self._data[offset : offset + size]
        if self.kinds[column] != META:
            return array_in(stored, label)
        try:
            return json.loads(bytes(stored))
        except (ValueError, RecursionError):
            raise ImageError(f"{label} is damaged. Pack the images again.") from None


def _read_preamble(file: BinaryIO, label: str) -> _Preamble:
    start = file.read(_PREAMBLE.size)
    size = os.fstat(file.fileno()).st_size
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
    images = preamble.items * preamble.images_per_item
    start = preamble.index_offset
    record_size = _RECORD_SIZES[preamble.version]
    ends_start = start + images * record_size
    names_start = ends_start + preamble.items * ENDS.itemsize
    if preamble.images_per_item not in (1, 2) or not _PREAMBLE.size < start < ends_start < names_start <= len(data):
        raise _damaged(label, "its index does not fit in the file")
    if preamble.checksum_with(data[preamble.table_offset or start :]) != preamble.checksum:
        raise _damaged(label, "its index does not match its checksum")

    records = np.frombuffer(data[start:ends_start], [("offset", "<u8"), ("layout", "<u4", record_size // 4 - 2)])
    offset, layout = records["offset"], records["layout"]
    height, width, channels, kind = layout.T[:4]
    frames = layout[:, 4] if preamble.version >= 3 else np.zeros_like(height)
    dtype = kind & 0xFF
    alpha = kind >> 8 & 0xFF
    colours = kind >> 16
    is_too_large = (layout[:, :3] > (MAX_SIDE, MAX_SIDE, MAX_CHANNELS)).any() or (dtype >= len(_DTYPES)).any()
    has_odd_channels = (alpha > 1) | (colours + alpha > channels) | ((frames > 0) & (channels == 0))
    if (layout[:, :2] < 1).any() or is_too_large or has_odd_channels.any():
        raise _damaged(label, "an image has an impossible shape or dtype")
    pixels = height.astype(np.uint64) * width
    # Within the limits above this is at most 2**63, so it cannot overflow.
    sizes = pixels * np.maximum(channels, 1) * np.array([each.itemsize for each in _DTYPES], np.uint64)[dtype]
    misplaced = (offset < _PREAMBLE.size) | (offset > start) | (offset % ALIGNMENT != 0)
    if misplaced.any() or (sizes > (np.uint64(start) - offset) // np.maximum(frames, 1)).any():
        raise _damaged(label, "an image lies outside the pixel data")
    largest = np.argmax(pixels * np.maximum(channels, 4))
    check_pixels(f"An image in {label}", *layout[largest, :3].tolist())

    ends = np.frombuffer(data[ends_start:names_start], ENDS)
    if (ends[1:] < ends[:-1]).any() or int(ends[-1]) != len(data) - names_start:
        raise _damaged(label, "its names do not fit in the file")
    return records, Names(data[names_start:], ends)


def _damaged(label: str, reason: str) -> ImageError:
    return ImageError(f"{label} is damaged: {reason}. Copy it again, or run `srdata pack` again.")
