"""Finding out whether a function on pixels moves them.

`measure_shift` compares an LR image with its HR. Here the function may also add noise, fog or rain, or bend the tones.
So it gets a picture and its negative with one seed, and what it adds to both cancels in their difference. That is cut
into tiles, and only a move that most of them agree on counts.
"""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.rng import derive

TOLERANCE = 0.1  # pixels
_SIDE, _MARGIN, _TILES = 168, 12, 8
_DRAWS = 12
_WAVES = 96
_DOUBT = 5  # standard errors that a shift must stand clear by, since a few hundred are tested
_MEDIAN_ERROR = 1.86  # turns the median deviation of normal values into the standard error of their median
_MIN_GAIN = 1e-6  # a flat result still fits with a gain of some rounding errors
_FLAT = 0.2  # of the picture's contrast


def check_stays_in_place(
    function: Callable[[np.ndarray, int], np.ndarray],
    name: str,
    remedy: str,
    *,
    tolerance: float = TOLERANCE,
    may_vanish: Literal["never", "if flat", "always"] = "never",
    draws: int = _DRAWS,
) -> None:
    """Raise AlignmentError if `function(image, seed)` is seen to move an RGB uint8 picture, for any of some seeds.

    `may_vanish` says when a result passes in which the picture cannot be found.
    """
    pictures, basis = _texture()
    recognised, contrast = False, 0.0
    for seed in range(draws):
        positive, negative = (np.asarray(function(picture.copy(), seed), np.float64) for picture in pictures)
        if positive.shape != pictures[0].shape:
            raise AlignmentError(f"{name} turns an image of shape {pictures[0].shape} into {positive.shape}. {remedy}")
        fits = _fit_tiles(positive - negative, basis)
        half = _TILES // 2
        contrast = max(contrast, _tiled((positive - negative).mean(axis=2)).std() / (2 * pictures[0][..., 0].std()))
        # Halves show a zoom or a turn, which leaves the whole where it was.
        for part in (fits, fits[:half], fits[half:], fits[:, :half], fits[:, half:]):
            middle = np.median(part, axis=(0, 1))
            error = _MEDIAN_ERROR * np.median(np.abs(part - middle), axis=(0, 1)) / np.sqrt(part[..., 0].size)
            gain, slopes = middle[0], middle[1:]
            if abs(gain) <= _MIN_GAIN + _DOUBT * error[0]:
                continue
            recognised = True
            if (np.abs(slopes) > tolerance * abs(gain) + _DOUBT * error[1:]).any():
                dy, dx = slopes / gain
                raise AlignmentError(
                    f"{name} moves the image: one draw shifted it by about ({dy:+.2f}, {dx:+.2f}) pixels, as (y, x). "
                    + remedy
                )
    if not (recognised or may_vanish == "always" or (may_vanish == "if flat" and contrast < _FLAT)):
        raise AlignmentError(f"{name} leaves nothing of a test picture where it was. {remedy}")


@functools.cache
def _texture() -> tuple[list[np.ndarray], np.ndarray]:
    """Long waves as a picture and its negative; and tile by tile their values, slopes, curvatures and a constant."""
    draws = np.array([derive(0, count) / 2**64 for count in range(3 * _WAVES)]).reshape(3, _WAVES)
    frequency = 0.15 + 0.3 * draws[0]
    angle = 2 * np.pi * draws[1]
    phase = 2 * np.pi * draws[2]
    down = frequency * np.sin(angle)
    across = frequency * np.cos(angle)
    positions = np.arange(_SIDE)[:, None]
    rows = np.exp(1j * (positions * down + phase))
    columns = np.exp(1j * positions * across)
    factors = (1, 1j * down, 1j * across, down**2, down * across, across**2)
    planes = [np.einsum("yw,xw->yx", rows * factor, columns).real for factor in factors]
    # Below mid-gray, so that solarising does not fold the tones, and tinted, so that changes of hue have a hold.
    waves = 48 * planes[0] / np.abs(planes[0]).max()
    pictures = [np.rint(sign * waves[..., None] + (78, 72, 66)).astype(np.uint8) for sign in (1, -1)]
    return pictures, np.stack([_tiled(plane) for plane in (*planes, np.ones_like(waves))], axis=-1)


def _tiled(plane: np.ndarray) -> np.ndarray:
    side = (_SIDE - 2 * _MARGIN) // _TILES
    inner = plane[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return inner.reshape(_TILES, side, _TILES, side).swapaxes(1, 2).reshape(_TILES, _TILES, -1)


def _fit_tiles(result: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """How much each tile holds of the picture and of its two slopes. To first order, a shift adds slope."""
    values = _tiled(result.mean(axis=2))
    weights = np.linalg.solve(basis.swapaxes(2, 3) @ basis, basis.swapaxes(2, 3) @ values[..., None])[..., 0]
    picture = basis[..., 0] - basis[..., 0].mean(axis=2, keepdims=True)
    # The curvatures take up a blur, which weakens the picture as much as it does the slopes.
    unshifted = np.einsum("...pk,...k->...p", basis, weights * (1, 0, 0, 1, 1, 1, 0))
    gain = (unshifted * picture).sum(axis=2) / (picture**2).sum(axis=2)
    return np.dstack([gain, weights[..., 1:3]])
