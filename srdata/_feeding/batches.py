"""`srdata.batches`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from srdata._base.errors import require
from srdata._feeding.batch_memory import BatchMemory
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.delivery import Batch, Delivery, adopted, check_dtype
from srdata._feeding.mixing import Mix
from srdata._feeding.options import Options, renamed
from srdata._feeding.passes import Batches
from srdata._feeding.sampler import Sampler
from srdata._feeding.stages import Stages
from srdata._feeding.workers import check_workers, made_ahead, workers_for
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import SourceLike

_AHEAD = 2  # batches for each thread


def batches(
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
    dtype: DTypeLike = np.float32,
    memory: float | None = None,
    check: bool = True,
    num_workers: int | None = None,
) -> Batches:
    """Make batches for JAX or any other trainer. Each is a dict of `hr` and `lr`, as NHWC arrays, and `index`.

    Each pass is the next epoch. The result has `len`, `set_epoch`, `state_dict` and `load_state_dict`. Where the
    pipeline draws the scale, as `ScaledCrop` does, the image that varies in size is a list.

    Args:
        source: Give a path, a result of `open_source`, or a sequence of arrays, PIL images, paths, (hr, lr) tuples,
            (image, label) tuples or dict rows. A result of `mix` or `stages` brings its own pipelines.
        batch_size: Each rank gets this many samples in a step.
        repeats: An epoch visits each item this many times. Each visit has its own index, and so its own patch.
        reuse: Cut this many samples from each decoded image, which speeds up a set that `memory` cannot hold. Each has
            its own draw and goes into another batch, so the epoch is that many times as long.
        drop_last: Leave out an epoch's last samples if they do not fill a batch on every rank.
        epoch: Make every pass this one epoch, as for validation. A pipeline without a seed then draws with seed 0.
        start_step: Skip this many batches, across epochs. That takes no time.
        rank, world_size: These choose this process's share. By default they come from torch.distributed when a pass
            begins.
        even: Visit a few items again, so that all ranks get equally many samples. That is the default, except in
            validation, which is `shuffle=False` with an `epoch` or with a pipeline that draws nothing.
        fields: Add these entries to each batch. You can name the source's metadata, masks and guides, and also `name`,
            `source` (in a mix), `params`, `kernel`, `scale` and `plan`, `lr_up`, `hr_plain`, `flat_draws`, `valid` and
            `motion`.
        keys: Rename the entries of a batch, as in `{"hr": "gt", "lr": "lq"}`.
        kernel_size: The field `kernel` has this side. The default is 21, or more if the pipeline's widest blur needs
            it.
        patches: Cut this many neighbouring rows of a batch from one read of an image, with one drawn degradation.
        skip_flat: Draw a patch again if its neighbouring HR values differ by less than this on average, in 1/255 of
            white.
        min_valid: Draw a patch again if less than this share of it is valid: outside no-data, and inside the source's
            mask `valid`, if it has one.
        small: Choose what happens to an image that is smaller than the crop: "error", "skip" or "pad".
        unreadable: "skip" names a damaged file once, and gives another image in its place, the same in every run.
        value_range: Black and white become these values, such as (-1, 1).
        dtype: With float32, float16 or bfloat16, black is 0 and white is 1. The source's own uint8, uint16 or int16
            keeps its values.
        memory: Keep decoded pixels in this many megabytes, which all ranks on a machine share. The default is a quarter
            of what the machine or its container allows, and 0 keeps none.
        check: Read every header now, and name in one ImageError all the items that the pipeline cannot use.
        num_workers: This many threads make batches ahead. The default is one for each core that this rank may use. With
            0, the calling thread makes them.

    >>> pipeline = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.RandomFlip()], seed=0)
    >>> batch = next(iter(srdata.batches("photos", pipeline, batch_size=2)))
    >>> batch["hr"].shape, batch["lr"].shape, batch["lr"].dtype.name
    ((2, 64, 64, 3), (2, 16, 16, 3), 'float32')
    """
    options = Options.among(locals())
    delivery = check_dtype(dtype, "np", value_range)
    batcher = Batcher(source, pipeline, options)
    delivery = delivery._replace(ragged=batcher.ragged)
    make = partial(_on_threads, batcher, delivery, check_workers(num_workers))
    passes = Batches(batcher.cursor(), make, persistent=True)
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
