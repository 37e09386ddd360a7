"""Clips, as windows in time over the rows of a table of frames."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.frames import Frames
from srdata._base.limits import check_pixels
from srdata._base.windowed import with_channels
from srdata._images.decoding import Facts, Header, Picture
from srdata._sources.reader import FactsTable
from srdata._sources.table import Table

ReadFrame = Callable[[int], tuple[Picture, ...]]


class ClipOptions(NamedTuple):
    """What decides a clip's content, beside its first frame."""

    frames: int | None
    interval: int | tuple[int, int]
    mode: str | None


class Windows(NamedTuple):
    """For each clip: the row of its first frame, its number of frames, and the rows from one frame to the next."""

    firsts: np.ndarray
    lengths: np.ndarray
    intervals: np.ndarray
    options: ClipOptions

    @classmethod
    def over(cls, sizes: Sequence[int], options: ClipOptions, stride: int) -> "Windows":
        """Of sequences with these numbers of frames, which lie one after the other."""
        size = np.array(sizes, np.int64)
        least, most = options.interval if isinstance(options.interval, tuple) else (options.interval,) * 2
        parts = []
        for interval in range(least, max(least, min(most, int(size.max()))) + 1):
            lengths = np.full(len(size), options.frames) if options.frames else -(-size // interval)
            counts = ((size - (lengths - 1) * interval - 1) // stride + 1).clip(0, None if options.frames else 1)
            sequence = np.repeat(np.arange(len(size)), counts)
            turn = np.arange(len(sequence)) - (counts.cumsum() - counts)[sequence]
            firsts = (size.cumsum() - size)[sequence] + turn * stride
            parts.append(np.stack([firsts, lengths[sequence], np.full(len(firsts), interval)]))
        firsts, lengths, intervals = np.hstack(parts)
        return cls(firsts, lengths, intervals, options).take(np.argsort(firsts, kind="stable"))

    def take(self, indices: np.ndarray) -> "Windows":
        return Windows(self.firsts[indices], self.lengths[indices], self.intervals[indices], self.options)

    def rows(self, index: int) -> range:
        first = self.firsts.item(index)
        length = self.lengths.item(index)
        interval = self.intervals.item(index)
        return range(first, first + length * interval, interval)

    def all_rows(self) -> np.ndarray:
        """Those that any clip spans."""
        edges = np.zeros(int(self._lasts().max(initial=0)) + 2, np.int64)
        np.add.at(edges, self.firsts, 1)
        np.add.at(edges, self._lasts() + 1, -1)
        return np.flatnonzero(edges.cumsum())

    def name(self, index: int, frames: Table) -> str:
        """That of the first frame; with the interval, where several clips begin there."""
        name = frames.name(self.firsts.item(index))
        if not isinstance(self.options.interval, tuple):
            return name
        stem, dot, suffix = name.rpartition(".") if "." in name.rpartition("/")[2] else (name, "", "")
        return f"{stem}@{self.intervals.item(index)}{dot}{suffix}"

    def headers(self, frames: Table) -> FactsTable:
        """A clip cannot be read if one of its frames cannot, or is unlike the first."""
        rows = self.all_rows()
        of_frames = frames.headers(rows)
        places: dict[object, int] = {}
        kinds = of_frames.each(lambda facts: places.setdefault(tuple(each.header for each in facts), len(places)), -1)
        changes = np.cumsum(np.diff(kinds, prepend=kinds[:1]) != 0)
        firsts = rows.searchsorted(self.firsts)
        table = of_frames.take(firsts)
        is_mixed = changes[rows.searchsorted(self._lasts())] != changes[firsts]
        for index in np.flatnonzero(is_mixed & (table.which >= 0)).tolist():
            own = rows.searchsorted(self.rows(index))
            if len(odd := own[kinds[own] != kinds[own[0]]]):
                error = of_frames.errors.get(odd[0]) or _unlike(frames, int(rows[odd[0]]), int(rows[own[0]]))
                table.errors[index] = error
                table.which[index] = -1
        return table.combined(self.lengths, of_clip)

    def _lasts(self) -> np.ndarray:
        return self.firsts + (self.lengths - 1) * self.intervals


def of_clip(facts: Sequence[Facts], length: int) -> tuple[Facts, ...]:
    return tuple(each._replace(header=Header((length, *each.header.shape, 1)[:4], each.header.dtype)) for each in facts)


def read_clip(rows: range, read_frame: ReadFrame) -> tuple[Picture, ...]:
    frames = [read_frame(rows[0])]
    height, width = frames[0][0].pixels.shape[:2]
    check_pixels(f"The clip of {len(rows)} frames, one below the other,", len(rows) * height, width)
    frames += map(read_frame, rows[1:])
    return tuple(map(_stacked, zip(*frames, strict=True)))


def _stacked(frames: Sequence[Picture]) -> Picture:
    pixels: Any = Frames([with_channels(each.pixels) for each in frames])
    notices = tuple({notice.what: notice for each in frames for notice in each.facts.notices}.values())
    return Picture(pixels, frames[0].facts._replace(header=Header(pixels.shape, pixels.dtype), notices=notices))


def _unlike(frames: Table, odd: int, first: int) -> str:
    def described(row: int) -> str:
        return " with ".join(f"{facts.header.dtype} of shape {facts.header.shape}" for facts in frames.facts(row))

    return (
        f"{frames.name(odd)} is {described(odd)}, where its sequence has {described(first)}. "
        "Make all frames of a sequence alike."
    )
