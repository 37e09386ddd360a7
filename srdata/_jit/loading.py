"""Finding a linked function's code: in this process, in the cache, or by compiling it.

Each function in the cache is one file, which appears whole and begins with a checksum.
"""

import contextlib
import functools
import hashlib
import inspect
import json
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any

from srdata._base.cache_folder import cache_folder, private_folder
from srdata._base.files import write_atomically
from srdata._jit import sources, symbols
from srdata._jit.linking import tabulated

_log = logging.getLogger("srdata")
_addresses: dict[tuple[Any, ...], int] = {}
_lock = threading.RLock()
_CHECKSUM_BYTES = 32
if hasattr(os, "register_at_fork"):  # a child must not begin with LLVM half way through its work
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


@tabulated
def entry_of(version: tuple[str, str, str, str, str]) -> int:
    """The address of the code for a linked function and its constants, which compiled code passes as symbols."""
    key = tuple(map(symbols.symbol, version))
    if key not in _addresses:
        with _lock:
            if key not in _addresses:
                _addresses[key] = _load(version[0], version[1:])
    return _addresses[key]


def _load(function: Any, constants: tuple[Any, ...]) -> int:
    from srdata._jit import machine

    files = {inspect.unwrap(function).__code__.co_filename}
    files |= {inspect.getfile(each) for each in constants if isinstance(each, type)}
    named = [symbols.name_of(each) for each in (function, *constants) if each is not None]
    depends_on = named, sorted(map(sources.digest_of, files)), sources.shared_digest(), machine.IDENTITY
    name = f"{function.__name__}_{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:20]}"
    stored = _read_cached(name)
    if stored is None:
        from srdata._jit.calls import translate

        _give_notice()
        text, used = translate(function, constants, name, entry_of)
        stored = machine.object_code(text, is_hot=function.linkage.is_hot), sorted(used)
        _write_cached(name, *stored)
    code, names = stored
    for each in names:
        symbols.register(each)
    return machine.load(code, name)


@functools.cache  # once is enough
def _give_notice() -> None:
    text = "Compiling kernels for this processor. This takes a few seconds, once for each kind of work."
    if _log.isEnabledFor(logging.INFO):
        _log.info(text)
    elif _log.isEnabledFor(logging.WARNING):  # nothing is wrong, but a wait without a word would look like a hang
        print(f"srdata: {text}", file=sys.stderr)


def _read_cached(name: str) -> tuple[bytes, list[str]] | None:
    """The object code and the names of its symbols, if a sound copy is stored."""
    try:
        stored = _cached_path(name).read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(name, payload):
        return None
    names, _, code = payload.partition(b"\n")
    return code, json.loads(names)


def _write_cached(name: str, code: bytes, names: list[str]) -> None:
    payload = json.dumps(names).encode() + b"\n" + code
    with contextlib.suppress(OSError):  # without a cache, the next process only has to compile again
        write_atomically(_cached_path(name), _checksum(name, payload) + payload)


def _cached_path(name: str) -> Path:
    chosen = os.environ.get("SRDATA_KERNEL_CACHE")
    folder = private_folder(Path(chosen), "kernels") if chosen else cache_folder("kernels")
    return folder / f"{name}.kernel"


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()
