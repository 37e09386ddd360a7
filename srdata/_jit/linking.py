"""Marking what is compiled apart or left to Python, and finding its code. Nothing is compiled until it is called."""

import functools
import hashlib
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from srdata._jit import cache, sources, symbols

Function = TypeVar("Function", bound=Callable[..., Any])

MOST_CONSTANTS = 4
PACKAGES = {"srdata"}  # whose functions and classes are compiled where compiled code calls them

_log = logging.getLogger("srdata")
_addresses: dict[tuple[Any, ...], int] = {}
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not begin with LLVM half way through its work
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


class Linkage(NamedTuple):
    paths: list[list[str]]
    is_hot: bool


def linked(*specialised_by: str, is_hot: bool = False) -> Callable[[Function], Function]:
    """Compile a function once, by its annotations, and not in each place that calls it. Python still runs it as it is.

    There is a version for each value of the named arguments, or parts of them, as in "image.dtype". Such a text or
    dtype is then a constant, and such an object has its own class, and so its own methods.
    """

    def mark(function: Function) -> Function:
        function.linkage = Linkage([path.split(".") for path in specialised_by], is_hot)  # type: ignore[attr-defined]
        return function

    return mark


def in_python(function: Function) -> Function:
    """Let compiled code call back to a function, which takes the GIL. Its arrays are views, valid during the call."""
    function.remembers = False  # type: ignore[attr-defined]
    return function


def tabulated(function: Function) -> Function:
    """As `in_python`, for a pure function of numbers and texts. Compiled code remembers its results."""
    function.remembers = True  # type: ignore[attr-defined]
    return function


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
        text, used = translate(function, constants, name)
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
