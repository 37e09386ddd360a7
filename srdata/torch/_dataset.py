"""Adapters for a DataLoader of the user's own."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import Dataset, default_collate

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._feeding.elements import Element, parse_element
from srdata._feeding.planes import channels_first
from srdata._feeding.sampler import Key, check_count
from srdata._feeding.samples import Sample, check_pipeline, make_sample, read_samples, require_count
from srdata._feeding.shapes import checked_shapes, ragged_role
from srdata._feeding.values import ROLES
from srdata._io.sources import as_source
from srdata._pipeline.pipeline import Pipeline
from srdata.torch._tensors import numpy_dtype, to_batch

_UNTOLD = -1


class _Adapter:
    """A pipeline, and an epoch in shared memory: a plain attribute would never reach persistent workers."""

    def __init__(self, pipeline: Pipeline, epoch: int | None, dtype: torch.dtype) -> None:
        self._pipeline = check_pipeline(pipeline)
        self._dtype = numpy_dtype(dtype)
        self._shared_epoch = torch.tensor(_UNTOLD, device="cpu").share_memory_()
        if epoch is not None:
            self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch, here and in all workers. Call it before each pass over the DataLoader, and not during one."""
        self._shared_epoch.fill_(check_count("epoch", epoch))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shared_epoch.share_memory_()  # pickle and deepcopy give a private tensor

    def _epoch(self) -> int:
        epoch = int(self._shared_epoch)
        require_count(
            self._pipeline,
            "epoch",
            None if epoch == _UNTOLD else epoch,
            f"Call set_epoch(epoch) on the {type(self).__name__} before each epoch; use srdata.torch.loader, which "
            "counts for you; pass a fixed epoch=0, as for validation",
        )
        return max(epoch, 0)


class PairDataset(_Adapter, Dataset[dict[str, Any]]):
    """A dataset of dicts with `hr` and `lr`, as CHW tensors, and `index`. It works with default collation.

    Args:
        source: a path, a result of `open_source`, or a sequence of arrays, PIL images, paths or (hr, lr) tuples.
        epoch: a fixed epoch, as for validation. In training, call `set_epoch` before each epoch.
        dtype: torch.float32, with the white level at 1; or the source's own torch.uint8 or torch.uint16.
        check: read every header now, and name in one ImageError all the items that the pipeline cannot use.
    """

    def __init__(
        self,
        source: Any,
        pipeline: Pipeline,
        epoch: int | None = None,
        *,
        dtype: torch.dtype = torch.float32,
        check: bool = True,
    ) -> None:
        super().__init__(pipeline, epoch, dtype)
        self._source = as_source(source)
        if checks.flag("check", check):
            checked_shapes(self._source, pipeline, self._dtype)

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= checks.integer("index", index) < len(self):
            raise IndexError(f"index is {index}, but the dataset has {len(self):,} items.")
        key = Key(self._epoch(), int(index) % len(self))
        (sample,) = read_samples(self._source, self._pipeline, [key])
        batch = to_batch([channels_first(sample)], self._dtype, ragged=None)
        return {role: batch[role][0] for role in ROLES} | {"index": key.index}


class Collate(_Adapter):
    """A `collate_fn` that makes a batch of pairs from a dataset of images of any sizes.

    An item is an image (an HWC array, a PIL image, a CHW tensor or a path), `(hr, lr)`, `(image, label)`, or a dict
    with `image` or `hr`, and perhaps `lr`. A label and a dict's other entries are collated as usual. A seeded random
    pipeline needs each item's index, as `(index, item)` or under the key `index`; without one, `index` is -1.

    `epoch`, `set_epoch` and `dtype` are those of `PairDataset`. A dict may also carry its own `epoch`.
    """

    def __init__(self, pipeline: Pipeline, epoch: int | None = None, *, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(pipeline, epoch, dtype)
        self._ragged = ragged_role(pipeline)

    def __call__(self, items: Sequence[Any]) -> dict[str, Any]:
        elements = [parse_element(item, _is_integer) for item in items]
        batch = to_batch([self._sample(element) for element in elements], self._dtype, self._ragged)
        return batch | default_collate([element.others for element in elements])

    def _sample(self, element: Element) -> Sample:
        require_count(
            self._pipeline,
            "index",
            element.index,
            "Make the dataset return (index, image), or a dict with the key 'index'; use PairDataset or "
            "srdata.torch.loader, which count for you",
        )
        index = None if element.index is None else check_count("index", element.index)
        epoch = self._epoch() if element.epoch is None else check_count("epoch", element.epoch)
        hr, lr = _channels_last(element.hr), _channels_last(element.lr)
        return channels_first(make_sample(self._pipeline, hr, lr, epoch, index))


def _is_integer(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.ndim == 0 and not value.is_floating_point()
    return isinstance(value, numbers.Integral)


def _channels_last(image: Any) -> Any:
    if not isinstance(image, torch.Tensor):
        return image
    if image.ndim == 3 and image.shape[2] <= 4 < image.shape[0]:
        raise ImageError(
            f"A tensor has shape {tuple(image.shape)}, which looks channels-last. Give (C, H, W), or a NumPy array."
        )
    return (image.permute(1, 2, 0) if image.ndim == 3 else image).numpy(force=True)
