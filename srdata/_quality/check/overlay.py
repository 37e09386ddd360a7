"""A picture in which a shift shows as coloured fringes."""

import numpy as np

from srdata._registration.bands import gray_pair
from srdata._registration.planes import Kernel, filtered, positions

_SIDE = 128  # HR pixels
_CANDIDATES = 6  # windows along each axis


def overlay(
    hr: np.ndarray, lr: np.ndarray, scale: float, *, near_corner: bool, used: float = 1
) -> tuple[np.ndarray, tuple[int, int]]:
    """A detailed window with HR in magenta and LR in green, gray where they agree, and its top left in HR.

    HR is shrunk and enlarged first, so that the two differ only in what LR's maker did differently. A stretch or a
    rotation shows best `near_corner`. `used` is the share of their dtype's range that lies between black and white.
    """
    hr_plane, lr_plane = gray_pair(hr, lr)
    ideal = filtered(
        hr_plane, *(Kernel("bicubic", scale).at(positions(lr.shape[a], scale), hr.shape[a]) for a in (0, 1))
    )
    sides = [min(max(1, int(_SIDE / scale)), length) for length in lr.shape[:2]]
    top, left = busiest(ideal, sides, near_corner)
    tables = [
        Kernel("bicubic", 1).at(start + positions(round(side * scale), 1 / scale), length)
        for start, side, length in zip((top, left), sides, lr.shape[:2], strict=True)
    ]
    magenta, green = filtered(ideal, *tables), filtered(lr_plane, *tables)
    picture = np.stack([magenta, green, magenta], axis=-1)
    stretched = (picture - picture.min()) / max(float(np.ptp(picture)), 0.05 * used)
    return np.rint(stretched * 255).astype(np.uint8), (round(top * scale), round(left * scale))


def busiest(plane: np.ndarray, sides: list[int], near_corner: bool) -> tuple[int, int]:
    rows, columns = (
        np.linspace(0, length - side, 2 if near_corner else _CANDIDATES).astype(int).tolist()
        for length, side in zip(plane.shape, sides, strict=True)
    )

    def edges(corner: tuple[int, int]) -> float:
        window = plane[corner[0] :, corner[1] :][: sides[0], : sides[1]]
        return min(float((np.diff(window, axis=axis) ** 2).sum()) for axis in (0, 1))

    return max(((top, left) for top in rows for left in columns), key=edges)
