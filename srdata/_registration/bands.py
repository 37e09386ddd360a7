"""Making the channels of two images comparable."""

import numpy as np

from srdata._base.arrays import FLOAT32, WHITE
from srdata._tables.colour import has_colour, luma_weights

_CELL = 8  # pixels, over which the two greens of a mosaic agree


def gray_pair(hr: np.ndarray, lr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both images as planes with white at 1. Two colour images give the same planes if red and blue are swapped."""
    hr, lr = np.atleast_3d(hr), np.atleast_3d(lr)
    if _may_be_raw(hr) or _may_be_raw(lr):
        return _green(hr), _green(lr)
    in_colour = has_colour(hr.shape[2]) and has_colour(lr.shape[2])
    return _gray(hr, in_colour), _gray(lr, in_colour)


def have_other_bands(hr: np.ndarray, lr: np.ndarray) -> bool:
    """Whether one side is packed raw, or has bands that the other lacks. Their colours then cannot be compared."""
    hr, lr = np.atleast_3d(hr), np.atleast_3d(lr)
    return hr.shape[2] != lr.shape[2] and any(image.shape[2] > 4 or _may_be_raw(image) for image in (hr, lr))


def _may_be_raw(image: np.ndarray) -> bool:
    """Whether it has four channels, of which the last is a picture, and not alpha, which is mostly opaque or clear."""
    if image.shape[2] != 4:
        return False
    last = image[::4, ::4, 3]
    return bool(np.mean((last > last.min()) & (last < last.max())) > 0.5)


def _green(image: np.ndarray) -> np.ndarray:
    """The colours of a packed mosaic lie a quarter of a pixel off its centre. Only the greens' mean lies on it."""
    if not _may_be_raw(image):
        return _mixed(image, np.array([0, 1.0]) if has_colour(image.shape[2]) else luma_weights(image.shape[2]))
    cell = min(_CELL, *image.shape[:2])
    height, width = (side // cell for side in image.shape[:2])
    cells = image[: height * cell, : width * cell].reshape(height, cell, width, cell, 4).mean(axis=(1, 3))

    def apart(pair: tuple[int, int]) -> float:
        return float(np.abs(cells[..., pair[0]] - cells[..., pair[1]]).mean())

    greens = min((1, 2), (0, 3), key=apart)  # in the sensor's order, they lie on a diagonal
    if 3 * apart((1, 3)) < apart(greens):  # the order R, G, B, G
        greens = 1, 3
    return _mixed(image, np.isin(np.arange(4), greens) / 2)


def _gray(image: np.ndarray, symmetric: bool) -> np.ndarray:
    weights = luma_weights(image.shape[2])
    return _mixed(image, (weights + weights[::-1]) / 2 if symmetric else weights)


def _mixed(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    plane = np.zeros(image.shape[:2], FLOAT32)
    for channel in np.flatnonzero(weights):
        plane += image[..., channel] * np.float32(weights[channel] / WHITE[image.dtype])
    return plane
