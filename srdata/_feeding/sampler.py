"""Which samples make up each step of training."""

from dataclasses import dataclass
from typing import NamedTuple

from srdata._base import checks
from srdata._base.rng import derive
from srdata._feeding.orders import Order, permuted

MAX_COUNT = 2**63 - 1  # frameworks hold indices, epochs and steps as int64


class Key(NamedTuple):
    epoch: int
    index: int  # type: ignore[assignment]  # item + repeat × the source's length


@dataclass(frozen=True)
class Sampler:
    """The keys of any step, computed from its number. It holds no state and no list, so resuming costs nothing.

    An epoch visits each item `repeats` times, and ranks take turns along one order. With a fixed `epoch`, every epoch
    is that one. Where the samples do not divide evenly, `padding` decides:

    - "spread" lengthens the order, as by a further repeat, until all ranks get the same number;
    - "last" does so too, but deals the last step so that the extra samples come last once batches are gathered;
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

    def __post_init__(self) -> None:
        world_size = checks.integer("world_size", self.world_size, 1)
        plain = {
            "batch_size": checks.integer("batch_size", self.batch_size, 1),
            "shuffle": checks.flag("shuffle", self.shuffle),
            "repeats": checks.integer("repeats", self.repeats, 1, MAX_COUNT // 2 // self.length),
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
    def total(self) -> int:
        """The samples of an epoch, on all ranks together and without padding."""
        return self.length * self.repeats

    @property
    def samples_per_epoch(self) -> int:
        """How many samples this rank gets."""
        return self._samples_of(self.rank)

    @property
    def batches_per_epoch(self) -> int:
        """How many steps give this rank a batch."""
        return -(-self.samples_per_epoch // self.batch_size)

    @property
    def steps_per_epoch(self) -> int:
        """The same on all ranks."""
        return -(-self._samples_of(0) // self.batch_size)

    def keys(self, step: int) -> list[Key]:
        """This rank's batch at a step, counted from the start of training."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        if self.epoch is not None:
            epoch = self.epoch
        total, key = self.total, derive(derive(self.seed or 0, 1), epoch)  # samples draw from branch 0 of the seed
        laps = (divmod(position, total) for position in self._positions(batch))
        return [
            Key(epoch, lap * total + (self._shuffled(place, key) if self.shuffle else place)) for lap, place in laps
        ]

    def _shuffled(self, place: int, key: int) -> int:
        if self.order is None:
            return permuted(place, self.total, key)
        repeat, place = divmod(place, self.length)
        return repeat * self.length + self.order.item(place, derive(key, repeat))

    def _samples_of(self, rank: int) -> int:
        if self.drop_last:
            return self.total // (self.world_size * self.batch_size) * self.batch_size
        return -(-(self.total - (rank if self.padding == "none" else 0)) // self.world_size)

    def _positions(self, batch: int) -> range:
        """Where this rank's samples lie along the epoch's order."""
        turns = range(self.samples_per_epoch)[batch * self.batch_size : (batch + 1) * self.batch_size]
        start, stop = turns.start * self.world_size, turns.stop * self.world_size
        if self.padding == "last" and stop - self.total > 1:  # a single extra sample comes last anyway
            return range(start + self.rank * len(turns), start + (self.rank + 1) * len(turns))
        return range(start + self.rank, stop, self.world_size)


def check_count(name: str, value: object) -> int:
    """An index, an epoch or a step."""
    return checks.integer(name, value, 0, MAX_COUNT)
