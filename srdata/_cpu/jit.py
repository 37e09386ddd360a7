"""Compiling kernels on first use, and keeping them between processes."""

import functools
import hashlib
import logging
import pickle
import types as python_types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import codegen, config, event, types

# No `parallel`, which kills forked workers, and no `fastmath`, which lets a window differ from the whole image.
# Kernels allocate nothing, so they do without reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

CPU_FEATURES = frozenset(
    (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)

_log = logging.getLogger("srdata")

# A piece of a kernel. It is inlined, so that constant arguments specialise its loops.
inlined: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    forceinline=True, no_cpython_wrapper=True, **_OPTIONS
)


def reads(dtype: Any, ndim: int = 2, layout: str = "A") -> Any:
    """The type of an array that a kernel only reads. Writable and contiguous arrays pass for it too."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, layout, readonly=True)


def writes(dtype: Any, ndim: int = 2) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C")


def kernel(signature: Callable[..., tuple[Any, ...]]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a kernel. `kernel_function(*dtypes)` then gives it compiled for `signature(*dtypes)`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.cache
        def compiled(*dtypes: np.dtype) -> Any:
            return _compile(function, signature(*dtypes))

        return compiled

    return decorate


def _compile(function: Any, arguments: tuple[Any, ...]) -> Any:
    # Numba names a cache after the function, and numbers the variants in it without a lock: two processes can give
    # two variants one number. It also overlooks changes to other files. A name for each variant cures both.
    variant = python_types.FunctionType(function.__code__, function.__globals__, function.__name__)
    digest = hashlib.blake2b(repr((arguments, _build())).encode(), digest_size=6).hexdigest()
    variant.__qualname__ = f"{function.__name__}_{digest}"
    compiled = numba.njit(**_OPTIONS)(variant)
    with event.install_listener("numba:compile", _NOTICE):
        try:
            compiled.enable_caching()
            compiled.compile(arguments)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):  # no folder takes a cache, or it is damaged
            compiled = numba.njit(**_OPTIONS)(variant)
            compiled.compile(arguments)
    compiled.disable_compile()
    return compiled


class _Notice(event.Listener):
    """Says once that there will be a wait. Loading from the cache raises no event."""

    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            _log.info("Compiling kernels for this processor. This takes a few seconds, and only the first time.")

    def on_end(self, _: Any) -> None:
        pass


_NOTICE = _Notice()


@functools.cache
def _build() -> tuple[Any, ...]:
    """All that a compiled kernel depends on, apart from its argument types."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.with_name("_filters").glob("*.py")])
    digest = hashlib.blake2b(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return digest, numba.__version__, config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), sorted(CPU_FEATURES)
