"""`srdata.mix`."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.rng import derive, text_key
from srdata._feeding.orders import derived, order_of, permuted
from srdata._feeding.sampler import MAX_COUNT, Keys
from srdata._feeding.samples import check_pipeline
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import as_source
from srdata._sources.source import Source

_BLOCK = 256
_TABLE_ROWS, _MOST_TABLES = 2048, 256  # visits are worked out for a stretch of the epoch at once


class Strand(NamedTuple):
    source: Source
    pipeline: Pipeline
    name: str  # in a mix


class Visits(NamedTuple):
    """For each key of a batch: the strand, its item, and the epoch and index that its pipeline draws with."""

    parts: np.ndarray
    items: np.ndarray
    epochs: np.ndarray
    draw_indices: np.ndarray


class Part(NamedTuple):
    source: Source
    pipeline: Pipeline
    quota: int  # its samples in an epoch


class Mix:
    """What `mix` returns. Its length is that of an epoch."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return sum(part.quota for part in self._parts.values())

    def __repr__(self) -> str:
        return f"<srdata mix of {', '.join(f'{part.quota:,} from {name}' for name, part in self._parts.items())}>"


def mix(sources: Mapping[str, tuple[Any, Pipeline, float]], length: int | None = None) -> Mix:
    """Sources in given shares, each with its own pipeline. A loader takes the result in place of both.

    Each source is gone through in shuffled rounds of its own, with a new draw at every visit. That series depends on
    its name and its pipeline alone, so other sources change only how fast it is used.

    Args:
        sources: By name, `(source, pipeline, weight)`. A weight is a share of the samples, whatever the source's size.
        length: The samples of an epoch. By default, as many as the sources have items.
    """
    if not isinstance(sources, Mapping) or not sources:
        raise TypeError(f"sources is {checks.brief(sources)}. Give a dict such as {{'df2k': (source, pipeline, 0.7)}}.")
    opened = {}
    for name, entry in sources.items():
        if not isinstance(name, str) or not isinstance(entry, (tuple, list)) or len(entry) != 3:
            raise TypeError(
                f"sources[{name!r}] is {checks.brief(entry)}. Under a name, give (source, pipeline, weight)."
            )
        if weight := checks.number(f"The weight of {name}", entry[2], 0, 1e15):
            opened[name] = as_source(entry[0]), check_pipeline(entry[1]), Fraction(weight)
    if not opened:
        raise ValueError("Every weight is 0. Give some source a share.")
    length = sum(len(source) for source, _, _ in opened.values()) if length is None else length
    length, total = checks.integer("length", length, 1, MAX_COUNT // 2), sum(each[2] for each in opened.values())
    shares = {name: length * weight / total for name, (_, _, weight) in sorted(opened.items())}
    rounded_up = sorted(shares, key=lambda name: -(shares[name] % 1))[: length - sum(map(math.floor, shares.values()))]
    parts = {name: Part(*opened[name][:2], math.floor(share) + (name in rounded_up)) for name, share in shares.items()}
    if starved := next((name for name, part in parts.items() if not part.quota), None):
        enough = math.ceil(length / shares[starved])
        raise ValueError(f"length is {length:,}, which leaves {starved} no sample. Give at least {enough:,}.")
    return Mix(parts)


def parts_of(mixed: Mix) -> dict[str, Part]:
    return mixed._parts


class Interleaving:
    """Spreads each source's quota evenly along the epoch, so that its items are read in their own order.

    As an order, it shuffles only within blocks: enough for ranks and batches not to fall in step with the weights.
    """

    def __init__(self, strands: list[Strand], quotas: list[int]) -> None:
        self._strands, self._quotas, self._length = strands, quotas, sum(quotas)
        self.name = ", ".join(f"{quota} of {each.name}" for each, quota in zip(strands, quotas, strict=True))
        self._orders = [order_of(strand.source) for strand in strands]
        self._salts = np.array([text_key(strand.name) for strand in strands], np.uint64)
        self._tables: dict[tuple[int, int], np.ndarray] = {}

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
        draw_indices = derived(derived(self._salts[parts], laps), items) & np.uint64(MAX_COUNT)
        return Visits(parts, items, cycles, draw_indices.astype(np.int64))

    def _table(self, epoch: int, stretch: int) -> np.ndarray:
        """The strand, the item and the strand's own round, for each place of a stretch."""
        if (table := self._tables.get((epoch, stretch))) is not None:
            return table
        start = stretch * _TABLE_ROWS
        # As Python's integers, since the products may not fit in 64 bits.
        places = np.arange(start, min(start + _TABLE_ROWS, self._length)).astype(object)
        table = np.empty((3, len(places)), np.int64)
        rows, length = np.arange(len(places)), self._length
        for part, quota in enumerate(self._quotas):
            turns = places * quota // length
            is_own = (places + 1) * quota // length > turns
            table[0, rows[is_own]] = part
            table[1:, rows[is_own]] = self._in_rounds(part, epoch * quota + turns[is_own])
            rows, places, length = rows[~is_own], (places - turns)[~is_own], length - quota
        if len(self._tables) >= _MOST_TABLES:
            self._tables = {}
        self._tables[epoch, stretch] = table
        return table

    def _in_rounds(self, part: int, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The item and the round of a strand's visits, counted from the start of training."""
        (source, pipeline, _), order = self._strands[part], self._orders[part]
        cycles = (turns // len(source) % 2**64).astype(np.uint64)
        places = (turns % len(source)).astype(np.int64)
        shuffles = derived(derive(derive(pipeline.seed or 0, 2), int(self._salts[part])), cycles)
        items = order.items(places, shuffles) if order else permuted(places, len(source), shuffles)
        return items, (cycles & np.uint64(MAX_COUNT)).astype(np.int64)
