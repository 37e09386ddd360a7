"""A source's pixels, decoded as seldom as can be."""

import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from srdata._base.notices import Notice
from srdata._feeding.keeping import MEGABYTE, Arrays, Lock, MemoryBudget, PixelCache, can_be_kept
from srdata._feeding.kept_chunks import KeptChunks, has_chunks
from srdata._feeding.levels import declared_nodata
from srdata._images.decoding import Facts, Header, Picture
from srdata._pipeline.pair import as_sources
from srdata._sources.source import Source, is_news, label_of, options_of_clips, pictures_of, table_of, value_of

GivenLevels = tuple[float | None, float | None]  # black and white, to which the shallower side of a pair is scaled
_Read = tuple[Arrays, float | None]  # with the no-data value that their files declare
_WATCHED_SECONDS = 5.0
_BINDING_SHARE = 0.5  # of a worker's time. One that waits for the training spends less on decoding


class CacheOptions(NamedTuple):
    budget: MemoryBudget
    is_shared: bool = False  # with worker processes
    reuse: int = 1
    in_use: int = 0  # how many pictures `reuse` needs at a time


class ItemReader:
    """Gives the images, masks and guides of items. A `visit` names the samples that `reuse` cuts from one decode."""

    def __init__(self, source: Source, keeping: CacheOptions, companions: Sequence[str], levels: GivenLevels) -> None:
        self.source = source
        self.turn: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        clips = options_of_clips(source)
        frames = None
        if clips:  # they overlap, so it is their frames that are kept
            of_frames = keeping._replace(in_use=keeping.in_use * (clips.frames or 1))
            frames = ItemReader(Source(table_of(source)), of_frames, companions, levels)
        self._images = _Decoded(source, partial(_images, frames, levels), keeping, keeps=not clips)
        self._companions = {
            name: _Decoded(source, partial(_companion, frames, name), keeping, keeps=not clips) for name in companions
        }

    @property
    def ready(self) -> dict[int, Arrays]:
        """The images of the items that need no work at all."""
        return self._images.cache.ready

    @property
    def nodata(self) -> dict[int, float]:
        """Of the items that have been read, if their files declare one."""
        return self._images.cache.nodata

    @property
    def runs_users_code(self) -> bool:
        """Whether the source is a dataset of the user's own."""
        return any(reader.runs_users_code for reader in table_of(self.source).readers)

    def images(self, item: int, visit: Hashable) -> Arrays:
        with self.turn:
            return self._images.fetch(item, visit)

    def value(self, item: int, visit: Hashable, column: str) -> Any:
        with self.turn:
            if column in self._companions:
                return self._companions[column].fetch(item, visit)[0]
            return value_of(self.source, item, column)


class _Decoded:
    """One kind of arrays of a source. They come from the cache, or are held for `reuse`, or are decoded anew."""

    def __init__(
        self, source: Source, decode: Callable[[Source, int], _Read], keeping: CacheOptions, *, keeps: bool = True
    ) -> None:
        self._source = source
        self._decode = decode
        self._keeping = keeping
        self._keeps = keeps and keeping.budget.megabytes != 0 and _is_stored(source, 0)
        self.cache = PixelCache(len(source), keeping.budget, keeping.is_shared and self._keeps)
        self._chunks = KeptChunks(keeping.budget)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = Lock()
        self._item_locks: weakref.WeakValueDictionary[int, Lock] = weakref.WeakValueDictionary()
        self._held: dict[Hashable, tuple[Arrays, int]] = {}  # with the uses so far; the one used last comes last
        self._watches: dict[int, tuple[float, float]] = {}  # for each thread: since when, and its seconds of decoding

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_item_locks": None, "_held": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    def fetch(self, item: int, visit: Hashable) -> Arrays:
        with self._lock:
            item_lock = self._item_locks.setdefault(item, Lock())
        with item_lock:  # a second thread waits for the first one's pixels
            if whole := self._chunks.release(item):
                return self.cache.keep(item, whole) or whole
            if kept := self.cache.get(item) or self._chunks.get(item):
                return kept
            with self._lock:
                arrays, uses = self._held.pop(visit, (None, 0))
            if arrays is None:
                start = time.perf_counter()
                arrays, nodata = self._decode(self._source, item)
                if nodata is not None:
                    self.cache.nodata[item] = nodata
                if self._keeps and any(map(has_chunks, arrays)):
                    arrays = self._chunks.keep(item, arrays)
                elif self._keeps and all(map(can_be_kept, arrays)) and _is_stored(self._source, item):
                    if kept := self.cache.keep(item, arrays, self._keeping.in_use):
                        return kept
                    self._watch(start)
            if visit is not None and uses + 1 < self._keeping.reuse:
                self._hold(visit, arrays, uses + 1)
            return arrays

    def _hold(self, visit: Hashable, arrays: Arrays, uses: int) -> None:
        with self._lock:
            self._held[visit] = arrays, uses
            if len(self._held) > self._keeping.in_use:  # a pass that is broken off or resumed leaves some unfinished
                del self._held[next(iter(self._held))]

    def _watch(self, start: float) -> None:
        """Note a decode, begun at `start`, that found no room."""
        now = time.perf_counter()
        thread = threading.get_ident()
        since, decoding = self._watches.pop(thread, (start, 0.0))
        decoding += now - start
        if now - since < _WATCHED_SECONDS:
            self._watches[thread] = since, decoding
        elif decoding > _BINDING_SHARE * (now - since):
            notice = _decoding_binds(self._keeping)
            if is_news(self._source, notice):
                notice.warn(len(self._source), label_of(self._source))


def _decoding_binds(keeping: CacheOptions) -> Notice:
    reuse = "Give reuse=32" if keeping.reuse == 1 else f"Raise reuse={keeping.reuse}"
    return Notice(
        f"Training waits for decoding, since {keeping.budget.on_this_machine / MEGABYTE:,.0f} MB do not hold all",
        f"{reuse}, to cut more samples from each decode; raise memory=; or run `srdata pack` and train from the pack.",
    )


def _images(frames: ItemReader | None, levels: GivenLevels, source: Source, item: int) -> _Read:
    pictures = pictures_of(source, item, partial(_frame, frames) if frames else None)
    pixels = [picture.pixels for picture in pictures]
    images = as_sources(pixels[0], pixels[1] if len(pixels) > 1 else None, *levels)
    if all(map(can_be_kept, pixels)):
        images = list(map(np.asarray, images))  # the shallower side is converted
    return images, declared_nodata([picture.facts for picture in pictures])


def _frame(frames: ItemReader, row: int) -> tuple[Picture, ...]:
    images = frames.images(row, None)
    nodata = frames.nodata.get(row)
    return tuple(Picture(pixels, Facts(Header(pixels.shape, pixels.dtype), nodata=nodata)) for pixels in images)


def _companion(frames: ItemReader | None, name: str, source: Source, item: int) -> _Read:
    return [value_of(source, item, name, (lambda row: frames.value(row, None, name)) if frames else None)], None


def _is_stored(source: Source, item: int) -> bool:
    reader, location = table_of(source).locate(item)
    return reader.is_stored(location.row)
