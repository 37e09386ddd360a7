"""Compiling kernels on first use."""

import functools
import hashlib
import logging
import sys
import types as python_types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import codegen, config, types
from numba.core.compiler_lock import global_compiler_lock

from srdata._base.errors import SetupError
from srdata._jit import cache

# No `parallel`, which kills forked workers, and no `fastmath`, which lets a window differ from the whole image.
# Kernels allocate nothing, so they do without reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

CPU_FEATURES = frozenset(
    (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)

# Kernels inline functions and constants from these.
_COMPILED_FROM = ("_cpu", "_gpu", "_jit", "_plan", "_tables")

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
    if config.DISABLE_JIT:
        raise SetupError("NUMBA_DISABLE_JIT is set, but srdata's kernels exist only as compiled code. Unset it.")
    # Symbols are named after the function and a counter, which another process may have given to other code.
    variant = python_types.FunctionType(function.__code__, function.__globals__, function.__name__)
    depends_on = arguments, function.__code__.co_firstlineno, _digest(Path(function.__code__.co_filename)), _build()
    variant.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:16]}"
    compiled = numba.njit(**_OPTIONS)(variant)
    with global_compiler_lock:
        if not cache.load(compiled):
            _give_notice()
            compiled.compile(arguments)
            cache.save(compiled)
    compiled.disable_compile()
    return compiled


@functools.cache  # once is enough
def _give_notice() -> None:
    _log.info("Compiling kernels for this processor. This takes a few seconds, and only the first time.")


@functools.cache
def _digest(source: Path) -> bytes:
    return hashlib.sha256(source.read_bytes()).digest() if source.is_file() else b""


@functools.cache
def _build() -> tuple[Any, ...]:
    """All that a compiled kernel depends on, apart from its own file and its argument types."""
    package = Path(__file__).parents[1]
    sources = sorted(path for folder in _COMPILED_FROM for path in (package / folder).iterdir() if path.suffix == ".py")
    digest = hashlib.sha256(b"".join(map(_digest, sources))).hexdigest()
    tools = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, llvmlite.__version__
    processor = llvmlite.binding.get_process_triple(), config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    return digest, tools, processor, sorted(CPU_FEATURES)
