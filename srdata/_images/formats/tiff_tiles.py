"""Reading a window of a TIFF page from only the tiles, strips or rows under it."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, TiffPage

from srdata._images.formats.stored import read_at

_WORTH_A_SEEK = 2**14  # a shorter gap between two spans of bytes is read with them
_PLAIN_CHUNKS = 256, 256  # samples that are not compressed can be read in blocks of any size
_JPEGS = 6, 7, 33007, 34892  # the compressions whose tables may lie in a tag


def has_parts(page: TiffPage) -> bool:
    """Whether a window costs less than the whole page."""
    return _is_plain(page) or len(page.dataoffsets) > page.shaped[0]


def hides_nan(page: TiffPage) -> bool:
    """LERC codes NaN as 0, beside a mask that tifffile does not read."""
    return page.compression == COMPRESSION.LERC and page.dtype is not None and page.dtype.kind == "f"


class TiffTiles:
    """It holds no file open. The pages of a stack can share the tags of one that they are `like`."""

    def __init__(self, page: TiffPage, like: TiffPage | None = None) -> None:
        self.page = like if like is not None and like.hash == page.hash and page.colormap is None else page
        planes = page.shaped[0]
        self._size = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        grid = planes, -(-page.imagelength // self._size[0]), -(-page.imagewidth // self._size[1])
        count = grid[0] * grid[1] * grid[2]
        self._offsets = np.array(page.dataoffsets[:count], np.int64).reshape(grid)
        self._lengths = np.array(page.databytecounts[:count], np.int64).reshape(grid)
        self._decode: Callable[..., Any] = self.page.decode
        self._tables: dict[str, Any] = {}
        if page.compression in _JPEGS:
            self._tables = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
        self._is_plain = _is_plain(page)
        self.chunks = _PLAIN_CHUNKS if self._is_plain else self._size

    def read(self, file: BinaryIO, rows: slice, columns: slice) -> np.ndarray:
        """The stored samples, as (height, width, samples)."""
        planes = self._read_rows(file, rows, columns) if self._is_plain else self._read_tiles(file, rows, columns)
        return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)

    def _read_tiles(self, file: BinaryIO, rows: slice, columns: slice) -> np.ndarray:
        height, width = self._size
        planes, down, across = self._offsets.shape
        under = np.ix_(
            range(planes),
            range(rows.start // height, (rows.stop - 1) // height + 1),
            range(columns.start // width, (columns.stop - 1) // width + 1),
        )
        numbers = ((under[0] * down + under[1]) * across + under[2]).ravel()
        offsets = self._offsets[under].ravel()
        lengths = self._lengths[under].ravel()
        is_stored = (offsets > 0) & (lengths > 0)
        shape = planes, rows.stop - rows.start, columns.stop - columns.start, self.page.shaped[-1]
        window = np.empty(shape, self.page.dtype)
        if not is_stored.all():  # a sparse file leaves out the tiles that hold no data
            window[...] = self.page.nodata
        stored = _spans(file, offsets[is_stored].tolist(), lengths[is_stored].tolist())
        for number, data in zip(numbers[is_stored].tolist(), stored, strict=True):
            tile, (plane, _, top, left, _), _ = self._decode(data, number, **self._tables)
            if hides_nan(self.page):
                tile = _with_nan_of_lerc(tile, data)
            tile = tile[
                0, max(rows.start - top, 0) : rows.stop - top, max(columns.start - left, 0) : columns.stop - left
            ]
            top = max(top - rows.start, 0)
            left = max(left - columns.start, 0)
            window[plane, top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        return window

    def _read_rows(self, file: BinaryIO, rows: slice, columns: slice) -> np.ndarray:
        dtype = np.dtype(self.page.dtype).newbyteorder(self.page.parent.byteorder)
        samples = self.page.shaped[-1]
        pixel_bytes = samples * dtype.itemsize
        strips, within = np.divmod(np.arange(rows.start, rows.stop), self._size[0])
        starts = self._offsets[:, strips, 0] + (within * self._size[1] + columns.start) * pixel_bytes
        length = (columns.stop - columns.start) * pixel_bytes
        data = bytearray().join(_spans(file, starts.ravel().tolist(), [length] * starts.size))
        return np.frombuffer(data, dtype).reshape(*starts.shape, -1, samples).astype(self.page.dtype, copy=False)


def _with_nan_of_lerc(tile: np.ndarray, data: bytes) -> np.ndarray:
    _, is_valid = imagecodecs.lerc_decode(data, masks=True)
    if is_valid is None:
        return tile
    return np.where(is_valid.reshape(*tile.shape[:3], -1), tile, tile.dtype.type(np.nan))


def _is_plain(page: TiffPage) -> bool:
    """Whether its rows lie in the file as they do in memory."""
    is_coded = page.compression != COMPRESSION.NONE or page.predictor != 1 or page.fillorder != 1
    if is_coded or page.is_tiled or page.bitspersample not in (8, 16, 32, 64):
        return False
    return sum(page.databytecounts) >= page.nbytes and all(page.databytecounts)


def _spans(file: BinaryIO, starts: list[int], lengths: list[int]) -> Iterator[bytes]:
    """Those that lie close together take one read, which for a remote file is one request."""
    first = 0
    for last, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        end = start + length
        if last + 1 < len(starts) and 0 <= starts[last + 1] - end <= _WORTH_A_SEEK and end - starts[first] < 2**23:
            continue
        data = read_at(file, starts[first], end - starts[first])
        for place in range(first, last + 1):
            offset = starts[place] - starts[first]
            yield data[offset : offset + lengths[place]]
        first = last + 1
