"""Gathering the numbers and tables of a batch's operations into three pools. It is compiled."""

from typing import NamedTuple, cast

import numpy as np

from srdata._base.arrays import Ints1
from srdata._gpu import jobs as job
from srdata._jit.linking import linked
from srdata._jit.memory import address_of, array_at, copy_bytes
from srdata._plan.graph import Node
from srdata._plan.operation import Op
from srdata._tables import jpeg
from srdata._tables.colour import luma_weights

_DCT = jpeg.DCT.ravel()
_LOOK_BACK = 64  # tables: about as many as one sample has, so that the frames of a clip share theirs


class _Part(NamedTuple):
    address: int
    size: int  # in bytes
    start: int  # in the pool, in values


class Pool:
    item_size: int
    length: int
    parts: list[_Part]

    def __init__(self, item_size: int) -> None:
        self.item_size = item_size
        self.length = 0
        self.parts = []

    @linked(is_hot=True)
    def add(self, address: int, count: int) -> int:
        """Where these contiguous values begin in the pool. Equal ones that were added lately serve again."""
        size = count * self.item_size
        for place in range(max(len(self.parts) - _LOOK_BACK, 0), len(self.parts)):
            part = self.parts[place]
            if part.size == size and _are_equal(part.address, address, size):
                return part.start
        self.parts.append(_Part(address, size, self.length))
        self.length += count
        return self.length - count


def _are_equal(first: int, second: int, size: int) -> bool:
    one = array_at(first, np.int32, size // 4)
    other = array_at(second, np.int32, size // 4)
    place = 0
    while place < len(one) and one[place] == other[place]:
        place += 1
    return place == len(one)


@linked()
def copy_pool(pool: Pool, target: int) -> None:
    for part in pool.parts:
        copy_bytes(target + part.start * pool.item_size, part.address, part.size)


class Pools(NamedTuple):
    integers: Pool
    doubles: Pool
    floats: Pool


def new_pools(channels: int) -> Pools:
    pools = Pools(Pool(8), Pool(8), Pool(4))
    _add(pools.integers, cast(Ints1, _DCT))
    _add(pools.doubles, np.zeros(1))  # never empty, since a kernel needs a real address
    _add(pools.floats, luma_weights(channels))
    return pools


def _add(pool: Pool, table: np.ndarray) -> int:
    return pool.add(address_of(table), len(table) if table.ndim == 1 else len(table) * table.shape[1])


@linked("op")
def describe(op: Op, node: Node, pools: Pools, row: Ints1) -> None:
    """Give a job, or its tail, an operation's own numbers and its tables."""
    for place, name in enumerate(op.integers):
        row[job.INTEGERS + place] = getattr(op, name)
    floats = np.empty(len(op.floats), np.float32)
    for place, name in enumerate(op.floats):
        floats[place] = getattr(op, name)
    row[job.FLOATS] = _add(pools.floats, floats)
    integers, weights, doubles = op.tables(node.box, node.needs)
    if integers is not None:
        row[job.TABLE] = _add(pools.integers, integers)
    if weights is not None:
        row[job.WEIGHTS], row[job.TAPS] = _add(pools.floats, weights), weights.shape[1]
    if doubles is not None:
        row[job.WEIGHTS], row[job.TAPS] = _add(pools.doubles, doubles), doubles.shape[1]
