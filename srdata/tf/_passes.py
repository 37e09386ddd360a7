"""Where each pass over a dataset begins: after the last one, at a checkpoint, or where Keras resumes."""

import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from srdata._base.callers import outwards
from srdata._feeding.cursor import Cursor
from srdata.tf._callback import as_written


def passes(cursor: Cursor, batches_at: Callable[[tf.data.Dataset], tf.data.Dataset]) -> tf.data.Dataset:
    """Gives each new iterator the steps that follow those of the last one."""
    starts = _Starts(cursor)
    length = cursor.sampler().batches_per_epoch

    # Restoring a checkpoint calls this again. Since it is here that the cursor is moved, the right epoch follows.
    @as_written
    def one_pass(is_real: tf.Tensor, first: tf.Tensor) -> tf.data.Dataset:
        return batches_at(tf.data.Dataset.range(first, _call_for_step(starts.end, first, is_real)))

    # A symbolic checkpoint holds no element, and makes it again from the state before it. So an empty pass comes
    # first, which leaves the first step in the scan's state.
    @as_written
    def remember(known: tf.Tensor, tick: tf.Tensor) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        first = _call_for_step(starts.first, known, tick)
        return first, (tick, first)

    firsts = tf.data.Dataset.range(2).scan(tf.constant(0, tf.int64), remember)
    return firsts.flat_map(one_pass).apply(tf.data.experimental.assert_cardinality(length))


def _call_for_step(function: Callable[..., int], *numbers: tf.Tensor) -> tf.Tensor:
    step = tf.numpy_function(lambda *values: np.int64(function(*map(int, values))), numbers, tf.int64, stateful=False)
    return tf.ensure_shape(step, ())


class _Starts:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._fits: weakref.WeakSet[Any] = weakref.WeakSet()  # those that are under way, by their iterators
        self._before_look: int | None = None

    def first(self, known: int, is_real: int) -> int:
        if is_real:
            return known
        step = self._cursor.step
        fit = _fit_that_fetches()
        if fit is None or fit["epoch_iterator"] in self._fits:
            return step
        step = step if self._before_look is None else self._before_look
        if "epoch" not in fit:  # Keras takes a batch to build the model, and does not train on it
            self._before_look = step
            return step
        self._fits.add(fit["epoch_iterator"])
        self._before_look = None
        sampler = self._cursor.sampler()
        return max(step, _steps_done(fit, sampler.batches_per_epoch)) if sampler.epoch is None else step

    def end(self, first: int, is_real: int) -> int:
        return self._cursor.hand_out_pass(first) if is_real else first


def _fit_that_fetches() -> dict[str, Any] | None:
    """The variables of Keras's `fit`, if it is at work, and neither in validation nor in a callback.

    Keras tells a dataset nothing, and tf.data calls from a thread of its own, so this is read from all threads' calls.
    """
    for innermost in sys._current_frames().values():
        for frame in outwards(innermost):
            name = frame.f_code.co_name
            if not frame.f_globals.get("__name__", "").startswith("keras."):
                continue
            if name in ("evaluate", "predict") or name.startswith("on_"):
                break
            if name == "fit" and "epoch_iterator" in frame.f_locals:
                return dict(frame.f_locals)
    return None


def _steps_done(fit: dict[str, Any], pass_length: int) -> int:
    """The optimizer's count survives a backup within an epoch. The epoch serves where only weights were loaded."""
    per_epoch = fit["steps_per_epoch"] or -(-(fit["epoch_iterator"].num_batches or 1) // pass_length) * pass_length
    optimizer = fit["self"].optimizer
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    counter = getattr(optimizer, "_iterations", None)  # `iterations` leaves out the steps that only accumulate
    return int(max(fit["epoch"] * per_epoch, 0 if counter is None else counter.numpy()))
