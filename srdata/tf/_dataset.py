"""`srdata.tf.dataset`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base.entries import OF_THE_VISIT
from srdata._base.frames import with_size
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.delivery import Arrays, Delivery, check_dtype
from srdata._feeding.mixing import Mix
from srdata._feeding.options import Options, renamed
from srdata._feeding.ranks import refuse_unknown_rank
from srdata._feeding.shapes import PartialShape, common_shape, static_shapes
from srdata._feeding.stages import Stages
from srdata._feeding.workers import workers_for
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import SourceLike
from srdata._sources.source import META, in_reading_order, value_of
from srdata.tf._callback import as_written, call_for_batch, specs_of
from srdata.tf._passes import passes


def dataset(
    source: SourceLike | Mix | Stages,
    pipeline: Pipeline | None = None,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    reuse: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    even: bool | None = None,
    fields: Sequence[str] | None = None,
    keys: Mapping[str, str] | None = None,
    kernel_size: int | None = None,
    patches: int = 1,
    skip_flat: float | None = None,
    min_valid: float | None = None,
    small: str = "error",
    unreadable: str = "error",
    value_range: tuple[float, float] | None = None,
    dtype: tf.DType = tf.float32,
    memory: float | None = None,
    check: bool = True,
    num_parallel_calls: int = tf.data.AUTOTUNE,
) -> tf.data.Dataset:
    """Make `(lr, hr)` batches of NHWC tensors for `model.fit`. Each pass, or round of `repeat()`, is the next epoch.

    The order, the bytes and the other options are those of `srdata.batches`.

    Args:
        start_step: Skip this many batches, across epochs, which takes no time. Passes keep their length, as Keras
            needs.
        rank, world_size: These choose this process's share. By default it gets every sample, for a distribution
            strategy to split.
        fields, keys: With either, a batch is a dict, as from `srdata.batches`. A plan, a list or a dict comes as JSON.
        num_parallel_calls: Threads make this many batches at once.

    >>> pipeline = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.RandomFlip()], seed=0)
    >>> lr, hr = next(iter(srdata.tf.dataset("photos", pipeline, batch_size=2)))
    >>> lr.shape, hr.shape
    (TensorShape([2, 16, 16, 3]), TensorShape([2, 64, 64, 3]))
    """
    options = Options.among(locals())
    if keys is not None and fields is None:
        options = options._replace(fields=())
    delivery = check_dtype(dtype, "tf", value_range)
    batcher = Batcher(source, pipeline, options)
    if world_size is None and "TF_CONFIG" not in os.environ and not tf.distribute.has_strategy():
        refuse_unknown_rank("Give rank= and world_size=.")
    cursor = batcher.cursor(rank=0 if rank is None else rank, world_size=1 if world_size is None else world_size)
    cursor.begin()
    sampler = cursor.sampler()
    specs = specs_of(_shapes(batcher, delivery), delivery, batcher.fields, partial(_column_spec, batcher))
    settings = batcher.components, sampler, fields, skip_flat, min_valid, small
    allocate = BatchMemory(workers_for(None) + 1)

    def make(number: np.int64) -> Arrays:
        epoch, batch = divmod(int(number), sampler.batches_per_epoch)
        return make_batch(batcher, sampler.keys(epoch * sampler.steps_per_epoch + batch), delivery, allocate)

    @as_written
    def batch_at(step: tf.Tensor) -> Any:
        batch = call_for_batch(make, [step], delivery, specs, sampler.rows, settings)
        return renamed(batch, batcher.new_names) if batcher.fields else (batch["lr"], batch["hr"])

    batches = passes(cursor, lambda steps: steps.map(batch_at, num_parallel_calls, deterministic=True))
    if sampler.world_size > 1:
        unsplit = tf.data.Options()  # or a distribution strategy would split this rank's share again
        unsplit.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        batches = batches.with_options(unsplit)
    return batches


def _shapes(batcher: Batcher, delivery: Delivery) -> dict[str, PartialShape | None]:
    if found := batcher.check(delivery):
        return {role: _covering(shapes, batcher) for role, shapes in found.items()}
    each = []
    for component in batcher.components:
        hr, lr = component.source.headers(0)
        each.append(
            static_shapes(component.pipeline, _of_any_size(hr.shape), lr and _of_any_size(lr.shape), hr.dtype)[0]
        )
    return {role: _covering({shapes[role] for shapes in each}, batcher) for role in each[0]}


def _of_any_size(shape: tuple[int, ...]) -> PartialShape:
    return with_size((*shape, 1) if len(shape) == 2 else shape, (None, None))


def _covering(shapes: set[Any], batcher: Batcher) -> PartialShape | None:
    """None where batches of stills take turns with batches of clips, so that not even the rank is known."""
    return None if batcher.schedule.has_whole_batches and len(set(map(len, shapes))) > 1 else common_shape(shapes)


def _column_spec(batcher: Batcher, name: str) -> tf.TensorSpec:
    if name in OF_THE_VISIT:
        return tf.TensorSpec((), tf.int64 if name == "flat_draws" else tf.string)
    first = value_of(batcher.components[0].source, 0, name)
    if batcher.fields and batcher.fields.kinds[name] != META:
        of_a_frame = first.shape[len(batcher.components[0].source.headers(0)[0].shape) == 4 :]
        return tf.TensorSpec(of_a_frame, first.dtype)
    if not isinstance(first, (int, float, np.number, np.ndarray)):
        return tf.TensorSpec((), tf.string)
    sources = (
        [component.source for component in batcher.components] if type(first) is int else []
    )  # JSON writes 5.0 as 5
    is_float = any(
        isinstance(value_of(each, index, name), float) for each in sources for index in in_reading_order(each)
    )
    return tf.TensorSpec(np.shape(first), tf.float64 if is_float else np.asarray(first).dtype)
