"""The cores and the memory that this process may use, also inside a container."""

import contextlib
import ctypes
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores(sharers: int = 1) -> int:
    """For one of so many processes that a launcher has started on this machine."""
    own = _affinity(0)
    together = len(own)
    if sharers > 1:
        # A launcher that pins each process to cores of its own has done the dividing.
        with contextlib.suppress(OSError):
            together = len(own | _affinity(os.getppid()))
    return max(1, min(len(own), math.ceil(min(together, _core_quota())) // sharers))


@functools.cache
def usable_memory() -> int:
    """In bytes."""
    limits = [*_settings("", "memory.max"), *_settings("", "memory.high")]
    limits += _settings("memory", "memory.limit_in_bytes")
    return min([_physical_memory(), *(int(limit) for limit in limits if limit.isdecimal())])


def _affinity(process: int) -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(process)
    return set(range(os.cpu_count() or 1))


def _core_quota() -> float:
    shares = [tuple(setting.split()) for setting in _settings("", "cpu.max")]
    shares += zip(_settings("cpu", "cpu.cfs_quota_us"), _settings("cpu", "cpu.cfs_period_us"), strict=False)
    return min((int(quota) / int(period) for quota, period in shares if quota.isdecimal()), default=math.inf)


def _settings(controller: str, name: str) -> Iterator[str]:
    """A setting of this process's control group, and of each group above it. Version 2 names no controller."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError):  # a container sees its own group as the root
                    yield (_CGROUPS / controller / folder / name).read_text().strip()


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX begins with its own size, and the total comes second
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
