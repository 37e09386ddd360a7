"""Loose files under a URL."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from srdata._base.rng import text_key
from srdata._base.threads import in_threads
from srdata._sources.containers.base import Container
from srdata._sources.containers.remote import REQUESTS_AT_ONCE, Remote, read_ahead
from srdata._sources.containers.storage import File
from srdata._sources.folders import MEDIA_SUFFIXES, suffix_of
from srdata._sources.names import Names
from srdata._sources.patterns import expanded, is_pattern

_HEADER_BYTES = 2**16
_WORTH_A_LISTING = 50  # files that were asked about one by one


class Bucket(Container):
    """It is listed only when that is needed, since a bucket may be vast and a web server may give no listing."""

    is_remote = True

    def __init__(self, url: str, storage: Remote) -> None:
        self.label = str(url)
        self._storage = storage
        self._prefix = storage.path_of(url).rstrip("/") + "/"
        self._asked: dict[str, File | None] = {}
        self._listed: tuple[Names, np.ndarray] | None = None  # sorted names, and the size and version of each

    def find(self, glob: str) -> list[str]:
        if self._listed is None:
            files = [file for file in self._storage.find(self.label) if file.path.startswith(self._prefix)]
            files = sorted(file for file in files if not file.path.endswith("/"))
            rows = np.array([(file.size, file.version) for file in files], np.int64)
            self._listed = Names.of(file.path[len(self._prefix) :] for file in files), rows
        return list(self._listed[0])

    def candidates(self, pattern: str) -> list[str]:
        names = expanded(pattern) if self._storage.is_web and suffix_of(pattern) in MEDIA_SUFFIXES else []
        if not names or any(map(is_pattern, names)):
            return self.find("**")
        return sorted(name for name, file in zip(names, self._files(names), strict=True) if file)

    def has(self, name: str) -> bool:
        return self._look_up(name) is not None

    def read(self, name: str) -> bytes:
        file = self._file(name)
        return self._storage.read(file, 0, file.size)

    def open(self, name: str, *, in_parts: bool = False) -> BinaryIO:
        return self._storage.open(self._file(name), ahead=_HEADER_BYTES) if in_parts else super().open(name)

    def size_in_parts(self, name: str) -> int:
        return self._file(name).size

    def stream(self, name: str) -> BinaryIO:
        file = self._file(name)
        return self._storage.open(file, ahead=read_ahead(file.size))

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        rows = [(key := text_key(file.path), file.version ^ key) if file else (0, 0) for file in self._files(names)]
        return np.array(rows, np.int64).reshape(-1, 2)

    def describe(self, name: str) -> str:
        return f"{self.label.rstrip('/')}/{name}"

    def _file(self, name: str) -> File:
        if (file := self._look_up(name)) is None:
            raise FileNotFoundError(f"{self.describe(name)} does not exist.")
        return file

    def _files(self, names: Sequence[str]) -> list[File | None]:
        if self._storage.is_web and len(names) > 1:
            return list(in_threads(self._look_up, names, REQUESTS_AT_ONCE))
        return list(map(self._look_up, names))

    def _look_up(self, name: str) -> File | None:
        if name in self._asked:
            return self._asked[name]
        if self._listed is None and len(self._asked) >= _WORTH_A_LISTING and not self._storage.is_web:
            self.find("**")
        if self._listed is not None:
            names, rows = self._listed
            if (place := names.place_of(name)) is not None:
                return File(self._prefix + name, *rows[place].tolist())
            if not self._storage.is_web:  # a web server's listing may leave files out
                return None
        self._asked[name] = self._storage.file(self.describe(name)) if not is_pattern(name) else None
        return self._asked[name]
