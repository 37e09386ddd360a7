"""Loose files, on the disk."""

import os
import zlib
from collections.abc import Iterator, Sequence
from glob import iglob
from pathlib import Path
from typing import BinaryIO

import numpy as np

from srdata._sources.containers.base import Container, Listing
from srdata._sources.folders import list_images, no_images
from srdata._sources.names import encode_name


class Folder(Container):
    """Files named relative to one folder, or absolutely. It is not listed until that is asked for."""

    root: Path

    def __init__(self, root: Path) -> None:
        self.label = str(root)
        self.root = root.absolute()  # a worker may run in another directory

    @property
    def location(self) -> str:
        return str(self.root)

    def find(self, glob: str) -> list[str]:
        found = iglob(glob, root_dir=self.root, recursive=True)  # noqa: PTH207 (it follows links)
        return sorted({name.replace(os.sep, "/") for name in found})

    def has(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def listing(self, inner: str, label: str, as_footage: bool) -> Listing:
        if inner:
            return super().listing(inner, label, as_footage)
        if not (names := list_images(self.label, as_footage=as_footage)):
            raise no_images(label, self.find("*") + self.find("*/*"))
        return Listing(self, names, label, is_folder=True)

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def open(self, name: str, *, in_parts: bool = False) -> BinaryIO:
        return (self.root / name).open("rb")

    def size_in_parts(self, name: str) -> int:
        return (self.root / name).stat().st_size

    def describe(self, name: str) -> str:
        return str(self.root / name)

    def paths(self, names: Sequence[str], place: str) -> Iterator[Path]:
        if place == self.label:  # the folder as a whole, with subfolders that may be links to anywhere
            folders = {name.rpartition("/")[0] for name in names}
            yield from sorted({self.root / above for folder in folders for above in Path(folder, "name").parents})
        yield from (self.root / name for name in names)

    def stamps(self, names: Sequence[str]) -> np.ndarray:
        stamps = np.zeros((len(names), 2), np.int64)
        root = f"{self.root}{os.sep}"
        for place, name in enumerate(names):
            path = name if os.path.isabs(name) else root + name  # noqa: PTH117 (a Path for each would be slow)
            try:
                status = os.stat(path)  # noqa: PTH116
            except (OSError, ValueError):
                continue
            named = zlib.crc32(encode_name(path))  # some network drives number no file
            content = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, named
            stamps[place] = hash((status.st_dev, status.st_ino or named)), hash(content)
        return stamps
