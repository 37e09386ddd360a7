"""All that `curate` measures on one picture or clip."""

import itertools
from typing import NamedTuple

import numpy as np

from srdata._quality.measures.bars import find_bars
from srdata._quality.measures.jpeg import NO_JPEG, grid_start, jpeg_quality
from srdata._quality.measures.planes import as_bytes, contrast, luma_of, sampled_steps, thumbnail_of
from srdata._quality.measures.sharpness import TILE, ripple, softness


class Measures(NamedTuple):
    height: int
    width: int
    contrast: float
    bars: float
    quality: int
    softness: float
    ripple: float
    motion: float  # NaN for a still
    sharpest_y: int
    sharpest_x: int


def measure(image: np.ndarray, has_alpha: bool = False) -> tuple[Measures, np.ndarray]:
    """The measures and the thumbnail of an image, or of the middle one of a few frames, within its bars."""
    pixels = as_bytes(image[len(image) // 2] if image.ndim == 4 else image, has_alpha)
    bars = find_bars(pixels)
    luma = bars.inside(luma_of(pixels))
    thumbnail = thumbnail_of(luma)
    quality = NO_JPEG
    ripples = 0.0
    if min(luma.shape) >= TILE:
        down, across = sampled_steps(luma)
        quality = jpeg_quality(luma, (grid_start(down), grid_start(across)))
        ripples = ripple(down, across)
    fall, (y, x) = softness(luma)
    height, width = pixels.shape[:2]
    motion = _motion(image, has_alpha) if image.ndim == 4 else float("nan")
    share = bars.share(height, width)
    sharpest = bars.top + y, bars.left + x
    return Measures(height, width, contrast(thumbnail), share, quality, fall, ripples, motion, *sharpest), thumbnail


def _motion(clip: np.ndarray, has_alpha: bool) -> float:
    """The largest mean change between any two frames, in levels. Thumbnails are blind to noise."""
    thumbnails = [thumbnail_of(luma_of(as_bytes(frame, has_alpha))).astype(np.int16) for frame in clip]
    return max((float(np.abs(a - b).mean()) for a, b in itertools.combinations(thumbnails, 2)), default=0.0)
