"""The noise of sensors. Like all noise here, it keeps the mean except where it is clipped at black or white."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.rng import Rng
from srdata._plan.step import Step
from srdata._plan.steps import camera as steps
from srdata._plan.steps.noise import MAX_PEAK
from srdata._tables import camera
from srdata.transforms._base import Builtin
from srdata.transforms._channels import ChannelDraws, Channelwise
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    ChannelRange,
    Choice,
    LogUniform,
    Range,
    draw_name,
    draw_number,
    names,
    numbers,
    optional,
    per_channel,
)

PEAKS = LogUniform(83, 10_000)
_ANY_PATTERN = Choice(camera.PATTERNS)


def draw_normal(rng: Rng) -> float:
    """By bisection, in the nearer tail, where erfc keeps its digits."""
    share = rng.uniform(1e-9, 1 - 1e-9)
    tail = min(share, 1 - share)
    low = 0.0
    high = 8.0
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if math.erfc(middle / math.sqrt(2)) / 2 > tail else (low, middle)
    return low if share > 0.5 else -low


def draw_colours(rng: Rng) -> tuple[tuple[float, ...], ...]:
    return camera.to_camera(tuple(rng.uniform(1e-6, 1) for _ in range(4)))


def draw_read_noise(given: Range | None, peak: float, rng: Rng) -> float:
    """By default from the paper's line for the logarithm of the variance."""
    if given is not None:
        return draw_number(given, rng)
    level = 1.2 - 2.18 * math.log(peak) + 0.26 * draw_normal(rng)
    return round(255 * math.exp(level / 2) * 1e6) / 1e6


@dataclass(frozen=True, repr=False)
class CameraNoise(Builtin):
    """Take LR back to raw, add a sensor's noise to its Bayer mosaic, and develop it again (Brooks et al., 2019).

    The sensor counts `peak` photons at full scale. `read_noise` is a deviation in 1/255 of that scale; by default it
    follows `peak` as in real cameras. Each row gets an offset whose deviation is `row_share` of it. The gains are the
    white balance, and `demosaic` is "malvar" or "bilinear". An image without colour gets no mosaic.
    """

    peak: Annotated[Range, numbers(1, MAX_PEAK)] = PEAKS
    _: KW_ONLY
    read_noise: Annotated[Range | None, optional(numbers(0, 1e4))] = None
    row_share: Annotated[Range, numbers(0, 10)] = (0.1, 0.3)
    red_gain: Annotated[Range, numbers(0.1, 10)] = (1.9, 2.4)
    blue_gain: Annotated[Range, numbers(0.1, 10)] = (1.5, 1.9)
    pattern: Annotated[str | Choice, names(camera.PATTERNS)] = _ANY_PATTERN
    demosaic: Annotated[str | Choice, names(camera.DEMOSAICS)] = "malvar"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        key = draft.noise_key(rng)
        colours = draw_colours(rng)
        peak, share, red, blue = (
            draw_number(each, rng) for each in (self.peak, self.row_share, self.red_gain, self.blue_gain)
        )
        layout = draw_name(self.pattern, rng), draw_name(self.demosaic, rng)
        read = draw_read_noise(self.read_noise, peak, rng)
        draft.degrade(steps.CameraNoise(key, peak, read, share * read, red, blue, *layout, colours))


@dataclass(frozen=True, repr=False)
class SensorNoise(Channelwise):
    """Add shot and read noise in a sensor's counts, of variance `gain` · (count − `offset`) + `read_noise`².

    `gain` is in counts an electron. `offset` is the count of darkness, which the image already holds: by default its
    black level. Counts are the image's own values, but floats whose white is at most 1 span 65,535 from black.
    """

    gain: Annotated[ChannelRange, per_channel(numbers(0.01, 1e6))] = 1.0
    _: KW_ONLY
    read_noise: Annotated[ChannelRange, per_channel(numbers(0, 1e6))] = 2.0
    offset: Annotated[ChannelRange | None, optional(per_channel(numbers(-1e6, 1e6)))] = None

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        if draft.counts_lost_by is not None:
            raise ValueError(
                f"{self} works in a sensor's counts, which {draft.counts_lost_by} has turned into 0..1. Put it before."
            )
        key = draft.noise_key(draws.shared)
        gain = draws.number(self.gain)
        read = draws.number(self.read_noise)
        black, white = draft.pixels.levels
        black, unit = (black, 1.0) if draft.is_integer or white > 1 else (0, min(1, (white - black) / 65535))
        offset = 0 if self.offset is None else draws.number(self.offset) - black
        return steps.SensorNoise(key, gain, read, offset, unit)


@dataclass(frozen=True, repr=False)
class RawNoise(Builtin):
    """Add shot and read noise to linear values, as from Unprocess and Mosaic. The options are CameraNoise's."""

    peak: Annotated[Range, numbers(1, MAX_PEAK)] = PEAKS
    _: KW_ONLY
    read_noise: Annotated[Range | None, optional(numbers(0, 1e4))] = None

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        key = draft.noise_key(rng)
        peak = draw_number(self.peak, rng)
        draft.degrade(steps.RawNoise(key, peak, draw_read_noise(self.read_noise, peak, rng)))
