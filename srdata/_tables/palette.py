"""The patterns and the weights of dithering."""

import numpy as np

from srdata._base.arrays import Floats2
from srdata._jit.linking import tabulated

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


@tabulated
def diffusion(method: str) -> tuple[Floats2, float]:
    """The shares of an error that the neighbours get, and the lean."""
    weights, lean = DIFFUSIONS[method]
    return (np.array(weights) / np.sum(weights)).astype(np.float32), lean


@tabulated
def bayer(side: int) -> Floats2:
    """Bayer's thresholds, spread evenly from −½ to ½. They are exact in float32."""
    order = np.zeros((1, 1), np.float32)
    while len(order) < side:
        order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
    return (order + 0.5) / side**2 - 0.5
