"""Which item takes the place of one that cannot be read. Every rank and worker must choose the same, unasked."""

from collections.abc import Iterator

from srdata._base.rng import derive
from srdata._feeding.sampler import Key

_NEAR = 64  # an item nearby lies in the same shard, and the choice among them keeps any one from coming too often
_MOST_TRIED = 1000


def stand_ins(item: int, count: int, key: Key) -> Iterator[int]:
    """The other items of a source of `count`, in the order in which a visit tries them."""
    others = count - 1
    first = derive(derive(0, key.epoch), key.index) % max(1, min(others, _NEAR))
    for turn in range(min(others, _MOST_TRIED)):
        yield (item + 1 + (first + turn) % others) % count
