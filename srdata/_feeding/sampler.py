"""Which samples make up each step of training."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.rng import derive
from srdata._feeding.orders import Order, derived, permuted, reuse_spacing, reused

_NEAR = 64  # an item nearby lies in the same shard, and the choice among them keeps any one from coming too often
_MOST_TRIED = 1000

MAX_COUNT = 2**63 - 1  # frameworks hold indices, epochs and steps as int64
MOST_REUSE = 4096
# Keys are computed for a block of steps at once, since NumPy's calls cost more than a batch's arithmetic.
_BLOCK_SAMPLES, _MOST_BLOCK_STEPS = 2048, 256


class Key(NamedTuple):
    epoch: int
    index: int  # type: ignore[assignment]  # item + repeat × the source's length
    part: int = 0


class Keys(NamedTuple):
    """The keys of one batch."""

    epoch: int
    indices: np.ndarray  # int64
    part: int = 0  # the component, where each batch is of one

    @classmethod
    def of(cls, keys: Sequence[Key]) -> "Keys":
        return cls(keys[0].epoch, np.array([key.index for key in keys], np.int64), keys[0].part)

    def each(self) -> list[Key]:
        return [Key(self.epoch, index, self.part) for index in self.indices.tolist()]


@dataclass(frozen=True)
class Sampler:
    """The keys of any step, computed from its number. It holds no list of an epoch, so resuming costs nothing.

    An epoch visits each item `repeats` times, and ranks take turns along one order. With a fixed `epoch`, every epoch
    is that one. Where the samples do not divide evenly, `padding` decides:

    - "spread" lengthens the order, as by a further repeat, until all ranks get the same number;
    - "last" does so too, but deals the last step so that the extra samples come last once batches are gathered;
    - "full" lengthens it until every batch of every rank is full;
    - "none" leaves some ranks a sample short, which may leave their last step empty.
    """

    length: int
    batch_size: int
    shuffle: bool = True
    repeats: int = 1
    drop_last: bool = False
    rank: int = 0
    world_size: int = 1
    seed: int | None = None  # None orders as 0 does, since ranks and resumed runs must agree
    epoch: int | None = None
    padding: str = "spread"
    order: Order | None = None  # of one repeat. Without it, all repeats are shuffled together
    patches: int = 1  # the rows of a batch that each sample gives
    reuse: int = 1  # the samples that each visit gives, in different batches

    def __post_init__(self) -> None:
        world_size = checks.integer("world_size", self.world_size, 1)
        reuse = checks.integer("reuse", self.reuse, 1, MOST_REUSE)
        plain = {
            "reuse": reuse,
            "batch_size": checks.integer("batch_size", self.batch_size, 1),
            "shuffle": checks.flag("shuffle", self.shuffle),
            "repeats": checks.integer("repeats", self.repeats, 1, MAX_COUNT // 2 // self.length // reuse**2),
            "drop_last": checks.flag("drop_last", self.drop_last),
            "rank": checks.integer("rank", self.rank, 0, world_size - 1),
            "world_size": world_size,
            "epoch": None if self.epoch is None else check_count("epoch", self.epoch),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if self.steps_per_epoch == 0:
            raise ValueError(
                f"drop_last=True leaves no batch: an epoch has {self.total} samples, and a step takes "
                f"{self.batch_size * self.world_size}. Lower batch_size, or raise repeats."
            )

    @property
    def order_name(self) -> str | None:
        """What a saved state must agree on, beside the numbers."""
        return self.order.name if self.order else None

    @property
    def rows(self) -> int | None:
        """Of every batch of this rank, if they all have as many."""
        return None if self.samples_per_epoch % self.batch_size else self.batch_size * self.patches

    @cached_property
    def total(self) -> int:
        """The samples of an epoch, on all ranks together and without padding."""
        return self.length * self.repeats * self.reuse

    @cached_property
    def samples_per_epoch(self) -> int:
        """How many samples this rank gets."""
        return self._samples_of(self.rank)

    @cached_property
    def batches_per_epoch(self) -> int:
        """How many steps give this rank a batch."""
        return -(-self.samples_per_epoch // self.batch_size)

    @cached_property
    def steps_per_epoch(self) -> int:
        """The same on all ranks."""
        return -(-self._samples_of(0) // self.batch_size)

    def keys(self, step: int) -> Keys:
        """This rank's batch at a step, counted from the start of training."""
        length = max(1, min(_BLOCK_SAMPLES // self.batch_size, _MOST_BLOCK_STEPS))
        first = step - step % length
        blocks = vars(self).get("_blocks", {})
        if first not in blocks:
            # The last one stays, for threads that are a little behind. The dict is replaced, so they need no lock.
            blocks = dict(list(blocks.items())[-1:]) | {first: self._block(range(first, first + length))}
            vars(self)["_blocks"] = blocks
        epochs, starts, indices = blocks[first]
        at = step - first
        return Keys(epochs[at], indices[starts[at] : starts[at + 1]])

    def has_batch(self, step: int) -> bool:
        return step % self.steps_per_epoch < self.batches_per_epoch

    def _block(self, steps: range) -> tuple[list[int], list[int], np.ndarray]:
        """The epoch of each step, where its samples start, and the indices of them all."""
        epochs = [step // self.steps_per_epoch if self.epoch is None else self.epoch for step in steps]
        batches = [self._positions(step % self.steps_per_epoch) for step in steps]
        sizes = list(map(len, batches))
        laps, places = np.divmod(np.fromiter(itertools.chain(*batches), np.int64, sum(sizes)), self.total)
        visits = self.length * self.repeats
        firsts = laps * self.total
        if self.reuse > 1:
            spacing = reuse_spacing(self.reuse, self.batch_size)
            places, uses = reused(places, visits, self.reuse, spacing, self.world_size)
            firsts += uses * visits
        if self.shuffle:
            branch = derive(self.seed or 0, 1)  # samples draw from branch 0 of the seed
            places = self._shuffled(places, derived(branch, np.array(epochs, np.uint64)).repeat(sizes))
        return epochs, [0, *itertools.accumulate(sizes)], firsts + places

    def _shuffled(self, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if self.order is None:
            return permuted(places, self.length * self.repeats, keys)
        repeats, places = np.divmod(places, self.length)
        return repeats * self.length + self.order.items(places, derived(keys, repeats))

    def _samples_of(self, rank: int) -> int:
        if self.drop_last:
            return self.total // (self.world_size * self.batch_size) * self.batch_size
        if self.padding == "full":
            return -(-self.total // (self.world_size * self.batch_size)) * self.batch_size
        return -(-(self.total - (rank if self.padding == "none" else 0)) // self.world_size)

    def _positions(self, batch: int) -> range:
        """Where this rank's samples lie along the epoch's order."""
        turns = range(self.samples_per_epoch)[batch * self.batch_size : (batch + 1) * self.batch_size]
        start = turns.start * self.world_size
        stop = turns.stop * self.world_size
        if self.padding == "last" and stop - self.total > 1:  # a single extra sample comes last anyway
            return range(start + self.rank * len(turns), start + (self.rank + 1) * len(turns))
        return range(start + self.rank, stop, self.world_size)


def check_count(name: str, value: object) -> int:
    """An index, an epoch or a step."""
    return checks.integer(name, value, 0, MAX_COUNT)


def stand_ins(item: int, count: int, key: Key) -> Iterator[int]:
    """The other items of a source of `count`, in the order in which a visit tries them."""
    others = count - 1
    first = derive(derive(0, key.epoch), key.index) % max(1, min(others, _NEAR))
    for turn in range(min(others, _MOST_TRIED)):
        yield (item + 1 + (first + turn) % others) % count
