"""Adapters for a DataLoader of the user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import Dataset, default_collate, get_worker_info

from srdata._base import checks
from srdata._base.callers import caller
from srdata._base.entries import Element, parse_element
from srdata._base.errors import ImageError
from srdata._base.frames import size_of
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.batcher import Batcher, make_batch
from srdata._feeding.delivery import check_dtype
from srdata._feeding.elements import inputs_of, refuse_left_behind
from srdata._feeding.fields import fields_of_elements
from srdata._feeding.mixing import Mix
from srdata._feeding.options import Options, renamed
from srdata._feeding.pixels import make_pixels
from srdata._feeding.ranks import group_place
from srdata._feeding.sampler import Key, Keys, check_count
from srdata._feeding.seeding import check_pipeline, for_epoch, require_count
from srdata._feeding.shapes import moves_hr, ragged_role
from srdata._pipeline.pipeline import Pipeline, is_random
from srdata._sources.open import SourceLike
from srdata.torch import _accelerate
from srdata.torch._samplers import KeySampler
from srdata.torch._tensors import first_row, to_tensors

_NOT_SET = -1
# Places in the memory that workers share: the epoch; how far accelerate's count lies behind it; the calls of
# set_epoch; and this process's place, which a spawned worker cannot ask for.
_EPOCH, _LAG, _CALLS, _RANK, _WORLD_SIZE = range(5)
_MOST_COUNTED = 2**22  # items, whose counts take 16 MB. A container may have only 64 MB of shared memory


class _Adapter:
    """A pipeline, and an epoch in shared memory: a plain attribute would never reach persistent workers."""

    _remedies = "use srdata.torch.loader, which counts for you; pass a fixed epoch=0, as for validation"

    def __init__(self, pipeline: Pipeline, epoch: int | None, counted: int = 0) -> None:
        self._pipeline = check_pipeline(pipeline)
        self._is_fixed = epoch is not None
        self._shared = torch.tensor([_NOT_SET, 0, 0, 0, 1], dtype=torch.int64, device="cpu").share_memory_()
        # How often each item has been drawn in this epoch.
        self._draws = torch.zeros(counted, dtype=torch.int32, device="cpu").share_memory_()
        self._shared[_EPOCH] = _NOT_SET if epoch is None else check_count("epoch", epoch)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch, here and in all workers. Call it before each pass over the DataLoader, and not during one."""
        shared = self._shared.numpy()
        epoch = check_count("epoch", epoch)
        if _accelerate.is_iterating_over(self):  # it counts passes from 0, also in validation and after a resume
            if self._is_fixed and not shared[_CALLS]:
                return
            epoch += shared[_LAG]
        else:
            shared[_LAG] = 0
        self._begin(epoch)

    def _begin(self, epoch: int) -> None:
        shared = self._shared.numpy()
        shared[_EPOCH], shared[_CALLS] = epoch, shared[_CALLS] + 1
        shared[_RANK], shared[_WORLD_SIZE] = group_place() or (0, 1)
        self._draws.numpy().fill(0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shared.share_memory_()  # pickle and deepcopy give a private tensor
        self._draws.share_memory_()

    def _epoch(self) -> int:
        epoch = int(self._shared[_EPOCH])
        remedies = f"Call set_epoch(epoch) on the {type(self).__name__} before each epoch; {self._remedies}"
        require_count(self._pipeline, "epoch", None if epoch == _NOT_SET else epoch, remedies)
        return max(epoch, 0)


class PairDataset(_Adapter, Dataset[dict[str, Any]]):
    """A dataset of dicts with `hr` and `lr`, as CHW tensors, and `index`. It works with default collation.

    Args:
        epoch: Fix the epoch, as for validation. In training, use `sampler`, or call `set_epoch` before each epoch. An
            item that a DataLoader draws again within an epoch gets a new patch, and a higher `index`.

    The other arguments are those of `srdata.batches`.

    >>> dataset = srdata.torch.PairDataset("photos", srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(64)]))
    >>> dataset[0]["lr"].shape
    torch.Size([3, 16, 16])
    """

    _remedies = f"give the DataLoader sampler=dataset.sampler(), as under Lightning; {_Adapter._remedies}"

    def __init__(
        self,
        source: SourceLike | Mix,
        pipeline: Pipeline | None = None,
        epoch: int | None = None,
        *,
        fields: Sequence[str] | None = None,
        keys: Mapping[str, str] | None = None,
        kernel_size: int | None = None,
        skip_flat: float | None = None,
        min_valid: float | None = None,
        small: str = "error",
        unreadable: str = "error",
        value_range: tuple[float, float] | None = None,
        dtype: torch.dtype = torch.float32,
        memory: float | None = None,
        check: bool = True,
    ) -> None:
        options = Options.among(locals())
        self._delivery = check_dtype(dtype, "torch", value_range)
        self._batcher = Batcher(source, pipeline, options)
        if self._batcher.schedule.has_whole_batches:
            raise TypeError(
                f"source is {source!r}, which sets whole batches, and a dataset gives single samples. Give it to "
                "srdata.torch.loader."
            )
        self._batcher.share_with_processes()
        seeded = [each for each in self._batcher.pipelines if each.seed is not None and is_random(each)]
        counted = min(len(self), _MOST_COUNTED) if seeded and epoch is None else 0
        super().__init__((seeded or self._batcher.pipelines)[0], epoch, counted)
        self._batcher.check(self._delivery)

    def __len__(self) -> int:
        return self._batcher.length

    def __getitem__(self, index: int | Key) -> dict[str, Any]:
        key = index if isinstance(index, Key) else self._key(index)
        arrays = make_batch(self._batcher, Keys.of([key]), self._delivery, fresh_array)
        row: dict[str, Any] = first_row(to_tensors(arrays, self._delivery)) | {"index": key.index}
        if "plan" in row:  # default collation takes no objects
            row["plan"] = row["plan"].to_json()
        return renamed(row, self._batcher.new_names)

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
        cursor = self._batcher.cursor(
            shuffle=shuffle, repeats=repeats, epoch=epoch, rank=rank, world_size=world_size, even=even
        )
        return KeySampler(cursor, self)

    def state_dict(self) -> dict[str, Any]:
        """Return the epoch, which torchdata's StatefulDataLoader saves."""
        return {"epoch": int(self._shared[_EPOCH])}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore the epoch, unless a later one has been set: a StatefulDataLoader loads only when its pass begins."""
        shared = self._shared.numpy()
        if (ahead := checks.integer("state['epoch']", state["epoch"], _NOT_SET) - shared[_EPOCH]) > 0:
            shared[_LAG] = ahead
            self._begin(state["epoch"])

    def _key(self, index: int) -> Key:
        if not -len(self) <= checks.integer("index", index) < len(self):
            raise IndexError(f"index is {index}, but the dataset has {len(self):,} items.")
        epoch = self._epoch()
        item = int(index) % len(self)
        return Key(epoch, item + len(self) * self._repeat(item))

    def _repeat(self, item: int) -> int:
        """Which of an item's patches is due. Only a DataLoader's draws count: `dataset[i]` by hand is the first."""
        if item >= len(self._draws) or not (get_worker_info() or caller("_BaseDatasetFetcher", "fetch")):
            return 0
        shared = self._shared.numpy()
        draws = self._draws.numpy()
        earlier = int(draws[item])
        draws[item] = earlier + 1
        return int((earlier - 1) * shared[_WORLD_SIZE] + shared[_RANK] + 1) if earlier else 0


class Collate(_Adapter):
    """A `collate_fn` that makes a batch of pairs from a dataset of images of any sizes.

    An item is an image (an HWC array, a PIL image, a CHW tensor or a path), `(hr, lr)`, `(image, label)`, or a dict
    with `image` or `hr`, and perhaps `lr`. A label and a dict's other entries are collated as usual. Those that `masks`
    and `guides` name follow the image; any other image among them is refused if a crop or flip would leave it behind.
    A seeded random pipeline needs each item's index, as `(index, item)` or under the key `index`; without one,
    `index` is -1.

    `set_epoch` and the other arguments are those of `PairDataset`. A dict may also carry its own `epoch`.

    >>> collate = srdata.torch.Collate(srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(64)]))
    >>> collate(["photos/0001.png", "photos/0002.png"])["lr"].shape
    torch.Size([2, 3, 16, 16])
    """

    def __init__(
        self,
        pipeline: Pipeline,
        epoch: int | None = None,
        *,
        masks: Sequence[str] = (),
        guides: Sequence[str] = (),
        fields: Sequence[str] | None = None,
        kernel_size: int | None = None,
        value_range: tuple[float, float] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(pipeline, epoch)
        self._delivery = check_dtype(dtype, "torch", value_range)._replace(ragged=ragged_role(pipeline))
        self._drawing = for_epoch(pipeline, epoch)
        self._fields = fields_of_elements(pipeline, fields, masks, guides, kernel_size)
        self._moves = moves_hr(pipeline)

    def __call__(self, items: Sequence[Any]) -> dict[str, Any]:
        elements = [self._prepared(parse_element(item)) for item in items]
        inputs = inputs_of(elements, self._drawing, self._fields)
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


def _channels_last(image: object) -> Any:
    if not isinstance(image, torch.Tensor):
        return image
    if image.ndim == 3 and image.shape[2] <= 4 < image.shape[0]:
        raise ImageError(
            f"A tensor has shape {tuple(image.shape)}, which looks channels-last. Give (C, H, W), or a NumPy array."
        )
    return (image.movedim(-3, -1) if image.ndim in (3, 4) else image).numpy(force=True)
