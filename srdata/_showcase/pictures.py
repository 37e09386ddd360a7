"""Pictures drawn from nothing, so that the demo, the docs and the tests need no download."""

import math

import numpy as np
from PIL import Image, ImageDraw

from srdata._base import checks
from srdata._base.rng import derive

_OVERSAMPLING = 2  # shapes are drawn this much larger and averaged down, which antialiases them
_LEAF_RADII = (2.5, 160.0)
_LEAF_LAYERS = 3  # how many leaves cover the average pixel
_PALETTE = np.array(
    [(38, 70, 83), (42, 140, 130), (118, 150, 84), (233, 196, 106), (240, 158, 97), (205, 88, 66), (226, 220, 205)]
)


def dead_leaves(size: tuple[int, int], *, seed: int = 0) -> np.ndarray:
    """RGB uint8 discs that cover one another. Radii of density 1/r³ give the edges and the spectrum of a photograph.

    >>> dead_leaves((48, 64)).shape
    (48, 64, 3)
    """
    height, width = checks.size("size", size)
    low, high = _LEAF_RADII
    mean_area = 2 * math.pi * math.log(high / low) / (low**-2 - high**-2)
    count = 1 + int(_LEAF_LAYERS * height * width / mean_area)
    area, down, across, hue, value, tint = _uniform(seed, 0, (6, count))

    radius = (low**-2 - area * (low**-2 - high**-2)) ** -0.5
    y, x = down * (height + 2 * radius) - radius, across * (width + 2 * radius) - radius
    boxes = np.rint(np.stack([x - radius, y - radius, x + radius, y + radius], axis=1) * _OVERSAMPLING)
    colours = _PALETTE[(hue * len(_PALETTE)).astype(int)] * (0.4 + 0.6 * value[:, None]) + 24 * tint[:, None]

    canvas = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), (60, 66, 62))
    ellipse = ImageDraw.Draw(canvas).ellipse
    for box, colour in zip(boxes.tolist(), colours.clip(0, 255).astype(int).tolist(), strict=True):
        ellipse(box, tuple(colour))
    # Uneven light, so that no leaf is one flat value.
    lit = np.asarray(canvas.reduce(_OVERSAMPLING)) * _clouds((height, width), seed, 48, 0.8, 1.1)[..., None]
    return np.rint(lit.clip(0, 255)).astype(np.uint8)


def _uniform(seed: int, stream: int, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers in 0..1 from a generator's raw bits, which NumPy keeps the same across versions."""
    key = derive(checks.integer("seed", seed, 0, 2**64 - 1), stream)
    return (np.random.PCG64(key).random_raw(shape) >> np.uint64(11)) / 2**53


def _clouds(size: tuple[int, int], seed: int, span: int, low: float, high: float) -> np.ndarray:
    """A smooth random field, about `low` to `high`, that changes over `span` pixels."""
    height, width = size
    coarse = low + (high - low) * _uniform(seed, span, (height // span + 2, width // span + 2))
    return np.asarray(Image.fromarray(coarse.astype(np.float32)).resize((width, height), Image.Resampling.BICUBIC))
