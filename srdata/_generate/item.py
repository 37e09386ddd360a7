"""What one job reads."""

import contextlib
import errno
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srdata._base.errors import ImageError, Unreachable
from srdata._base.windowed import Windowed, slabs
from srdata._generate.settings import Settings
from srdata._images.decoding import Facts
from srdata._images.labels import npy_parts
from srdata._sources.carrying import Content, arrays_of, content_of, fields_of
from srdata._sources.source import Source, digest_of, facts_of, label_of, paths_of


class Item(NamedTuple):
    """One source image or clip, or one ready-made pair."""

    source: Source
    position: int | None  # None if it lies behind a broken link
    name: str

    def facts(self, page: int = 0) -> tuple[Facts, ...]:
        with self.reading() as index:
            return facts_of(self.source, index, page)

    def content(self, settings: Settings, page: int = 0) -> Content:
        with self.reading() as index:
            content = content_of(self.source, index, settings.source_columns, page)
        arrays = {name: self._guarded(array) for name, array in content.arrays.items()}
        return content._replace(images=list(map(self._guarded, content.images)), arrays=arrays)

    def _guarded(self, pixels: np.ndarray | Windowed) -> np.ndarray | Windowed:
        """What is read only later fails as it would have now."""
        if not isinstance(pixels, Windowed):
            return pixels

        def read(*window: slice) -> np.ndarray:
            with self.reading():
                return pixels.read(*window)

        return Windowed(pixels.shape, pixels.dtype, read, pixels.chunks, pixels.version, pixels.is_volume)

    def checksum(self, settings: Settings, content: Content | None = None) -> str:
        """Of a plain file, its SHA-256. `content` spares reading again what the caller holds."""
        digest = hashlib.sha256()
        columns = settings.source_columns
        with self.reading() as index:
            if settings.frames:  # the frames of a video have no bytes of their own
                content = content or self.content(settings)
                for clip in content.images:
                    digest.update(f"{clip.shape} {clip.dtype}".encode())
                    for slab in slabs(clip):
                        digest.update(slab.data)
            else:
                digest_of(self.source, index, digest.update)
            if columns:
                fields = content.fields if content else fields_of(self.source, index, columns)
                arrays = content.arrays if content else arrays_of(self.source, index, columns)
                digest.update(json.dumps(fields).encode())
                for part in itertools.chain.from_iterable(map(npy_parts, arrays.values())):
                    digest.update(part)
        return digest.hexdigest()

    def without_paths(self, message: str) -> str:
        """A message about this item as the manifest may hold it: with the names of files, but not where they lie."""
        paths = [Path(place) for place in label_of(self.source).split(" with ")]
        if self.position is not None:
            paths += paths_of(self.source, [self.position])
        folders = {f"{path.parent}{os.sep}" for path in paths if path.is_absolute() and path.parent.name}
        for folder in sorted(folders, key=len, reverse=True):
            message = message.replace(folder, "")
        return message

    @contextlib.contextmanager
    def reading(self) -> Iterator[int]:
        """A source that cannot be read is one fault among many, while a failure to write stops the run."""
        try:
            if self.position is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
            yield self.position
        except Unreachable:
            raise
        except ImageError as error:
            error.files = [self.name]
            raise
        except OSError as error:
            reason = error.strerror or str(error)
            if error.filename and not str(error.filename).endswith(self.name):  # a later frame, or a mask
                reason += f": {error.filename}"
            raise ImageError(
                f"{self.name} cannot be read ({reason}). Replace it, or remove it.", files=[self.name]
            ) from None
