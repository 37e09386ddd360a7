"""`srdata.tf.resize`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.forwardprop_util import pack_tangents

from srdata._base.arrays import FLOAT32, looks_channels_first
from srdata._base.errors import ImageError
from srdata._cpu.resize import resize as resize_array
from srdata._tables import conventions
from srdata._tables.periodic import GatherTable
from srdata._tables.taps import HALF_UP
from srdata.tf._callback import as_written
from srdata.tf._sums import blocks_are_finite, spread_by_taps, sum_by_blocks, sum_by_taps
from srdata.tf._tables import AxisTables, known, tables_for

_DTYPES = (tf.uint8, tf.uint16, tf.int16, tf.float16, tf.bfloat16, tf.float32, tf.float64)
_FLOAT32_BITS = 24
_Map = Callable[[tf.Tensor], tf.Tensor]


@as_written
def resize(
    images: tf.Tensor,
    size: Sequence[Any] | tf.Tensor | None = None,
    *,
    factor: float | Sequence[float] | None = None,
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> tf.Tensor:
    """Resize (N, H, W, C) or (H, W, C) images, with the options and the results of `srdata.resize`.

    The dtype is kept. Floats are differentiable, and TF32 does not affect them. `size` may hold tensors, and the
    images' size may be unknown until run time.

    >>> srdata.tf.resize(np.zeros((2, 64, 64, 3), np.float32), factor=1 / 4).shape
    TensorShape([2, 16, 16, 3])
    """
    batch, is_single = as_batch(images)
    if batch.dtype not in _DTYPES:
        raise ImageError(f"images has dtype {batch.dtype.name}. Cast it to uint8, uint16, int16 or a float.")
    options: dict[str, Any] = {"kernel": kernel, "like": like, "antialias": antialias, "border": border, "grid": grid}
    method = conventions.resolve(**options, rounding=rounding)
    given = batch.dtype
    if given in (tf.float16, tf.bfloat16):
        batch = tf.cast(batch, tf.float32)
    dtype = np.dtype(given.name) if given.is_integer else FLOAT32
    tables = tables_for(batch, size, factor, method, dtype, _dtype_of_sums(batch))
    shape = (batch.shape[0], *tables.size, batch.shape[3])
    of_one = functools.partial(resize_array, size=known(size), factor=known(factor), rounding=rounding, **options)

    def forward(pixels: tf.Tensor) -> tf.Tensor:
        if _is_array(pixels):
            return _as_arrays(pixels, of_one, shape)
        return tf.ensure_shape(_in_operations(pixels, tables, method.rounding), shape)

    transposed = functools.partial(_transposed, batch=batch, tables=tables)
    if given.is_integer:
        resized = forward(batch)
    elif _has_tangents(batch):  # a graph would lose them at a custom gradient
        resized = _by_taps(batch, tables, method.rounding)
    else:
        resized = _linear(batch, forward, transposed)
    resized = tf.cast(resized, given)
    return tf.squeeze(resized, 0) if is_single else resized


def _has_tangents(batch: tf.Tensor) -> bool:
    """Whether a `tf.autodiff.ForwardAccumulator` follows the batch."""
    _, tangents = pack_tangents([batch])
    return bool(tangents)


def _is_array(batch: tf.Tensor) -> bool:
    """Whether the pixels are at hand in the host's memory, and `srdata.resize` would take them without a warning."""
    if not tf.executing_eagerly() or tf.DeviceSpec.from_string(batch.device).device_type != "CPU":
        return False
    return 0 not in batch.shape and not looks_channels_first(tuple(batch.shape[1:]))


def _as_arrays(batch: tf.Tensor, of_one: Callable[[np.ndarray], np.ndarray], shape: tuple[Any, ...]) -> tf.Tensor:
    resized = np.empty(shape, batch.dtype.as_numpy_dtype)
    for number, image in enumerate(np.asarray(memoryview(batch))):  # .numpy() would copy
        resized[number] = of_one(image)
    return tf.convert_to_tensor(resized)


def _in_operations(batch: tf.Tensor, tables: AxisTables, rounding: str) -> tf.Tensor:
    by_taps = functools.partial(_by_taps, batch, tables, rounding)

    def on_a_cpu() -> tf.Tensor:
        resized = _by_blocks(batch, tables, rounding)
        if batch.dtype.is_integer:
            return resized
        is_sound = blocks_are_finite(resized, mixed_rows=tables.by_axis[0] is not None)
        return tf.cond(is_sound, lambda: resized, by_taps)

    # A graph chooses when it runs, since it may be saved for another device. XLA and TFLite take the taps.
    # The public tf.switch_case would be lowered to a form that TFLite's converter cannot read.
    return tf.__internal__.execute_fn_for_device({"CPU": on_a_cpu}, by_taps)


def _linear(values: tf.Tensor, forward: _Map, transposed: _Map) -> tf.Tensor:
    """`forward(values)`, with derivatives of any order. XLA could not compile those that TensorFlow gives a branch."""

    @tf.custom_gradient
    def run(values: tf.Tensor) -> tuple[tf.Tensor, _Map]:
        return forward(tf.stop_gradient(values)), lambda upstream: _linear(upstream, transposed, forward)

    return run(tf.convert_to_tensor(values))


def _transposed(upstream: tf.Tensor, batch: tf.Tensor, tables: AxisTables) -> tf.Tensor:
    """Carry a gradient back through the resize of `batch`."""
    for axis in (0, 1) if tables.height_first is False else (1, 0):
        if (table := tables.by_axis[axis]) is not None:
            upstream = spread_by_taps(upstream, table, axis + 1, tf.shape(batch)[axis + 1])
    return tf.ensure_shape(upstream, batch.shape)


def _by_taps(batch: tf.Tensor, tables: AxisTables, rounding: str) -> tf.Tensor:
    return _run_passes(batch, tables, rounding, functools.partial(sum_by_taps, dtype=_dtype_of_sums(batch)))


def _by_blocks(batch: tf.Tensor, tables: AxisTables, rounding: str) -> tf.Tensor:
    def weighted_sum(pixels: tf.Tensor, table: GatherTable, axis: int) -> tf.Tensor:
        dtype = tf.float32 if _fits_float32(table, pixels.dtype) else _dtype_of_sums(batch)
        return sum_by_blocks(pixels, table, axis, dtype)

    return _run_passes(batch, tables, rounding, weighted_sum)


def _run_passes(
    batch: tf.Tensor,
    tables: AxisTables,
    rounding: str,
    weighted_sum: Callable[[tf.Tensor, GatherTable, int], tf.Tensor],
) -> tf.Tensor:
    def in_order(*axes: int) -> tf.Tensor:
        result = batch
        for axis in axes:
            if (table := tables.by_axis[axis]) is not None:
                result = weighted_sum(result, table, axis + 1)
            if rounding == "each":
                result = _rounded(result, batch.dtype)
        return _rounded(result, batch.dtype)

    if tf.is_tensor(tables.height_first):
        return tf.cond(tables.height_first, lambda: in_order(0, 1), lambda: in_order(1, 0))
    return in_order(0, 1) if tables.height_first else in_order(1, 0)


def _rounded(sums: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if sums.dtype == dtype:
        return sums
    clipped = tf.clip_by_value(sums + HALF_UP, dtype.min, dtype.max)
    return tf.cast(clipped if dtype.is_unsigned else tf.floor(clipped), dtype)  # a cast rounds towards zero


def _dtype_of_sums(batch: tf.Tensor) -> tf.DType:
    """A rounding depends on every bit of its sum, so integers are summed in float64."""
    return tf.float64 if batch.dtype.is_integer else batch.dtype


def _fits_float32(table: GatherTable, dtype: tf.DType) -> bool:
    """Whether float32 loses no bit of any sum of such integers, as with uint8 and bicubic at ×2 and ×4."""
    if not dtype.is_integer or tf.is_tensor(table.weights):
        return False
    largest = (dtype.max + 1) * np.abs(table.weights).sum(axis=1).max()
    places = _FLOAT32_BITS - np.ceil(np.log2(largest))
    return not (table.weights * 2**places % 1).any()


def as_batch(images: tf.Tensor) -> tuple[tf.Tensor, bool]:
    """The images with four axes, and whether they had three."""
    images = tf.convert_to_tensor(images)
    if images.shape.rank not in (3, 4):
        raise ImageError(
            f"images has shape {images.shape}. Pass (N, H, W, C) or (H, W, C); tf.ensure_shape can set an unknown rank."
        )
    is_single = images.shape.rank == 3
    return tf.expand_dims(images, 0) if is_single else images, is_single
