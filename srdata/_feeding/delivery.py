"""The one way from a sample to the numbers that a network gets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._feeding.samples import Sample

DTYPES = ("float32", "uint8", "uint16", "int16")
ROLES = ("hr", "lr")
NO_INDEX = -1
_ALIGNMENT = 64  # TensorFlow adopts an array so aligned, and copies any other


def check_dtype(dtype: Any, framework: str) -> np.dtype:
    """A loader's `dtype`, which may be a name, or NumPy's or a framework's own."""
    name = str(getattr(dtype, "__name__", None) or getattr(dtype, "name", dtype)).removeprefix("torch.")
    if name not in DTYPES:
        raise ValueError(f"dtype is {dtype!r}. Use one of: {', '.join(f'{framework}.{known}' for known in DTYPES)}.")
    return np.dtype(name)


def check_delivery(source: np.dtype, wanted: np.dtype) -> None:
    """Integers are handed over as they are, so that no depth is cut."""
    if wanted not in (FLOAT32, source):
        raise ImageError(f"dtype={wanted} was asked for, but the image is {source}. Leave dtype out to get float32.")


def to_arrays(samples: Sequence[Sample], dtype: np.dtype, ragged: str | None) -> dict[str, Any]:
    """Copy samples into a batch. The `ragged` image, if there is one, becomes a list."""
    batch: dict[str, Any] = {
        role: [stack([sample], role, dtype)[0] for sample in samples] if role == ragged else stack(samples, role, dtype)
        for role in ROLES
    }
    indices = [NO_INDEX if sample.index is None else sample.index for sample in samples]
    return batch | {"index": np.array(indices, np.int64)}


def stack(samples: Sequence[Sample], role: str, dtype: np.dtype) -> np.ndarray:
    """The `hr` or `lr` images as one new array: float32 from black at 0 to white at 1, or their own integers."""
    images = [getattr(sample, role) for sample in samples]
    check_stackable(role, {image.shape for image in images})
    batch = _aligned_empty((len(images), *images[0].shape), dtype)
    for sample, image, place in zip(samples, images, batch, strict=True):
        check_delivery(image.dtype, dtype)
        if dtype == FLOAT32:
            # Multiplying by the reciprocal would differ in the last bit from a user's own `image / 255`.
            image = np.subtract(image, sample.levels.black, dtype=FLOAT32) if sample.levels.black else image
            np.divide(image, np.float32(sample.levels.span), out=place, dtype=FLOAT32)
        else:
            place[...] = image
    return batch


def check_stackable(role: str, shapes: set[tuple[int, ...]]) -> None:
    if len(shapes) > 1:
        first, *_, last = sorted(shapes)
        raise ImageError(
            f"{role.upper()} images of shapes {first} and {last} cannot share a batch. Give all images the same "
            "channels and end the pipeline with a crop (if that is not square, use RandomFlip(transpose=False)), "
            "or use a batch size of 1."
        )


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    memory = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)
