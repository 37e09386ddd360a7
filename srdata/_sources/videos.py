"""The frames of video files, as a source of images."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.progress import shown_progress
from srdata._images.decoding import Facts, Picture, Reading, facts_in_mode, picture_in_mode
from srdata._images.video import Video
from srdata._sources.faults import Faults
from srdata._sources.places import Found
from srdata._sources.source import UNREADABLE, FactsTable, Source


class VideoFrames(Source):
    """The frames of `a.mp4` are called as if they had been extracted: a/00000000.png, and so on.

    Each thread keeps one file open, where it last read, so that the next frame costs no seek.
    """

    def __init__(self, found: Found, reading: Reading, *, is_partner: bool) -> None:
        """One file that the user has paired with something `is_partner`: its frames are matched by number alone."""
        container, keys, label, prefix, _ = found
        super().__init__(label)
        self.files = found
        self._mode, self._videos, self._local, faults = reading.mode, [], threading.local(), Faults()
        for key in shown_progress(keys, f"Indexing the videos in {label}"):
            try:
                self._videos.append(Video(partial(container.open, key), container.describe(key)))
            except (ImageError, FileNotFoundError, PermissionError) as error:
                faults.add(UNREADABLE, [str(error)])
        if faults:
            raise ImageError(faults.report(label))
        stems = [key[len(prefix) :].rpartition(".")[0] for key in keys]
        uses = Counter(stems)
        folders = [stem if uses[stem] == 1 else key[len(prefix) :] for stem, key in zip(stems, keys, strict=True)]
        self._folders = [""] if is_partner else [f"{folder}/" for folder in folders]
        self._firsts = np.cumsum([0, *(video.count for video in self._videos)])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _locate(self, index: int) -> tuple[int, int]:
        which = int(np.searchsorted(self._firsts, index, "right")) - 1
        return which, int(index - self._firsts[which])

    def keys_of(self, indices: np.ndarray) -> list[str]:
        """The video that each of these frames lies in."""
        return [self.files.keys[which - 1] for which in self._firsts.searchsorted(indices, "right").tolist()]

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        return self.files.container.paths(sorted(set(self.keys_of(indices))), self._label)

    def _name(self, index: int) -> str:
        which, number = self._locate(index)
        return f"{self._folders[which]}{number:08}.png"

    def _facts(self, index: int, page: int = 0) -> tuple[Facts]:
        video = self._videos[self._locate(index)[0]]
        return (facts_in_mode(video.facts.header, None, self._mode, video.name)._replace(notices=video.facts.notices),)

    def _table(self, indices: np.ndarray) -> FactsTable:
        table = super()._table(self._firsts[:-1])
        return table.take(np.searchsorted(self._firsts, indices, "right") - 1)

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture]:
        which, number = self._locate(index)
        video, owner = self._videos[which], (os.getpid(), which)  # a forked worker must not move its parent's file
        # It is taken out, so that one which has failed is not used again.
        last_owner, last, frames, frame = vars(self._local).pop("cursor", (None, 0, None, None))
        if last_owner != owner or not video.is_on_the_way(last, number):
            last, frames = number - 1, video.frames_from(number)
        for _ in range(last, number):
            frame = next(frames)
        self._local.cursor, (facts,) = (owner, number, frames, frame), self._facts(index)
        pixels = np.array(frame())  # the decoder may still need its own
        return (
            Picture(pixels, facts) if self._mode in (None, "rgb") else picture_in_mode(pixels, None, self._mode, facts),
        )
