"""Compiling kernels on first use, and keeping them between processes."""

import functools
import hashlib
import logging
import threading
import types as python_types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import codegen, config, types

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
    notice = threading.Timer(0.6, _announce)
    notice.start()
    try:
        return numba.njit(types.void(*arguments), cache=True, **_OPTIONS)(variant)
    except (RuntimeError, OSError):  # no folder can take the cache, or the disk is full
        return numba.njit(types.void(*arguments), **_OPTIONS)(variant)
    finally:
        notice.cancel()
        notice.join()  # no thread may be left for a fork to copy


@functools.cache
def _announce() -> None:
    _log.info("Compiling kernels for this processor. This takes a few seconds, and only the first time.")


@functools.cache
def _build() -> tuple[Any, ...]:
    """All that a compiled kernel depends on, apart from its argument types."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.with_name("_filters").glob("*.py")])
    digest = hashlib.blake2b(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return digest, numba.__version__, config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), sorted(CPU_FEATURES)
