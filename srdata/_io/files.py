"""Image files as a source."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from srdata._io.images import read_header, read_image
from srdata._io.names import Names
from srdata._io.source import Headers, Source


class Files(Source):
    """Image files, named relative to one folder or absolutely. Each is decoded when it is asked for."""

    def __init__(self, root: Path, names: Iterable[str], mode: str | None, label: str | os.PathLike[str]) -> None:
        self._label = os.fspath(label)
        self._root = root.absolute()  # a worker may run in another directory
        self._names = Names.of(names)
        self._mode = mode

    def __len__(self) -> int:
        return len(self._names)

    def _item(self, index: int) -> np.ndarray:
        return read_image(self._root / self._names[index], mode=self._mode)

    def _name(self, index: int) -> str:
        return self._names[index]

    def _headers(self, index: int) -> Headers:
        return read_header(self._root / self._names[index], mode=self._mode), None
