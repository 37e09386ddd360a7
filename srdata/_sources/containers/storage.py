"""Reading parts of files, on the local disk or through fsspec."""

import contextlib
import glob
import io
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from srdata._base.errors import ImageError, Unreachable, require
from srdata._base.rng import text_key
from srdata._sources.containers.cache import BlockCache

Result = TypeVar("Result")

BLOCK = 2**23  # bytes of a remote file that the cache holds as one
PAUSES = (0.1, 0.5, 2.0, 5.0)  # seconds before each further try
_URL = re.compile(r"[a-zA-Z][\w+.-]+(://|::)")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@|\?[^\s'\"]*=[^\s'\"]*")  # a user and password; a signed query


class Access(NamedTuple):
    """The options that say how places are reached."""

    storage_options: Mapping[str, Any] | None = None
    cache: Path | None = None
    cache_bytes: int = 0


class File(NamedTuple):
    path: str
    size: int
    version: int  # changes with the content


def is_url(place: object) -> bool:
    return isinstance(place, str) and _URL.match(place) is not None and not os.path.lexists(place)


def without_credentials(text: object) -> str:
    return _CREDENTIALS.sub("", str(text))


class Disk:
    """The local file system."""

    is_remote = False

    def __init__(self, access: Access) -> None:
        self.cache = access.cache

    def file(self, path: str) -> File | None:
        return _local(str(Path(path).absolute()), Path(path).stat()) if Path(path).is_file() else None

    def glob(self, pattern: str) -> list[File]:
        return list(filter(None, map(self.file, sorted(glob.glob(pattern, recursive=True)))))  # noqa: PTH207

    def read(self, file: File, offset: int, count: int) -> bytes:
        with open(file.path, "rb") as opened:  # noqa: PTH123 (quicker)
            if _local(file.path, os.fstat(opened.fileno())) != file:
                raise ImageError(f"{file.path} has been replaced since it was opened. Open it again.")
            opened.seek(offset)
            return opened.read(max(0, min(count, file.size - offset)))

    def open(self, file: File, offset: int = 0, size: int | None = None, ahead: int = 2**13) -> BinaryIO:
        """Part of a file as a file, which holds nothing open."""
        return io.BufferedReader(_Part(self, file, offset, file.size - offset if size is None else size), ahead)


class Remote(Disk):
    """A file system of fsspec. A fault that may pass is tried again; none is skipped."""

    is_remote = True

    def __init__(self, url: str, access: Access) -> None:
        super().__init__(access)
        module, extra = ("s3fs", "s3") if url.startswith("s3") else ("fsspec", "remote")
        require(module, extra=extra, purpose=f"Reading {without_credentials(url)}")
        self._url, self._options = url, dict(access.storage_options or {})
        self._blocks = access.cache and BlockCache(access.cache, access.cache_bytes)
        self._connected: tuple[int, Any] = 0, None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connected": (0, None)}

    def path_of(self, url: str) -> str:
        return self._trying(url, lambda _: _fsspec().core.url_to_fs(url, **self._options)[1])

    def file(self, path: str) -> File | None:
        with contextlib.suppress(FileNotFoundError):
            info = self._trying(path, lambda system: system.info(self.path_of(path)))
            return _remote(self.path_of(path), info) if info["type"] == "file" else None
        return None

    def glob(self, pattern: str) -> list[File]:
        return self._listed(pattern, lambda system: system.glob(self.path_of(pattern), detail=True))

    def find(self, folder: str) -> list[File]:
        return self._listed(folder, lambda system: system.find(self.path_of(folder), detail=True))

    def read(self, file: File, offset: int, count: int) -> bytes:
        end = min(offset + count, file.size)
        if not self._blocks:
            return self._fetch(file, offset, end) if offset < end else b""
        parts = []
        for start in range(offset - offset % BLOCK, end, BLOCK):
            length, key = min(BLOCK, file.size - start), (without_credentials(self._url).partition(":")[0], file, start)
            fetch = lambda start=start, length=length: self._fetch(file, start, start + length, verify=True)  # noqa: E731
            parts.append(self._blocks.read(key, fetch, length, max(offset - start, 0), min(end - start, length)))
        return b"".join(parts)

    def _listed(self, what: str, ask: Callable[[Any], dict[str, Any]]) -> list[File]:
        found = self._trying(what, lambda system: system.invalidate_cache() or ask(system))
        return [_remote(path, info) for path, info in sorted(found.items()) if info["type"] == "file"]

    def _fetch(self, file: File, start: int, end: int, *, verify: bool = False) -> bytes:
        def fetch(system: Any) -> bytes:
            data = system.cat_file(file.path, start=start, end=end)
            if verify or len(data) != end - start:  # what the cache keeps must be of the version that names it
                system.invalidate_cache(file.path)
                if _remote(file.path, system.info(file.path)) != file:
                    raise ImageError(
                        f"{without_credentials(file.path)} has been replaced since it was opened. Open it again."
                    )
            if len(data) != end - start:
                raise OSError(f"{len(data):,} of {end - start:,} bytes came")
            return data

        return self._trying(file.path, fetch)

    def _trying(self, what: str, action: Callable[[Any], Result]) -> Result:
        for pause in (*PAUSES, None):
            try:
                if self._connected[0] != os.getpid():  # a connection does not survive a fork
                    self._connected = os.getpid(), _fsspec().core.url_to_fs(self._url, **self._options)[0]
                return action(self._connected[1])
            except ImageError:
                raise
            except Exception as error:
                is_final = isinstance(error, (FileNotFoundError, PermissionError, ImportError, TypeError, ValueError))
                if pause is None or is_final or "Credentials" in type(error).__name__:
                    failure = self._named(what, error)
                    break
            time.sleep(pause)
        raise failure  # out here, so that it does not carry the library's own error, which may show a key

    def _named(self, what: str, error: Exception) -> Exception:
        reason = without_credentials(f"{type(error).__name__}: {error}")
        for secret in _texts(self._options):
            reason = reason.replace(secret, "...")
        if isinstance(error, ImportError):
            return ModuleNotFoundError(f"{without_credentials(what)} needs a package that is not installed ({reason}).")
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else Unreachable
        return kind(
            f"{without_credentials(what)} cannot be read ({reason[:300]}). Check the address, the connection and "
            "storage_options. No sample has been skipped, so a run can resume from its state."
        )


def storage_for(place: str, access: Access) -> Disk:
    return Remote(place, access) if is_url(place) else Disk(access)


def _fsspec() -> Any:
    return require("fsspec", extra="remote", purpose="Reading from a URL")


def _local(path: str, status: os.stat_result) -> File:
    return File(path, status.st_size, hash((status.st_size, status.st_mtime_ns)))


def _remote(path: str, info: dict[str, Any]) -> File:
    keys = "ETag", "etag", "generation", "blob_id", "Last-Modified", "mtime", "updated", "created"
    mark = next((str(info[key]).strip('"') for key in keys if info.get(key)), "")
    if info["size"] is None:
        raise OSError(f"The server does not say how large {without_credentials(path)} is. Download it first.")
    return File(path, info["size"], text_key(f"{mark} {info['size']}"))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [each for key, each in value.items() if "endpoint" not in str(key)]
    if isinstance(value, (list, tuple)):
        yield from (text for each in value for text in _texts(each))
    elif isinstance(value, str) and len(value) > 3:
        yield value


class _Part(io.RawIOBase):
    def __init__(self, storage: Disk, file: File, offset: int, size: int) -> None:
        self._storage, self._file, self._offset, self._size, self._position = storage, file, offset, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, count: int) -> bytes:
        count = min(count, self._size - self._position)
        data = self._storage.read(self._file, self._offset + self._position, count) if count > 0 else b""
        self._position += len(data)
        return data
