"""Laying out a batch's images and numbers in flat buffers."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._plan.geometry import Box

_ALIGNMENT = 32  # values, so that each image begins on a cache line


class Block:
    """Space in the arena, and how many views still use it."""

    __slots__ = ("first", "size", "users")

    def __init__(self, first: int, size: int) -> None:
        self.first, self.size, self.users = first, size, 1


class View(NamedTuple):
    """Where the part `box` of an image lies in the arena. Its channels are adjacent."""

    first: int
    down: int
    across: int
    box: Box
    block: Block | None  # None for space that is never reused

    def at(self, box: Box) -> "View":
        first, down, across, have, block = self
        if box == have:
            return self
        return View(first + (box[0] - have[0]) * down + (box[2] - have[2]) * across, down, across, box, block)

    def oriented(self, box: Box, transpose: bool, flip_rows: bool, flip_columns: bool) -> "View":
        first = self.first
        down, across = (self.across, self.down) if transpose else (self.down, self.across)
        if flip_rows:
            first, down = first + (box[1] - box[0] - 1) * down, -down
        if flip_columns:
            first, across = first + (box[3] - box[2] - 1) * across, -across
        return View(first, down, across, box, self.block)


class Heap:
    """Hands out space in the arena, and takes it back once the last job that reads it is planned."""

    def __init__(self, channels: int) -> None:
        self.size = 0
        self._channels = channels
        self._free: list[Block] = []

    def reserve(self, box: Box) -> View:
        """Space for good, directly after the last."""
        self.size += (count := self._count(box))
        return self._view(self.size - count, box, None)

    def allocate(self, box: Box) -> View:
        count = self._count(box)
        for block in self._free:
            if block.size >= count:
                self._free.remove(block)
                block.users = 1
                break
        else:
            # A little to spare lets the block serve again for the same image with a border.
            block = Block(self.size + -self.size % _ALIGNMENT, count + count // 6)
            self.size = block.first + block.size
        return self._view(block.first, box, block)

    def share(self, view: View) -> View:
        if view.block:
            view.block.users += 1
        return view

    def release(self, view: View) -> None:
        if view.block:
            view.block.users -= 1
            if not view.block.users:
                self._free.append(view.block)

    def forget_free_space(self) -> None:
        self._free.clear()

    def _view(self, first: int, box: Box, block: Block | None) -> View:
        return View(first, (box[3] - box[2]) * self._channels, self._channels, box, block)

    def _count(self, box: Box) -> int:
        height, width = box[1] - box[0], box[3] - box[2]
        if height * width * self._channels > 2**30:  # offsets within one image are 32-bit
            raise ImageError(f"A step needs {height}x{width} pixels at once, too many for a batch. Crop before it.")
        return height * width * self._channels


class Pool:
    """Numbers of one dtype. Rows of a table that several jobs use are stored once."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype
        self._parts: list[Any] = [np.zeros(1, dtype)] if dtype is np.float64 else []  # a kernel needs a real address
        self._size = len(self._parts)
        self._places: dict[tuple[int, int, int | None], tuple[int, np.ndarray]] = {}

    def add(self, table: np.ndarray, low: int = 0, high: int | None = None) -> int:
        key = id(table), low, high
        if key not in self._places:
            self._places[key] = self._append(table[low:high].ravel()), table  # held, so that its id stays its own
        return self._places[key][0]

    def put(self, *numbers: float) -> int:
        return self._append(numbers)

    def gathered(self) -> np.ndarray:
        return np.concatenate(self._parts, dtype=self._dtype)

    def _append(self, part: Any) -> int:
        self._parts.append(part)
        self._size += len(part)
        return self._size - len(part)
