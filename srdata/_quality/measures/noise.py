"""What the plainer blocks of a picture say of its noise.

The cosine transform of a block is taken to hold noise, which all blocks share, and texture of an unknown strength,
which falls with frequency. Under JPEG only the multiples of a step are seen, and weak noise shows in how rarely a
coefficient leaves zero. The result is a likelihood and no single figure, since a picture may well leave it open.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from srdata._quality.measures.jpeg import BASIS, JpegTraces, blocks_of, chroma_gains, coefficients_of, planes_of

MIDDLE = 128  # the level at which a sigma is stated
SIGMAS = 0.07 * 1.03 ** np.arange(240)  # levels of 255
GROWTHS = np.linspace(-0.6, 1, 17)  # the share of the variance that follows the brightness
LUMA_SHARE, CHROMA_SHARE = 0.447, 0.41  # of the variance of colour noise, in Y and in each of Cb and Cr

_STRIDE = 5  # only every fifth sigma is computed, and parabolas give the others
_GRAINS = (0, 0.4, 0.47, 0.55, 0.65, 0.8, 1.0, 1.25, 1.6, 2.1, 2.8)
_MOST_BLOCKS, _LEAST_BLOCKS = 300, 10
_PLAIN_SHARE = 0.4
_PLAIN_SPAN = 1.5  # a logarithm of energy: how much busier than the plainest blocks another may be
_MARGIN = 18  # levels from black and white, within which noise may have been clipped before JPEG smoothed that over
_BANDS = 16  # of brightness
_IS_JUDGED = ~np.isin(np.arange(1, 64), (1, 8))  # the two slopes help to choose the blocks, and so cannot judge them
_FREQUENCIES = np.hypot(*np.divmod(np.arange(1, 64), 8))[_IS_JUDGED] / 2
_FALLS = np.array([_FREQUENCIES**-2, _FREQUENCIES**-5, np.exp(-0.3 * _FREQUENCIES**2) / _FREQUENCIES])
_TEXTURES = np.vstack([0 * _FREQUENCIES, *(strength * _FALLS for strength in 0.5 * 5.0 ** np.arange(6))])
_ROUNDS = 3
_STRAY = 12.0  # the most that a block can say against strong noise, since a caption or a highlight has none
_LEAST_STEP = 3  # finer steps drown in the rounding of the decoded pixels
_LOG_VARIANCES = np.linspace(-7, 9, 800)  # in squared steps


class Blocks(NamedTuple):
    """Of luma, or of both planes of chroma, from the plainest on."""

    coefficients: np.ndarray
    levels: np.ndarray
    steps: tuple[int, ...]
    strides: tuple[int, int]
    rounding: float


@dataclass
class PlaneNoise:
    """The noise in luma or in chroma. Likelihoods are logarithms, for each of `SIGMAS`."""

    blocks: Blocks
    _by_grain: dict[float, np.ndarray] = field(default_factory=dict)

    def likelihood(self, grain: float, growth: float = 0.0) -> np.ndarray:
        if grain not in self._by_grain:
            bands = (self.blocks.levels * (_BANDS / 256)).astype(int).clip(0, _BANDS - 1)
            self._by_grain[grain] = np.eye(_BANDS)[bands].T @ _by_block(self.blocks, grain).T
        by_band = self._by_grain[grain]
        levels = (np.arange(_BANDS)[:, None] + 0.5) * 256 / _BANDS
        shifts = np.log(1 + growth * (levels / MIDDLE - 1)) / (2 * math.log(SIGMAS[1] / SIGMAS[0]))
        places = ((np.arange(len(SIGMAS)) + shifts) / _STRIDE).clip(0, by_band.shape[1] - 1)
        nearest = np.rint(places).astype(int).clip(1, by_band.shape[1] - 2)
        before, at, after = (np.take_along_axis(by_band, nearest + step, axis=1) for step in (-1, 0, 1))
        off = places - nearest
        return (at + off * (after - before) / 2 + off**2 * (after + before - 2 * at) / 2).sum(axis=0)

    def sigma(self, grain: float, growth: float = 0.0) -> float:
        """The likeliest, or the least of those that are as likely."""
        likelihood = self.likelihood(grain, growth)
        return float(SIGMAS[np.argmax(likelihood > likelihood.max() - 0.3)])

    def most_sigma(self, grain: float) -> float:
        """The largest that the blocks allow. Under JPEG it may lie far above the likeliest."""
        likelihood = self.likelihood(grain)
        return float(SIGMAS[likelihood > likelihood.max() - 2][-1])

    @functools.cached_property
    def grain(self) -> float:
        """The finest that explains the blocks about as well as any. Texture makes it seem coarser, and never finer."""
        scores = [self.likelihood(0).max()]
        for grain in _GRAINS[1:]:
            scores.append(self.likelihood(grain).max())
            if scores[-1] < max(scores) - 2:
                break
        return _GRAINS[int(np.argmax(np.array(scores) > max(scores) - 4))]

    def texture(self, grain: float, sigma: float) -> float:
        """How many times the energy of such noise even the plainest blocks have, at low frequencies."""
        is_low = _FREQUENCIES <= 1.5
        plainest = self.blocks.coefficients[: max(len(self.blocks.levels) // 3, _LEAST_BLOCKS), is_low]
        expected = sigma**2 * _spectrum(grain, self.blocks.strides)[is_low].mean()
        return float(np.median(np.square(plainest).mean(axis=1)) / (expected + 0.3))


class Noise(NamedTuple):
    luma: PlaneNoise
    chroma: PlaneNoise | None


def measure_noise(
    image: np.ndarray, jpeg: JpegTraces | None, rounding: float, clean: np.ndarray | None = None
) -> Noise | None:
    """Of (H, W, C) floats with white at 255. None if it is too small, or clipped all over.

    `rounding` is the variance that its whole numbers add. `clean` is the image without noise, where that is known.
    """
    top, left = jpeg.corner if jpeg else (0, 0)
    image = image[top:, left:, :3]
    if min(image.shape[:2]) < 32:
        return None
    is_clipped = ((image < 0.5) | (image > 254.5)) @ np.full(image.shape[2], 1 / image.shape[2], np.float32)
    planes = planes_of(image)
    seen = planes if clean is None or jpeg else planes_of(image - clean[top:, left:, :3])
    has_colour = len(planes) > 1 and np.abs(planes[1:, ::4, ::4]).max() > 0.01
    steps = (jpeg.steps if jpeg else np.ones((2, 63), int))[:, _IS_JUDGED].tolist()

    def plane_noise(part: slice, strides: tuple[int, int], share: float) -> PlaneNoise | None:
        found = _plain_blocks(seen[part], planes[0], is_clipped, strides)
        return found and PlaneNoise(Blocks(*found, tuple(steps[part.start]), strides, rounding * share))

    luma = plane_noise(slice(0, 1), (1, 1), LUMA_SHARE if has_colour else 1)
    chroma = plane_noise(slice(1, 3), jpeg.strides if jpeg else (1, 1), CHROMA_SHARE) if has_colour else None
    return Noise(luma, chroma) if luma else None


def _plain_blocks(
    planes: np.ndarray, luma: np.ndarray, is_clipped: np.ndarray, strides: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Their coefficients and levels. A block is chosen by its neighbours, or the choice would favour low noise."""
    size = 8 * strides[0], 8 * strides[1]
    levels, clipped = (_block_means(plane, size) for plane in (luma, is_clipped))
    clipped = np.maximum(clipped, 0.1 * (np.abs(levels - 127.5) > 127.5 - _MARGIN))
    coefficients = np.stack([coefficients_of(blocks_of(plane, size)) for plane in planes], 1) / chroma_gains(strides)
    energies = np.square(coefficients).sum(axis=1).reshape(*levels.shape, 63)
    around = np.where(clipped < 0.4, np.log(energies.mean(axis=2) + 0.1), np.inf)
    around = np.pad(around, 1, constant_values=np.inf)
    neighbours = np.sort([around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]], axis=0)
    slopes = np.log(0.1 * energies[..., ~_IS_JUDGED].mean(axis=2) + np.exp(neighbours[0]))
    busyness = ((neighbours[0] + neighbours[1] + slopes) / 3).ravel()
    allowed = min(max(0.01, np.quantile(clipped, 0.25)), 0.4)
    usable = np.flatnonzero((clipped.ravel() <= allowed) & np.isfinite(busyness))
    if len(usable) < _LEAST_BLOCKS:
        return None
    usable = usable[np.argsort(busyness[usable])]
    count = np.sum(busyness[usable] < busyness[usable[_LEAST_BLOCKS - 1]] + _PLAIN_SPAN)
    usable = usable[: max(min(count, round(_PLAIN_SHARE * len(usable))), _LEAST_BLOCKS)]
    # A sample of them all, since noise that grows would leave only shadows among the very plainest.
    chosen = usable[np.linspace(0, len(usable) - 1, min(len(usable), _MOST_BLOCKS // len(planes))).astype(int)]
    return coefficients[chosen].reshape(-1, 63)[:, _IS_JUDGED], np.repeat(levels.ravel()[chosen], len(planes))


def _block_means(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return blocks_of(plane, size).sum(axis=2).sum(axis=2) / math.prod(size)


def _by_block(blocks: Blocks, grain: float) -> np.ndarray:
    """By sigma and block, with the textures in the shares that explain the blocks best."""
    steps = np.array(blocks.steps, np.float32)
    values = np.abs(blocks.coefficients)
    multiples = np.where(steps >= _LEAST_STEP, np.rint(values / steps), np.inf)
    is_large = multiples > 1
    features = [is_large * values**2, np.ones((len(values), 1))]
    if steps.max() >= _LEAST_STEP:
        features += [multiples == 0, multiples == 1]
    table = _table(grain, blocks.strides, blocks.steps, blocks.rounding)
    logs = (table @ np.hstack(features, dtype=np.float32).T).reshape(-1, len(_TEXTURES), len(values))
    peaks = logs.max(axis=1)
    logs -= peaks[:, None]
    odds = np.exp(np.maximum(logs, -30, out=logs), out=logs)
    shares = np.full((len(odds), 1, len(_TEXTURES)), 1 / len(_TEXTURES), np.float32)
    for _ in range(_ROUNDS):
        shares = shares * ((1 / (shares @ odds)) @ odds.swapaxes(1, 2)) / len(values) + np.float32(1e-4)
    by_sigma = peaks + np.log(shares @ odds)[:, 0]
    return np.maximum(by_sigma, np.maximum.accumulate(by_sigma) - _STRAY)


@functools.lru_cache(maxsize=32)
def _table(grain: float, strides: tuple[int, int], steps: tuple[int, ...], rounding: float) -> np.ndarray:
    """What each feature of a block adds to its log-likelihood, with a row for each sigma and texture."""
    variances = SIGMAS[::_STRIDE, None, None] ** 2 * _spectrum(grain, strides) + _TEXTURES + rounding + 1e-3
    variances = variances.reshape(-1, len(steps)).astype(np.float32)
    squares = np.square(steps, dtype=np.float32)
    widened = variances + (squares > 1) * squares / 12
    large = -np.log(2 * np.pi * widened / squares) / 2
    columns = [-0.5 / widened, large.sum(axis=1, keepdims=True)]
    if max(steps) >= _LEAST_STEP:
        places = (np.log(variances / squares) - _LOG_VARIANCES[0]) / (_LOG_VARIANCES[1] - _LOG_VARIANCES[0])
        places = np.rint(places).astype(int).clip(0, len(_LOG_VARIANCES) - 1)
        columns += [chances[places] - large for chances in _log_chances()]
    return np.hstack(columns, dtype=np.float32)


@functools.cache
def _log_chances() -> np.ndarray:
    """That a normal value of each variance is rounded to 0, and to 1."""
    beyond = np.vectorize(math.erfc)(np.array([[0.5], [1.5]]) / np.sqrt(2 * np.exp(_LOG_VARIANCES)))
    return np.log(np.array([1 - beyond[0], (beyond[0] - beyond[1]) / 2]) + 1e-6).astype(np.float32)


@functools.lru_cache(maxsize=64)
def _spectrum(grain: float, strides: tuple[int, int]) -> np.ndarray:
    """The variance of each coefficient, for noise of variance 1 that is averaged over `strides` pixels."""
    line = np.exp(-((np.arange(-16, 17) / max(grain, 1e-3)) ** 2) / 2)
    likeness = np.correlate(line, line, "full")[32:] / (line @ line)
    axes = []
    for stride in strides:
        places = np.arange(8 * stride)
        basis = np.repeat(BASIS, stride, axis=1) / stride
        axes.append(np.einsum("ki,ij,kj->k", basis, likeness[np.abs(places[:, None] - places)], basis))
    return np.outer(*axes).ravel()[1:][_IS_JUDGED]
