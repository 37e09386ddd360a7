"""What counts as a batch of images."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
import torch

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT8, UINT16
from srdata._base.errors import ImageError

# The NumPy dtype whose rules each tensor dtype follows.
DTYPES: dict[torch.dtype, np.dtype] = {
    torch.uint8: UINT8,
    torch.uint16: UINT16,
    torch.int16: INT16,
    torch.float16: FLOAT32,
    torch.bfloat16: FLOAT32,
    torch.float32: FLOAT32,
    torch.float64: FLOAT64,
}

WITH_CLIPS = 3, 4, 5  # the ranks of an image, of a batch, and of a batch of clips

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def outside_compiled_graphs(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Keep torch.compile from tracing the making of tables. Its own decorator would import the compiler at once."""

    @functools.wraps(function)
    def wrapper(*values: Parameters.args, **named: Parameters.kwargs) -> Result:
        return (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*values, **named)

    return wrapper


def check_images(name: str, images: object, ranks: tuple[int, ...] = (3, 4)) -> None:
    if not isinstance(images, torch.Tensor):
        raise TypeError(f"{name} is of type {type(images).__name__}. Pass a torch tensor of shape (N, C, H, W).")
    if images.dtype not in DTYPES:
        raise ImageError(f"{name} has dtype {images.dtype}. Convert it to uint8, uint16, int16 or floats.")
    shape = tuple(images.shape)
    if len(shape) not in ranks or 0 in shape[-3:]:
        raise ImageError(f"{name} has shape {shape}. Pass (N, C, H, W), with at least one pixel and channel.")
