"""The one way from samples to the numbers that a network gets."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._base.levels import Levels
from srdata._feeding.fields import Layer
from srdata._feeding.samples import Sample

DTYPES = ("float32", "float16", "bfloat16", "uint8", "uint16", "int16")
ROLES = ("hr", "lr")
NO_INDEX = -1
_ALIGNMENT = 64  # TensorFlow adopts an array so aligned, and copies any other

Batch = dict[str, Any]


class Delivery(NamedTuple):
    name: str = "float32"  # of the dtype that the user gets. The framework narrows to it, since NumPy has no bfloat16
    value_range: tuple[float, float] | None = None
    ragged: str | None = None  # the image that varies in size, and so comes as a list

    @property
    def dtype(self) -> np.dtype:
        return FLOAT32 if "float" in self.name else np.dtype(self.name)

    def in_range(self, values: Any) -> Any:
        """An array or tensor from 0 to 1, moved in place."""
        if self.value_range:
            low, high = self.value_range
            values *= high - low
            values += low
        return values


def check_dtype(dtype: Any, framework: str, value_range: Any = None) -> Delivery:
    """A loader's `dtype`, which may be a name, or NumPy's or a framework's own."""
    name = str(getattr(dtype, "__name__", None) or getattr(dtype, "name", dtype)).removeprefix("torch.")
    if name not in DTYPES:
        raise ValueError(f"dtype is {dtype!r}. Use one of: {', '.join(f'{framework}.{known}' for known in DTYPES)}.")
    if value_range is None:
        return Delivery(name)
    if not isinstance(value_range, (tuple, list)) or len(value_range) != 2:
        raise TypeError(f"value_range is {checks.brief(value_range)}. Give black and white, such as (-1, 1).")
    low = checks.number("value_range[0]", value_range[0], -1e9, 1e9)
    if "float" not in name:
        raise ValueError(f"value_range is given, but {name} is delivered as it is stored. Give a floating dtype.")
    return Delivery(name, (float(low), float(checks.number("value_range[1]", value_range[1], low, 1e9, above=True))))


def check_delivery(source: np.dtype, wanted: np.dtype) -> None:
    """Integers are handed over as they are, so that no depth is cut."""
    if wanted not in (FLOAT32, source):
        raise ImageError(f"dtype={wanted} was asked for, but the image is {source}. Leave dtype out to get float32.")


def to_arrays(samples: Sequence[Sample], delivery: Delivery, adopt: Callable[[np.ndarray, bool], Any]) -> Batch:
    """Copy samples into a batch. `adopt(array, is_scaled)` makes a framework's tensor, and narrows those scaled."""
    batch = {}
    for role in ROLES:
        layers = [Layer(getattr(sample, role), sample.levels, True, True) for sample in samples]
        batch[role] = _layers(role, layers, delivery, adopt, role == delivery.ragged)
    return batch | field_arrays([(sample.index, sample.fields) for sample in samples], delivery, adopt)


def field_arrays(
    rows: Sequence[tuple[int | None, dict[str, Any] | None]],
    delivery: Delivery,
    adopt: Callable[[np.ndarray, bool], Any],
) -> Batch:
    def collated(name: str, values: list[Any]) -> Any:
        if isinstance(values[0], Layer):
            return _layers(name, values, delivery, adopt, delivery.ragged == "hr")
        if name == "params":
            return {key: adopt(np.array([each[key] for each in values]), False) for key in values[0]}
        are_arrays = all(isinstance(each, np.ndarray) and each.shape == values[0].shape for each in values)
        if are_arrays or all(isinstance(each, (numbers.Real, np.bool_)) for each in values):
            array = np.array(values)
            return adopt(array, False) if array.dtype.kind in "biuf" else values
        return values

    batch = {"index": adopt(np.array([NO_INDEX if index is None else index for index, _ in rows], np.int64), False)}
    return batch | {name: collated(name, [(fields or {})[name] for _, fields in rows]) for name in rows[0][1] or ()}


def _layers(name: str, layers: list[Layer], delivery: Delivery, adopt: Callable[..., Any], is_ragged: bool) -> Any:
    is_scaled = delivery.dtype == FLOAT32 and layers[0].levels is not None
    if is_ragged:
        return [adopt(_stack(name, [layer], delivery)[0], is_scaled) for layer in layers]
    return adopt(_stack(name, layers, delivery), is_scaled)


def _stack(name: str, layers: list[Layer], delivery: Delivery) -> np.ndarray:
    """One new array: float32 from black at 0 to white at 1, or the layers' own values."""
    check_stackable(name, {layer.pixels.shape for layer in layers})
    dtype = delivery.dtype
    if not layers[0].is_picture:
        dtype = np.result_type(*{FLOAT32 if each.levels and dtype == FLOAT32 else each.pixels.dtype for each in layers})
    batch = _aligned_empty((len(layers), *layers[0].pixels.shape), dtype)
    for (image, levels, _, is_picture), place in zip(layers, batch, strict=True):
        if is_picture:
            check_delivery(image.dtype, dtype)
        if levels and delivery.dtype == FLOAT32:
            _scale(image, levels, place)
        else:
            place[...] = image
    return delivery.in_range(batch) if layers[0].is_picture else batch


def _scale(image: np.ndarray, levels: Levels, out: np.ndarray) -> None:
    # Multiplying by the reciprocal would differ in the last bit from a user's own `image / 255`.
    image = np.subtract(image, levels.black, dtype=FLOAT32) if levels.black else image
    np.divide(image, np.float32(levels.span), out=out, dtype=FLOAT32)


def check_stackable(name: str, shapes: set[tuple[int, ...]]) -> None:
    if len(shapes) > 1:
        first, *_, last = sorted(shapes)
        raise ImageError(
            f"{name.upper() if name in ROLES else name} images of shapes {first} and {last} cannot share a batch. Give "
            "all images the same channels and end the pipeline with a crop (if that is not square, use "
            "RandomFlip(transpose=False)), or use a batch size of 1."
        )


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    memory = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)
