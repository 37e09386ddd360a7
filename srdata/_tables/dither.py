"""The patterns and the weights of dithering."""

import functools

import numpy as np

# The weights of the pixel's own row and of the two below it, from two pixels behind it to two ahead. Then the mean
# error on flat gray, over the gray's distance from the middle of its step. That part of the error is a copy of the
# picture, and handing it on would move the picture by 0.3 to 0.8 rows, so the threshold leans against it by as much.
# The leans were found on photographs, as those that leave no shift.
DIFFUSIONS = {
    "floyd_steinberg": (((0, 0, 0, 7, 0), (0, 3, 5, 1, 0), (0, 0, 0, 0, 0)), 0.57),
    "jarvis": (((0, 0, 0, 7, 5), (3, 5, 7, 5, 3), (1, 3, 5, 3, 1)), 0.82),
    "stucki": (((0, 0, 0, 8, 4), (2, 4, 8, 4, 2), (1, 2, 4, 2, 1)), 0.79),
    "burkes": (((0, 0, 0, 8, 4), (2, 4, 8, 4, 2), (0, 0, 0, 0, 0)), 0.72),
    "sierra": (((0, 0, 0, 5, 3), (2, 4, 5, 4, 2), (0, 2, 3, 2, 0)), 0.81),
}


@functools.cache
def bayer(side: int) -> np.ndarray:
    """Bayer's thresholds, as (side, side, 1), spread evenly from −½ to ½."""
    order = np.zeros((1, 1))
    while len(order) < side:
        order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
    return (order[..., None] + 0.5) / side**2 - 0.5
