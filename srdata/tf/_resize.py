"""`srdata.tf.resize`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base.arrays import FLOAT32
from srdata._base.errors import ImageError
from srdata._tables import conventions
from srdata._tables.periodic import Table
from srdata._tables.taps import HALF_UP
from srdata.tf._callback import as_written
from srdata.tf._images import as_batch
from srdata.tf._tables import tables_for

_DTYPES = (tf.uint8, tf.uint16, tf.int16, tf.float16, tf.bfloat16, tf.float32, tf.float64)


@as_written
def resize(
    images: Any,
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

    The dtype is kept. Floats are differentiable. Pixels meet only gathers, products and sums, which run on any device
    and which TF32 does not affect. `size` may hold tensors, and the images' size may be unknown until run time.
    """
    batch, is_single = as_batch(images)
    if batch.dtype not in _DTYPES:
        raise ImageError(f"images has dtype {batch.dtype.name}. Cast it to uint8, uint16, int16 or a float.")
    method = conventions.resolve(kernel, like, antialias, border, grid, rounding)
    is_integer = batch.dtype.is_integer
    dtype = np.dtype(batch.dtype.name) if is_integer else FLOAT32
    # A rounding depends on every bit of its sum, so integers are summed in float64.
    sums = tf.float64 if is_integer or batch.dtype == tf.float64 else tf.float32
    tables = tables_for(batch, size, factor, method, dtype, sums)

    def in_order(*axes: int) -> tf.Tensor:
        result = tf.cast(batch, sums)
        for axis in axes:
            result = _weighted_sum(result, tables.by_axis[axis], axis + 1)
            if is_integer and (method.rounding == "each" or axis == axes[-1]):
                result = tf.clip_by_value(tf.floor(result + HALF_UP), batch.dtype.min, batch.dtype.max)
        return tf.cast(result, batch.dtype)

    if tf.is_tensor(tables.height_first):
        resized = tf.cond(tables.height_first, lambda: in_order(0, 1), lambda: in_order(1, 0))
    else:
        resized = in_order(0, 1) if tables.height_first else in_order(1, 0)
    resized = tf.ensure_shape(resized, (batch.shape[0], *tables.size, batch.shape[3]))
    return tf.squeeze(resized, 0) if is_single else resized


def _weighted_sum(batch: tf.Tensor, table: Table | None, axis: int) -> tf.Tensor:
    if table is None:
        return batch
    weights = tf.cast(tf.convert_to_tensor(table.weights), batch.dtype)[(..., *[tf.newaxis] * (3 - axis))]
    return tf.reduce_sum(tf.gather(batch, table.indices, axis=axis) * weights, axis + 1)
