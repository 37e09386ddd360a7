"""The format in which a batch's work reaches the device.

A batch's sources lie in one buffer, where bytes stay bytes. All other images live in a float32 buffer, the arena, in
the units of their source. A job computes one image and writes it as contiguous (H, W, C). It reads its inputs through
views, which makes crops and flips free.

A job is a row of integers. These fields are the same for every operation, and its own integers follow them.
"""

from typing import Any, NamedTuple

import numpy as np

from srdata._plan.operation import OPS, Op
from srdata._plan.ops import Clip, Quantize

OUT, HEIGHT, WIDTH = range(3)  # where the result begins in the arena, and its size
TOP, LEFT = 3, 4  # where it lies in its image
TABLE = 5  # where its table of integers begins among the integers
WEIGHTS, TAPS = 6, 7  # where its weights begin among the floats, or for an ExactPass the doubles; how many make a row
FIRST, SECOND, THIRD = 8, 11, 14  # the view of each input: its first pixel, and the steps down and across
IN_TOP, IN_LEFT, IN_HEIGHT, IN_WIDTH = range(17, 21)  # the part of the inputs that the views begin with
FULL_HEIGHT, FULL_WIDTH = 21, 22  # of the first input's whole image
FLOATS = 23  # where the operation's own floats begin among the floats
INTEGERS = 24

# Where one of these alone reads a job's result, that job applies it before it writes, as its tail. Each reads only the
# value that it replaces, and clips it first, so a later one can take the place of a Clip.
TAILS = Clip, Quantize
TAIL = INTEGERS + max(len(op.integers) for op in OPS)  # the tail's kind, or 0
TAIL_SHIFT = TAIL + 1 - FLOATS  # the tail's FLOATS and INTEGERS lie so far after the job's own
FIELDS = INTEGERS + TAIL_SHIFT + max(len(op.integers) for op in TAILS)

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


class Work(NamedTuple):
    """A batch on its device."""

    sources: Any
    arena: Any
    tables: Tables
    rows: np.ndarray  # the jobs on the host, so that no size has to be read back from the device


class Launch(NamedTuple):
    """Jobs of one operation, for different samples."""

    op: type[Op]
    start: int
    size: int
    from_sources: int  # a bit for each input that lies among the sources
    channels: int  # of their results
    white: float
    work: Work

    @property
    def inputs(self) -> list[Any]:
        """The buffer that each view looks into."""
        return [self.work.sources if self.from_sources >> slot & 1 else self.work.arena for slot in range(3)]
