"""The orders in which a pixel shuffle may read its channels."""

from typing import Any

from srdata._base import checks
from srdata._tables.conventions import for_each_axis

# From slowest to fastest: the output's channel, and the row and the column within a block.
ORDERS = {"torch": "cyx", "tensorflow": "yxc", "phase_shift": "cxy"}


def check_shuffle(scale: object, order: object) -> tuple[int, int]:
    """The height and width of a block."""
    checks.one_of("order", order, ORDERS)
    tall, wide = for_each_axis("scale", scale)
    return checks.integer("scale", tall, 1), checks.integer("scale", wide, 1)


def regrouping(channels: Any, tall: int, wide: int, given: str, wanted: str) -> tuple[list[Any], list[int]]:
    """The three axes that channels in one order split into, and the permutation that gives the other order."""
    sizes = {"c": channels // (tall * wide), "y": tall, "x": wide}
    return [sizes[axis] for axis in ORDERS[given]], [ORDERS[given].index(axis) for axis in ORDERS[wanted]]
