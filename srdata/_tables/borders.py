"""What a filter reads beyond the edge of an image."""

import numpy as np

# Left of `a b c d`, these put `b a`, `c b`, `a a` and `c d`.
EXTENSIONS = ("symmetric", "mirror", "replicate", "wrap")
# `renormalize` reads nothing outside, and scales the remaining weights to sum 1.
BORDERS = (*EXTENSIONS, "renormalize")
SYMMETRIC, MIRROR, REPLICATE, WRAP, RENORMALIZE = range(5)  # their places


def fold(index: np.ndarray, length: int, border: str) -> np.ndarray:
    """The pixel inside 0..length-1 that stands in for each index."""
    if border == "wrap":
        return index % length
    if border == "symmetric":
        index = index % (2 * length)
        return np.minimum(index, 2 * length - 1 - index)
    if border == "mirror" and length > 1:
        index = index % (2 * length - 2)
        return np.minimum(index, 2 * length - 2 - index)
    return np.minimum(np.maximum(index, 0), length - 1)


def fold_one(index: int, length: int, border: int) -> int:
    """`fold` for one index, as compiled code needs it."""
    if 0 <= index < length:
        return index
    if border == WRAP:
        return index % length
    if border == SYMMETRIC:
        place = index % (2 * length)
        return min(place, 2 * length - 1 - place)
    if border == MIRROR and length > 1:
        place = index % (2 * length - 2)
        return min(place, 2 * length - 2 - place)
    return min(max(index, 0), length - 1)
