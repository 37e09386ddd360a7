"""Steps that change each pixel's value by itself."""

from dataclasses import dataclass
from typing import Any

from srdata._base import checks
from srdata._plan.geometry import Frame
from srdata._plan.graph import Op, Pixels
from srdata._plan.step import ColourStep, matrix, stored

MAX_PEAK = 1e6  # counts stay exact in float32


@dataclass(frozen=True)
class Noise(ColourStep, Op):
    """Random values that depend only on `key` and the pixel's position. `gray` noise is the same in all channels."""

    key: int = stored(checks.integer, 0, 2**64 - 1)
    gray: bool = stored(checks.flag)
    clip: bool = stored(checks.flag)
    unprinted = ("key",)

    @property
    def clips(self) -> bool:
        return self.clip

    def constants(self, white: float) -> tuple[float, ...]:
        """The numbers that a kernel needs, in the image's units."""
        raise NotImplementedError


def _mixing(name: str, value: Any) -> tuple[tuple[float, ...], ...] | None:
    if value is None:
        return None
    rows = matrix(name, value, 3)
    if len(rows) != 3 or len(rows[0]) != 3 or max(abs(entry) for row in rows for entry in row) > 100:
        raise ValueError(f"{name} is {checks.shown(value)}. Give three rows of three numbers within ±100, or null.")
    return rows


@dataclass(frozen=True)
class Normal(Noise, kind="gaussian_noise"):
    """`sigma` is in 1/255 of white, or of the pixel's own value for `speckle`. `mix` correlates three channels."""

    sigma: float = stored(checks.number, 0, 1e4)
    speckle: bool = stored(checks.flag)
    mix: tuple[tuple[float, ...], ...] | None = stored(_mixing)

    def constants(self, white: float) -> tuple[float, ...]:
        return (self.sigma / 255 * (1 if self.speckle else white),)

    def check(self, frame: Frame, whole: bool, pixels: Pixels) -> None:
        if self.mix and (self.gray or pixels.channels < 3):
            raise ValueError("it mixes three channels of noise, which it does not have. Set mix to null.")


@dataclass(frozen=True)
class Poisson(Noise, kind="poisson_noise"):
    """Shot noise of a sensor that counts `peak` photons at white, multiplied by `gain`."""

    gain: float = stored(checks.number, 0, 1e4)
    peak: float = stored(checks.number, 1e-3, MAX_PEAK)

    def constants(self, white: float) -> tuple[float, ...]:
        return self.peak / white, self.gain * white / self.peak, self.peak


@dataclass(frozen=True)
class Impulse(Noise, kind="salt_and_pepper"):
    """Set a share `amount` of the values to black or, with probability `salt`, to white."""

    amount: float = stored(checks.number, 0, 1)
    salt: float = stored(checks.number, 0, 1)

    def constants(self, white: float) -> tuple[float, ...]:
        return self.amount, self.amount * self.salt


@dataclass(frozen=True)
class Tone(ColourStep, Op, kind="tone"):
    """Scale the distance from luma, apply gain and offset (a share of white), clip, and raise to `gamma`."""

    saturation: float = stored(checks.number, 0, 100)
    gain: float = stored(checks.number, 0, 1e4)
    offset: float = stored(checks.number, -1e4, 1e4)
    gamma: float = stored(checks.number, 0.01, 100)


@dataclass(frozen=True)
class Clip(ColourStep, Op, kind="clip"):
    """Limit to the range from black to white."""

    def leaves_whole(self, whole: bool, pixels: Pixels) -> bool:
        return whole

    def spares_alpha(self, pixels: Pixels) -> bool:
        return False


@dataclass(frozen=True)
class Quantize(ColourStep, Op, kind="quantize"):
    """Clip, and round half up to `levels` equal steps from black to white. An integer image ends whole."""

    levels: int = stored(checks.integer, 1, 65535)

    def leaves_whole(self, whole: bool, pixels: Pixels) -> bool:
        return True

    def spares_alpha(self, pixels: Pixels) -> bool:
        return not (pixels.is_integer and self.levels == pixels.white)  # plain rounding is for every channel
