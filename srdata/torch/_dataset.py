"""Adapters for a DataLoader of the user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import Dataset, default_collate

from srdata._base import checks
from srdata._base.entries import Element, parse_element
from srdata._base.errors import ImageError
from srdata._base.frames import size_of
from srdata._base.telling import Notice, Told
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.delivery import check_dtype
from srdata._feeding.elements import inputs_of, refuse_left_behind
from srdata._feeding.feed import Feed, make_batch
from srdata._feeding.fields import fields_of_elements
from srdata._feeding.options import Options
from srdata._feeding.pixels import make_pixels
from srdata._feeding.sampler import Key, Keys, check_count
from srdata._feeding.samples import check_pipeline, require_count
from srdata._feeding.shapes import moves_hr, ragged_role
from srdata._pipeline.pipeline import Pipeline, is_random
from srdata.torch import _accelerate
from srdata.torch._samplers import KeySampler
from srdata.torch._tensors import first_row, to_tensors

_UNTOLD = -1
# Places in the memory that workers share: the epoch; how far accelerate's count lies behind it; the calls of
# set_epoch; the samples drawn twice since the last; and then, for each item, the call after which it was drawn.
_EPOCH, _LAG, _CALLS, _REPEATS, _ITEMS = range(5)
_MOST_WATCHED = 2**16
_IDLE_REPEATS = 8  # a look at a few samples is no training
_REPEATED = Notice(
    "An item that is drawn again in one epoch gives the same patch again, as with",
    "Call set_epoch before each epoch. In place of a sampler with replacement, use dataset.sampler(repeats=...), or "
    "leave the pipeline's seed out. For validation, give epoch=0.",
    noun="sample",
)


class _Adapter:
    """A pipeline, and an epoch in shared memory: a plain attribute would never reach persistent workers."""

    _remedies = "use srdata.torch.loader, which counts for you; pass a fixed epoch=0, as for validation"

    def __init__(self, pipeline: Pipeline, epoch: int | None, watched: int = 0) -> None:
        self._pipeline = check_pipeline(pipeline)
        self._is_fixed = epoch is not None
        self._shared = torch.zeros(_ITEMS + watched, dtype=torch.int64, device="cpu").share_memory_()
        self._shared[_EPOCH] = _UNTOLD if epoch is None else check_count("epoch", epoch)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch, here and in all workers. Call it before each pass over the DataLoader, and not during one."""
        shared, epoch = self._shared.numpy(), check_count("epoch", epoch)
        if _accelerate.is_iterating_over(self):  # it counts passes from 0, also in validation and after a resume
            if self._is_fixed and not shared[_CALLS]:
                return
            epoch += shared[_LAG]
        else:
            shared[_LAG] = 0
        shared[_EPOCH], shared[_CALLS], shared[_REPEATS] = epoch, shared[_CALLS] + 1, 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shared.share_memory_()  # pickle and deepcopy give a private tensor

    def _epoch(self) -> int:
        epoch = int(self._shared[_EPOCH])
        remedies = f"Call set_epoch(epoch) on the {type(self).__name__} before each epoch; {self._remedies}"
        require_count(self._pipeline, "epoch", None if epoch == _UNTOLD else epoch, remedies)
        return max(epoch, 0)


class PairDataset(_Adapter, Dataset[dict[str, Any]]):
    """A dataset of dicts with `hr` and `lr`, as CHW tensors, and `index`. It works with default collation.

    Args:
        epoch: a fixed epoch, as for validation. In training, use `sampler`, or call `set_epoch` before each epoch.

    The other arguments are those of `srdata.batches`.
    """

    _remedies = f"give the DataLoader sampler=dataset.sampler(), as under Lightning; {_Adapter._remedies}"

    def __init__(
        self,
        source: Any,
        pipeline: Pipeline | None = None,
        epoch: int | None = None,
        *,
        fields: Sequence[str] | None = None,
        kernel_size: int = 21,
        skip_flat: float | None = None,
        small: str = "error",
        value_range: tuple[float, float] | None = None,
        dtype: torch.dtype = torch.float32,
        memory: float | None = None,
        check: bool = True,
    ) -> None:
        options = Options.among(locals())
        self._delivery, self._told = check_dtype(dtype, "torch", value_range), Told()
        self._feed = Feed(source, pipeline, options)
        self._feed.share_with_processes()
        seeded = [each for each in self._feed.pipelines if each.seed is not None and is_random(each)]
        watched = min(len(self), _MOST_WATCHED) if seeded and epoch is None else 0
        super().__init__((seeded or self._feed.pipelines)[0], epoch, watched)
        self._feed.check(self._delivery)

    def __len__(self) -> int:
        return self._feed.length

    def __getitem__(self, index: int | Key) -> dict[str, Any]:
        key = index if isinstance(index, Key) else self._key(index)
        arrays = make_batch(self._feed, Keys.of([key]), self._delivery, fresh_array)
        row: dict[str, Any] = first_row(to_tensors(arrays, self._delivery)) | {"index": key.index}
        return row | {"plan": row["plan"].to_json()} if "plan" in row else row  # default collation takes no objects

    def sampler(
        self,
        *,
        shuffle: bool = True,
        repeats: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        even: bool | None = None,
    ) -> KeySampler:
        """A sampler that sends the epoch along with each index, so that no hook is needed. Each pass is the next epoch.

        It shards and shuffles as `loader` does, with the same options, and a StatefulDataLoader saves its place.
        """
        epoch = int(self._shared[_EPOCH]) if self._is_fixed else None
        cursor = self._feed.cursor(
            shuffle=shuffle, repeats=repeats, epoch=epoch, rank=rank, world_size=world_size, even=even
        )
        return KeySampler(cursor, self)

    def state_dict(self) -> dict[str, Any]:
        """The epoch, which torchdata's StatefulDataLoader saves."""
        return {"epoch": int(self._shared[_EPOCH])}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """A later epoch that has been set stands: a StatefulDataLoader loads the state only when its pass begins."""
        shared = self._shared.numpy()
        if (ahead := checks.integer("state['epoch']", state["epoch"], _UNTOLD) - shared[_EPOCH]) > 0:
            shared[_EPOCH], shared[_LAG], shared[_CALLS] = state["epoch"], ahead, shared[_CALLS] + 1

    def _key(self, index: int) -> Key:
        if not -len(self) <= checks.integer("index", index) < len(self):
            raise IndexError(f"index is {index}, but the dataset has {len(self):,} items.")
        key, shared = Key(self._epoch(), int(index) % len(self)), self._shared.numpy()
        if _ITEMS + key.index < len(shared):
            shared[_REPEATS] += shared[_ITEMS + key.index] == shared[_CALLS]
            shared[_ITEMS + key.index] = shared[_CALLS]
            if shared[_REPEATS] > _IDLE_REPEATS and self._told.is_new(_REPEATED):
                _REPEATED.warn(int(shared[_REPEATS]), None, self._feed.name(key), "at least")
        return key


class Collate(_Adapter):
    """A `collate_fn` that makes a batch of pairs from a dataset of images of any sizes.

    An item is an image (an HWC array, a PIL image, a CHW tensor or a path), `(hr, lr)`, `(image, label)`, or a dict
    with `image` or `hr`, and perhaps `lr`. A label and a dict's other entries are collated as usual. Those that `masks`
    and `guides` name follow the image; any other image among them is refused if a crop or flip would leave it behind.
    A seeded random pipeline needs each item's index, as `(index, item)` or under the key `index`; without one,
    `index` is -1.

    `set_epoch` and the other arguments are those of `PairDataset`. A dict may also carry its own `epoch`.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        epoch: int | None = None,
        *,
        masks: Sequence[str] = (),
        guides: Sequence[str] = (),
        fields: Sequence[str] | None = None,
        kernel_size: int = 21,
        value_range: tuple[float, float] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(pipeline, epoch)
        self._delivery = check_dtype(dtype, "torch", value_range)._replace(ragged=ragged_role(pipeline))
        self._fields, self._moves = fields_of_elements(pipeline, fields, masks, guides, kernel_size), moves_hr(pipeline)

    def __call__(self, items: Sequence[Any]) -> dict[str, Any]:
        elements = [self._prepared(parse_element(item)) for item in items]
        inputs = inputs_of(elements, self._pipeline, self._fields)
        batch = to_tensors(make_pixels(inputs, self._delivery, fresh_array), self._delivery)
        named = self._fields.kinds if self._fields else {}
        others = [{key: value for key, value in each.others.items() if key not in named} for each in elements]
        for entries, images, hr in zip(others, inputs.images, batch["hr"], strict=True):
            size = size_of(images[0].shape)
            if self._moves or hr.shape[-2:] != size:
                refuse_left_behind(entries, size)
        return batch | default_collate(others)

    def _prepared(self, element: Element) -> Element:
        """With its epoch, and with arrays in place of tensors."""
        require_count(
            self._pipeline,
            "index",
            element.index,
            "Make the dataset return (index, image), or a dict with the key 'index'; use PairDataset or "
            "srdata.torch.loader, which count for you",
        )
        index = None if element.index is None else check_count("index", element.index)
        epoch = self._epoch() if element.epoch is None else check_count("epoch", element.epoch)
        named = {
            name: _channels_last(element.others.get(name)) for name in (self._fields.kinds if self._fields else ())
        }
        return Element(_channels_last(element.hr), _channels_last(element.lr), index, epoch, element.others | named)


def _channels_last(image: Any) -> Any:
    if not isinstance(image, torch.Tensor):
        return image
    if image.ndim == 3 and image.shape[2] <= 4 < image.shape[0]:
        raise ImageError(
            f"A tensor has shape {tuple(image.shape)}, which looks channels-last. Give (C, H, W), or a NumPy array."
        )
    return (image.movedim(-3, -1) if image.ndim in (3, 4) else image).numpy(force=True)
