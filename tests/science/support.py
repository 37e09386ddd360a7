"""What the tests of volumes, bursts, raw data and no-data share."""

import numpy as np

import srdata
from srdata import Pipeline


def volume(shape, dtype=np.uint16, seed=0):
    values = np.random.default_rng(seed).random(shape)
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    return (np.iinfo(dtype).min + values * (np.iinfo(dtype).max - int(np.iinfo(dtype).min))).astype(dtype)


def made(steps, *images, index=0, masks=None, guides=None, **settings):
    return Pipeline(steps, seed=0, **settings)(*images, index=index, masks=masks, guides=guides)


def first_batch(source, steps, batch_size=1, settings=None, **options):
    pipeline = Pipeline(steps, seed=0, **(settings or {}))
    return next(iter(srdata.batches(source, pipeline, batch_size, shuffle=False, num_workers=0, **options)))


def values_of(plan, kind, on="hr"):
    """Of the last step of this kind on that side."""
    return [step.values for step in plan.steps if step.kind == kind and step.on in (on, "both")][-1]


def window_of(plan, on):
    window = values_of(plan, "window", on)
    return tuple(
        slice(first, first + side) for first, side in zip((window["top"], window["left"]), window["size"], strict=True)
    )


def assert_replays(pair, *images):
    plan = srdata.Plan.from_json(pair.plan.to_json())
    again = srdata.apply(plan, *images)
    assert plan == pair.plan
    np.testing.assert_array_equal(again.hr, pair.hr)
    np.testing.assert_array_equal(again.lr, pair.lr)


class Counting:
    """An array on a disk, which notes what is read of it."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.chunks, self.reads = array, array.shape, array.dtype, None, []

    def __len__(self):
        return len(self.array)

    def __getitem__(self, window):
        self.reads.append(self.array[window].shape)
        return self.array[window]
