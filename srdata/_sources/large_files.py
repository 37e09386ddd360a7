"""Files that are too large to decode for each patch, and are read window by window."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import BinaryIO

from srdata._base.windowed import Windowed
from srdata._images.decoding import Picture, ReadOptions, Reopening, decode
from srdata._images.labels import decode_labels
from srdata._sources.containers.base import Container
from srdata._sources.containers.storage import Replaced
from srdata._sources.folders import suffix_of

STACK_SUFFIXES = ".tif", ".tiff", ".npy"
FETCHED_WHOLE = 2**22  # bytes. A smaller file takes one read, under its container's checksum
_MOST_REMEMBERED = 256


class LargeFiles:
    """It remembers where the tiles of the last few lie, since finding that out costs more than reading a patch."""

    def __init__(self) -> None:
        self._pictures: dict[Hashable, Picture] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return LargeFiles, ()

    def picture(self, key: Hashable, decode_file: Callable[[], Picture]) -> Picture:
        """The `key` must change with the file."""
        picture = self._pictures.pop(key, None) or decode_file()
        if not isinstance(picture.pixels, Windowed):
            return picture
        self._pictures[key] = picture
        for oldest in list(self._pictures)[:-_MOST_REMEMBERED]:
            self._pictures.pop(oldest, None)
        return Picture(picture.pixels.part(), picture.facts)  # so that no window stays in memory with it

    def in_container(
        self, container: Container, name: str, reading: ReadOptions, page: int, open_whole: Callable[[], BinaryIO]
    ) -> Picture:
        """Any file of a container, large or not."""
        size = size_in_parts(container, name)
        reopening = _reopening(container, name) if size else None
        decode_file = decode_labels if reading.labels else decode

        def decoded() -> Picture:
            with container.open(name, in_parts=True) if size > FETCHED_WHOLE else open_whole() as file:
                return decode_file(file, container.describe(name), reading, page, reopening=reopening)

        return self.picture((name, reading, page, reopening.version), decoded) if reopening else decoded()


def size_in_parts(container: Container, name: str) -> int:
    """The bytes of a file of which a window may be read, or else 0."""
    return container.size_in_parts(name) if suffix_of(name) in STACK_SUFFIXES else 0


def _reopening(container: Container, name: str) -> Reopening:
    version = container.stamps([name]).item(0, 1)

    @contextlib.contextmanager
    def reopen() -> Iterator[BinaryIO]:
        with container.open(name, in_parts=True) as file:
            if container.stamps([name]).item(0, 1) != version:
                raise Replaced.named(container.describe(name))
            yield file

    return Reopening(reopen, version)
