"""Moving values between channels and space, in any of the usual orders of channels."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from srdata._base.errors import ImageError
from srdata._tables.shuffles import check_shuffle, regrouping
from srdata.tf._callback import as_written
from srdata.tf._resize import as_batch


@as_written
def pixel_shuffle(images: tf.Tensor, scale: int | Sequence[int], *, order: str = "tensorflow") -> tf.Tensor:
    """Turn (N, H, W, C·scale²) into (N, H·scale, W·scale, C). N may be left out, and `scale` may be (height, width).

    Args:
        order: This says how the input's channels are counted. With "tensorflow", as in `tf.nn.depth_to_space`, the
            colour changes fastest. With "torch", as in `torch.nn.PixelShuffle`, it changes slowest. "phase_shift" is
            "torch" with the rows and columns of each block exchanged.
    """
    tall, wide = check_shuffle(scale, order)
    batch, is_single = as_batch(images)
    if batch.shape[3] is not None and batch.shape[3] % (tall * wide):
        raise ImageError(f"images has {batch.shape[3]} channels. At scale {scale}, give a multiple of {tall * wide}.")
    batch = _regroup(batch, tall, wide, order, "tensorflow")
    if tall == wide > 1:
        batch = tf.nn.depth_to_space(batch, tall)
    elif tall != wide:
        count, height, width, channels = _sides(batch)
        rows = tf.transpose(tf.reshape(batch, [count * height, width, tall, channels // tall]), [0, 2, 1, 3])
        batch = tf.reshape(rows, [count, height * tall, width * wide, channels // (tall * wide)])
    return tf.squeeze(batch, 0) if is_single else batch


@as_written
def pixel_unshuffle(images: tf.Tensor, scale: int | Sequence[int], *, order: str = "tensorflow") -> tf.Tensor:
    """Undo `pixel_shuffle`: turn (N, H·scale, W·scale, C) into (N, H, W, C·scale²)."""
    tall, wide = check_shuffle(scale, order)
    batch, is_single = as_batch(images)
    if (batch.shape[1] or 0) % tall or (batch.shape[2] or 0) % wide:
        raise ImageError(f"images is {batch.shape[1]}x{batch.shape[2]}. Trim both sides to multiples of {scale}.")
    if tall == wide > 1:
        batch = tf.nn.space_to_depth(batch, tall)
    elif tall != wide:
        count, height, width, channels = _sides(batch)
        rows = tf.reshape(batch, [count * (height // tall), tall, width // wide, wide * channels])
        shape = [count, height // tall, width // wide, channels * tall * wide]
        batch = tf.reshape(tf.transpose(rows, [0, 2, 1, 3]), shape)
    batch = _regroup(batch, tall, wide, "tensorflow", order)
    return tf.squeeze(batch, 0) if is_single else batch


def _regroup(batch: tf.Tensor, tall: int, wide: int, given: str, wanted: str) -> tf.Tensor:
    if given == wanted:
        return batch
    count, height, width, channels = shape = _sides(batch)
    sizes, axes = regrouping(channels, tall, wide, given, wanted)
    split = tf.reshape(batch, [count * height * width, *sizes])
    return tf.reshape(tf.transpose(split, [0, *(1 + axis for axis in axes)]), shape)


def _sides(batch: tf.Tensor) -> list[Any]:
    """Plain numbers where they are known, so that the result's shape is known there too."""
    return [tf.shape(batch)[axis] if side is None else side for axis, side in enumerate(batch.shape)]
