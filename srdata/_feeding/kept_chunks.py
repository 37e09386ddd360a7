"""Keeping the decoded tiles and chunks of items that are read by the window, within the same bound as whole images."""

import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np

from srdata._base.limits import max_pixels
from srdata._base.windowed import Windowed
from srdata._feeding.keeping import Arrays, MemoryBudget, PixelCache, can_be_kept

_LEAST_SIDES = 8, 64, 64  # thin strips and slices are kept several together, since each piece costs a copy
_MOST_WHOLE = 2**28  # bytes, as of a large photograph
_HEADER_BYTES = 2**16  # about what it takes to know where the tiles of a file lie

Window = Sequence[slice]


def has_chunks(image: object) -> bool:
    return isinstance(image, Windowed) and image.chunks is not None


class _Item:
    """The sides of one item, and what has been asked of them."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.size = sum(math.prod(image.shape) * image.dtype.itemsize for image in arrays)
        self.bytes_asked = 0
        self.keys: list[Hashable] = []  # of its chunks in the cache


class KeptChunks:
    """Each worker process keeps its own."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._cache = PixelCache(0, budget, is_shared=False)
        self._items: dict[int, _Item] = {}

    def __reduce__(self) -> tuple[type, tuple[MemoryBudget]]:
        return KeptChunks, (self._budget,)

    def get(self, item: int) -> Arrays | None:
        return self._through_cache(item, self._items[item]) if item in self._items else None

    def keep(self, item: int, arrays: Arrays) -> Arrays:
        """The same pixels. Where one side of a pair is small and has been decoded, that side is kept whole."""
        whole = list(filter(can_be_kept, arrays))
        is_keepable = all(can_be_kept(image) or isinstance(image, Windowed) for image in arrays)
        known = _Item(arrays)
        if is_keepable and self._cache.keep(item, whole, beside=_HEADER_BYTES) is not None:
            self._items[item] = known
        return self._through_cache(item, known)

    def release(self, item: int) -> Arrays | None:
        """An item as plain arrays, once patches have asked for as much as it holds, if it is small and there is room.

        A patch of an array costs less than one that is put together from chunks.
        """
        known = self._items.get(item)
        if known is None or not known.size <= min(known.bytes_asked, _MOST_WHOLE, max_pixels()):
            return None
        if not self._cache.has_room_for(2 * known.size):
            return None
        arrays = list(map(np.asarray, self._through_cache(item, known)))
        del self._items[item]
        for key in (item, *known.keys):
            self._cache.drop(key)
        return arrays

    def _through_cache(self, item: int, known: _Item) -> Arrays:
        return [self._reading(known, (item, side), image) for side, image in enumerate(known.arrays)]

    def _reading(self, known: _Item, name: Hashable, image: np.ndarray | Windowed) -> np.ndarray | Windowed:
        if not isinstance(image, Windowed):
            return image
        if image.chunks is None:
            return image.part()
        least = _LEAST_SIDES[-len(image.chunks) :]
        chunks = tuple(-(-side // size) * size for side, size in zip(least, image.chunks, strict=True))
        coarse = Windowed(image.shape, image.dtype, image.read, chunks, image.version, image.is_volume)

        def read(*window: slice) -> np.ndarray:
            return self._read(known, (name, image.version), coarse, window)

        return Windowed(image.shape, image.dtype, read, image.chunks, image.version, image.is_volume)

    def _read(self, known: _Item, name: Hashable, image: Windowed, window: Window) -> np.ndarray:
        assert image.chunks
        axes = zip(window, image.chunks, strict=True)
        starts = [range(part.start // size * size, part.stop, size) for part, size in axes]
        pixels = np.empty((*_size(window), *image.shape[len(window) :]), image.dtype)
        known.bytes_asked += pixels.nbytes
        missing = []
        for corner in itertools.product(*starts):
            if kept := self._cache.ready.get((name, corner)):
                _copy(kept[0], _chunk_at(image, corner), pixels, window)
            else:
                missing.append(corner)
        if not missing:
            return pixels
        first = _chunk_at(image, np.min(missing, 0).tolist())
        last = _chunk_at(image, np.max(missing, 0).tolist())
        box = [slice(low.start, high.stop) for low, high in zip(first, last, strict=True)]
        needed = math.prod(_size(box)) * pixels.nbytes // math.prod(_size(window))
        if not self._cache.has_room_for(needed):
            box = _overlap(box, window)
            missing = []
        block = image.read(*box)
        _copy(block, box, pixels, window)
        for corner in missing:
            known.keys.append((name, corner))
            self._cache.keep((name, corner), [block[_within(_chunk_at(image, corner), box)].copy()])
        return pixels


def _chunk_at(image: Windowed, corner: Sequence[int]) -> Window:
    axes = zip(corner, image.chunks or (), image.extent, strict=True)
    return [slice(start, min(start + size, length)) for start, size, length in axes]


def _size(window: Window) -> list[int]:
    return [part.stop - part.start for part in window]


def _overlap(one: Window, other: Window) -> list[slice]:
    return [slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)]


def _within(inner: Window, outer: Window) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def _copy(source: np.ndarray, of_source: Window, target: np.ndarray, of_target: Window) -> None:
    shared = _overlap(of_source, of_target)
    target[_within(shared, of_target)] = source[_within(shared, of_source)]
