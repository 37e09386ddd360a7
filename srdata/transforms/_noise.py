"""Noise. `gray` is the probability that all channels get the same noise.

With `clip=False` the noise may leave the range from black to white; an integer image is still clipped when it is
rounded at the end. `grain` is the sigma, in pixels, of a Gaussian that blurs the noise and not the image. The noise
keeps its deviation, and becomes as coarse as demosaicing, denoising or enlarging leaves it.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._jit.linking import linked
from srdata._plan.step import Step
from srdata._plan.steps import noise
from srdata._tables.matrices import Rows, eigen, weighted_gram
from srdata.transforms._channels import ChannelDraws, Channelwise
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import ChannelRange, Range, numbers, per_channel, probability


@dataclass(frozen=True, repr=False)
class _Normal(Channelwise):
    sigma: Annotated[ChannelRange, per_channel(numbers(0, 1e4))] = (1, 25)
    _: KW_ONLY
    gray: Annotated[float, probability] = 0.0
    correlated: Annotated[float, probability] = 0.0
    grain: Annotated[Range, numbers(0, noise.MAX_GRAIN)] = 0
    clip: Annotated[bool, checks.flag] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gray + self.correlated > 1 + 1e-9:
            raise ValueError(
                f"{type(self).__name__}: gray is {self.gray} and correlated is {self.correlated}. "
                "They are shares of the same draws, so keep their sum within 1."
            )

    def _draw_normal(self, draft: Draft, draws: ChannelDraws, speckle: bool) -> Step:
        rng = draws.shared
        key = draft.noise_key(rng)
        sigma = draws.number(self.sigma)
        kind = rng.uniform()
        correlated = self.gray <= kind < self.gray + self.correlated and draft.pixels.channels >= 3
        mix = _random_mix(rng) if correlated else None
        grain = draws.number(self.grain)
        return noise.GaussianNoise(key, kind < self.gray, self.clip, sigma, speckle, mix, grain=grain)


@linked()
def _random_mix(rng: Rng) -> Rows:
    """The symmetric square root of a random covariance of three channels, distributed as BSRGAN's, to five places."""
    drawn = tuple(tuple(rng.uniform() for _ in range(3)) for _ in range(3))
    _, basis = eigen(weighted_gram(drawn, (1, 1, 1)))  # the left singular vectors
    turned = tuple(tuple(row[x] for row in basis) for x in range(3))
    covariance = weighted_gram(turned, tuple(rng.uniform() for _ in range(3)))
    variances, axes = eigen(tuple(tuple(abs(value) for value in row) for row in covariance))
    root = weighted_gram(axes, tuple(math.sqrt(abs(variance)) for variance in variances))
    return tuple(tuple(round(value * 1e5) / 1e5 for value in row) for row in root)


@dataclass(frozen=True, repr=False)
class GaussianNoise(_Normal):
    """Add normal noise of deviation `sigma`, in 1/255 of white.

    With probability `correlated`, the first three channels get a random covariance whose variances are below σ².
    """

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return self._draw_normal(draft, draws, speckle=False)


@dataclass(frozen=True, repr=False)
class SpeckleNoise(_Normal):
    """Add noise as GaussianNoise does, but in proportion to each value: `sigma` is the deviation at white."""

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return self._draw_normal(draft, draws, speckle=True)


@dataclass(frozen=True, repr=False)
class RicianNoise(Channelwise):
    """Add the noise of a magnitude image in MRI, which lifts the dark background by 1.25 `sigma`.

    Each value is the real part of a signal that is zero at black. Both parts get normal noise of deviation `sigma`, in
    1/255 of white, and the magnitude is kept.
    """

    sigma: Annotated[ChannelRange, per_channel(numbers(0, 1e4))] = (1, 25)
    _: KW_ONLY
    gray: Annotated[float, probability] = 0.0
    clip: Annotated[bool, checks.flag] = True

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        key = draft.noise_key(draws.shared)
        sigma = draws.number(self.sigma)
        return noise.RicianNoise(key, draws.shared.chance(self.gray), self.clip, sigma)


@dataclass(frozen=True, repr=False)
class PoissonNoise(Channelwise):
    """Add the shot noise of a sensor that counts `peak` photons at white, multiplied by `gain`.

    Gray noise is drawn from the luma.
    """

    gain: Annotated[ChannelRange, per_channel(numbers(0, 1e4))] = 1.0
    _: KW_ONLY
    peak: Annotated[ChannelRange, per_channel(numbers(1e-3, noise.MAX_PEAK))] = 256
    gray: Annotated[float, probability] = 0.0
    grain: Annotated[Range, numbers(0, noise.MAX_GRAIN)] = 0
    clip: Annotated[bool, checks.flag] = True

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        key = draft.noise_key(draws.shared)
        gain = draws.number(self.gain)
        peak = draws.number(self.peak)
        gray = draws.shared.chance(self.gray)
        grain = draws.number(self.grain)
        return noise.PoissonNoise(key, gray, self.clip, gain, peak, grain=grain)


@dataclass(frozen=True, repr=False)
class SaltAndPepper(Channelwise):
    """Turn a share `amount` of the pixels black or, with probability `salt`, white.

    With `gray=0`, each channel of a pixel is drawn by itself.
    """

    amount: Annotated[ChannelRange, per_channel(numbers(0, 1))] = (0.001, 0.02)
    _: KW_ONLY
    salt: Annotated[ChannelRange, per_channel(numbers(0, 1))] = 0.5
    gray: Annotated[float, probability] = 1.0

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        key = draft.noise_key(draws.shared)
        amount = draws.number(self.amount)
        salt = draws.number(self.salt)
        return noise.ImpulseNoise(key, draws.shared.chance(self.gray), False, amount, salt)
