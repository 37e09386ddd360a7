"""The random stream: SplitMix64's mixer over a counter, so that draws never depend on a library's version."""

import hashlib
import operator
import os
from collections.abc import Sequence
from typing import Annotated, TypeVar

import numpy as np

from srdata._base.integers import high_product

Item = TypeVar("Item")
Bits = Annotated[int, np.uint64]

_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15
_STEP = 2.0**-53


def derive(key: int, salt: int) -> int:
    """A new 64-bit key. Chaining this keeps (seed 1, index 0) apart from (seed 0, index 1), as a sum would not."""
    value = (key + (salt + 1) * _GOLDEN) & _MASK
    value = ((value ^ (value >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    value = ((value ^ (value >> 27)) * 0x94D049BB133111EB) & _MASK
    return value ^ (value >> 31)


def text_key(text: str) -> int:
    """A 63-bit key for a name, the same in every process. It also serves as a sample's index."""
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest(), "big") >> 1


def fresh_key() -> int:
    """A key from the system, which keeps no state for a forked worker to repeat."""
    return int.from_bytes(os.urandom(8), "big")


class Rng:
    """The random numbers of one transform for one sample."""

    __slots__ = ("_count", "_key")
    _key: Bits
    _count: int

    def __init__(self, key: int) -> None:
        self._key = key
        self._count = 0

    def bits(self) -> int:
        """Return 64 random bits, which can seed another generator."""
        self._count += 1
        return derive(self._key, self._count)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Draw a number from `low` up to `high`."""
        return low + (high - low) * ((self.bits() >> 11) * _STEP)

    def integer(self, low: int, high: int) -> int:
        """Draw a whole number from `low` to `high`, both included."""
        low, high = operator.index(low), operator.index(high)  # NumPy's integers would overflow
        if low > high:
            raise ValueError(f"rng.integer got the reversed range ({low}, {high}). Give ({high}, {low}).")
        return low + high_product(self.bits(), high - low + 1)

    def chance(self, p: float) -> bool:
        """Return True with probability `p`."""
        return p >= 1 or (p > 0 and self.uniform() < p)

    def choice(self, values: Sequence[Item], weights: Sequence[float] | None = None) -> Item:
        """Draw one of `values`: each equally likely, or in proportion to its weight."""
        if weights is None:
            return values[self.integer(0, len(values) - 1)]
        if len(weights) != len(values):
            raise ValueError(f"rng.choice got {len(values)} values and {len(weights)} weights. Give one for each.")
        left = self.uniform(0, sum(weights))
        chosen = 0
        for place, weight in enumerate(weights):
            if weight > 0:
                chosen = place
                left -= weight
                if left < 0:
                    break
        return values[chosen]

    def shuffled(self, values: Sequence[Item]) -> list[Item]:
        """Return `values` in random order."""
        order = list(values)
        for last in range(len(order) - 1, 0, -1):
            other = self.integer(0, last)
            order[last], order[other] = order[other], order[last]
        return order
