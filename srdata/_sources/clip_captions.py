"""The metadata of footage, which belongs to a video or to a folder of frames, or else to each frame."""

from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._sources.columns import with_columns
from srdata._sources.containers.base import Container
from srdata._sources.encoded import Encoded
from srdata._sources.places import Places
from srdata._sources.sides import Opening
from srdata._sources.source import Derived, Source, columns_of, label_of
from srdata._sources.videos import VideoFrames


def with_captions(frames: Source, opening: Opening) -> Source:
    """The frames with the fields of `opening.meta`, as from `a.txt` beside `a.mp4`, or beside the folder `a`."""
    if opening.meta is None:
        return frames
    places = Places(opening.access)

    def from_owners(container: Container, keys: list[str], prefix: str) -> Source:
        distinct, which = np.unique(np.array(keys, object), return_inverse=True)
        owners = Encoded(container, distinct.tolist(), opening.reading, label_of(frames), prefix=prefix)
        return _Captioned(frames, with_columns(owners, opening.meta, {}, places, {}), which)

    files, indices = frames, np.arange(len(frames))
    while isinstance(files, Derived):
        indices = files._in_parent(indices)
        files = files._parent
    if isinstance(files, VideoFrames):
        return from_owners(files.files.container, files.keys_of(indices), files.files.prefix)
    if not isinstance(files, Encoded):
        return with_columns(frames, opening.meta, {}, places, {})

    keys = [files.keys[index] for index in indices.tolist()]
    folders = [key.rpartition("/")[0] for key in keys]
    if min(map(len, folders)) <= len(files.prefix):  # some frames lie in no folder of their own
        return from_owners(files.container, keys, files.prefix)
    try:
        return from_owners(files.container, folders, files.prefix)
    except ImageError as of_folders:
        try:
            return from_owners(files.container, keys, files.prefix)
        except ImageError:
            raise of_folders from None


class _Captioned(Derived):
    def __init__(self, frames: Source, owners: Source, which: np.ndarray) -> None:
        super().__init__(frames)
        self._owners, self._which = owners, which
        self._columns |= columns_of(owners)

    def _value(self, index: int, column: str) -> Any:
        if column in self._owners._columns:
            return self._owners._value(int(self._which[index]), column)
        return super()._value(index, column)

    def _has(self, index: int, column: str) -> bool:
        if column in self._owners._columns:
            return self._owners._has(int(self._which[index]), column)
        return super()._has(index, column)
