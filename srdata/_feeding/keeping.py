"""Keeping decoded pixels, within a bound.

What comes first is kept, and nothing is evicted: in a shuffled epoch every item is as likely to come next as any other.
"""

import contextlib
import itertools
import json
import math
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.machine import usable_memory
from srdata._feeding.ranks import local_ranks
from srdata._feeding.shared_memory import CAN_SHARE, SharedMemory, is_spawning

Arrays = Sequence[Any]  # an item's image, its HR and LR, or one mask

MEGABYTE = 10**6
_DEFAULT_SHARE = 4
_OVERHEAD = 400  # bytes of Python objects for each kept array
_ALIGNMENT = 64
_LAYOUT_BYTES = 256
_MOST_SHARED = 64  # caches, since each takes two descriptors. A program may join thousands of datasets
_CLAIMED = -1  # by a worker that is still writing the record


class Lock:
    """A lock whose copies and pickles are new locks."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()


class MemoryBudget:
    """The memory of some caches together. Ranks are counted at each use, since they may start after the loader."""

    def __init__(self, megabytes: float | None, ranks: int | None = None) -> None:
        self.megabytes = megabytes
        self._ranks = ranks
        self.lock = Lock()
        self.caches: weakref.WeakSet[PixelCache] = weakref.WeakSet()

    @property
    def on_this_machine(self) -> int:
        if self.megabytes is None:
            return usable_memory() // _DEFAULT_SHARE
        return min(int(self.megabytes * MEGABYTE), usable_memory())

    def room(self) -> int:
        """The bytes that this rank may still keep."""
        return self.on_this_machine // (self._ranks or local_ranks()) - sum(cache.used for cache in self.caches)

    def __reduce__(self) -> tuple[Any, ...]:
        if is_spawning():  # a worker is in no process group
            return MemoryBudget, (self.megabytes, local_ranks())
        return budget_of, (self.megabytes,)


_DEFAULT = MemoryBudget(None)


def budget_of(memory: float | None) -> MemoryBudget:
    """All the loaders of a process that leave `memory` out have one budget between them."""
    return _DEFAULT if memory is None else MemoryBudget(checks.number("memory", memory, 0, 1e12))


class PixelCache:
    """Read-only arrays for some of `count` items. If it `is_shared`, worker processes fill it for each other."""

    def __init__(self, count: int, budget: MemoryBudget, is_shared: bool, common: "_Common | None" = None) -> None:
        self.ready: dict[Any, Arrays] = {}
        self.nodata: dict[int, float] = {}  # that an item's file declares. It is set first, and shared with the pixels
        self._count = count
        self._budget = budget
        self._is_shared = is_shared
        self._common = common
        self._private_bytes = 0
        with budget.lock:
            may_share = is_shared and CAN_SHARE and sum(bool(each._common) for each in budget.caches) < _MOST_SHARED
            if may_share and not common:
                with contextlib.suppress(OSError):  # as under a limit on address space; each worker then keeps its own
                    self._common = _Common(count, SharedMemory(_Common.size_for(count, budget.on_this_machine)))
            budget.caches.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return PixelCache, (self._count, self._budget, self._is_shared, self._common if is_spawning() else None)

    @property
    def used(self) -> int:
        return self._private_bytes + (self._common.used if self._common else 0)

    def get(self, item: int) -> Arrays | None:
        if item not in self.ready and self._common:
            with self._budget.lock:  # the system's lock holds off only other processes
                arrays, nodata = self._common.get(item)
                if nodata is not None:
                    self.nodata[item] = math.nan if math.isnan(nodata) else nodata
                if arrays:
                    self.ready[item] = arrays
        return self.ready.get(item)

    def has_room_for(self, size: int) -> bool:
        with self._budget.lock:
            return size * _processes_beside_this() <= self._budget.room()

    def keep(self, item: Any, arrays: Arrays, spared: int = 0, beside: int = 0) -> Arrays | None:
        """The arrays as they are kept, if they fit and leave room for up to `spared` more items of their size.

        `beside` counts bytes that stay in memory with them. A cache that is not shared takes any key as an `item`.
        """
        owners = {id(owner): owner for owner in map(_owner, arrays)}.values()
        pixels = sum(memoryview(owner).nbytes for owner in owners if not isinstance(owner, mmap.mmap))
        reserve = pixels * min(spared, self._count - len(self.ready) - 1)
        with self._budget.lock:
            if self._common and pixels:
                self._common.put(item, arrays, self.nodata.get(item), lambda: self._budget.room() - reserve)
                return self.get(item)
            if item in self.ready:  # another thread has kept it meanwhile
                return self.ready[item]
            size = (pixels + beside + _OVERHEAD * len(arrays)) * _processes_beside_this()
            if size + reserve > self._budget.room():
                return None
            self._private_bytes += size
            self.ready[item] = kept = read_only(arrays)
        return kept

    def drop(self, item: Any) -> None:
        """Give back the room of arrays that own their memory, in a cache that is not shared."""
        with self._budget.lock:
            for array in self.ready.pop(item, ()):
                self._private_bytes -= (array.nbytes + _OVERHEAD) * _processes_beside_this()


class _Common:
    """The bytes in use, then a table of where each item's record begins, then the records: a layout, and the pixels."""

    def __init__(self, count: int, memory: SharedMemory) -> None:
        self._count = count
        self._memory = memory
        self._bytes = memory.numpy()
        self._bytes.flags.writeable = False
        self._table = self._bytes[: 8 * (count + 1)].view(np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Common, (self._count, self._memory)

    @staticmethod
    def size_for(count: int, records: int) -> int:
        return _aligned(8 * (count + 1)) + records

    @property
    def used(self) -> int:
        return int(self._table[0])

    def get(self, item: int) -> tuple[Arrays | None, float | None]:
        """Its arrays, and their no-data value."""
        if self._table[item + 1] <= 0:
            return None, None
        with self._locked():  # so that the entry is not read while it is being written
            start = int(self._table[item + 1])
        layout, nodata = json.loads(self._bytes[start : start + _LAYOUT_BYTES].tobytes())
        return [np.ndarray(shape, dtype, self._bytes, start + offset) for shape, dtype, offset in layout], nodata

    def put(self, item: int, arrays: Arrays, nodata: float | None, room: Callable[[], int]) -> None:
        *offsets, size = itertools.accumulate((_aligned(array.nbytes) for array in arrays), initial=_LAYOUT_BYTES)
        layout = [(array.shape, array.dtype.str, offset) for array, offset in zip(arrays, offsets, strict=True)]
        # Where the system has no page left, a write fails. Through the mapping, that would end the process.
        with contextlib.suppress(OSError):
            with self._locked():
                if self._table[item + 1] or size > room():
                    return
                start = self.size_for(self._count, self.used)
                self._write(np.array([self.used + size], np.int64), 0)
                self._write(np.array([_CLAIMED], np.int64), 8 * (item + 1))
            self._write(np.frombuffer(json.dumps([layout, nodata]).ljust(_LAYOUT_BYTES).encode(), np.uint8), start)
            for array, offset in zip(arrays, offsets, strict=True):
                self._write(array, start + offset)
            with self._locked():
                self._write(np.array([start], np.int64), 8 * (item + 1))

    def _write(self, array: np.ndarray, offset: int) -> None:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        done = 0
        while done < len(data):
            done += os.pwrite(self._memory.descriptor, data[done:].data, offset + done)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system frees this lock if a worker is killed."""
        import fcntl

        fcntl.lockf(self._memory.descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._memory.descriptor, fcntl.LOCK_UN)


def read_only(arrays: Arrays) -> Arrays:
    """Views, so that an array of the user's own stays writable."""
    views = [array.view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


def can_be_kept(image: object) -> bool:
    """Not what is read by the window, and not a file that is mapped on its own, which takes up a descriptor."""
    if type(image) is not np.ndarray:
        return False
    while type(image) is np.ndarray:
        image = image.base
    return not isinstance(image, np.memmap)


def _owner(array: np.ndarray) -> Any:
    """What stays in memory for as long as the array does."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    base = array.base.obj if isinstance(array.base, memoryview) else array.base
    return base if isinstance(base, (mmap.mmap, bytes, bytearray)) else array


def _processes_beside_this() -> int:
    """The workers of a DataLoader, if this is one. Each of them will keep as much for itself."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return worker.num_workers if worker else 1


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
