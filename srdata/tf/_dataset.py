"""`srdata.tf.dataset`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base import checks
from srdata._feeding.sampler import Sampler, check_count
from srdata._feeding.samples import Sample, check_pipeline, read_samples
from srdata._feeding.shapes import PartialShape, checked_shapes, common_shape, static_shapes
from srdata._feeding.values import check_stackable
from srdata._io.source import Source
from srdata._io.sources import as_source
from srdata._pipeline.pipeline import Pipeline
from srdata.tf._callback import as_written, call_for_batch, numpy_dtype


def dataset(
    source: Any,
    pipeline: Pipeline,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int = 0,
    world_size: int = 1,
    dtype: Any = tf.float32,
    check: bool = True,
    num_parallel_calls: int = tf.data.AUTOTUNE,
) -> tf.data.Dataset:
    """Batches of `(lr, hr)`, as NHWC tensors, for `model.fit`. Each pass, or round of `repeat()`, is the next epoch.

    Args:
        source: a path, a result of `open_source`, or a sequence of arrays, PIL images, paths or (hr, lr) tuples.
        batch_size: samples in a step, on each rank.
        repeats: how often an epoch visits each item. Each visit has its own index, and so its own patch.
        drop_last: leave out an epoch's last samples if they do not fill a batch on every rank.
        epoch: makes every pass this one epoch, as for validation.
        start_step: how many batches to skip, across epochs, at no cost. Passes keep their length, as Keras needs.
        rank, world_size: this process's share.
        dtype: tf.float32, with the white level at 1; or the source's own tf.uint8 or tf.uint16.
        check: read every header now, and name in one ImageError all the items that the pipeline cannot use.
        num_parallel_calls: how many batches are made at once, by threads.
    """
    pipeline, items, delivered = check_pipeline(pipeline), as_source(source), numpy_dtype(dtype)
    sampler = Sampler(len(items), batch_size, shuffle, repeats, drop_last, rank, world_size, pipeline.seed, epoch)
    passes = _Passes(check_count("start_step", start_step), sampler.steps_per_epoch)
    count = None if sampler.samples_per_epoch % sampler.batch_size else sampler.batch_size
    sample_shapes = _shapes(items, pipeline, delivered, sampler.batch_size, checks.flag("check", check))
    shapes = {role: (count, *shape) for role, shape in sample_shapes.items()}

    def make(step: np.int64) -> list[Sample]:
        return read_samples(items, pipeline, sampler.keys(int(step)))

    @as_written
    def batch_at(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return call_for_batch(make, [step], delivered, shapes, (items, pipeline, sampler))

    batches = passes.dataset(lambda steps: steps.map(batch_at, num_parallel_calls, deterministic=True))
    if sampler.world_size > 1:
        options = tf.data.Options()  # or a distribution strategy would split this rank's share again
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        batches = batches.with_options(options)
    return batches


class _Passes:
    """Gives each new iterator the steps that follow those of the last one."""

    def __init__(self, first: int, length: int) -> None:
        self._next, self._length = first, length

    def dataset(self, batches_at: Callable[[tf.data.Dataset], tf.data.Dataset]) -> tf.data.Dataset:
        # A checkpoint holds flat_map's input, and restoring it calls one_pass again. Since it is there that the count
        # is set, a restored iterator is followed by the right epoch.
        def one_pass(first: tf.Tensor) -> tf.data.Dataset:
            return batches_at(tf.data.Dataset.range(first, _call_for_step(self._begin, first)))

        firsts = tf.data.Dataset.range(1).map(as_written(lambda tick: _call_for_step(lambda _: self._next, tick)))
        return firsts.flat_map(as_written(one_pass)).apply(tf.data.experimental.assert_cardinality(self._length))

    def _begin(self, first: int) -> int:
        self._next = end = first + self._length
        return end


def _call_for_step(function: Callable[[int], int], number: tf.Tensor) -> tf.Tensor:
    step = tf.numpy_function(lambda value: np.int64(function(int(value))), [number], tf.int64, stateful=False)
    return tf.ensure_shape(step, ())


def _shapes(
    source: Source, pipeline: Pipeline, dtype: np.dtype, batch_size: int, check: bool
) -> dict[str, PartialShape]:
    if not check:
        hr, lr = source.headers(0)
        any_size = (None, None, (*hr.shape, 1)[2])
        return static_shapes(pipeline, any_size, lr and any_size, hr.dtype)
    found = checked_shapes(source, pipeline, dtype)
    if batch_size > 1:
        for role, shapes in found.items():
            check_stackable(role, shapes)
    return {role: common_shape(shapes) for role, shapes in found.items()}
