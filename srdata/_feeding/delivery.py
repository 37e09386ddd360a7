"""The one way from samples to the numbers that a network gets."""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._base.levels import Levels
from srdata._base.nodata import missing_in
from srdata._cpu.delivery import STORED, Form, deliver_array
from srdata._feeding.fields import Layer
from srdata._jit.transfer import data_address

DTYPES = ("float32", "float16", "bfloat16", "uint8", "uint16", "int16")
ROLES = ("hr", "lr")
NO_INDEX = -1

Batch = dict[str, Any]
Shape = tuple[int, ...]
Allocate = Callable[[tuple[int, ...], np.dtype], np.ndarray]  # gives a C-contiguous array, with any content


class Arrays(Batch):
    """A batch in NumPy's arrays."""

    def __init__(self) -> None:
        super().__init__()
        self.scaled: set[str] = set()  # the entries that hold the bits of the delivery's floating dtype


class Delivery(NamedTuple):
    name: str = "float32"  # of the dtype that the user gets
    value_range: tuple[float, float] | None = None
    ragged: str | None = None  # the image that varies in size, and so comes as a list
    channels_first: bool = False

    @property
    def dtype(self) -> np.dtype:
        """In which a device computes it."""
        return FLOAT32 if self.name in STORED else np.dtype(self.name)

    @property
    def stored(self) -> np.dtype:
        """Of the arrays that hold it."""
        return STORED[self.name] if self.name in STORED else np.dtype(self.name)

    @property
    def form(self) -> Form:
        return Form(self.name if self.name in STORED else None, self.channels_first, self.value_range or (0, 1))

    def in_range(self, values: Any) -> Any:
        """A tensor from 0 to 1, moved in place."""
        if self.value_range:
            low, high = self.value_range
            values *= high - low
            values += low
        return values


def check_dtype(dtype: object, framework: str, value_range: object = None) -> Delivery:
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


def _adopted(value: object, is_scaled: bool, adopt: Callable[[np.ndarray, bool], Any]) -> Any:
    if isinstance(value, _Ragged):
        return [adopt(each, is_scaled) for each in value]
    if isinstance(value, dict):
        return {key: adopt(each, is_scaled) for key, each in value.items()}
    return adopt(value, is_scaled) if isinstance(value, np.ndarray) else value


class _Ragged(list[np.ndarray]):
    """Images that vary in size."""


def reserve(
    batch: Arrays, name: str, shapes: list[Shape], sources: list[np.dtype], delivery: Delivery, allocate: Allocate
) -> list[int]:
    """Add room for pictures of these shapes, from sources of these dtypes. Returns the address of each."""
    for source in set(sources):
        check_delivery(source, delivery.dtype)
    if delivery.form.floats:
        batch.scaled.add(name)
    if delivery.channels_first:
        shapes = list(map(_planar, shapes))
    arrays = _add_room(batch, name, shapes, delivery.stored, delivery, allocate)
    if isinstance(arrays, _Ragged):
        return list(map(data_address, arrays))
    first = data_address(arrays)
    step = arrays.nbytes // len(shapes)
    return list(range(first, first + arrays.nbytes, step))


@functools.lru_cache(maxsize=64)
def _planar(shape: Shape) -> Shape:
    return *shape[:-3], shape[-1], *shape[-3:-1]


def _add_room(
    batch: Arrays, name: str, shapes: list[Shape], dtype: np.dtype, delivery: Delivery, allocate: Allocate
) -> Any:
    if delivery.ragged == ("lr" if name == "lr" else "hr"):
        batch[name] = _Ragged(allocate(shape, dtype) for shape in shapes)
    else:
        check_stackable(name, set(shapes))
        batch[name] = allocate((len(shapes), *shapes[0]), dtype)
    return batch[name]


def add_fields(
    batch: Arrays, rows: Sequence[tuple[int, dict[str, Any] | None]], delivery: Delivery, allocate: Allocate
) -> Arrays:
    """Add the index and the fields of each row."""
    batch["index"] = np.array([index for index, _ in rows], np.int64)
    for name in rows[0][1] or ():
        values = [(fields or {})[name] for _, fields in rows]
        if isinstance(values[0], Layer):
            add_layers(batch, name, values, delivery, allocate)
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


def add_layers(batch: Arrays, name: str, layers: list[Layer], delivery: Delivery, allocate: Allocate) -> None:
    """Pictures come as HR does, guides with a white of their own from 0 to 1, and all else in its own values."""
    images = [layer.pixels for layer in layers]
    is_picture = layers[0].is_picture
    if not (is_picture or (delivery.form.floats and any(layer.levels for layer in layers))):
        if delivery.channels_first and layers[0].has_channels:
            images = [np.moveaxis(image, -1, -3) for image in images]
        dtype = np.result_type(*{image.dtype for image in images})
        room = _add_room(batch, name, [image.shape for image in images], dtype, delivery, allocate)
        for image, place in zip(images, room, strict=True):
            place[...] = image
        return
    images = [layer.pixels if layer.levels else layer.pixels.astype(FLOAT32) for layer in layers]
    form = delivery.form if is_picture else delivery._replace(value_range=None).form
    places = reserve(batch, name, [each.shape for each in images], [each.dtype for each in images], delivery, allocate)
    for image, layer, place in zip(images, layers, places, strict=True):
        levels = layer.levels or Levels(0, 1)
        if is_picture and form.floats and (image.dtype.kind == "f" or layer.nodata is not None):
            image = np.where(missing_in(image, layer.nodata), image.dtype.type(levels.black), image)
        deliver_array(image, levels, form, place)


def check_stackable(name: str, shapes: set[tuple[int, ...]]) -> None:
    if len(shapes) > 1:
        first, *_, last = sorted(shapes)
        raise ImageError(
            f"{name.upper() if name in ROLES else name} images of shapes {first} and {last} cannot share a batch. Give "
            "all images the same channels and end the pipeline with a crop, "
            "or use a batch size of 1."
        )
