"""Every test here runs on each backend that SRDATA_TEST_BACKENDS names. One that is named but missing fails.

plain        torch operations on the CPU
interpreted  the Triton kernels on the CPU; needs TRITON_INTERPRET=1, and so a process of its own
cuda         the Triton kernels on a card
cuda-plain   torch operations on a card
"""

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
