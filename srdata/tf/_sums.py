"""Two ways to apply weights along an axis of a batch. Both give sums in the dtype that they are asked for."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from srdata._tables.periodic import GatherTable

# In new pixels, the best first. Longer blocks multiply more zeros, and shorter ones copy more pixels twice.
_BLOCK_LENGTHS = sorted(range(8, 33), key=lambda length: abs(length - 16))


def sum_by_taps(batch: tf.Tensor, table: GatherTable, axis: int, dtype: tf.DType) -> tf.Tensor:
    """Gather, multiply and add. A compiler fuses these, and TF32 does not affect them."""
    weights = tf.cast(tf.convert_to_tensor(table.weights), dtype)[(..., *[tf.newaxis] * (3 - axis))]
    return tf.reduce_sum(tf.gather(tf.cast(batch, dtype), table.indices, axis=axis) * weights, axis + 1)


def spread_by_taps(gradient: tf.Tensor, table: GatherTable, axis: int, length: tf.Tensor) -> tf.Tensor:
    """The transpose of `sum_by_taps`, for an axis that had `length` pixels."""
    swap = (1, 0, 2, 3) if axis == 1 else (2, 1, 0, 3)
    lines = tf.transpose(gradient, swap)
    count, *others = _sides(lines)
    weights = tf.cast(tf.convert_to_tensor(table.weights), gradient.dtype)[..., tf.newaxis]
    shares = tf.reshape(lines, (count, 1, math.prod(others))) * weights
    lines = tf.math.unsorted_segment_sum(shares, table.indices, length)
    return tf.transpose(tf.reshape(lines, (length, *others)), swap)


def sum_by_blocks(batch: tf.Tensor, table: GatherTable, axis: int, dtype: tf.DType) -> tf.Tensor:
    """Make each block of new pixels with a matrix product, which is several times faster where nothing is fused.

    A GPU would round the factors to TF32, and a value that is not finite spoils its whole block.
    """
    count, height, width, channels = _sides(batch)
    length = _sides(table.indices)[0]
    rows = tf.reshape(batch, (count, height, width * channels))
    if axis == 1:
        return tf.reshape(_resize_rows(rows, table, dtype), (count, length, width, channels))
    # Gathers and products are fast only where long runs of values share a weight, so columns become rows.
    columns = tf.reshape(tf.transpose(rows, (0, 2, 1)), (count, width, channels * height))
    columns = tf.reshape(_resize_rows(columns, table, dtype), (count, length * channels, height))
    return tf.reshape(tf.transpose(columns, (0, 2, 1)), (count, height, length, channels))


def blocks_are_finite(resized: tf.Tensor, *, mixed_rows: bool) -> tf.Tensor:
    """Whether `sum_by_blocks` met only finite values. Where it mixed rows, one row of each block tells."""
    rows = tf.range(0, tf.shape(resized)[1], min(_BLOCK_LENGTHS) if mixed_rows else 1)
    return tf.math.is_finite(tf.reduce_sum(tf.gather(resized, rows, axis=1)))  # a strided slice is slower


class _Blocks(NamedTuple):
    """Block b of the result is matrices[b] @ source[windows[b]]."""

    windows: tf.Tensor
    matrices: tf.Tensor


def _resize_rows(rows: tf.Tensor, table: GatherTable, dtype: tf.DType) -> tf.Tensor:
    blocks = _blocks_of(table)
    windows = tf.gather(rows, blocks.windows, axis=1)
    products = tf.matmul(tf.cast(blocks.matrices, dtype), tf.cast(windows, dtype))
    count, block_count, block, values = _sides(products)
    products = tf.reshape(products, (count, block_count * block, values))
    return tf.slice(products, (0, 0, 0), (-1, _sides(table.indices)[0], -1))


def _blocks_of(table: GatherTable) -> _Blocks:
    length = _sides(table.indices)[0]
    # A last block that is only partly used costs a copy of the result.
    whole = (block for block in _BLOCK_LENGTHS if isinstance(length, int) and length % block == 0)
    block = next(whole, _BLOCK_LENGTHS[0])
    block_count = (length + block - 1) // block
    outputs = tf.reshape(tf.range(block_count * block), (block_count, block))
    rows = tf.minimum(outputs, length - 1)
    indices = tf.gather(table.indices, rows)
    first = tf.reduce_min(indices, (1, 2), keepdims=True)
    span = tf.reduce_max(indices - first) + 1
    slots = outputs[..., tf.newaxis] * span + (indices - first)
    matrices = tf.math.unsorted_segment_sum(tf.gather(table.weights, rows), slots, block_count * block * span)
    windows = tf.minimum(first[:, 0] + tf.range(span), tf.reduce_max(indices))
    return _Blocks(windows, tf.reshape(matrices, (block_count, block, span)))


def _sides(tensor: tf.Tensor | np.ndarray) -> list[int | tf.Tensor]:
    """The shape, as plain numbers wherever it is known."""
    return [tf.shape(tensor)[axis] if side is None else side for axis, side in enumerate(tensor.shape)]
