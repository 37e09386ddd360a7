"""Resizing by cutting or padding the spectrum, as the weights that do the same along one axis."""

import math

import numpy as np

from srdata._base.errors import ImageError
from srdata._tables import grids
from srdata._tables.conventions import Axis, Method
from srdata._tables.taps import Taps

_MOST_WEIGHTS = 2**24  # 200 MB in both precisions


def fourier_taps(axis: Axis, method: Method) -> Taps:
    """Every output reads the whole axis, as one period of an endless signal."""
    length_in, length_out, _ = axis
    p, q, _ = grid = grids.grid_of(axis, method)
    if length_in == length_out and p == q:
        return Taps(length_in, np.arange(length_in), np.ones((length_in, 1)))
    check_table_size(length_in, length_out)
    band = length_in / axis.ratio if method.antialias and axis.ratio > 1 else length_in  # twice the highest frequency
    cycles = np.arange(math.floor(band / 2) + 1)
    # A shift between pixels needs both signs of the highest frequency. A spectrum of even length has one term for
    # the two, so each gets half. That equals the real part of what an inverse FFT gives.
    gains = np.where(2 * cycles == band, 0.5, 1.0)
    if band == length_in:  # there the two are one frequency of the source, and `irfft` halves them itself
        gains[:] = 1
    period = 2 * q * length_in  # whole turns are taken out in integers, so that long axes keep their precision
    turns = (grid.numerators(length_out) % period)[:, None] * cycles % period / period
    weights = np.fft.irfft(gains * np.exp(-2j * np.pi * turns), length_in)
    return Taps(length_in, np.zeros(length_out, np.int64), weights)


def check_table_size(length_in: int, length_out: int) -> None:
    if length_in != length_out and length_in * length_out > _MOST_WEIGHTS:
        raise ImageError(
            f"The kernel 'fourier' reads a whole side for each pixel. From {length_in:,} to {length_out:,} that takes "
            f"more than {_MOST_WEIGHTS:,} weights. Crop the image first, or use kernel='lanczos5'."
        )
