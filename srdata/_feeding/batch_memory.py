"""Memory for batches. Fresh pages can cost as much as filling them, so it is used again once the user has let go."""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

_ALIGNMENT = 64  # TensorFlow and JAX adopt an array so aligned, and copy any other
_LEAST_REUSED = 2**16  # the system's allocator reuses smaller blocks by itself
_ARRAYS_PER_BATCH = 4


def fresh_array(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    memory = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


class BatchMemory:
    """Allocates arrays, on any thread. It keeps the spare blocks of about as many `batches` as are under way."""

    def __init__(self, batches: int = 1) -> None:
        self._batches = batches
        self._spare: deque[memoryview] = deque(maxlen=_ARRAYS_PER_BATCH * batches)

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchMemory, (self._batches,)

    def __call__(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if size < _LEAST_REUSED:
            return fresh_array(shape, dtype)
        block = self._take(size) or fresh_array((size,), np.dtype(np.uint8)).data
        # Every view of this array has it as its base, and every tensor holds such a view. So it is the last to go.
        lease = np.frombuffer(block, dtype)
        weakref.finalize(lease, self._spare.append, block).atexit = False
        return lease.reshape(shape)

    def _take(self, size: int) -> memoryview | None:
        # There is no lock, since the garbage collector may give a block back in the middle of this.
        for _ in range(len(self._spare)):
            try:
                block = self._spare.pop()
            except IndexError:
                break
            if len(block) == size:
                return block
            self._spare.appendleft(block)
        return None
