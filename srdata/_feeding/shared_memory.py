"""Memory that processes share, on Linux. It has no name, and takes room neither on a disk nor in /dev/shm."""

import mmap
import os
import sys
import weakref
from typing import Any

import numpy as np

CAN_SHARE = hasattr(os, "memfd_create")


class SharedMemory:
    """Pages cost nothing until they are written. A pickle of it can be opened by one other process."""

    def __init__(self, size: int, inherited: Any = None) -> None:
        self.descriptor = inherited.detach() if inherited else os.memfd_create("srdata")
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, size)
        self._map = mmap.mmap(self.descriptor, size)

    def numpy(self) -> np.ndarray:
        return np.frombuffer(self._map, np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return SharedMemory, (len(self._map), DupFd(self.descriptor))


def is_spawning() -> bool:
    """Whether what is being pickled goes to a worker process that is about to start."""
    context = sys.modules.get("multiprocessing.context")
    return bool(context and context.get_spawning_popen())
