"""Calling a pipeline from a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base.rng import text_key
from srdata._feeding.delivery import stack
from srdata._feeding.samples import Sample

_KERAS_ORDER = ("lr", "hr")

# AutoGraph would rewrite all the code that tracing reaches, the planner included, and none of it branches on tensors.
as_written = tf.autograph.experimental.do_not_convert


def call_for_batch(
    make: Callable[..., Sequence[Sample]], inputs: list[Any], dtype: np.dtype, shapes: dict[str, Any], settings: object
) -> tuple[tf.Tensor, tf.Tensor]:
    """The `(lr, hr)` batch of the samples that `make(*inputs)` gives. `settings` is all else that they depend on."""

    def run(_: np.ndarray, *arrays: Any) -> list[np.ndarray]:
        samples = make(*arrays)
        return [stack(samples, role, dtype) for role in _KERAS_ORDER]

    # A snapshot's fingerprint ignores Python code. With this constant, a changed pipeline is not served the old data.
    fingerprint = tf.constant(text_key(repr(settings)), tf.int64)
    # A stateful call would forbid checkpoints of the iterator, and run serially under enable_op_determinism.
    lr, hr = tf.numpy_function(run, [fingerprint, *inputs], [tf.as_dtype(dtype)] * 2, stateful=False, name="srdata")
    return tf.ensure_shape(lr, shapes["lr"]), tf.ensure_shape(hr, shapes["hr"])
