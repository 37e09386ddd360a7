"""Compiling kernels on first use, and keeping them between processes."""

import contextlib
import functools
import hashlib
import logging
import sys
import types as python_types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import codegen, config, event, types

from srdata._base.errors import SetupError
from srdata._base.files import write_atomically

# No `parallel`, which kills forked workers, and no `fastmath`, which lets a window differ from the whole image.
# Kernels allocate nothing, so they do without reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

CPU_FEATURES = frozenset(
    (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)

# Kernels inline functions and constants from these. Numba itself notices a change only in a kernel's own file.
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
    # Numba names a cache after the function, and numbers the variants in it without a lock: two processes can give
    # two variants one number. It also overlooks changes to other files. A name for each variant cures both.
    variant = python_types.FunctionType(function.__code__, function.__globals__, function.__name__)
    digest = hashlib.blake2b(repr((arguments, _build())).encode(), digest_size=6).hexdigest()
    variant.__qualname__ = f"{function.__name__}_{digest}"
    compiled = numba.njit(**_OPTIONS)(variant)
    with event.install_listener("numba:compile", _NOTICE):
        try:
            compiled.enable_caching()
            with _verified_cache(compiled, f"{variant.__qualname__}.{sys.implementation.cache_tag}"):
                compiled.compile(arguments)
        except (RuntimeError, OSError):  # no folder takes a cache
            compiled = numba.njit(**_OPTIONS)(variant)
            compiled.compile(arguments)
    compiled.disable_compile()
    return compiled


@contextlib.contextmanager
def _verified_cache(compiled: Any, name: str) -> Iterator[None]:
    """Numba runs whatever its cache files hold, so they get a checksum, and are removed if they do not match it."""
    folder = Path(compiled.stats.cache_path)
    record = folder / f"{name}.sha256"

    def files() -> list[Path]:
        python = "py{}{}".format(*sys.version_info)
        return sorted(folder.glob(f"*.{compiled.py_func.__qualname__}-*.{python}*.nb[ci]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(path.read_bytes() for path in files())).hexdigest().encode()

    if not (record.exists() and record.read_bytes() == checksum()):
        for path in files():
            path.unlink(missing_ok=True)
    yield
    if compiled.stats.cache_misses:
        with contextlib.suppress(OSError):
            write_atomically(record, checksum())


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
    package = Path(__file__).parents[1]
    sources = sorted(path for folder in _COMPILED_FROM for path in (package / folder).iterdir() if path.suffix == ".py")
    digest = hashlib.blake2b(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return digest, numba.__version__, config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), sorted(CPU_FEATURES)
