"""Choosing between a Triton kernel and plain torch operations, and checking each kernel before it is trusted."""

import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Hashable
from types import ModuleType

import torch

from srdata._base import checks

_verdicts: dict[Hashable, bool] = {}


def _asked_for() -> str:
    """`auto`, `plain`, or `triton`, which raises where `auto` would fall back."""
    name = "SRDATA_TORCH_BACKEND"
    return checks.one_of(name, os.environ.get(name, "auto"), ("auto", "plain", "triton"))


def prefers_cpu_kernels(device: object) -> bool:
    """On the CPU, the compiled kernels are far faster than this backend, unless that has been asked for by name."""
    return str(device).startswith("cpu") and _asked_for() == "auto"


def triton_kernels(device: torch.device) -> ModuleType | None:
    """The package of Triton kernels, or None if plain operations serve this device."""
    backend = _asked_for()
    if backend == "plain" or device.type == "meta" or (backend == "auto" and device.type != "cuda"):
        return None
    return _load(backend)


@functools.cache
def _load(backend: str) -> ModuleType | None:
    if backend == "auto" and importlib.util.find_spec("triton") is None:
        return None
    try:
        version = getattr(sys.modules.get("tensorflow"), "__version__", "")
        if version.startswith(("2.20.", "2.21.")) and "triton" not in sys.modules:
            raise ImportError(
                f"importing Triton after TensorFlow {version} aborts Python; use TensorFlow 2.22 or later"
            )
        version = importlib.import_module("triton").__version__
        if tuple(map(int, version.split(".")[:2])) < (3, 4):
            raise ImportError(
                f"srdata's kernels need Triton 3.4 or later, which comes with torch 2.8; this is {version}"
            )
        return importlib.import_module("srdata._gpu.triton")
    except Exception as error:
        _fall_back("Triton", error)
        return None


def attempt(
    name: str, variant: Hashable, device: torch.device, launch: Callable[[], object], error: Callable[[], float]
) -> bool:
    """Launch a kernel, and say whether its result stands. If not, the caller computes it with plain operations.

    The first time, `error()` compares the result with theirs, in units of the tolerance. A user's card may be the
    first of its kind that the kernel meets.
    """
    key = name, variant, device
    if (verdict := _verdicts.get(key)) is False:
        return False
    try:
        with torch.cuda.device(device.index if device.type == "cuda" else -1):
            launch()
        if verdict is None and not error() <= 1:
            raise ArithmeticError("its result differs from that of plain operations")
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as failure:
        _fall_back(f"The Triton kernel for {name} on {device}", failure)
        _verdicts[key] = False
        return False
    _verdicts[key] = True
    return True


def largest_difference(result: torch.Tensor, expected: torch.Tensor) -> float:
    """Over the places where `expected` is finite. A NaN in `result` there gives NaN."""
    expected = expected.double()
    return float(torch.where(expected.isfinite(), (result.double() - expected).abs(), 0).max())


def relative_error(result: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest difference in units of what another order of summation could explain."""
    if not expected.is_floating_point():
        return largest_difference(result, expected)
    size = float(expected.nan_to_num(0, 0, 0).abs().max()) + 1e-30
    return largest_difference(result, expected) / (size * max(1e-4, 2 * torch.finfo(expected.dtype).eps))


def _fall_back(what: str, error: Exception) -> None:
    if _asked_for() == "triton":
        raise RuntimeError(f"{what} failed, and SRDATA_TORCH_BACKEND=triton allows no other way.") from error
    warnings.warn(
        f"{what} failed ({type(error).__name__}: {str(error)[-300:]}). srdata uses plain torch operations in its "
        "place, which give the same results more slowly. Set SRDATA_TORCH_BACKEND=plain to silence this.",
        RuntimeWarning,
        stacklevel=2,
    )


def is_traced(tensor: torch.Tensor) -> bool:
    """Whether torch is recording operations, as in an export. It would not see a kernel, and the tensor may be fake."""
    intercepts = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return intercepts or torch.jit.is_tracing() or torch.compiler.is_compiling()


def has_memory(tensor: torch.Tensor) -> bool:
    """False for the batches of `jacobian(vectorize=True)`.

    They cannot be written in place or read by a kernel, and autograd follows them only through standard operations.
    """
    try:
        tensor.untyped_storage()
    except NotImplementedError:
        return False
    return True
