"""What srdata keeps on the local disk: blocks of remote files, and indexes that spare it reading headers again."""

import contextlib
import hashlib
import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from srdata._base.files import write_atomically
from srdata._base.locks import locked
from srdata._version import VERSION

INDEX_VERSION = 1
_HEADROOM = 0.02  # of the size, cleared at once, so that small blocks do not each cause a scan


def _digest(key: object) -> str:
    return hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()


class BlockCache:
    """Blocks that all processes share. Each is fetched by one of them, and the least recently read make room."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder.absolute() / "srdata-blocks", size
        (self._folder / "locks").mkdir(parents=True, exist_ok=True)

    def read(self, key: object, fetch: Callable[[], bytes], length: int, start: int, end: int) -> bytes:
        """Part of a block of this `length`."""
        path = self._folder / f"{_digest(key)}.block"
        if (part := _part_of(path, length, start, end)) is not None:
            return part
        with locked(self._folder / "locks" / path.name[:2]):
            if (part := _part_of(path, length, start, end)) is not None:
                return part
            block = fetch()
            if length <= self._size:
                self._store(path, block)
            return block[start:end]

    def _store(self, path: Path, block: bytes) -> None:
        with locked(self._folder / "locks" / "size"):
            record, used = self._folder / "used", self._size  # without a count, the blocks are counted again
            with contextlib.suppress(OSError, ValueError):
                used = int(record.read_bytes())
            if used + len(block) > self._size:
                used = self._evict(self._size - len(block))
            record.write_bytes(b"%d" % (used + len(block)))
            write_atomically(path, block)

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
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size != length:  # as after a power cut
                return None
            os.utime(path)
            file.seek(start)
            return file.read(end - start)
    except FileNotFoundError:
        return None


def index_path(cache: Path | None, key: object) -> Path:
    """Indexes go into the source's `cache`, or else into the user's own cache folder; never beside the images."""
    usual = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")  # noqa: PTH111 (it never raises)
    return (cache or Path(usual, "srdata")) / "srdata-indexes" / f"{_digest((INDEX_VERSION, VERSION, key))}.npz"


def load_index(path: Path) -> dict[str, np.ndarray] | None:
    """None for one that is missing or damaged, which is simply made again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, NotImplementedError, RuntimeError):
        return None


def save_index(path: Path, **arrays: np.ndarray) -> None:
    np.savez(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    with contextlib.suppress(OSError):  # an index only saves time
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, file.getvalue())
