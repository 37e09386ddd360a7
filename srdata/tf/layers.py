"""Keras layers. `import srdata.tf` registers them, so that a saved model loads."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from srdata._base import checks
from srdata._base.arrays import FLOAT32
from srdata._tables import conventions
from srdata._tables.periodic import repeating
from srdata._tables.shuffles import check_shuffle
from srdata.tf._resize import resize
from srdata.tf._shuffle import pixel_shuffle, pixel_unshuffle

__all__ = ["PixelShuffle", "PixelUnshuffle", "Resize"]

_registered = keras.saving.register_keras_serializable(package="srdata")
for _function in (resize, pixel_shuffle, pixel_unshuffle):
    _registered(_function)  # so that a Lambda layer of one loads too


class _Layer(keras.layers.Layer):
    """A function of images, and its options as plain values."""

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise RuntimeError(
                f"Keras's backend is {backend!r}, and srdata.tf.layers run in TensorFlow. Set KERAS_BACKEND=tensorflow."
            )
        super().__init__(**kwargs)
        self._options = tuple(options.items())  # Keras would wrap a dict, and look for weights in it

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dict(self._options)

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        with tf.Graph().as_default():
            return tuple(self.call(tf.compat.v1.placeholder(tf.float32, input_shape)).shape)

    def compute_output_spec(self, images: tf.Tensor) -> Any:
        # Keras casts only floats to the layer's dtype, but would declare it for integers too.
        is_cast = self.autocast and keras.backend.is_float_dtype(images.dtype)
        return keras.KerasTensor(
            self.compute_output_shape(images.shape), self.compute_dtype if is_cast else images.dtype
        )


@_registered
class Resize(_Layer):
    """`srdata.tf.resize` as a layer. Other keywords, such as `name`, go to Keras."""

    def __init__(
        self,
        size: Sequence[int] | None = None,
        *,
        factor: float | Sequence[float] | None = None,
        kernel: str = "bicubic",
        like: str = "matlab",
        antialias: bool | None = None,
        border: str | None = None,
        grid: str | None = None,
        rounding: str | None = None,
        **kwargs: Any,
    ) -> None:
        size, factor = conventions.check_target(size, factor)
        antialias = None if antialias is None else checks.flag("antialias", antialias)
        options: dict[str, Any] = {"kernel": kernel, "like": like, "antialias": antialias}
        options |= {"border": border, "grid": grid, "rounding": rounding}
        method = conventions.resolve(**options)
        super().__init__({"size": size, "factor": factor, **options}, **kwargs)
        self._repeats = factor is not None and repeating(factor, method, FLOAT32) is not None

    def build(self, input_shape: Sequence[int | None]) -> None:
        # Where there is a GPU, Keras compiles with XLA unless a layer objects, and XLA cannot call Python.
        self.supports_jit = self._repeats or None not in input_shape[-3:-1]

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return resize(images, **dict(self._options))


class _Shuffle(_Layer):
    def __init__(self, scale: int | Sequence[int], *, order: str = "tensorflow", **kwargs: Any) -> None:
        tall, wide = check_shuffle(scale, order)
        super().__init__({"scale": tall if tall == wide else (tall, wide), "order": order}, **kwargs)


@_registered
class PixelShuffle(_Shuffle):
    """`srdata.tf.pixel_shuffle` as a layer. Other keywords, such as `name`, go to Keras."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return pixel_shuffle(images, **dict(self._options))


@_registered
class PixelUnshuffle(_Shuffle):
    """`srdata.tf.pixel_unshuffle` as a layer. Other keywords, such as `name`, go to Keras."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return pixel_unshuffle(images, **dict(self._options))
