"""Pairs of one HR image and a clip of LR frames, as in Vimeo-90K's test set and in bursts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.notices import Notice, NoticeCounts
from srdata._base.windowed import Windowed
from srdata._images.decoding import Facts, Picture
from srdata._sources.faults import refuse
from srdata._sources.folders import stem_of
from srdata._sources.reader import FactsTable, Reader
from srdata._sources.sequences import natural_order
from srdata._sources.table import Table, paired
from srdata._sources.windows import ClipOptions, Windows, of_clip, read_clip

_SHORT = Notice("Too few LR frames leave out", "Ask for fewer frames, or a shorter interval.", noun="target")


def with_one_target(pairs: Table, frames: int | None, interval: int) -> Table:
    """From a row for each LR frame, in which HR repeats, to a row for each HR image.

    Fewer `frames` lie around the one that has HR's name, or else begin with the first, as a burst does.
    """
    hr_names = pairs.names()
    lr_names = pairs.names(1)
    groups: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for row, (hr, lr) in enumerate(zip(hr_names, lr_names, strict=True)):
        groups[hr, lr.rpartition("/")[0]][lr] = row
    clips = []
    notices = NoticeCounts()
    for (hr, _), rows in groups.items():
        names = sorted(rows, key=natural_order)
        if chosen := _chosen(names, hr, frames, interval):
            clips.append([rows[name] for name in chosen])
        else:
            notices.add(_SHORT, hr)
    if not clips:
        longest = max(map(len, groups.values()))
        raise ImageError(
            f"No target in {pairs.label} has {frames} LR frames around it, of at most {longest}. Ask for fewer."
        )
    notices.warn(pairs.label)
    low = Clips(pairs.side(1).take(np.concatenate(clips)), list(map(len, clips)))
    table = paired(pairs.side(0).take([rows[0] for rows in clips]), Table.of(low))
    assert table.known
    refuse("These clips cannot be read.", table.known.errors.values(), pairs.label)
    return table


def _chosen(names: list[str], target: str, frames: int | None, interval: int) -> list[str]:
    """Nothing if there are too few."""
    stems = [stem_of(name).rpartition("/")[2] for name in names]
    own = stem_of(target).rpartition("/")[2]
    middle = stems.index(own) if own in stems else None
    if frames is None:
        return names[(middle or 0) % interval :: interval]
    first = 0 if middle is None else middle - frames // 2 * interval
    chosen = names[first::interval][:frames]
    return chosen if first >= 0 and len(chosen) == frames else []


class Clips(Reader):
    """Each row is a clip of some rows of a table. No two share a frame, so they are read and kept whole."""

    def __init__(self, frames: Table, lengths: list[int]) -> None:
        super().__init__(frames.label, frames.readers[0].reading)
        self._frames = frames
        self._windows = Windows.over(lengths, ClipOptions(None, 1, self.reading.mode), 1)

    def __len__(self) -> int:
        return len(self._windows.firsts)

    def name(self, row: int) -> str:
        return self._windows.name(row, self._frames)

    def facts(self, row: int, page: int) -> tuple[Facts, ...]:
        rows = self._windows.rows(row)
        return of_clip(self._frames.facts(rows[0]), len(rows))

    def headers(self, rows: np.ndarray) -> FactsTable:
        return self._windows.take(rows).headers(self._frames)

    def pictures(self, row: int, page: int) -> tuple[Picture]:
        ((clip, facts),) = read_clip(self._windows.rows(row), self._frames.pictures)
        if not isinstance(clip[0], Windowed):
            return (Picture(np.asarray(clip), facts),)

        def read(frames: slice, *window: slice) -> np.ndarray:
            return np.stack([clip[number].read(*window) for number in range(len(clip))[frames]])

        return (Picture(Windowed(*facts.header, read, clip[0].chunks and (1, *clip[0].chunks)), facts),)

    def paths(self, rows: np.ndarray) -> Iterator[Path]:
        return self._frames.paths(self._windows.take(rows).all_rows())

    def stamp(self, row: int) -> int:
        stamps = tuple(reader.stamp(at.row) for reader, at in map(self._frames.locate, self._windows.rows(row)))
        return hash(stamps) if all(stamps) else 0

    def digest(self, row: int, page: int, update: Callable[[Any], None]) -> None:
        for frame in self._windows.rows(row):
            self._frames.digest(frame, update)
