"""Shuffles that give any one place without making the whole list."""

import math
from typing import Protocol

import numpy as np

from srdata._base.rng import derive
from srdata._sources.source import Source, shards_of

_ROUNDS = 8
_MIN_SIDE = 4  # a smaller square mixes unevenly
_LEAST_GROUPS = 8  # so that a cache of a quarter of the data holds the shards in use, and the next


class Order(Protocol):
    name: str  # what a saved state must agree on

    def item(self, place: int, key: int) -> int:
        """What the shuffle with this key puts at a place."""


def permuted(place: int, count: int, key: int) -> int:
    """What a shuffle of range(count) puts at `place`.

    A Feistel network permutes the cells of a square just large enough, and is applied again to a result past the end.
    """
    side = max(_MIN_SIDE, math.isqrt(count - 1) + 1)
    while True:
        row, column = divmod(place, side)
        for turn in range(_ROUNDS):
            row, column = column, (row + derive(key, column * _ROUNDS + turn)) % side
        place = row * side + column
        if place < count:
            return place


def order_of(source: Source) -> Order | None:
    """None where any item is as near as any other."""
    shards = shards_of(source)
    return None if shards is None or (shards.codes == shards.codes[0]).all() else ShardOrder(*shards)


class ShardOrder:
    """Shuffles the shards, takes a few at a time, and shuffles their items together."""

    def __init__(self, codes: np.ndarray, at_once: int) -> None:
        shards, which, self._sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        self._files, self._items = shards[:, 0].tolist(), np.argsort(which.ravel(), kind="stable")
        self._firsts = self._sizes.cumsum() - self._sizes
        self._at_once = max(1, min(at_once, len(shards) // _LEAST_GROUPS))
        self.name = f"{len(shards)} shards, {self._at_once} at a time"
        self._dealt: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __repr__(self) -> str:
        return self.name

    def item(self, place: int, key: int) -> int:
        shards, starts = self._dealt.get(key) or self._deal(key)
        group = (int(starts.searchsorted(place, "right")) - 1) // self._at_once
        start, stop = (int(starts[min(each * self._at_once, len(shards))]) for each in (group, group + 1))
        place = start + permuted(place - start, stop - start, derive(derive(key, 2), group))
        turn = int(starts.searchsorted(place, "right")) - 1
        return int(self._items[self._firsts[shards[turn]] + place - starts[turn]])

    def _deal(self, key: int) -> tuple[np.ndarray, np.ndarray]:
        """The shards in their order, with the parts of one file together, and the place at which each begins."""
        files, parts = derive(key, 0), derive(key, 1)
        turns = sorted(range(len(self._files)), key=lambda at: (derive(files, self._files[at]), derive(parts, at)))
        dealt = np.array(turns), np.concatenate([[0], self._sizes[turns].cumsum()])
        self._dealt = dict(list(self._dealt.items())[-1:]) | {key: dealt}  # two epochs overlap while one is prefetched
        return dealt
