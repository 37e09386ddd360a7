"""Shuffles that give any places without making the whole list. Places are int64 arrays, and keys are uint64."""

import math
from typing import Protocol

import numpy as np

from srdata._base.rng import derive
from srdata._sources.source import Source, shards_of

_ROUNDS = 8
_MIN_SIDE = 4  # a smaller square mixes unevenly
_LEAST_GROUPS = 8  # so that a cache of a quarter of the data holds the shards in use, and the next
_LEAST_SPACING = 32


class Order(Protocol):
    name: str  # what a saved state must agree on

    def items(self, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """What the shuffle with each key puts at each place."""


def derived(keys: np.ndarray | int, salts: np.ndarray | int) -> np.ndarray:
    """`derive`, for arrays."""
    return derive(*(np.atleast_1d(np.asarray(each, np.uint64)) for each in (keys, salts)))  # type: ignore[return-value, arg-type]


def permuted(places: np.ndarray, counts: np.ndarray | int, keys: np.ndarray) -> np.ndarray:
    """What a shuffle of range(count) puts at each place.

    A Feistel network permutes the cells of a square just large enough, and is applied again to a result past the end.
    """
    distinct, which = np.unique(np.broadcast_to(counts, places.shape), return_inverse=True)
    sides = np.array([max(_MIN_SIDE, math.isqrt(count - 1) + 1) for count in distinct.tolist()], np.uint64)[which]
    ends = distinct.astype(np.uint64)[which]
    cells = places.astype(np.uint64)
    left = np.arange(len(cells))
    while len(left):
        side = sides[left]
        key = keys[left]
        row, column = np.divmod(cells[left], side)
        for turn in range(_ROUNDS):
            row, column = column, (row + derived(key, column * _ROUNDS + turn) % side) % side
        cells[left] = row * side + column
        left = left[cells[left] >= ends[left]]
    return cells.astype(np.int64)


def reuse_spacing(reuse: int, batch_size: int) -> int:
    """How many of a rank's samples lie from one use of a decode to the next. As many pictures are in use at a time."""
    spacing = max(2 * batch_size, _LEAST_SPACING)
    while math.gcd(spacing, reuse) > 1:
        spacing += 1
    return spacing


def reused(
    positions: np.ndarray, visits: int, reuse: int, spacing: int, world_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For positions along an epoch of `visits * reuse` samples: the visit's place in its order, and which use it is.

    A rank takes up a new visit every `reuse` samples, so that decoding is spread evenly, and comes back to it every
    `spacing` samples. The two have no common factor, so every position is taken once. The epoch is a ring: the visits
    that would run over its end have their last uses at its start.
    """
    turns, ranks = positions // world_size, positions % world_size
    own, spare = divmod(visits, world_size)
    # The visits that do not divide among the ranks are shared by all, in turns that are spread along the epoch.
    all_turns = -(-visits * reuse // world_size)
    shared_turns = all_turns - own * reuse
    shared = turns * shared_turns // all_turns
    is_shared = (turns + 1) * shared_turns // all_turns > shared
    shared_samples = shared * world_size + ranks
    shared_uses = shared_samples // max(spare, 1)
    shared_places = shared_samples % max(spare, 1)

    turns = turns - shared
    if own <= spacing:
        uses, places = turns // max(own, 1), turns % max(own, 1)
    else:
        uses = turns % reuse * pow(spacing, -1, reuse) % reuse
        places = (turns - uses * spacing) // reuse % own
    places = np.where(is_shared, own * world_size + shared_places, places * world_size + ranks)
    return places, np.where(is_shared, shared_uses, uses)


def order_of(source: Source) -> Order | None:
    """None where any item is as near as any other."""
    shards = shards_of(source)
    return None if shards is None or (shards.codes == shards.codes[0]).all() else ShardOrder(*shards)


class ShardOrder:
    """Shuffles the shards, takes a few at a time, and shuffles their items together."""

    def __init__(self, codes: np.ndarray, at_once: int) -> None:
        shards, which, self._sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        self._files = shards[:, 0]
        self._items = np.argsort(which.ravel(), kind="stable")
        self._firsts = self._sizes.cumsum() - self._sizes
        self._at_once = max(1, min(at_once, len(shards) // _LEAST_GROUPS))
        self.name = f"{len(shards)} shards, {self._at_once} at a time"

    def __repr__(self) -> str:
        return self.name

    def items(self, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        items = np.empty_like(places)
        for key in np.unique(keys):
            items[keys == key] = self._shuffled(places[keys == key], int(key))
        return items

    def _shuffled(self, places: np.ndarray, key: int) -> np.ndarray:
        count = len(self._files)
        # The parts of one file stay together.
        shards = np.lexsort([derived(derive(key, 1), np.arange(count)), derived(derive(key, 0), self._files)])
        starts = np.concatenate([[0], self._sizes[shards].cumsum()])
        groups = (starts.searchsorted(places, "right") - 1) // self._at_once
        start, stop = (starts[np.minimum(each * self._at_once, count)] for each in (groups, groups + 1))
        places = start + permuted(places - start, stop - start, derived(derive(key, 2), groups))
        turns = starts.searchsorted(places, "right") - 1
        return self._items[self._firsts[shards[turns]] + places - starts[turns]]
