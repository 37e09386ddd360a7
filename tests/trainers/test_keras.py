"""Keras and tf.data's checkpoints go on with the batches of an unbroken plain loop."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import srdata
from tests.adapters.common import images, patches
from tests.marks import slow

SOURCE, STEPS = images([(40, 48)] * 6), 3


def dataset(**options):
    return srdata.tf.dataset(SOURCE, patches(), 2, num_parallel_calls=1, **options)


def plain_loop(start, stop):
    batches = srdata.batches(SOURCE, patches(), 2, num_workers=0)
    endless = itertools.chain.from_iterable(itertools.repeat(batches))
    return [batch["lr"].tobytes() for batch in itertools.islice(endless, start, stop)]


class Noting(keras.Model):
    def __init__(self):
        super().__init__()
        self.gain = self.add_weight(shape=(), initializer="ones")
        self.note = [].append
        self.built = True
        self.compile("sgd", "mae", jit_compile=False)

    def call(self, lr, training=False):
        if training:
            tf.numpy_function(lambda values: self.note(values.tobytes()), [lr], [])
        return self.gain * tf.repeat(tf.repeat(lr, 4, 1), 4, 2)


def fit(batches, *callbacks, stop=None, model=None, **options):
    model, seen = model or Noting(), []
    model.note = seen.append

    def interrupt(batch, logs):
        if len(seen) == stop:
            raise InterruptedError

    callbacks = [keras.callbacks.LambdaCallback(on_train_batch_begin=interrupt), *callbacks]
    try:
        model.fit(batches, callbacks=callbacks, shuffle=False, verbose=0, **options)
    except InterruptedError:
        assert stop
    return seen


@pytest.mark.parametrize(("stop", "save_freq"), [(6, "epoch"), slow(4, 2)])
def test_backup_and_restore_goes_on(tmp_path, stop, save_freq):
    def run(**options):
        backup = keras.callbacks.BackupAndRestore(str(tmp_path), save_freq)
        return fit(dataset().map(lambda lr, hr: (lr, hr)).prefetch(2), backup, epochs=4, **options)

    assert run(stop=stop) == plain_loop(0, stop)
    assert run() == plain_loop(stop, stop + STEPS * (4 - stop // STEPS))  # Keras runs an unfinished epoch in full


def test_initial_epoch_goes_on_and_leaves_validation_alone():
    validation = dataset(shuffle=False)
    assert fit(dataset(), initial_epoch=2, epochs=3, validation_data=validation) == plain_loop(6, 9)
    second = srdata.batches(SOURCE, patches(), 2, shuffle=False, epoch=1)
    np.testing.assert_array_equal(next(iter(validation))[0], next(iter(second))["lr"])


@pytest.mark.slow
def test_endless_datasets_start_step_and_a_second_fit_go_on():
    assert fit(dataset().repeat(), initial_epoch=2, epochs=4, steps_per_epoch=2) == plain_loop(4, 8)
    assert fit(dataset().repeat(2), initial_epoch=1, epochs=2) == plain_loop(6, 12)
    assert fit(dataset(start_step=7), initial_epoch=2, epochs=3) == plain_loop(7, 10)
    model = Noting()
    assert fit(dataset(), model=model) + fit(dataset(), model=model) == plain_loop(0, 6)


@pytest.mark.slow
def test_the_batch_that_builds_the_model_under_a_strategy_costs_no_epoch():
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        model = Noting()
    assert fit(dataset(), model=model, epochs=2) == plain_loop(0, 6)


@pytest.mark.parametrize("is_symbolic", [True, False])
def test_a_checkpoint_of_an_iterator_goes_on(tmp_path, is_symbolic):
    def endless():
        options = tf.data.Options()
        options.experimental_symbolic_checkpoint = is_symbolic
        return dataset().repeat().prefetch(2).with_options(options)

    running, paths = iter(endless()), {}
    for step in range(1, 7):
        next(running)
        paths[step] = tf.train.Checkpoint(data=running).write(str(tmp_path / str(step)))
    for step in (1, 3, 4, 6):
        resumed = iter(endless())
        tf.train.Checkpoint(data=resumed).read(paths[step])
        assert [lr.numpy().tobytes() for lr, _ in itertools.islice(resumed, 7)] == plain_loop(step, step + 7), step
