"""Telling raw Bayer data from other pictures by its pixels, since no file format that holds it says so."""

from typing import Any

import numpy as np

from srdata._base.windowed import middle_of

_SAMPLED_SIDE = 256
_LEAST_ASYMMETRY = 0.15  # of a correlation. Half a pixel gives about 0.4, and bands that lie on each other about 0


def is_bayer(image: Any) -> bool:
    """Whether it is a mosaic in one plane, or one that is packed into four channels."""
    values = np.nan_to_num(np.atleast_3d(middle_of(image, _SAMPLED_SIDE)).astype(np.float32))
    if min(values.shape[:2]) < 8 or values.shape[2] not in (1, 4):
        return False
    holds = _alternates if values.shape[2] == 1 else _has_staggered_channels
    return holds(values) and holds(values.swapaxes(0, 1))


def _alternates(plane: np.ndarray) -> bool:
    """In a picture, the next row is more alike than the one after it. In a mosaic it has other colours."""
    return bool(np.abs(plane[1:-1] - plane[:-2]).mean() > 1.1 * np.abs(plane[2:] - plane[:-2]).mean())


def _has_staggered_channels(packed: np.ndarray) -> bool:
    """Whether the edges of some channel lie part of a row away from the first one's."""
    edges = np.diff(packed, axis=0)
    edges /= np.maximum(edges.std(axis=(0, 1)), 1e-20)
    asymmetry = ((edges[2:, :, :1] - edges[:-2, :, :1]) * edges[1:-1]).mean(axis=(0, 1))
    return bool(np.abs(asymmetry).max() > _LEAST_ASYMMETRY)
