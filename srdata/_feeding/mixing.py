"""`srdata.mix`."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.rng import derive, text_key
from srdata._feeding.orders import derived, order_of, permuted
from srdata._feeding.sampler import MAX_COUNT, Keys
from srdata._feeding.seeding import check_pipeline
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import as_source
from srdata._sources.source import Source

_BLOCK = 256
_PLAINEST = 10**6  # the largest denominator that a weight is taken to have been written with
_TABLE_ROWS, _MOST_TABLES = 2048, 256  # visits are worked out for a stretch of the epoch at once


class Component(NamedTuple):
    source: Source
    pipeline: Pipeline
    name: str  # in a mix


class Visits(NamedTuple):
    """For each key of a batch: the component, its item, and the epoch and index that its pipeline draws with."""

    parts: np.ndarray
    items: np.ndarray
    epochs: np.ndarray
    draw_indices: np.ndarray


class Mix:
    """`mix` returns this, and a loader takes it. Its length is that of an epoch."""

    def __init__(self, components: list[Component], weights: tuple[int, ...], length: int, per_batch: bool) -> None:
        self.components = components
        self.weights = weights
        self.per_batch = per_batch
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        total = sum(self.weights)
        parts = zip(self.components, self.weights, strict=True)
        shares = ", ".join(f"{100 * weight / total:.3g}% from {component.name}" for component, weight in parts)
        return f"<srdata mix of {self._length:,} samples{' in whole batches' * self.per_batch}: {shares}>"


def mix(
    sources: Mapping[str, tuple[Any, Pipeline, float]], length: int | None = None, *, per_batch: bool = False
) -> Mix:
    """Mix sources in given shares, each with its own pipeline. A loader takes the result in place of both.

    Each source is read in shuffled rounds of its own, with a new draw at every visit. Its samples depend only on its
    name and its pipeline, so other sources change only how fast they are used.

    Args:
        sources: Map each name to `(source, pipeline, weight)`. A weight is a share of the samples, whatever the
            source's size. What an epoch cannot hold of a share carries over to the next.
        length: An epoch has this many samples. By default it has as many as the sources have items.
        per_batch: Take each batch whole from one source, the same on all ranks. Their scales and shapes may then
            differ. Every batch is full, so the epoch is rounded up to whole steps.

    >>> clean = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4)], seed=0)
    >>> noisy = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.GaussianNoise(10)], seed=0)
    >>> mixed = srdata.mix({"clean": ("photos", clean, 3), "noisy": ("photos", noisy, 1)}, length=8)
    >>> batch = next(iter(srdata.batches(mixed, batch_size=8, fields=["source"])))
    >>> batch["source"].count("clean"), batch["source"].count("noisy")
    (6, 2)
    """
    if not isinstance(sources, Mapping) or not sources:
        raise TypeError(f"sources is {checks.brief(sources)}. Give a dict such as {{'df2k': (source, pipeline, 0.7)}}.")
    opened: dict[object, Source] = {}  # parts that name one source share its kept pixels
    parts: dict[str, tuple[Component, Fraction]] = {}
    for name, entry in sources.items():
        if not isinstance(name, str) or not isinstance(entry, (tuple, list)) or len(entry) != 3:
            raise TypeError(
                f"sources[{name!r}] is {checks.brief(entry)}. Under a name, give (source, pipeline, weight)."
            )
        source, pipeline, weight = entry
        if weight := checks.number(f"The weight of {name}", weight, 0, 1e15):
            identity = os.fspath(source) if isinstance(source, (str, os.PathLike)) else id(source)
            if identity not in opened:
                opened[identity] = as_source(source)
            parts[name] = Component(opened[identity], check_pipeline(pipeline), name), _as_written(weight)
    if not parts:
        raise ValueError("Every weight is 0. Give some source a share.")
    components, weights = zip(*(parts[name] for name in sorted(parts)), strict=True)
    length = sum(len(component.source) for component in components) if length is None else length
    length = checks.integer("length", length, 1, MAX_COUNT // 2)
    return Mix(list(components), _whole_numbers(weights), length, checks.flag("per_batch", per_batch))


def _as_written(weight: float) -> Fraction:
    """7/10 for 0.7, and 1/3 for 1 / 3."""
    plain = Fraction(weight).limit_denominator(_PLAINEST)
    return plain if math.isclose(plain, weight, rel_tol=1e-14) else Fraction(weight)


def _whole_numbers(weights: Sequence[Fraction]) -> tuple[int, ...]:
    shares = [weight / sum(weights) for weight in weights]
    return tuple(int(share * math.lcm(*(each.denominator for each in shares))) for share in shares)


def dealt(places: np.ndarray, weights: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Who has each place of an endless series that is dealt evenly by weight, and how many places it has had before.

    The places are Python's integers, since their products may not fit in 64 bits.
    """
    parts = np.empty(len(places), np.int64)
    earlier = np.empty(len(places), object)
    rows = np.arange(len(places))
    total = sum(weights)
    for part, weight in enumerate(weights):
        turns = places * weight // total
        is_own = (places + 1) * weight // total > turns
        parts[rows[is_own]] = part
        earlier[rows[is_own]] = turns[is_own]
        rows = rows[~is_own]
        places = (places - turns)[~is_own]
        total = total - weight
    return parts, earlier


def salted(salts: np.ndarray | int, indices: np.ndarray) -> np.ndarray:
    """Indices to draw with, which differ between parts that share a source and a seed."""
    return (derived(salts, indices) & np.uint64(MAX_COUNT)).astype(np.int64)


class Interleaving:
    """Spreads each source's share evenly along the epochs, so that its items are read in their own order.

    As an order, it shuffles only within blocks: enough for ranks and batches not to fall in step with the weights.
    """

    def __init__(self, components: list[Component], weights: Sequence[int], length: int) -> None:
        self._components = components
        self._length = length
        self._orders = [order_of(component.source) for component in components]
        self._salts = np.array([text_key(component.name) for component in components], np.uint64)
        self._true_weights = weights
        self._deal_by(weights)

    def _deal_by(self, weights: Sequence[int]) -> None:
        self._weights, self.name = weights, self._name_for(weights)
        self._tables: dict[tuple[int, int], np.ndarray] = {}

    def _name_for(self, weights: Sequence[int]) -> str:
        shares = (Fraction(weight * self._length, sum(weights)) for weight in weights)
        return ", ".join(
            f"{share} of {component.name}" for component, share in zip(self._components, shares, strict=True)
        )

    def resume(self, name: object) -> None:
        """Take up the order of a saved state, if it is of this mix. Those of 0.2 rounded each share to an epoch."""
        counts = [int(count) for count in re.findall(r"(?:^|, )([1-9][0-9]{0,18}) of ", str(name))]
        total = sum(self._true_weights)
        true = self._true_weights
        is_rounded = len(counts) == len(true) and name == self._name_for(counts)
        if is_rounded and all(
            abs(n * total - each * self._length) < total for n, each in zip(counts, true, strict=True)
        ):
            self._deal_by(counts)
        else:
            self._deal_by(true)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": {}}

    def __repr__(self) -> str:
        return self.name

    def items(self, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        starts = places - places % _BLOCK
        return starts + permuted(places - starts, np.minimum(_BLOCK, self._length - starts), derived(keys, starts))

    def visits(self, keys: Keys) -> Visits:
        laps, places = np.divmod(keys.indices, self._length)
        stretches, rows = np.divmod(places, _TABLE_ROWS)
        found = np.empty((3, len(places)), np.int64)
        for stretch in set(stretches.tolist()):
            within = stretches == stretch
            found[:, within] = self._table(keys.epoch, stretch)[:, rows[within]]
        parts, items, cycles = found
        return Visits(parts, items, cycles, salted(derived(self._salts[parts], laps), items))

    def _table(self, epoch: int, stretch: int) -> np.ndarray:
        """The component, the item and the component's own round, for each place of a stretch."""
        if (table := self._tables.get((epoch, stretch))) is not None:
            return table
        start = stretch * _TABLE_ROWS
        places = np.arange(start, min(start + _TABLE_ROWS, self._length)).astype(object)
        table = np.empty((3, len(places)), np.int64)
        table[0], turns = dealt(epoch * self._length + places, self._weights)
        for part in range(len(self._components)):
            table[1:, table[0] == part] = self._in_rounds(part, turns[table[0] == part])
        if len(self._tables) >= _MOST_TABLES:
            self._tables = {}
        self._tables[epoch, stretch] = table
        return table

    def _in_rounds(self, part: int, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The item and the round of a component's visits, counted from the start of training."""
        source, pipeline, _ = self._components[part]
        order = self._orders[part]
        cycles = (turns // len(source) % 2**64).astype(np.uint64)
        places = (turns % len(source)).astype(np.int64)
        shuffles = derived(derive(derive(pipeline.seed or 0, 2), int(self._salts[part])), cycles)
        items = order.items(places, shuffles) if order else permuted(places, len(source), shuffles)
        return items, (cycles & np.uint64(MAX_COUNT)).astype(np.int64)
