"""Images as kernels take them: two-dimensional, with each row's channels interleaved and contiguous."""

import numpy as np


def as_rows(image: np.ndarray, min_length: int = 1) -> np.ndarray:
    """An (H, W, C) image as (H, W·C), copied only if its layout demands it.

    Rows shorter than `min_length` are padded with zeros. A kernel can then end each row with a whole vector that
    overlaps the one before, and never reads past the row.
    """
    rows = image.reshape(len(image), -1)
    if rows.shape[1] < min_length:
        return np.pad(np.ascontiguousarray(rows), ((0, 0), (0, min_length - rows.shape[1])))
    (down, across), size = rows.strides, rows.itemsize
    if across != size or (size > 1 and (down % size or not rows.flags.aligned)):
        return rows.copy()
    return rows


def as_pixels(rows: np.ndarray, width: int, channels: int) -> np.ndarray:
    """The reverse of `as_rows`."""
    if rows.shape[1] != width * channels:
        rows = np.ascontiguousarray(rows[:, : width * channels])
    return rows.reshape(len(rows), width, channels)
