"""`srdata.mix`."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.rng import derive, text_key
from srdata._feeding.orders import permuted
from srdata._feeding.sampler import MAX_COUNT, Key
from srdata._feeding.samples import check_pipeline
from srdata._feeding.strand import Strand, Visit
from srdata._pipeline.pipeline import Pipeline
from srdata._sources.open import as_source
from srdata._sources.source import Source

_BLOCK = 256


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

    def __repr__(self) -> str:
        return self.name

    def item(self, place: int, key: int) -> int:
        start = place - place % _BLOCK
        return start + permuted(place - start, min(_BLOCK, self._length - start), derive(key, start))

    def visit(self, key: Key) -> Visit:
        (lap, place), length = divmod(key.index, self._length), self._length
        for strand, quota in zip(self._strands, self._quotas, strict=True):  # noqa: B007
            turn = place * quota // length
            if (place + 1) * quota // length > turn:
                break
            place, length = place - turn, length - quota
        count, own = len(strand.source), text_key(strand.name) & MAX_COUNT
        cycle, place = divmod(key.epoch * quota + turn, count)
        shuffle = derive(derive(derive(strand.pipeline.seed or 0, 2), own), cycle)
        item = strand.order.item(place, shuffle) if strand.order else permuted(place, count, shuffle)
        return Visit(strand, item, Key(cycle & MAX_COUNT, derive(derive(own, lap), item) & MAX_COUNT))
