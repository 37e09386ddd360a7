"""Telling raw Bayer data from other pictures by its pixels, since no file format that holds it says so."""

from typing import Any

import numpy as np

from srdata._base.windowed import middle_of

_SAMPLED_SIDE = 256
_BLOCK = 8
_LEAST_AGREEMENT = 0.35  # from 0 for chance to 1
_LEAST_ASYMMETRY = 0.25  # of a correlation. Half a pixel gives about 0.6, and bands that lie on each other about 0


def is_bayer(image: Any) -> bool:
    """Whether it is a mosaic in one plane, or one that is packed into four channels."""
    values = np.nan_to_num(np.atleast_3d(middle_of(image, _SAMPLED_SIDE)).astype(np.float32))
    if min(values.shape[:2]) < 4 * _BLOCK or values.shape[2] not in (1, 4):
        return False
    holds = _alternates if values.shape[2] == 1 else _has_staggered_channels
    return holds(values) and holds(values.swapaxes(0, 1))


def _alternates(plane: np.ndarray) -> bool:
    """Whether even rows differ from odd ones, and in the same way in neighbouring blocks, as colours make them."""
    bends = np.diff(plane[..., 0], 2, axis=0)
    bends[::2] *= -1
    rows, columns = (side // _BLOCK for side in bends.shape)
    blocks = bends[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).mean(axis=(1, 3))
    signs = np.sign(blocks)
    return bool((signs[1:, 1:] * signs[:-1, :-1]).mean() > _LEAST_AGREEMENT)


def _has_staggered_channels(packed: np.ndarray) -> bool:
    """Whether the edges of some channel lie part of a row away from the first one's."""
    edges = np.diff(packed, axis=0)
    edges /= np.maximum(edges.std(axis=(0, 1)), 1e-20)
    asymmetry = ((edges[2:, :, :1] - edges[:-2, :, :1]) * edges[1:-1]).mean(axis=(0, 1))
    return bool(np.abs(asymmetry).max() > _LEAST_ASYMMETRY)
