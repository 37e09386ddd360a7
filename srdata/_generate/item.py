"""What one job reads."""

import contextlib
import errno
import hashlib
import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from srdata._base.errors import ImageError, Unreachable
from srdata._generate.settings import Settings
from srdata._images.decoding import Facts
from srdata._images.labels import npy_bytes
from srdata._sources.carrying import arrays_of, fields_of
from srdata._sources.source import Source, facts_of


class Item(NamedTuple):
    """One source image, or one ready-made pair."""

    source: Source
    position: int | None  # None if it lies behind a broken link
    name: str

    def facts(self, page: int = 0) -> tuple[Facts, ...]:
        with self.reading() as index:
            return facts_of(self.source, index, page)

    def checksum(self, settings: Settings) -> str:
        """Of a plain file, its SHA-256."""
        digest = hashlib.sha256()
        with self.reading() as index:
            self.source._digest(index, digest.update)
            if columns := settings.columns:
                digest.update(json.dumps(fields_of(self.source, index, columns)).encode())
                for array in arrays_of(self.source, index, columns).values():
                    digest.update(npy_bytes(array))
        return digest.hexdigest()

    @contextlib.contextmanager
    def reading(self) -> Iterator[int]:
        """A source that cannot be read is one fault among many, while a failure to write stops the run."""
        try:
            if self.position is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
            yield self.position
        except Unreachable:
            raise
        except OSError as error:
            reason = error.strerror or error
            raise ImageError(f"{self.name} cannot be read ({reason}). Replace it, or remove it.") from None
