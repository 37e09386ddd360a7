"""Image files as a source."""

import os
from collections.abc import Iterable
from pathlib import Path

from srdata._images.decoding import Facts, Picture, Reading, decode, inspect
from srdata._sources.names import Names
from srdata._sources.source import Source


class Files(Source):
    """Image files, named relative to one folder or absolutely. Each is decoded when it is asked for."""

    def __init__(self, root: Path, names: Iterable[str], reading: Reading, label: object) -> None:
        super().__init__(label)
        self._root = root.absolute()  # a worker may run in another directory
        self._names = Names.of(names)
        self._reading = reading

    def __len__(self) -> int:
        return len(self._names)

    def _name(self, index: int) -> str:
        return self._names[index]

    def _facts(self, index: int, page: int = 0) -> tuple[Facts]:
        return (file_facts(self._root / self._names[index], self._reading, page),)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture]:
        return (file_picture(self._root / self._names[index], self._reading, page),)


def file_facts(path: Path, reading: Reading, page: int = 0) -> Facts:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        identity = status.st_dev, status.st_ino or path  # some network drives number no file
        return inspect(file, str(path), reading, page)._replace(identity=identity)


def file_picture(path: Path, reading: Reading, page: int = 0) -> Picture:
    with path.open("rb") as file:
        return decode(file, str(path), reading, page)
