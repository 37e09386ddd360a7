"""Calling compiled code from Python."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from srdata._jit import layouts, linking, memory, symbols
from srdata._jit.loading import entry_of
from srdata._jit.memory import ANSWER, FAILURE, FREE, MALLOC, NEWEST, PYTHON, REMEMBERED, REMEMBERED_SLOTS
from srdata._jit.transfer import Buffers, decode

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_REMEMBERED_BYTES = 2**26
_WORD = ctypes.c_uint64
_Compiled = ctypes.CFUNCTYPE(ctypes.c_bool, _WORD, _WORD)  # ctypes releases the GIL for the call
_Callback = ctypes.CFUNCTYPE(None, _WORD, _WORD, _WORD)
_c_library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
# The addresses of malloc and free. Tests put guard pages behind them.
allocator = [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in (_c_library.malloc, _c_library.free)]

# glibc hands free memory back to the system beyond twice the largest block yet freed, and each pair would fault its
# pages in again. Freeing one large block, which is never touched, raises that bar for good.
np.empty(2**24 + 2**23, np.uint8)


class GaveUp(AssertionError):
    """Compiled code met a `raise` or a false assertion, at the line that this names."""


class Workspace:
    """The memory of one thread's compiled calls. Use it in a `with` statement, at whose end all of that is freed."""

    def __init__(self) -> None:
        self._words = (_WORD * (REMEMBERED + 2 * REMEMBERED_SLOTS))()
        self._address = ctypes.addressof(self._words)
        self._callback = _Callback(self._answer)
        self._words[PYTHON] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self._error: BaseException | None = None
        self._remembered = Buffers()
        self._remembered_count = 0
        self.store = Buffers()

    def __enter__(self) -> "Workspace":
        self._words[MALLOC], self._words[FREE] = allocator
        return self

    def __exit__(self, *_: object) -> None:
        if self._words[NEWEST]:  # it has no arguments, and cannot fail
            _compiled(entry_of((_free_all, *[None] * linking.MOST_CONSTANTS)))(self._address, 0)  # type: ignore[arg-type]
        self.store = Buffers()
        _idle.append(self)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a linked function's compiled code. Arrays in its result are views, valid until the workspace ends."""
        names, parameters, result = layouts.signature_of(function)
        constants = [None] * linking.MOST_CONSTANTS
        for place, (first, *rest) in enumerate(function.linkage.paths):  # type: ignore[attr-defined]
            constants[place] = functools.reduce(getattr, rest, arguments[names.index(first)])
        room = bytes(layouts.WORD * len(layouts.scalars(result)))
        frame = self.store.write(self.store.encode(arguments, parameters) + room)
        self._words[FAILURE] = 0
        if not _compiled(entry_of((function, *constants)))(self._address, frame):  # type: ignore[arg-type]
            raise self._failure()
        return decode(frame, result)

    def _failure(self) -> BaseException:
        error = self._error
        self._error = None
        reason = symbols.meaning(self._words[FAILURE])
        if error or reason is None:  # ctypes swallows an interrupt that comes just as it calls back
            return error or KeyboardInterrupt()
        if reason == memory.OUT_OF_MEMORY:
            return MemoryError("There is no memory for an image within the plan. Crop earlier, or use smaller batches.")
        return GaveUp(reason)

    def _answer(self, name: int, key: int, frame: int) -> None:
        try:
            function = symbols.meaning(name)
            _, parameters, result = layouts.signature_of(function)
            value = function(*decode(frame, parameters) or ())
            store = self._store_for_remembering() if key else self.store
            answer = store.write(store.encode(value, result))
            if key:
                self._remember(key, answer)
            self._words[ANSWER] = answer
        except BaseException as error:  # it is raised again once the compiled code has returned
            self._error = error

    def _store_for_remembering(self) -> Buffers:
        if 2 * self._remembered_count > REMEMBERED_SLOTS or self._remembered.array_bytes > _MOST_REMEMBERED_BYTES:
            ctypes.memset(self._address + layouts.WORD * REMEMBERED, 0, 2 * layouts.WORD * REMEMBERED_SLOTS)
            self.store.kept.append(self._remembered)  # the present call may still point into it
            self._remembered = Buffers()
            self._remembered_count = 0
        return self._remembered

    def _remember(self, key: int, answer: int) -> None:
        slot = (key >> 32) % REMEMBERED_SLOTS
        while self._words[REMEMBERED + 2 * slot]:
            slot = (slot + 1) % REMEMBERED_SLOTS
        self._words[REMEMBERED + 2 * slot + 1] = answer
        self._words[REMEMBERED + 2 * slot] = key
        self._remembered_count += 1


_idle: list[Workspace] = []
_compiled = functools.cache(_Compiled)


def workspace() -> Workspace:
    """One that no other call is using. It remembers the tables of earlier calls."""
    try:
        return _idle.pop()
    except IndexError:
        return Workspace()


@linking.linked()
def _free_all() -> None:
    memory.free_since(0)


def kernel(*specialised_by: str) -> Callable[[Function], Function]:
    """As `linked`, for loops over pixels: they are optimised fully, and run as compiled code from Python too."""

    def wrap(function: Function) -> Function:
        @functools.wraps(function)
        def run(*arguments: Any) -> Any:
            with workspace() as space:
                result = space.call(run, *arguments)
                return result.copy() if isinstance(result, np.ndarray) else result

        return linking.linked(*specialised_by, is_hot=True)(run)  # type: ignore[return-value]

    return wrap
