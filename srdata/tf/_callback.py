"""Calling a pipeline from a graph."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base.rng import text_key
from srdata._feeding.delivery import ROLES, Arrays, Delivery, adopted
from srdata._feeding.fields import Fields
from srdata._feeding.shapes import PartialShape
from srdata._images.labels import is_scaled
from srdata._plan.plan import Plan
from srdata._sources.names import encode_name
from srdata._sources.source import MASK, META

# AutoGraph would rewrite all the code that tracing reaches, the planner included, and none of it branches on tensors.
as_written = tf.autograph.experimental.do_not_convert

Specs = dict[str, Any]  # a TensorSpec for each entry of one sample


def specs_of(
    shapes: Mapping[str, PartialShape | None],
    delivery: Delivery,
    fields: Fields | None,
    example: Callable[[str], tf.TensorSpec],
) -> Specs:
    """`example(name)` describes a column as its source holds it, or one frame of it."""
    specs: Specs = {role: tf.TensorSpec(shapes[role], delivery.name) for role in ROLES}
    if fields is None:
        return specs
    of_the_plan = {
        "params": fields.params and {key: tf.TensorSpec((), dtype) for key, dtype in fields.params.dtypes.items()},
        "kernel": tf.TensorSpec((fields.kernel_size,) * 2, tf.float32),
        "scale": tf.TensorSpec((), tf.float32),
        "plan": tf.TensorSpec((), tf.string),
        "lr_up": specs["hr"],
        "hr_plain": specs["hr"],
        "valid": tf.TensorSpec(shapes["hr"] and shapes["hr"][:-1], tf.bool),
        "motion": tf.TensorSpec(((shapes["lr"] or (None,))[0], 3, 3), tf.float32),
    }
    specs |= {"index": tf.TensorSpec((), tf.int64)} | {name: of_the_plan.get(name) for name in fields.names}
    for name, kind in fields.kinds.items():
        spec = example(name)
        if kind != META:
            sides = (None,) * (len(shapes["hr"] or ()) - 1)  # a clip has three
            channels = tuple(spec.shape[2:]) or (() if kind == MASK else (1,))
            scaled = kind != MASK and "float" in delivery.name and is_scaled(np.dtype(spec.dtype.as_numpy_dtype))
            spec = tf.TensorSpec((*sides, *channels) if sides else None, delivery.name if scaled else spec.dtype)
        specs[name] = spec
    return specs


def call_for_batch(
    make: Callable[..., Arrays],
    inputs: list[Any],
    delivery: Delivery,
    specs: Specs,
    rows: int | None,
    settings: object,
) -> dict[str, Any]:
    """The batch that `make(*inputs)` gives. `settings` is all else that it depends on."""
    flat = tf.nest.flatten(specs)
    dtypes = [spec.dtype for spec in flat]
    delivered = tf.as_dtype(delivery.name).as_numpy_dtype

    def run(_: np.ndarray, *arrays: Any) -> list[np.ndarray]:
        batch = adopted(make(*arrays), lambda array, is_scaled: array.view(delivered) if is_scaled else array)
        arrays_only = {name: _as_array(batch[name], spec) for name, spec in specs.items()}
        return [
            each.astype(dtype.as_numpy_dtype, casting="same_kind", copy=False)
            for each, dtype in zip(tf.nest.flatten(arrays_only), dtypes, strict=True)
        ]

    # A snapshot's fingerprint ignores Python code. With this constant, a changed pipeline is not served the old data.
    fingerprint = tf.constant(text_key(repr((settings, delivery))), tf.int64)
    # A stateful call would forbid checkpoints of the iterator, and run serially under enable_op_determinism.
    tensors = tf.numpy_function(run, [fingerprint, *inputs], dtypes, stateful=False, name="srdata")
    shaped = [
        tf.ensure_shape(each, tf.TensorShape([rows]).concatenate(spec.shape))
        for each, spec in zip(tensors, flat, strict=True)
    ]
    return tf.nest.pack_sequence_as(specs, shaped)


def _as_array(values: Any, spec: Any) -> Any:
    """A graph holds no objects, so what is not text or numbers becomes JSON."""
    if getattr(spec, "dtype", None) != tf.string:
        return values
    texts = (
        each
        if isinstance(each, (str, bytes))
        else each.to_json()
        if isinstance(each, Plan)
        else json.dumps(each, default=str)
        for each in (values.tolist() if isinstance(values, np.ndarray) else values)
    )
    return np.array([encode_name(text) if isinstance(text, str) else text for text in texts], object)
