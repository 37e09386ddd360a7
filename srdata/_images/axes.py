"""What the axes of a stored array are, and how one image or volume is cut from it."""

import math
from typing import NamedTuple

import numpy as np

MOST_AXES = 5  # of an array without metadata: time, channels, depth, rows and columns
_MOST_COLOURS = 4  # an axis of up to this length, among longer ones, holds channels
_FEWEST_COLUMNS = 16  # a shorter last axis of four holds bands


class Axes(NamedTuple):
    """Each letter is "y", "x", "c" for channels, or "z" for the depth of volumes. Items lie along any other."""

    letters: str
    shape: tuple[int, ...]
    of_volumes: bool = False

    @property
    def items(self) -> list[int]:
        """The length of each axis along which items lie."""
        return [size for letter, size in zip(self.letters, self.shape, strict=True) if letter not in self._delivered]

    @property
    def item_count(self) -> int:
        return math.prod(self.items)

    @property
    def item_shape(self) -> tuple[int, ...]:
        return self.arranged_sizes(self.shape)

    def arranged_sizes(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """A number for each stored axis, as one for each axis of an item."""
        by_letter = dict(zip(self.letters, sizes, strict=True))
        return tuple(by_letter.get(letter, 1) for letter in self._delivered)

    def position(self, item: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(item, self.items))) if self.items else ()

    def where(self, item: int, *window: slice) -> tuple[int | slice, ...]:
        """Where a window of an item lies in the array."""
        position = iter(self.position(item))
        slices = dict.fromkeys(self._delivered, slice(None)) | dict(zip(self._delivered, window, strict=False))
        return tuple(slices[letter] if letter in slices else next(position) for letter in self.letters)

    def arranged(self, block: np.ndarray) -> np.ndarray:
        """What `where` has cut, with its axes in an item's order."""
        stored = [letter for letter in self.letters if letter in self._delivered]
        block = block.transpose([stored.index(letter) for letter in self._delivered if letter in stored])
        return block[tuple(slice(None) if letter in stored else np.newaxis for letter in self._delivered)]

    @property
    def _delivered(self) -> str:
        if self.of_volumes:
            return "zyxc"
        return "yxc" if "c" in self.letters else "yx"


def volume_axes(shape: tuple[int, ...], letters: str | None = None) -> Axes:
    """Of an array of two to five axes. Where metadata names no depth, time or any other axis stands for it."""
    if letters is None:
        return Axes(_guessed(shape), shape, True)
    others = [place for place, letter in enumerate(letters) if letter not in "yxc" and shape[place] > 1]
    if others and not any(letters[place] == "z" for place in others):
        letters = letters.replace("z", "n")
        letters = f"{letters[: others[-1]]}z{letters[others[-1] + 1 :]}"
    return Axes(letters, shape, True)


def _guessed(shape: tuple[int, ...]) -> str:
    if len(shape) == 2:
        return "yx"
    if len(shape) == 3:
        return "yxc" if shape[2] <= _MOST_COLOURS else "zyx"
    first, second, _, last = shape[-4:]
    if last < _FEWEST_COLUMNS:
        letters = "zyxc"
    elif second <= _MOST_COLOURS < first or second == 1:
        letters = "zcyx"
    elif first <= _MOST_COLOURS or len(shape) > 4:
        letters = "czyx"
    else:
        letters = "nzyx"
    return letters.rjust(len(shape), "n")
