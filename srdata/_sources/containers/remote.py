"""Files at a URL, through fsspec."""

import contextlib
import datetime
import os
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from srdata._base.errors import Unreachable, require
from srdata._base.rng import text_key
from srdata._base.threads import in_threads
from srdata._base.urls import Url, is_url
from srdata._sources.containers.cache import BlockCache
from srdata._sources.containers.storage import Access, Disk, File, Replaced

Result = TypeVar("Result")

Info = dict[str, Any]  # as fsspec's `info` gives it
MOST_WITHOUT_RANGES = 2**28  # bytes that are held in memory of a server that sends only whole files
BLOCK = 2**23  # bytes of a remote file that the cache holds as one
REQUESTS_AT_ONCE = 16
PAUSES = (0.1, 0.5, 2.0, 5.0)  # seconds before each further try
# What file systems call the mark of a file's content, and the time at which it was written.
_CONTENT_MARKS = "ETag", "etag", "generation", "blob_id", "Content-MD5", "Digest"
_TIMES = "Last-Modified", "mtime", "updated", "modify", "created"


def storage_for(place: str, access: Access) -> Disk:
    return Remote(Url.parse(place), access) if is_url(place) else Disk(access)


def read_ahead(size: int) -> int:
    """The bytes to fetch at a time of a file that is read through once, and then in parts."""
    return min(max(size // 64, 2**13), BLOCK // 2)


class Remote(Disk):
    """A file system of fsspec. A fault that may pass is tried again; none is skipped.

    Paths hold no credentials. Those of the URL are added to each request.
    """

    is_remote = True

    def __init__(self, url: Url, access: Access) -> None:
        super().__init__(access)
        module, extra = ("s3fs", "s3") if url.scheme.startswith("s3") else ("fsspec", "remote")
        require(module, extra=extra, purpose=f"Reading {url}")
        self._url = url
        self._options = access.storage_options
        self._blocks = access.cache and BlockCache(access.cache, access.cache_bytes)
        self._connected: tuple[int, Any] = 0, None
        self.is_web = url.is_web and "::" not in url
        self._whole: dict[File, bytes] = {}  # from a server that ignores ranges
        self._opening = secrets.token_hex(8)
        # In zip://a.png::https://host/a.zip?key=1, paths lie in the archive, and the query belongs to that.
        self._is_nested = url.count("://") > 1 and "::" in url

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connected": (0, None), "_whole": {}}

    def path_of(self, url: str) -> str:
        return self._trying(url, lambda _: self._connect(url)[1])

    def file(self, path: str) -> File | None:
        path, shown = self.path_of(path), path
        with contextlib.suppress(FileNotFoundError):
            info = self._trying(shown, lambda system: self._info(system, path))
            return self._described(path, info) if info["type"] == "file" else None
        return None

    def identity(self, file: File) -> int:
        return text_key(file.path + self._url.credentials.query)

    def glob(self, pattern: str) -> list[File]:
        return self._listed(pattern, lambda system: system.glob(self.path_of(pattern), detail=True))

    def find(self, folder: str) -> list[File]:
        path = self.path_of(folder).rstrip("/") + "/" * self.is_web
        return self._listed(folder, lambda system: system.find(path, detail=True))

    def children(self, folder: str) -> list[str]:
        """The names of the files and folders directly in it."""
        path = self.path_of(folder).rstrip("/") + "/" * self.is_web
        with contextlib.suppress(FileNotFoundError):
            paths = self._trying(folder, lambda system: system.ls(path, detail=False))
            return sorted(
                {each.rstrip("/").rpartition("/")[2] for each in paths if each.rstrip("/") != path.rstrip("/")}
            )
        return []

    def read(self, file: File, offset: int, count: int) -> bytes:
        end = min(offset + count, file.size)
        if offset >= end:
            return b""
        if not self._blocks:
            return self._fetch(file, offset, end)
        parts = []
        for start in range(offset - offset % BLOCK, end, BLOCK):
            length = min(BLOCK, file.size - start)
            fetch = lambda start=start, length=length: self._fetch(file, start, start + length)  # noqa: E731
            within = max(offset - start, 0), min(end - start, length)
            parts.append(self._blocks.read((file, start), fetch, length, *within))
        return b"".join(parts)

    def _listed(self, what: str, ask: Callable[[Any], dict[str, Any]]) -> list[File]:
        found = self._trying(what, lambda system: system.invalidate_cache() or ask(system))
        paths = sorted(path for path, info in found.items() if info["type"] == "file")
        if self.is_web:  # its listings give neither sizes nor versions, and link to themselves in other orders
            return list(
                filter(None, in_threads(self.file, [path for path in paths if "?" not in path], REQUESTS_AT_ONCE))
            )
        return [self._described(path, found[path]) for path in paths]

    def _fetch(self, file: File, start: int, end: int) -> bytes:
        def fetch(system: Any) -> bytes:
            try:
                data, info = _fetch_range(system, self._address(file.path), start, end)
            except Exception as error:
                if _is_past_the_end(error):  # of a new, shorter version
                    self._confirm(system, file)
                raise
            if info is None or self._described(file.path, info) != file:
                self._confirm(system, file)
            if len(data) == file.size > end - start:
                is_full = sum(map(len, list(self._whole.values()))) + len(data) > MOST_WITHOUT_RANGES
                self._whole = ({} if is_full else self._whole) | {file: data}
                return data[start:end]
            if len(data) != end - start:
                raise OSError(f"{len(data):,} of {end - start:,} bytes came")
            return data

        return whole[start:end] if (whole := self._whole.get(file)) else self._trying(file.path, fetch)

    def _confirm(self, system: Any, file: File) -> None:
        if self._described(file.path, self._info(system, file.path)) != file:
            raise Replaced.named(file.path)

    def _info(self, system: Any, path: str) -> dict[str, Any]:
        system.invalidate_cache(path)  # fsspec keeps listings for the life of the process
        try:
            return system.info(self._address(path))
        except FileNotFoundError as error:  # over HTTP, fsspec calls every failure so
            if self._url.is_web and error.__cause__ and getattr(error.__cause__, "status", None) not in (404, 410):
                raise error.__cause__ from None
            raise

    def _described(self, path: str, info: Mapping[str, Any]) -> File:
        if info["size"] is None:
            raise OSError(f"The server does not say how large {path} is. Download it first.")
        server = self._url.rpartition("://")[2].partition("/")[0]
        if mark := next(filter(None, map(info.get, _CONTENT_MARKS)), None):
            version = str(mark).strip('"')
        elif written := next(filter(None, map(info.get, _TIMES)), None):
            written = written.timestamp() if isinstance(written, datetime.datetime) else written  # a listing may differ
            version = f"{written} {self._url.credentials.query}"  # a query may choose among files of one date
        else:  # nothing would show a change, so nothing is kept from one opening to the next
            version = self._opening
        return File(path, info["size"], text_key(f"{server} {version} {info['size']}"))

    def _address(self, path: str) -> str:
        return path if self._is_nested else path + self._url.credentials.query

    def _connect(self, text: str) -> tuple[Any, str]:
        url = Url(text)
        url.credentials = self._url.credentials
        address, options = url.connection(self._options)
        fsspec = require("fsspec", extra="remote", purpose="Reading from a URL")
        return fsspec.core.url_to_fs(address + url.credentials.query * self._is_nested, **options)

    def _trying(self, what: str, action: Callable[[Any], Result]) -> Result:
        for pause in (*PAUSES, None):
            try:
                if self._connected[0] != os.getpid():  # a connection does not survive a fork
                    self._connected = os.getpid(), self._connect(self._url)[0]
                return action(self._connected[1])
            except Replaced as error:
                failure: Exception = Replaced(str(error))
                break
            except Exception as error:
                if pause is None or _is_final(error):
                    failure = self._named(what, error)
                    break
            time.sleep(pause)
        raise failure  # out here, so that it does not carry the library's own error, which may show a key

    def _named(self, what: str, error: Exception) -> Exception:
        reason = self._url.quote(error, self._options)
        if isinstance(error, ImportError):
            return ModuleNotFoundError(f"{what} needs a package that is not installed ({reason}).")
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else Unreachable
        return kind(
            f"{what} cannot be read ({reason}). Check the address, the connection and "
            "storage_options. No sample has been skipped, so a run can resume from its state."
        )


def _is_past_the_end(error: Exception) -> bool:
    return getattr(error, "status", None) == 416 or "InvalidRange" in str(error.__cause__)


def _is_final(error: Exception) -> bool:
    is_refused = "Credentials" in type(error).__name__ or getattr(error, "status", None) == 401
    return is_refused or isinstance(error, (FileNotFoundError, PermissionError, ImportError, TypeError, ValueError))


def _fetch_range(system: Any, path: str, start: int, end: int) -> tuple[bytes, Info | None]:
    """The bytes, and what the same reply says of the file's version, which `cat_file` drops. None if it cannot."""
    from fsspec import AbstractFileSystem
    from fsspec.asyn import sync

    kind = type(system).__name__
    if kind == "S3FileSystem":
        return _from_s3(system, path, f"bytes={start}-{end - 1}")
    if kind == "HTTPFileSystem":
        return sync(system.loop, _from_web, system, path, f"bytes={start}-{end - 1}")
    # The general `cat_file` opens the file, and would read megabytes ahead.
    options = {"cache_type": "none"} if type(system).cat_file is AbstractFileSystem.cat_file else {}
    return system.cat_file(path, start=start, end=end, **options), None


def _from_s3(system: Any, path: str, span: str) -> tuple[bytes, Info | None]:
    from fsspec.asyn import sync

    bucket, key, version = system.split_path(path)
    chosen = {"VersionId": version} if version else {}
    reply = system.call_s3("get_object", Bucket=bucket, Key=key, Range=span, **chosen, **system.req_kw)
    data = sync(system.loop, _content, reply["Body"])
    return data, _whole_file(reply.get("ContentRange", ""), {"ETag": reply.get("ETag")})


async def _content(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


async def _from_web(system: Any, url: str, span: str) -> tuple[bytes, Info | None]:
    options = dict(system.kwargs)
    options["headers"] = {**options.get("headers", {}), "Range": span, "Accept-Encoding": "identity"}
    session = await system.set_session()
    async with session.get(system.encode_url(url), **options) as reply:
        if reply.status == 404:
            raise FileNotFoundError("the server no longer has it")
        reply.raise_for_status()
        if reply.status == 200 and (reply.content_length or 0) > MOST_WITHOUT_RANGES:
            raise ValueError("the server sends only whole files, and this one is too large for that; download it")
        marks = {name: reply.headers.get(name) for name in ("ETag", "Last-Modified")}
        return await reply.read(), _whole_file(reply.headers.get("Content-Range", ""), marks)


def _whole_file(content_range: str, marks: Info) -> Info | None:
    size = content_range.rpartition("/")[2]
    return marks | {"size": int(size)} if size.isdigit() else None
