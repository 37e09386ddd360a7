"""Finding a linked function's code: in this process, in the cache, or by compiling it."""

import functools
import hashlib
import inspect
import logging
import os
import sys
import threading
from typing import Any

from srdata._jit import cache, sources, symbols
from srdata._jit.linking import tabulated

_log = logging.getLogger("srdata")
_addresses: dict[tuple[Any, ...], int] = {}
_lock = threading.RLock()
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
    stored = cache.load(name)
    if stored is None:
        from srdata._jit.calls import translate

        _give_notice()
        text, used = translate(function, constants, name, entry_of)
        stored = machine.object_code(text, is_hot=function.linkage.is_hot), sorted(used)
        cache.save(name, *stored)
    code, names = stored
    for each in names:
        symbols.register(each)
    return machine.load(code, name)


@functools.cache  # once is enough
def _give_notice() -> None:
    text = "Compiling kernels for this processor. This takes a few seconds, and only the first time."
    if _log.isEnabledFor(logging.INFO):
        _log.info(text)
    elif _log.isEnabledFor(logging.WARNING):  # nothing is wrong, but a wait without a word would look like a hang
        print(f"srdata: {text}", file=sys.stderr)
