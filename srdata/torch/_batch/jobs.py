"""The format in which a batch's work reaches the device.

All images of a batch live in one float32 buffer, the arena, in the units of their source. A job computes one image
and writes it as contiguous (H, W, C). It reads its inputs through views, which makes crops and flips free.

A job is a row of integers. Its first fields are the same for every kind:

    OUT, HEIGHT, WIDTH    where the result begins in the arena, and its size
    NUMBERS               where the job's floats begin in their pool
    IN, IN + 1, IN + 2    the view of the first input: its first pixel, and the steps down and across

The fields from EXTRA on, and the floats, are listed with each kind.
"""

import enum
from typing import NamedTuple

import numpy as np
import torch

from srdata._plan.graph import Pixels

OUT, HEIGHT, WIDTH, NUMBERS, IN = range(5)
EXTRA = IN + 3
FIELDS = 16


class Kind(enum.IntEnum):
    # top, left of the result; height, width of the input's whole image; top, left of the view; index in EXTENSIONS
    EXTEND = enum.auto()
    # axis; taps; where the starts begin among the integers; the view's first position on the axis. Floats: weights
    SUM = enum.auto()
    # As SUM, then whether it rounds. Its weights are in the pool of doubles
    EXACT_SUM = enum.auto()
    # the kernel's height, width. The view begins at the first tap of the first pixel. Floats: weights
    CORRELATE = enum.auto()
    # Noise has: the key's low and high half; top, left; whether gray. Floats: the lowest and highest result
    NORMAL = enum.auto()  # then whether speckle; whether mixed. Floats: sigma, and nine of the mix
    POISSON = enum.auto()  # Floats: rate per value, value per count, peak
    IMPULSE = enum.auto()  # Floats: the share that is hit, the share that turns white
    # whether the result is whole. Floats: levels per value, levels
    QUANTIZE = enum.auto()
    # Floats: saturation, gain, offset, gamma
    TONE = enum.auto()
    # These three have the views of their further inputs.
    MARK_EDGES = enum.auto()  # Floats: threshold
    BOOST_EDGES = enum.auto()  # Floats: amount
    SWAP_CHROMA = enum.auto()
    # The result is C planes of HEIGHT by WIDTH, after their blocks' round trip. Subsampled chroma fills a quarter.
    # the input's height, width; whether 4:2:0; where the tables begin among the integers. Floats: 255 per white
    JPEG_BLOCKS = enum.auto()
    # The view is JPEG_BLOCKS' input. Its height, width; whether 4:2:0; where the planes begin; the result's top, left
    # in them; whether depth is kept. Floats: 255 per white, white per 255
    JPEG_PIXELS = enum.auto()
    OFFSET = enum.auto()  # Floats: amount
    PREMULTIPLY = enum.auto()  # whether it rounds
    UNPREMULTIPLY = enum.auto()  # Floats: bias
    KEEP_ALPHA = enum.auto()  # the view of the image that has the alpha
    # Runs on the CPU. Its number among the program's host tasks
    HOST = enum.auto()


JPEG_GRID = 16  # planes are padded to a multiple of this


class Tables(NamedTuple):
    """A batch's numbers. The integers begin with the DCT matrix, and the floats with the luma weights."""

    jobs: torch.Tensor
    integers: torch.Tensor
    doubles: torch.Tensor
    floats: torch.Tensor


class Launch(NamedTuple):
    """Jobs of one kind, for different samples, and everything that running them takes."""

    kind: Kind
    jobs: torch.Tensor
    rows: np.ndarray  # the same jobs on the host, so that no size has to be read back from the device
    arena: torch.Tensor
    tables: Tables
    pixels: Pixels
