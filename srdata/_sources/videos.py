"""Video files as a reader. Each is a row, and its frames are its pages."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.progress import shown_progress
from srdata._images.decoding import Facts, Picture, ReadOptions, facts_in_mode, picture_in_mode
from srdata._images.video import Video
from srdata._sources.containers.base import Listing
from srdata._sources.encoded import FileReader
from srdata._sources.faults import Faults
from srdata._sources.folders import stem_of
from srdata._sources.reader import FactsTable


class Videos(FileReader):
    """The frames of `a.mp4` are called as if they had been extracted: a/00000000.png, and so on.

    Each thread keeps one file open, where it last read, so that the next frame costs no seek.
    """

    holds_videos = True

    def __init__(self, files: Listing, reading: ReadOptions, cache: Path | None) -> None:
        super().__init__(files, reading, cache)
        self._local = threading.local()
        self._videos: list[Video] = []
        errors = {}
        for row, key in enumerate(shown_progress(files.keys, f"Indexing the videos in {self.label}")):
            try:
                self._videos.append(Video(partial(self.container.stream, key), self.container.describe(key)))
            except (ImageError, FileNotFoundError, PermissionError) as error:
                errors[files.name(row)] = str(error)
        faults = Faults()
        faults.add_unreadable(errors)
        faults.check(self.label)
        uses = Counter(map(stem_of, set(files.names())))
        self._folders = [stem_of(name) if uses[stem_of(name)] == 1 else name for name in files.names()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    def page_name(self, row: int, page: int) -> str:
        return f"{self._folders[row]}/{page:08}.png"

    def facts(self, row: int, page: int) -> tuple[Facts]:
        video = self._videos[row]
        facts = video.facts._replace(
            header=facts_in_mode(video.facts.header, None, self.reading.mode, video.name).header
        )
        if self.reading.matrix and facts.is_matrix_guessed:
            facts = facts._replace(matrix=self.reading.matrix, is_matrix_guessed=False)
        return (facts,)

    def headers(self, rows: np.ndarray) -> FactsTable:
        wanted, places = np.unique(rows, return_inverse=True)
        table = super().headers(wanted)
        table.identities[:, 0] = self.container.stamps([self.keys[row] for row in wanted.tolist()])[:, 0]
        return table.take(places)

    def pictures(self, row: int, page: int) -> tuple[Picture]:
        (facts,) = self.facts(row, page)
        mode = self.reading.mode
        pixels = np.array(self._frame(row, page)(facts.matrix))  # the decoder may still need its own
        return (Picture(pixels, facts) if mode in (None, "rgb") else picture_in_mode(pixels, None, mode, facts),)

    def _frame(self, row: int, number: int) -> Callable[[str | None], np.ndarray]:
        video = self._videos[row]
        owner = (os.getpid(), row)  # a forked worker must not move its parent's file
        # It is taken out, so that one which has failed is not used again.
        last_owner, last, frames, frame = vars(self._local).pop("cursor", (None, 0, None, None))
        if last_owner != owner or not video.is_on_the_way(last, number):
            last = number - 1
            frames = video.frames_from(number)
        for _ in range(last, number):
            frame = next(frames)
        self._local.cursor = owner, number, frames, frame
        return frame
