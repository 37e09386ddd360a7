"""`srdata.batches`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from srdata._base.errors import require
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.delivery import Batch, Delivery, adopted, check_dtype
from srdata._feeding.options import Options
from srdata._feeding.passes import Passes
from srdata._feeding.renaming import renamed
from srdata._feeding.sampler import Sampler
from srdata._feeding.workers import check_workers, made_ahead, workers_for
from srdata._pipeline.pipeline import Pipeline

_AHEAD = 2  # batches for each thread


def batches(
    source: Any,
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
    small: str = "error",
    unreadable: str = "error",
    value_range: tuple[float, float] | None = None,
    dtype: Any = np.float32,
    memory: float | None = None,
    check: bool = True,
    num_workers: int | None = None,
) -> Passes:
    """Batches for JAX or any other trainer: dicts of `hr` and `lr`, as NHWC arrays, and `index`.

    Each pass is the next epoch. The result has `len`, `set_epoch`, `state_dict` and `load_state_dict`. Where the
    pipeline draws the scale, as `ScaledCrop` does, the image that varies in size is a list.

    Args:
        source: a path, a result of `open_source`, or a sequence of arrays, PIL images, paths, (hr, lr) or
            (image, label) tuples, or dict rows; or a result of `mix` or `stages`, which needs no pipeline.
        batch_size: samples in a step, on each rank.
        repeats: how often an epoch visits each item. Each visit has its own index, and so its own patch.
        reuse: how many samples, each with a draw of its own, are cut from one decode, for a set that `memory` does not
            hold. They go into different batches, and the epoch is that many times as long.
        drop_last: leave out an epoch's last samples if they do not fill a batch on every rank.
        epoch: makes every pass this one epoch, as for validation. A pipeline without a seed then draws with seed 0.
        start_step: how many batches to skip, across epochs, at no cost.
        rank, world_size: this process's share. By default, those of torch.distributed when a pass begins.
        even: whether a few items are visited again so that all ranks get equally many samples. By default they are,
            except in validation: `shuffle=False`, with an `epoch` or with a pipeline that draws nothing.
        fields: further entries of a batch: the source's metadata, masks and guides by their names; `name`; `source`, in
            a mix; `params`, `kernel`, `scale` and `plan`; `lr_up`, `hr_plain` and `flat_draws`.
        keys: new names for a batch's entries, such as `{"hr": "gt", "lr": "lq"}`.
        kernel_size: the side of the field `kernel`. By default 21, or as much more as the pipeline's widest blur needs.
        patches: how many neighbouring rows of a batch are cut from one read of an image, with one drawn degradation.
        skip_flat: draw a patch again if its neighbouring HR values differ by less on average, in 1/255 of white.
        small: for an image that a crop does not fit: "error", "skip" or "pad".
        unreadable: "skip" names a damaged file once, and gives another image in its place, the same in every run.
        value_range: what black and white become, such as (-1, 1).
        dtype: float32, float16 or bfloat16, with black at 0 and white at 1; or the source's own
            uint8, uint16 or int16.
        memory: the megabytes in which decoded pixels are kept, by all the ranks on a machine together. By default, a
            quarter of what the machine or its container allows. With 0, none are kept.
        check: read every header now, and name in one ImageError all the items that the pipeline cannot use.
        num_workers: threads that make batches ahead; by default one for each core that this rank may use. With 0,
            the calling thread makes them.
    """
    options = Options.among(locals())
    delivery = check_dtype(dtype, "np", value_range)
    batcher = Batcher(source, pipeline, options)
    delivery = delivery._replace(ragged=batcher.ragged)
    make = partial(_on_threads, batcher, delivery, check_workers(num_workers))
    passes = Passes(batcher.cursor(), make, persistent=True)
    batcher.check(delivery)
    return passes


def _on_threads(
    batcher: Batcher, delivery: Delivery, num_workers: int | None, sampler: Sampler, steps: Iterable[int]
) -> Iterator[Batch]:
    name = delivery.name
    dtype = require("ml_dtypes", extra="bfloat16", purpose="bfloat16 in NumPy").bfloat16 if name == "bfloat16" else name
    threads = workers_for(num_workers)
    allocate = BatchMemory(threads + 1)

    def adopt(array: np.ndarray, is_scaled: bool) -> np.ndarray:
        return array.view(dtype) if is_scaled else array

    def make(step: int) -> Batch:
        return renamed(adopted(make_batch(batcher, sampler.keys(step), delivery, allocate), adopt), batcher.new_names)

    return made_ahead(make, steps, threads, _AHEAD)
