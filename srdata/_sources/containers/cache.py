"""What srdata keeps on the local disk: blocks of remote files, and indexes that spare it reading headers again.

Each is named and checksummed by a key that holds the version of its file. One that fails its check is made again.
"""

import contextlib
import hashlib
import io
import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from srdata._base.cache_folder import cache_folder, private_folder
from srdata._base.files import atomic_path, locked
from srdata._version import VERSION

INDEX_VERSION = 4
_INDEXES = "srdata-indexes"
_HEADROOM = 0.02  # of the size, cleared at once, so that small blocks do not each cause a scan
_PAGE = 2**16  # bytes under one checksum, so that reading an image does not check its whole block
_CHECKSUM_BYTES = 4


class BlockCache:
    """Blocks that all processes share. Each is fetched by one of them, and the least recently read make room."""

    def __init__(self, cache: Path, size: int) -> None:
        self._size = size
        try:
            self._folder = private_folder(cache.absolute(), "srdata-blocks")
        except OSError as error:
            raise type(error)(
                f"cache is {cache}, where no folder can be made ({error.strerror}). Give a folder that you may write."
            ) from None

    def read(self, key: object, fetch: Callable[[], bytes], length: int, start: int, end: int) -> bytes:
        """Part of a block of this `length`."""
        path = self._folder / f"{_digest(key)}.block"
        if (part := _part_of(path, length, start, end)) is not None:
            return part
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # the folder may be deleted at any time
                held.enter_context(locked(self._lock_path(path.name[:2])))
            if (part := _part_of(path, length, start, end)) is not None:
                return part
            block = fetch()
            if length <= self._size:
                with contextlib.suppress(OSError):  # nor may a full disk end a run
                    self._store(path, block)
            return block[start:end]

    def _lock_path(self, name: str) -> Path:
        for folder in (self._folder, self._folder / "locks"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        path = self._folder / "locks" / name
        path.touch(0o600)
        return path

    def _store(self, path: Path, block: bytes) -> None:
        content = block + _page_checksums(path, block, 0)
        with locked(self._lock_path("size")):
            record = self._folder / "used"
            used = self._size  # without a count, the blocks are counted again
            with contextlib.suppress(OSError, ValueError):
                used = int(record.read_bytes())
            if used + len(content) > self._size:
                used = self._evict(self._size - len(content))
            _write_privately(record, b"%d" % (used + len(content)))
            _write_privately(path, content)

    def _evict(self, most: int) -> int:
        with os.scandir(self._folder) as entries:
            blocks = [(entry.stat(), entry.path) for entry in entries if entry.name.endswith((".block", ".partial"))]
        used = sum(status.st_size for status, _ in blocks)
        most -= int(_HEADROOM * self._size) if used > most and len(blocks) > 1 / _HEADROOM else 0
        for status, path in sorted(blocks, key=lambda block: block[0].st_mtime_ns):
            if used > most:
                with contextlib.suppress(OSError):  # Windows keeps a file that is being read
                    Path(path).unlink()
                    used -= status.st_size
        return used


def _part_of(path: Path, length: int, start: int, end: int) -> bytes | None:
    """A block's file holds its bytes, and then a checksum for each page."""
    first = start // _PAGE
    past = -(-end // _PAGE)
    try:
        with path.open("rb") as file:
            file.seek(first * _PAGE)
            pages = file.read(min(past * _PAGE, length) - first * _PAGE)
            file.seek(length + first * _CHECKSUM_BYTES)
            checksums = file.read((past - first) * _CHECKSUM_BYTES)
        os.utime(path)
    except OSError:
        return None
    if not checksums or checksums != _page_checksums(path, pages, first):
        return None
    return pages[start - first * _PAGE : end - first * _PAGE]


def _page_checksums(path: Path, pages: bytes, first: int) -> bytes:
    seed = zlib.crc32(path.name.encode()) + first
    view = memoryview(pages)
    checksums = [zlib.crc32(view[at : at + _PAGE], seed + at // _PAGE) for at in range(0, len(view), _PAGE)]
    return np.array(checksums, "<u4").tobytes()


class IndexFile:
    """Arrays under a key. They go into the source's `cache`, or else the user's own; never beside the images."""

    def __init__(self, cache: Path | None, key: object) -> None:
        self._cache = cache
        self._name = f"{_digest((INDEX_VERSION, VERSION, key))}.npz"

    def load(self) -> dict[str, np.ndarray] | None:
        """None for one that is missing or damaged."""
        try:
            stored = self._path().read_bytes()
        except OSError:
            return None
        content = stored[: -hashlib.sha256().digest_size]
        if stored[len(content) :] != self._checksum(content):
            return None
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    def save(self, **arrays: np.ndarray) -> None:
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        content = file.getvalue()
        with contextlib.suppress(OSError):  # an index only saves time
            _write_privately(self._path(), content + self._checksum(content))

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._path().unlink()

    def _path(self) -> Path:
        return (private_folder(self._cache, _INDEXES) if self._cache else cache_folder(_INDEXES)) / self._name

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._name.encode() + content).digest()


def _digest(key: object) -> str:
    return hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()


def _write_privately(path: Path, data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.touch(0o600)
        partial.write_bytes(data)
