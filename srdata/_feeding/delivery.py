"""The one way from samples to the numbers that a network gets."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._base.levels import Levels
from srdata._cpu.planes import to_planes
from srdata._feeding.fields import Layer

DTYPES = ("float32", "float16", "bfloat16", "uint8", "uint16", "int16")
ROLES = ("hr", "lr")
NO_INDEX = -1

Batch = dict[str, Any]
Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]  # gives a C-contiguous array, with any content


class Arrays(Batch):
    """A batch in NumPy's arrays."""

    def __init__(self) -> None:
        super().__init__()
        self.scaled: set[str] = set()  # the float32 entries that the framework is to narrow to the delivery's dtype


class Sample(NamedTuple):
    """A pair in its source's dtype. Both images have an axis of channels, which is the last."""

    hr: np.ndarray
    lr: np.ndarray
    levels: Levels
    index: int  # type: ignore[assignment]  # hides tuple.index
    fields: dict[str, Any] | None = None


class Delivery(NamedTuple):
    name: str = "float32"  # of the dtype that the user gets. The framework narrows to it, since NumPy has no bfloat16
    value_range: tuple[float, float] | None = None
    ragged: str | None = None  # the image that varies in size, and so comes as a list
    channels_first: bool = False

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
    delivery = Delivery(name, channels_first=framework == "torch")
    if value_range is None:
        return delivery
    if not isinstance(value_range, (tuple, list)) or len(value_range) != 2:
        raise TypeError(f"value_range is {checks.brief(value_range)}. Give black and white, such as (-1, 1).")
    low = checks.number("value_range[0]", value_range[0], -1e9, 1e9)
    if "float" not in name:
        raise ValueError(f"value_range is given, but {name} is delivered as it is stored. Give a floating dtype.")
    high = checks.number("value_range[1]", value_range[1], low, 1e9, above=True)
    return delivery._replace(value_range=(float(low), float(high)))


def check_delivery(source: np.dtype, wanted: np.dtype) -> None:
    """Integers are handed over as they are, so that no depth is cut."""
    if wanted not in (FLOAT32, source):
        raise ImageError(f"dtype={wanted} was asked for, but the image is {source}. Leave dtype out to get float32.")


def adopted(arrays: Arrays, adopt: Callable[[np.ndarray, bool], Any]) -> Batch:
    """The batch with `adopt(array, is_scaled)` of each array of numbers, such as a framework's tensor."""
    return {name: _adopted(value, name in arrays.scaled, adopt) for name, value in arrays.items()}


def _adopted(value: Any, is_scaled: bool, adopt: Callable[[np.ndarray, bool], Any]) -> Any:
    if isinstance(value, _Ragged):
        return [adopt(each, is_scaled) for each in value]
    if isinstance(value, dict):
        return {key: adopt(each, is_scaled) for key, each in value.items()}
    return adopt(value, is_scaled) if isinstance(value, np.ndarray) else value


class _Ragged(list[np.ndarray]):
    """Images that vary in size."""


def to_arrays(samples: Sequence[Sample], delivery: Delivery, allocate: Allocate) -> Arrays:
    """Copy samples into a batch."""
    batch = Arrays()
    for role in ROLES:
        layers = [Layer(getattr(sample, role), sample.levels, True, True) for sample in samples]
        _add_layers(batch, role, layers, delivery, allocate)
    return add_fields(batch, [(sample.index, sample.fields) for sample in samples], delivery, allocate)


def add_fields(
    batch: Arrays, rows: Sequence[tuple[int, dict[str, Any] | None]], delivery: Delivery, allocate: Allocate
) -> Arrays:
    """Add the index and the fields of each row."""
    batch["index"] = np.array([index for index, _ in rows], np.int64)
    for name in rows[0][1] or ():
        values = [(fields or {})[name] for _, fields in rows]
        if isinstance(values[0], Layer):
            _add_layers(batch, name, values, delivery, allocate)
        elif name == "params":
            batch[name] = {key: np.array([each[key] for each in values]) for key in values[0]}
        else:
            batch[name] = _collated(values)
    return batch


def _collated(values: list[Any]) -> Any:
    are_arrays = all(isinstance(each, np.ndarray) and each.shape == values[0].shape for each in values)
    if are_arrays or all(isinstance(each, (numbers.Real, np.bool_)) for each in values):
        array = np.array(values)
        return array if array.dtype.kind in "biuf" else values
    return values


def _add_layers(batch: Arrays, name: str, layers: list[Layer], delivery: Delivery, allocate: Allocate) -> None:
    if delivery.channels_first and layers[0].has_channels:
        layers = [layer._replace(pixels=_in_planes(layer)) for layer in layers]
    if delivery.ragged == ("lr" if name == "lr" else "hr"):
        batch[name] = _Ragged(_stack(name, [layer], delivery, allocate)[0] for layer in layers)
    else:
        batch[name] = _stack(name, layers, delivery, allocate)
    if delivery.dtype == FLOAT32 and layers[0].levels is not None:
        batch.scaled.add(name)


def _in_planes(layer: Layer) -> np.ndarray:
    return to_planes(layer.pixels) if layer.is_picture else np.moveaxis(layer.pixels, -1, -3)


def _stack(name: str, layers: list[Layer], delivery: Delivery, allocate: Allocate) -> np.ndarray:
    """One array: float32 from black at 0 to white at 1, or the layers' own values."""
    check_stackable(name, {layer.pixels.shape for layer in layers})
    dtype = delivery.dtype
    if not layers[0].is_picture:
        dtype = np.result_type(*{FLOAT32 if each.levels and dtype == FLOAT32 else each.pixels.dtype for each in layers})
    batch = allocate((len(layers), *layers[0].pixels.shape), dtype)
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
