"""Whether a picture holds the detail that its size promises."""

import numpy as np

TILE = 32
_SHARPEST_SHARE, _FEWEST_TILES, _MOST_TILES = 0.05, 8, 48
# Pairs of bands, in 1/64 of a cycle for each pixel. The upper is a little over an octave above the lower. Mild blur
# shows in the last pairs. Strong blur leaves only noise there, and shows in the first.
_BANDS = ((3, 6), (10, 16)), ((5, 10), (18, 26)), ((7, 13), (26, 32)), ((13, 20), (29, 32))
_BAND_MEANS = np.array([[np.eye(TILE)[start:stop].mean(axis=0) for start, stop in pair] for pair in _BANDS])
_ROUNDING_POWER, _LEAST_UPPER, _LEAST_LOWER = 0.06, 0.02, 0.3
_CENTRES = (np.arange(TILE) + 0.5) * np.pi / TILE
# A cosine transform under a Hann window, scaled so that white noise keeps its variance.
_BASIS = (np.cos(np.arange(TILE)[:, None] * _CENTRES) * np.sin(_CENTRES) ** 2 * np.sqrt(16 / 3 / TILE)).astype("f")

_TREND = 17  # pixels, over which the scene's own changes are taken out of a profile
_LEAST_LENGTH = 4 * _TREND
_LOWEST_RATE = 0.06
_JPEG_DISCOUNT = 0.4  # JPEG ripples too, at multiples of 1/8


def softness(luma: np.ndarray) -> tuple[float, tuple[int, int]]:
    """The steepest fall of power towards fine detail, in dB, along the softer axis; and where the sharpest tile is.

    Only the sharpest twentieth of the picture counts, so a blurred background does not.
    """
    rows, columns = (side // TILE for side in luma.shape)
    if not rows * columns:
        return 0.0, (0, 0)
    whole = luma[: rows * TILE, : columns * TILE]
    lines = whole[3::8].astype(np.int16).ravel()
    curvature = np.zeros_like(lines)
    curvature[1:-1] = np.abs(2 * lines[1:-1] - lines[2:] - lines[:-2])
    by_column = curvature.reshape(rows, -1, columns * TILE).sum(axis=1, dtype=np.int16)
    energy = by_column.reshape(-1, TILE).astype(np.float32) @ np.ones(TILE, np.float32)
    count = min(max(round(rows * columns * _SHARPEST_SHARE), _FEWEST_TILES), _MOST_TILES)
    tops, lefts = np.divmod(np.argsort(-energy)[:count], columns)
    tiles = whole.reshape(rows, TILE, columns, TILE)[tops, :, lefts].astype(np.float32)
    tiles -= tiles.mean(axis=(1, 2), keepdims=True)
    power = np.square(_BASIS @ tiles @ _BASIS.T).mean(axis=0)
    spectra = np.stack([power.mean(axis=0), power.mean(axis=1)])
    lower, upper = (_BAND_MEANS @ spectra.T).swapaxes(0, 1)
    falls = (lower + _LEAST_LOWER) / (np.maximum(upper - _ROUNDING_POWER, 0) + _LEAST_UPPER)
    return float(10 * np.log10(falls.max())), (int(tops[0]) * TILE + TILE // 2, int(lefts[0]) * TILE + TILE // 2)


def ripple(down: np.ndarray, across: np.ndarray) -> float:
    """By how many percent the roughness swings at one steady rate along both axes, from the steps along some lines.

    Enlarging leaves that, since new pixels lie now on old ones and now between them. It finds the kernels that keep
    fine detail or invent it, such as nearest, which `softness` cannot.
    """
    if min(down.shape[1], across.shape[1]) < _LEAST_LENGTH:
        return 0.0
    length = 2 ** (max(down.shape[1], across.shape[1]).bit_length() + 1)
    # The two sides' lengths were rounded, so their rates differ a little.
    slack = 1 + length // min(down.shape[1], across.shape[1])
    first, second = (_swings(steps, length) for steps in (down, across))
    nearby = second.copy()
    for offset in range(1, slack + 1):
        np.maximum(nearby[offset:], second[:-offset], out=nearby[offset:])
        np.maximum(nearby[:-offset], second[offset:], out=nearby[:-offset])
    rates = np.arange(len(first)) / length
    weights = np.where(np.abs(8 * rates - np.rint(8 * rates)) < 0.04, _JPEG_DISCOUNT, 1) * (rates > _LOWEST_RATE)
    return float(100 * (np.minimum(first, nearby) * weights).max())


def _swings(steps: np.ndarray, length: int) -> np.ndarray:
    """The amplitude at each rate, in the slope or in the curvature."""
    profiles = []
    for changes in (steps[:, :-1], np.diff(steps)):
        profile = np.sqrt(np.abs(changes), dtype=np.float32).sum(axis=0) + 1  # the root tames the scene's own edges
        trend = np.convolve(profile, np.full(_TREND, 1 / _TREND, np.float32), "valid")
        profiles.append(profile[_TREND // 2 : -(_TREND // 2)] / trend - 1)
    return 2 * np.abs(np.fft.rfft(profiles, length)).max(axis=0) / len(profiles[0])
