"""`srdata.tf.resize` against `tf.image.resize`, on a CPU."""

import functools
import time

import numpy as np
import tensorflow as tf

import srdata.tf
from benchmarks.harness import Table, main, photos, race

# The number of images, their size, the factor and the dtype.
CASES = [
    (16, (256, 256), 1 / 4, "float32"),
    (16, (64, 64), 4, "float32"),
    (16, (256, 256), 1 / 2, "float32"),
    (16, (128, 128), 2, "float32"),
    (16, (192, 192), 1 / 3, "float32"),
    (1, (1356, 2040), 1 / 4, "float32"),
    (16, (256, 256), 1 / 4, "uint8"),
    (16, (192, 192), 1 / 3, "uint8"),
    (16, (64, 64), 4, "uint8"),
]


def native(images, size, factor):
    # Antialiasing changes nothing in an enlargement, and would choose a kernel that is four times slower.
    resized = tf.image.resize(images, size, "bicubic", antialias=factor < 1)
    return tf.saturate_cast(tf.round(resized), images.dtype) if images.dtype.is_integer else resized


def compare(photo, count, size, factor, dtype):
    crops = [photo[40 * number :, 80 * number :][: size[0], : size[1]] for number in range(count)]
    images = tf.constant(np.stack(crops).astype(dtype))
    ours = functools.partial(srdata.tf.resize, factor=factor)
    theirs = functools.partial(native, size=[round(side * factor) for side in size], factor=factor)
    any_size = [tf.TensorSpec((None, None, None, 3), dtype)]
    calls = {
        "native": tf.function(theirs),
        "native, eager": theirs,
        "eager": ours,
        "graph": tf.function(ours),
        "any size": tf.function(ours, input_signature=any_size),
    }
    expected = theirs(images).numpy().astype(float)
    for name, call in calls.items():  # the borders differ, and uint8 is rounded between the passes
        assert np.abs(call(images).numpy() - expected).mean() < 0.3, name
    times = race({name: functools.partial(call, images) for name, call in calls.items()}, clock=time.process_time)
    peers = {"eager": "native, eager", "graph": "native", "any size": "native"}
    return [
        f"{count} of {size[1]}×{size[0]}, ×{max(factor, 1 / factor):.0f} {'up' if factor > 1 else 'down'}, {dtype}",
        times["native"],
        *(f"{times[name].median / times[peer].median:.2f}×" for name, peer in peers.items()),
    ]


def tables():
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.get_logger().setLevel("ERROR")  # it takes the many functions for one that is traced too often
    photo = photos()[0]
    yield Table(
        "Bicubic in TensorFlow, RGB",
        "This is the CPU time of `srdata.tf.resize` over `tf.image.resize`'s, so less is better. Eager calls are held "
        "against eager calls, and graphs against a `tf.function`, whose time is given. The peer antialiases only when "
        "it shrinks, and its result is rounded and cast where the images are uint8.",
        ["Work", "`tf.image.resize`", "Eager", "`tf.function`", "`tf.function` of any size"],
        [compare(photo, *case) for case in CASES],
    )


if __name__ == "__main__":
    main(tables)
