"""Orders in which each step belongs whole to one part, the same on all ranks: `stages`, and a mix `per_batch`."""

import bisect
import dataclasses
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srdata._feeding.mixing import dealt
from srdata._feeding.sampler import Keys, Sampler


@dataclass(frozen=True)
class _OfParts(Sampler):
    """Each part has a sampler of full batches, which goes through epochs of its own."""

    parts: tuple[Sampler, ...] = ()
    name: str = ""

    @property
    def order_name(self) -> str:
        return "; ".join([self.name, *filter(None, (part.order_name for part in self.parts))])

    @cached_property
    def total(self) -> int:
        return self.samples_per_epoch * self.world_size

    @cached_property
    def _placed(self) -> list[Sampler]:
        return [dataclasses.replace(part, rank=self.rank, world_size=self.world_size) for part in self.parts]

    def keys(self, step: int) -> Keys:
        epoch, within = divmod(step, self.steps_per_epoch)
        part, own_step = self._turn(epoch if self.epoch is None else self.epoch, within)
        return self._placed[part].keys(own_step)._replace(part=part)

    def _turn(self, epoch: int, step: int) -> tuple[int, int]:
        """The part that has a step of an epoch, and that part's own step."""
        raise NotImplementedError


@dataclass(frozen=True)
class InShares(_OfParts):
    weights: tuple[int, ...] = ()

    def _samples_of(self, rank: int) -> int:
        steps = -(-self.length * self.repeats * self.reuse // (self.world_size * self.batch_size))
        return steps * self.batch_size

    def _turn(self, epoch: int, step: int) -> tuple[int, int]:
        parts, turns = dealt(np.array([epoch * self.steps_per_epoch + step], object), self.weights)
        return int(parts[0]), turns[0]


@dataclass(frozen=True)
class InStages(_OfParts):
    steps: tuple[int, ...] = ()

    @cached_property
    def steps_per_epoch(self) -> int:
        return sum(self.steps)

    @cached_property
    def batches_per_epoch(self) -> int:
        return sum(self.steps)

    @property
    def rows(self) -> int | None:
        return super().rows if len({part.batch_size for part in self.parts}) == 1 else None

    def _samples_of(self, rank: int) -> int:
        return sum(steps * part.batch_size for steps, part in zip(self.steps, self.parts, strict=True))

    def _turn(self, epoch: int, step: int) -> tuple[int, int]:
        starts = [0, *itertools.accumulate(self.steps)]
        stage = bisect.bisect_right(starts, step) - 1
        # The stages share a source, and often a seed. So each takes up the count of rounds where the last left it.
        rounds = [-(-steps // part.steps_per_epoch) for steps, part in zip(self.steps, self._placed, strict=True)]
        first_round = epoch * sum(rounds) + sum(rounds[:stage])
        return stage, first_round * self._placed[stage].steps_per_epoch + step - starts[stage]
