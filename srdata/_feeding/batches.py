"""`srdata.batches`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.errors import require
from srdata._base.threads import in_threads, worker_count
from srdata._feeding.cursor import Cursor
from srdata._feeding.delivery import Batch, check_dtype, to_arrays
from srdata._feeding.feed import Feed
from srdata._feeding.passes import Passes
from srdata._feeding.sampler import Key
from srdata._pipeline.pipeline import Pipeline


def batches(
    source: Any,
    pipeline: Pipeline | None = None,
    batch_size: int = 1,
    *,
    shuffle: bool = True,
    repeats: int = 1,
    drop_last: bool = False,
    epoch: int | None = None,
    start_step: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    even: bool | None = None,
    fields: Sequence[str] | None = None,
    kernel_size: int = 21,
    patches: int = 1,
    skip_flat: float | None = None,
    small: str = "error",
    value_range: tuple[float, float] | None = None,
    dtype: Any = np.float32,
    check: bool = True,
    num_workers: int | None = None,
) -> Passes:
    """Batches for JAX or any other trainer: dicts of `hr` and `lr`, as NHWC arrays, and `index`.

    Each pass is the next epoch. The result has `len`, `set_epoch`, `state_dict` and `load_state_dict`. Where the
    pipeline draws the scale, as `ScaledCrop` does, the image that varies in size is a list.

    Args:
        source: a path, a result of `open_source`, or a sequence of arrays, PIL images, paths, (hr, lr) tuples or dict
            rows; or a result of `mix`, which needs no pipeline.
        batch_size: samples in a step, on each rank.
        repeats: how often an epoch visits each item. Each visit has its own index, and so its own patch.
        drop_last: leave out an epoch's last samples if they do not fill a batch on every rank.
        epoch: makes every pass this one epoch, as for validation.
        start_step: how many batches to skip, across epochs, at no cost.
        rank, world_size: this process's share. By default, those of torch.distributed when a pass begins.
        even: whether a few items are visited again so that all ranks get equally many samples. By default they are, and
            validation (`shuffle=False` with an `epoch`) warns of it. With False, each item comes once.
        fields: further entries of a batch: the source's metadata, masks and guides by their names; `name`; `source`, in
            a mix; `params`, `kernel` and `plan`; `lr_up`, `hr_plain` and `flat_draws`.
        kernel_size: the side of the field `kernel`.
        patches: how many neighbouring rows of a batch are cut from one read of an image, with one drawn degradation.
        skip_flat: draw a patch again if its neighbouring HR values differ by less on average, in 1/255 of white.
        small: for an image that a crop does not fit: "error", "skip" or "pad".
        value_range: what black and white become, such as (-1, 1).
        dtype: float32, float16 or bfloat16, with black at 0 and white at 1; or the source's own
            uint8, uint16 or int16.
        check: read every header now, and name in one ImageError all the items that the pipeline cannot use.
        num_workers: threads that make batches ahead; by default one for each core, up to 8. With 0 there are none.
    """
    feed = Feed(source, pipeline, check_dtype(dtype, "np", value_range), fields, kernel_size, patches, skip_flat, small)
    cursor = Cursor(feed.sampler(batch_size, shuffle, repeats, drop_last, epoch), rank, world_size, even, start_step)
    threads = worker_count() if num_workers is None else checks.integer("num_workers", num_workers, 0)
    feed.check(check, batch_size)
    return Passes(cursor, partial(_on_threads, feed, threads), persistent=True)


def _on_threads(feed: Feed, threads: int, keys: Iterable[list[Key]]) -> Iterator[Batch]:
    name = feed.delivery.name
    dtype = require("ml_dtypes", extra="bfloat16", purpose="bfloat16 in NumPy").bfloat16 if name == "bfloat16" else name

    def adopt(array: np.ndarray, is_scaled: bool) -> np.ndarray:
        return array.astype(dtype, copy=False) if is_scaled else array

    def make(batch: list[Key]) -> Batch:
        return to_arrays(feed.samples(batch), feed.delivery, adopt)

    return in_threads(make, keys, threads) if threads else map(make, keys)
