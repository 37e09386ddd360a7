"""Every test here runs on each backend that SRDATA_TEST_BACKENDS names. One that is named but missing fails.

plain        torch operations on the CPU
interpreted  the Triton kernels on the CPU; needs TRITON_INTERPRET=1, and so a process of its own
cuda         the Triton kernels on a card
cuda-plain   torch operations on a card
"""

import dataclasses
import os

import pytest
import torch

_DEFAULT = "plain,cuda,cuda-plain" if torch.cuda.is_available() else "plain"


@pytest.fixture(params=os.environ.get("SRDATA_TEST_BACKENDS", _DEFAULT).split(","))
def device(request, monkeypatch):
    place, backend = {
        "plain": ("cpu", "plain"),
        "interpreted": ("cpu", "triton"),
        "cuda": ("cuda", "triton"),
        "cuda-plain": ("cuda", "plain"),
    }[request.param]
    monkeypatch.setenv("SRDATA_TORCH_BACKEND", backend)  # `triton` raises where users would get a fallback
    return torch.device(place)


@pytest.fixture
def is_interpreted():
    """Whether a test should use its smallest sizes."""
    return os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(autouse=True)
def quicker_interpreter(is_interpreted, monkeypatch):
    """Two thirds of its time go on overflow checks that only debug mode reports, and on patching `tl` at every call."""
    if not is_interpreted:
        return
    from triton.runtime import interpreter

    builder = interpreter.interpreter_builder
    launch = interpreter.GridExecutor.__call__
    call = interpreter.InterpretedFunction.__call__
    patched = set()  # the modules of Triton's own that have had `tl` patched since the launch began

    def launch_afresh(executor, *values, **named):
        patched.clear()
        return launch(executor, *values, **named)

    def direct(function, *values, **named):
        module = function.fn.__module__
        if module.startswith("srdata") or module in patched:  # the launch has patched all that srdata's use
            return function.rewrite()(*values, **named)
        patched.add(module)
        return call(function, *values, **named)

    monkeypatch.setattr(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))
    monkeypatch.setattr(interpreter.GridExecutor, "__call__", launch_afresh)
    monkeypatch.setattr(interpreter.InterpretedFunction, "__call__", direct)
