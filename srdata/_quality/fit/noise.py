"""The model of noise that both fits share: its strength, its colour, its grain and its growth with brightness."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._plan.steps.noise import MAX_PEAK
from srdata._quality.fit.ranges import FittedRange, fit_span, typical
from srdata._quality.measures.noise import CHROMA_SHARE, GROWTHS, LUMA_SHARE, MIDDLE, SIGMAS, Noise, PlaneNoise

_LEAST_SIGMA = 0.15  # levels of 255
_FINEST_GRAIN = 0.45  # pixels. Anything finer is hardly to be told from white noise
_LEAST_GROWTH = 0.25
_DECISIVE = 5.0  # a logarithm of odds
_ERROR = 0.05  # of one picture's sigma, as a share
# What may pass for noise in a scene: so many levels of 255, and this share of the energy of its broader texture.
_FINEST_TEXTURE, _FINE_SHARE = 2.0, 0.05
_TELLING_SHARE = 0.15  # of the pictures
_ROUNDS = 2
_CLOSE = 0.15  # a share of the variance. So small a correction needs no second round
_IN_LUMA, _IN_CHROMA = math.sqrt(LUMA_SHARE), math.sqrt(CHROMA_SHARE)


class NoiseModel(NamedTuple):
    sigma: FittedRange  # at middle gray
    gray: float = 0.0  # the share of the pictures whose channels all get the same noise
    grain: float = 0.0
    growth: float = 0.0  # the share of the variance that is in proportion to the brightness
    colour: float = 0.0  # the sigma of colour noise that lies beside gray noise, as in most cameras
    colour_grain: float = 0.0

    def transforms(self) -> list[T.Transform]:
        """Noise that falls with brightness has no transform, and is made even."""
        growth = max(self.growth, 0)
        made: list[T.Transform] = []
        parts = (self.sigma, self.gray, self.grain), (FittedRange(self.colour, self.colour), 0.0, self.colour_grain)
        for sigma, gray, grain in parts:
            if sigma.high < _LEAST_SIGMA:
                continue
            if growth > 0:
                peak = float(f"{min(255 * MIDDLE / (growth * sigma.middle**2), MAX_PEAK):.3g}")
                gain = sigma.times(math.sqrt(growth * peak / (255 * MIDDLE)))
                made.append(T.PoissonNoise(gain.argument(), peak=peak, gray=gray, grain=grain))
            if growth < 1:
                made.append(T.GaussianNoise(sigma.times(math.sqrt(1 - growth)).argument(), gray=gray, grain=grain))
        return made


def read_noise(noises: Sequence[Noise]) -> NoiseModel:
    """As the pictures show it, and so with whatever noise their scenes had before."""
    if not noises:
        return NoiseModel(FittedRange(0, 0))
    lumas = [noise.luma for noise in noises]
    grain = shared_grain(lumas)
    growth = _shared_growth(lumas, grain)
    sigmas = np.array([luma.sigma(grain, growth) for luma in lumas])
    coloured = [(noise.chroma, sigma) for noise, sigma in zip(noises, sigmas, strict=True) if noise.chroma]
    colour_grain = shared_grain([chroma for chroma, _ in coloured]) if coloured else 0.0
    if colour := _colour_beside_gray(coloured, grain, colour_grain, growth):
        span = _less(_span(lumas, grain, growth), LUMA_SHARE * colour**2)
        return NoiseModel(span, 1.0, grain, growth, colour, colour_grain)
    odds = np.array([_odds_of_colour(chroma, sigma, grain, growth) for chroma, sigma in coloured])
    gray = _gray_share(odds)
    if 0 < gray < 1:
        verdicts = iter(odds)
        gains = [_IN_LUMA if noise.chroma and next(verdicts) > 0 else 1.0 for noise in noises]
    else:
        gains = [1.0 if gray else _IN_LUMA] * len(noises)
    return NoiseModel(_span(lumas, grain, growth, gains), gray, grain, growth)


def match_noise(model: NoiseModel, simulate: Callable[[NoiseModel], Sequence[Noise]]) -> NoiseModel:
    """Correct a model until the noise that is read in made pictures is that which was read in the real ones.

    That takes out the clean pictures' own noise, and the errors that JPEG, clipping and texture cause in the reading.
    """
    gray = float(model.gray > 0.5)
    gain = 1.0 if gray else _IN_LUMA

    def matched(wanted: float) -> float:
        sigma = wanted
        for _ in range(_ROUNDS):
            made = simulate(model._replace(sigma=FittedRange(sigma, sigma), gray=gray))
            if not made:
                break
            found = _span([noise.luma for noise in made], model.grain, max(model.growth, 0)).middle
            excess = (found**2 - LUMA_SHARE * model.colour**2) / gain**2 - wanted**2
            sigma = math.sqrt(max(sigma**2 - max(excess, -(wanted**2)), 0))
            if abs(excess) < _CLOSE * wanted**2:
                break
        return sigma

    ends = sorted(map(matched, set(model.sigma)))
    return model._replace(sigma=FittedRange(ends[0], ends[-1]))


def shared_grain(planes: Sequence[PlaneNoise]) -> float:
    """Texture makes grain seem coarser, so the pictures with the finer grain are believed."""
    grain = float(np.quantile([plane.grain for plane in planes], 0.35))
    if grain < _FINEST_GRAIN:
        return 0.0
    # Busy scenes pass for coarse noise all over. That is shown by the plainer ones among them, which have none.
    grain = round(grain, 2)
    sigmas = np.array([plane.most_sigma(grain) for plane in planes])
    return 0.0 if np.mean(sigmas < np.median(sigmas) / 10) >= _TELLING_SHARE else grain


def _shared_growth(planes: Sequence[PlaneNoise], grain: float) -> float:
    scores = np.array([[plane.likelihood(grain, growth).max() for growth in GROWTHS] for plane in planes])
    losses = scores.max(axis=1, keepdims=True) - scores
    # Texture may go with brightness in one picture, so none may decide alone.
    total = np.sum(_DECISIVE * np.log1p(losses / _DECISIVE), axis=0)
    growth = round(float(GROWTHS[total.argmin()]), 1)
    gain = total[np.abs(GROWTHS).argmin()] - total.min()
    return growth if abs(growth) >= _LEAST_GROWTH and gain > _DECISIVE + 0.7 * len(planes) else 0.0


def _span(
    planes: Sequence[PlaneNoise], grain: float, growth: float, gains: Sequence[float] | None = None
) -> FittedRange:
    """Of the sigma that, times each picture's gain, gives the noise in its plane."""
    logs = np.log(SIGMAS)
    distances = (logs[:, None] - logs) / _ERROR
    spread = (1 + distances**2 / 4) ** -2.5
    excess = SIGMAS**2 - SIGMAS[:, None] ** 2  # the variance that texture would have added, by true sigma and reading
    rows = []
    for plane, gain in zip(planes, gains or [1.0] * len(planes), strict=True):
        likelihood = plane.likelihood(grain, growth)
        row = (spread * np.exp((likelihood - likelihood.max()) / 2)).max(axis=1)
        # Where even the plainest blocks hold texture, part of the reading may be that, but only as much as it has.
        sigma = plane.sigma(grain, growth)
        texture = plane.texture(grain, sigma)
        doubt = float(np.clip(0.2 * math.log(texture + 1e-9), 0.004, 0.6))
        usual = _FINEST_TEXTURE**2 + _FINE_SHARE * texture * (sigma**2 + 0.3)
        with_texture = (excess >= 0) / (1 + np.abs(excess) / usual) ** 2
        row = (1 - doubt) * row + doubt * (with_texture * row).max(axis=1) + 0.002
        rows.append(np.interp(SIGMAS * gain, SIGMAS, row))
    return fit_span(SIGMAS, np.array(rows))


def _less(span: FittedRange, variance: float) -> FittedRange:
    return FittedRange(*(math.sqrt(max(end**2 - variance, 0)) for end in span))


def _odds_of_colour(chroma: PlaneNoise, luma_sigma: float, grain: float, growth: float) -> float:
    """How much better colour noise explains a picture's chroma than gray noise does, as a logarithm."""
    likelihood = chroma.likelihood(grain, growth)
    shares = SIGMAS / (luma_sigma * _IN_CHROMA / _IN_LUMA)
    return float(likelihood[shares > min(0.8, shares[-2])].max() - likelihood[shares < max(0.4, shares[1])].max())


def _gray_share(odds: np.ndarray) -> float:
    """Where JPEG has left too little chroma to tell, both kinds look alike, and colour noise is the commoner."""
    if not len(odds):
        return 1.0
    gray = np.sum(odds < -_DECISIVE)
    colour = np.sum(odds > _DECISIVE)
    if gray + colour <= 0.25 * len(odds):
        return float(np.median(odds) < -2)
    share = gray / (gray + colour)
    return 0.0 if share < 0.22 else 1.0 if share > 0.78 else round(float(share), 2)


def _colour_beside_gray(
    coloured: Sequence[tuple[PlaneNoise, float]], grain: float, colour_grain: float, growth: float
) -> float:
    """The sigma of colour noise that is clearly there, but too weak or too coarse to be all the noise in luma."""
    if not coloured:
        return 0.0
    sigmas = np.array([chroma.sigma(colour_grain, growth) / _IN_CHROMA for chroma, _ in coloured])
    low, middle, high = np.quantile(sigmas * _IN_LUMA / [sigma for _, sigma in coloured], (0.25, 0.5, 0.75))
    is_steady = low > 0.2 and high < 2 * low
    is_apart = high < 0.8 or (colour_grain > 1.5 * max(grain, _FINEST_GRAIN) and middle < 2)
    return typical(sigmas) if is_steady and is_apart and typical(sigmas) > 3 * _LEAST_SIGMA else 0.0
