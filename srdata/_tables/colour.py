"""Which channels hold colour, and how they make luma."""

import functools

import numpy as np

from srdata._base.arrays import Floats1
from srdata._jit.linking import tabulated
from srdata._tables import luma


def has_colour(channels: int) -> bool:
    """Whether the first three channels are taken for red, green and blue."""
    return channels in (3, 4)


@tabulated
@functools.cache
def luma_weights(channels: int) -> Floats1:
    """Weights of the leading channels that make up gray: BT.601 for RGB(A), and the plain mean for many bands.

    The second of two channels and the fourth of four are left out, as they are usually alpha.
    """
    if has_colour(channels):
        return np.array(luma.DECIMAL, np.float32)
    return np.ones(1, np.float32) if channels == 2 else np.full(channels, 1 / channels, np.float32)
