"""What the operations accept: one HWC image, or an NHWC batch."""

import tensorflow as tf

from srdata._base.errors import ImageError


def as_batch(images: tf.Tensor) -> tuple[tf.Tensor, bool]:
    """The images with four axes, and whether they had three."""
    images = tf.convert_to_tensor(images)
    if images.shape.rank not in (3, 4):
        raise ImageError(
            f"images has shape {images.shape}. Pass (N, H, W, C) or (H, W, C); tf.ensure_shape can set an unknown rank."
        )
    is_single = images.shape.rank == 3
    return tf.expand_dims(images, 0) if is_single else images, is_single
