"""Keeping compiled kernels between processes, in the folder that Numba chooses.

Numba's own cache runs whatever its files hold, numbers them without a lock, and loads all of its compiler before it
reads one, which takes half a second. Here a kernel is one file, which appears whole and begins with a checksum. It is
named after the function, whose name must therefore stand for all that the code depends on.
"""

import contextlib
import hashlib
import pickle
from pathlib import Path
from typing import Any

from numba.core import caching, serialize
from numba.core.compiler import CompileResult

from srdata._base.files import write_atomically

_CHECKSUM_BYTES = 32
_NO_CACHE = RuntimeError, OSError  # no folder takes one, or the file is not there


def load(dispatcher: Any) -> bool:
    """Give a dispatcher its code, if a sound copy is stored."""
    try:
        path = _path(dispatcher.py_func)
        stored = path.read_bytes()
    except _NO_CACHE:
        return False
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(path, payload):
        return False
    if b"NRT_" in payload:  # it calls Numba's runtime, whose symbols come with the compiler
        dispatcher.targetctx.refresh()
    dispatcher.add_overload(CompileResult._rebuild(dispatcher.targetctx, *pickle.loads(payload)))
    return True


def save(dispatcher: Any) -> None:
    (result,) = dispatcher.overloads.values()
    if result.library.has_dynamic_globals:  # addresses, which hold only in this process
        return
    with contextlib.suppress(*_NO_CACHE):
        path, payload = _path(dispatcher.py_func), serialize.dumps(result._reduce())
        write_atomically(path, _checksum(path, payload) + payload)


def _path(function: Any) -> Path:
    return Path(caching.CompileResultCacheImpl(function).locator.get_cache_path(), f"{function.__qualname__}.kernel")


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
