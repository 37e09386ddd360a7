"""`srdata.torch.degrade`."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from srdata._base.arrays import FLOAT32, UINT16, check_shape
from srdata._base.errors import ImageError
from srdata._feeding.delivery import check_delivery, check_dtype
from srdata._feeding.seeding import check_pipeline, require_count
from srdata._feeding.staging import stage
from srdata._pipeline.percentiles import Percentiles
from srdata._pipeline.pipeline import Pipeline, draw_for, key_of, percentiles_needed
from srdata._pipeline.rows import Rows
from srdata._pipeline.white import check_first_depths, require_levels
from srdata._plan.plan import ledger_of
from srdata.torch._device import run_staged
from srdata.torch._inputs import DTYPES, check_images, outside_compiled_graphs
from srdata.transforms._draft import Variant

_range_checked: "weakref.WeakValueDictionary[tuple[int, torch.dtype], Pipeline]" = weakref.WeakValueDictionary()


class _Shaped(NamedTuple):
    """All that drawing needs of an image."""

    shape: tuple[int, ...]
    dtype: np.dtype


@outside_compiled_graphs
def degrade(
    pipeline: Pipeline,
    hr: torch.Tensor,
    *,
    indices: Sequence[int] | torch.Tensor | None = None,
    epoch: int | None = None,
    dtype: torch.dtype = torch.float32,
) -> dict[str, Any]:
    """Run a pipeline on a batch (N, C, H, W), on its own device. Image n gets the plan of `(epoch, indices[n])`.

    It returns `hr` and `lr` as float32 in 0..1, or as the integers that came in if `dtype` names them, and `index`.
    Clips are (N, T, C, H, W). Images whose sizes differ come as a list. Nothing is differentiable. A seeded random
    pipeline needs both `indices` and `epoch`.

    >>> import torch
    >>> pipeline = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.RandomFlip()], seed=0)
    >>> srdata.torch.degrade(pipeline, torch.rand(2, 3, 96, 96), indices=[0, 1], epoch=0)["lr"].shape
    torch.Size([2, 3, 16, 16])
    """
    check_pipeline(pipeline)
    check_images("hr", hr, ranks=(4, 5))
    count, *time, channels, height, width = hr.shape
    if width in (1, 3, 4) and min(channels, height) > 15:
        raise ImageError(f"hr has shape {tuple(hr.shape)}, which looks like (N, H, W, C). Pass hr.movedim(-1, 1).")
    require_count(pipeline, "index", indices, "Pass indices=, one for each image, and epoch=")
    require_count(pipeline, "epoch", epoch, "Pass epoch=, as your epoch or step, or as 0 for validation")
    numbers = [None] * count if indices is None else _listed(indices)
    if not count or len(numbers) != count:
        raise ValueError(
            f"hr has {count} images and indices has {len(numbers)}. Give one index for each, at least one."
        )
    source = FLOAT32 if hr.is_floating_point() else DTYPES[hr.dtype]
    delivery = check_dtype(dtype, "torch")
    if dtype.is_floating_point:
        require_levels(pipeline, source)
    shape = (*time, height, width, channels)
    check_shape(shape[len(time) :], "hr")
    draws = [
        draw_for(pipeline, [_Shaped(shape, source)], key_of(pipeline, index, epoch or 0), Variant())
        for index in numbers
    ]

    def on_host(number: int) -> tuple[list[np.ndarray], None]:
        image = hr[number].float() if source == FLOAT32 else hr[number]
        return [image.movedim(-3, -1).numpy(force=True)], None

    with Rows() as rows:
        rows.fill(draws)
        for place in range(count if percentiles_needed(pipeline) else 0):
            rows.measure(place, on_host(place)[0], Percentiles())
        if len({rows.pixels(place) for place in range(count)}) > 1:
            raise ValueError("The pipeline normalizes only some samples, which degrade cannot mix. Give that step p=1.")
        check_delivery(rows.dtypes()[0], delivery.dtype)
        for place in range(count if pipeline.nodata is not None else 0):
            rows.expect_missing(place)  # to look for it would be to wait for the device
        staged = stage(rows, list(range(count)), on_host, delivery.form, on_device=True)
        held = torch.uint8 if hr.dtype == torch.uint8 else torch.float32
        images = (
            hr.detach()
            .flatten(0, -4)
            .to(held, memory_format=torch.channels_last)
            .permute(0, 2, 3, 1)
            .contiguous()
            .view(-1)
        )
        if hr.device.type == "cpu" or _range_checked.get((id(pipeline), hr.dtype)) is not pipeline:
            _check_range(hr, rows, pipeline)  # this waits for the device, so only a pipeline's first batch pays
            _range_checked[id(pipeline), hr.dtype] = pipeline
    batch = run_staged(staged, images, dtype)
    return batch if indices is None else batch | {"index": torch.tensor(numbers, dtype=torch.int64, device="cpu")}


def _listed(indices: Any) -> list[Any]:
    plain = indices.tolist() if hasattr(indices, "tolist") else indices
    if not isinstance(plain, Sequence):
        raise TypeError(f"indices is {plain!r}. Give a list or a tensor, with one index for each image.")
    return list(plain)


def _check_range(hr: torch.Tensor, rows: Rows, pipeline: Pipeline) -> None:
    pixels = rows.origin(0).pixels
    if hr.dtype == torch.uint8 and pixels.levels == (0, 255):
        return
    images = hr.detach().float().movedim(-3, -1)
    known = images.flatten(1)
    if pipeline.nodata is not None:
        known = known.masked_fill(known.isnan() | (known == pipeline.nodata), pixels.levels.black)
    low, high = (each.tolist() for each in known.aminmax(dim=1))
    if not np.isfinite([low, high]).all():
        raise ImageError(
            "hr holds NaN or infinite values. Replace them, or if NaN stands for no data, give the pipeline "
            "nodata=math.nan."
        )
    if pixels.dtype == UINT16:
        check_first_depths(pipeline, [[np.array([low, high], UINT16)]])
    for place, image in enumerate(images):
        if low[place] < pixels.levels.black or high[place] > pixels.levels.white:
            ledger_of(rows.plan(place)).check_values(image.numpy(force=True))
