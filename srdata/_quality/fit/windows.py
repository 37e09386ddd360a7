"""Choosing the part of a picture that a fit looks at."""

import numpy as np

from srdata._quality.check.overlay import busiest

_BLOCK = 8  # JPEG's, whose grid a window then keeps


def busiest_window(image: np.ndarray, side: int) -> tuple[slice, slice]:
    """Of an (H, W, C) image, a part of at most this side that is rich in edges."""
    step = max(side // 128, 1)
    plane = image[::step, ::step, 0].astype(np.float32)
    top, left = busiest(plane, [min(side // step, length) for length in plane.shape], near_corner=False)
    return slice(top * step, top * step + side), slice(left * step, left * step + side)


def largest_window(valid: np.ndarray) -> tuple[slice, slice]:
    """The valid rectangle with the largest area, less a block at each edge, which a fit cannot use."""
    if valid.all():
        return slice(0, valid.shape[0]), slice(0, valid.shape[1])
    rows, columns = (side // _BLOCK for side in valid.shape)
    blocks = valid[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).all(axis=(1, 3))
    best = 0, (0, 0, 0, 0)
    heights = np.zeros(columns, int)
    for bottom, row in enumerate(np.asarray(blocks), 1):
        heights = (heights + 1) * row
        rising: list[tuple[int, int]] = []  # the left end and the height of each rectangle that still goes on
        for right, height in enumerate([*heights.tolist(), 0]):
            left = right
            while rising and rising[-1][1] >= height:
                left, tall = rising.pop()
                best = max(best, (max(tall - 2, 0) * (right - left - 2), (bottom - tall, bottom, left, right)))
            rising.append((left, height))
    top, bottom, left, right = (_BLOCK * edge for edge in best[1]) if best[0] > 0 else (0, 0, 0, 0)
    return slice(top, bottom), slice(left, right)
