"""Moving values between channels and space, in either framework's order of channels."""

from typing import Any

import tensorflow as tf

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata.tf._images import as_batch

_ORDERS = ("tensorflow", "torch")


def pixel_shuffle(images: Any, scale: int, *, order: str = "tensorflow") -> tf.Tensor:
    """Turn (N, H, W, C·scale²) into (N, H·scale, W·scale, C). N may be left out.

    Args:
        order: how the input's channels are counted. With "tensorflow", as in `tf.nn.depth_to_space`, the colour
            changes fastest. With "torch", as in `torch.nn.PixelShuffle`, it changes slowest.
    """
    batch, is_single, scale = _checked(images, scale, order)
    if batch.shape[3] is not None and batch.shape[3] % scale**2:
        raise ImageError(f"images has {batch.shape[3]} channels. At scale {scale}, give a multiple of {scale**2}.")
    if scale > 1:
        batch = tf.nn.depth_to_space(_regroup(batch, (-1, scale**2)) if order == "torch" else batch, scale)
    return tf.squeeze(batch, 0) if is_single else batch


def pixel_unshuffle(images: Any, scale: int, *, order: str = "tensorflow") -> tf.Tensor:
    """The reverse of `pixel_shuffle`: (N, H·scale, W·scale, C) into (N, H, W, C·scale²)."""
    batch, is_single, scale = _checked(images, scale, order)
    if any(side is not None and side % scale for side in batch.shape[1:3]):
        raise ImageError(f"images is {batch.shape[1]}x{batch.shape[2]}. Trim both sides to multiples of {scale}.")
    if scale > 1:
        batch = tf.nn.space_to_depth(batch, scale)
        batch = _regroup(batch, (scale**2, -1)) if order == "torch" else batch
    return tf.squeeze(batch, 0) if is_single else batch


def _checked(images: Any, scale: Any, order: Any) -> tuple[tf.Tensor, bool, int]:
    checks.one_of("order", order, _ORDERS)
    return *as_batch(images), checks.integer("scale", scale, 1)


def _regroup(batch: tf.Tensor, grid: tuple[int, int]) -> tf.Tensor:
    """Lay the channels out in rows of a grid, and read them back by columns."""
    shape = tf.shape(batch)
    rows, columns = (shape[3] // max(grid) if side < 0 else side for side in grid)
    swapped = tf.transpose(tf.reshape(batch, [shape[0], shape[1], shape[2], rows, columns]), [0, 1, 2, 4, 3])
    return tf.ensure_shape(tf.reshape(swapped, shape), batch.shape)
