"""Changes of tone and colour. Each clips its result, and changes HR too if told `on="both"`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.rng import Rng
from srdata._plan.step import Step
from srdata._plan.steps import tone
from srdata._tables.colour import has_colour
from srdata.transforms._base import Targeted
from srdata.transforms._channels import ChannelDraws, Channelwise
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import ChannelRange, Range, draw_number, numbers, optional, per_channel


@dataclass(frozen=True, repr=False)
class _Toning(Targeted, Channelwise):
    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_step(draft, rng, self.on)


def _tone(saturation: float = 1, gain: float = 1, offset: float = 0, gamma: float = 1) -> Step:
    return tone.Tone(saturation, gain, offset, gamma)


@dataclass(frozen=True, repr=False)
class Gray(_Toning):
    """Replace each colour channel by the BT.601 luma. The number of channels stays."""

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return _tone(saturation=0)


@dataclass(frozen=True, repr=False)
class Saturation(_Toning):
    """Multiply each colour's distance from gray by `gain`, and turn it about gray by `hue` degrees. Luma stays."""

    gain: Annotated[Range, numbers(0, 100)] = (0.7, 1.3)
    _: KW_ONLY
    hue: Annotated[Range | None, optional(numbers(-360, 360))] = None

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return _tone(saturation=draws.number(self.gain))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        super()._add_to(draft, rng)
        if self.hue is not None and has_colour(draft.pixels.channels):
            draft.degrade(tone.Hue(draw_number(self.hue, rng)), self.on)


@dataclass(frozen=True, repr=False)
class Brightness(_Toning):
    """Multiply the values by `gain`. Red, green and blue then each get their own draw of `cast`, in 1/255 of white."""

    gain: Annotated[ChannelRange, per_channel(numbers(0, 1e4))] = (0.8, 1.2)
    _: KW_ONLY
    cast: Annotated[Range | None, optional(numbers(-255, 255))] = None

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return _tone(gain=draws.number(self.gain))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        super()._add_to(draft, rng)
        if self.cast is not None and has_colour(draft.pixels.channels):
            draft.degrade(tone.Cast(*(draw_number(self.cast, rng) for _ in range(3))), self.on)


@dataclass(frozen=True, repr=False)
class Contrast(_Toning):
    """Multiply the distance from mid-gray by `gain`. The image's own mean would make a patch differ from the whole."""

    gain: Annotated[ChannelRange, per_channel(numbers(0, 1e4))] = (0.8, 1.2)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        gain = draws.number(self.gain)
        return _tone(gain=gain, offset=(1 - gain) / 2)


@dataclass(frozen=True, repr=False)
class Gamma(_Toning):
    """Raise the values, as shares of white, to the power `gamma`. Above 1 darkens."""

    gamma: Annotated[ChannelRange, per_channel(numbers(0.01, 100))] = (0.8, 1.25)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return _tone(gamma=draws.number(self.gamma))


@dataclass(frozen=True, repr=False)
class Clip(Targeted):
    """Limit the values to the range from black to white, which blurs and resizes can overshoot."""

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(tone.Clip(), self.on)
