"""The format in which a batch's work reaches the device.

All images of a batch live in one float32 buffer, the arena, in the units of their source. A job computes one image
and writes it as contiguous (H, W, C). It reads its inputs through views, which makes crops and flips free.

A job is a row of integers. These fields are the same for every operation, and its own integers follow them.
"""

from typing import Any, NamedTuple

import numpy as np

from srdata._plan.ops import OPS, Op
from srdata._plan.pixels import PixelFormat

OUT, HEIGHT, WIDTH = range(3)  # where the result begins in the arena, and its size
TOP, LEFT = 3, 4  # where it lies in its image
FLOATS = 5  # where the operation's own floats begin among the floats
TABLE = 6  # where its table of integers begins among the integers
WEIGHTS, TAPS = 7, 8  # where its weights begin among the floats, or for an ExactPass the doubles; how many make a row
FIRST, SECOND, THIRD = 9, 12, 15  # the view of each input: its first pixel, and the steps down and across
IN_TOP, IN_LEFT, IN_HEIGHT, IN_WIDTH = range(18, 22)  # the part of the inputs that the views begin with
FULL_HEIGHT, FULL_WIDTH = 22, 23  # of the first input's whole image
INTEGERS = 24
FIELDS = INTEGERS + max(len(op.integers) for op in OPS)

JPEG_GRID = 16  # planes are padded to a multiple of this


def place_of(op: type[Op], name: str) -> int:
    """An integer's field in the row, or how far a float lies after FLOATS."""
    return INTEGERS + op.integers.index(name) if name in op.integers else op.floats.index(name)


class Tables(NamedTuple):
    """A batch's numbers, as arrays or tensors. The integers begin with the DCT matrix, and the floats with luma's."""

    jobs: Any
    integers: Any
    doubles: Any
    floats: Any


class Launch(NamedTuple):
    """Jobs of one operation, for different samples, and everything that running them takes."""

    op: type[Op]
    jobs: Any
    rows: np.ndarray  # the same jobs on the host, so that no size has to be read back from the device
    arena: Any
    tables: Tables
    pixels: PixelFormat
