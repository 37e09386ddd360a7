"""Changes of tone and colour. Each clips its result, and changes HR too if told `on="both"`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.rng import Rng
from srdata._plan.steps import tone
from srdata._tables.colour import has_colour
from srdata.transforms._base import Targeted
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import Range, draw_number, numbers, optional


@dataclass(frozen=True, repr=False)
class _Toning(Targeted):
    def _add_tone(
        self, draft: Draft, saturation: float = 1, gain: float = 1, offset: float = 0, gamma: float = 1
    ) -> None:
        draft.degrade(tone.Tone(saturation, gain, offset, gamma), self.on)


@dataclass(frozen=True, repr=False)
class Gray(_Toning):
    """Replace each colour channel by the BT.601 luma. The number of channels stays."""

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_tone(draft, saturation=0)


@dataclass(frozen=True, repr=False)
class Saturation(_Toning):
    """Multiply each colour's distance from gray by `gain`, and turn it about gray by `hue` degrees. Luma stays."""

    gain: Annotated[Range, numbers(0, 100)] = (0.7, 1.3)
    _: KW_ONLY
    hue: Annotated[Range | None, optional(numbers(-360, 360))] = None

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_tone(draft, saturation=draw_number(self.gain, rng))
        if self.hue is not None and has_colour(draft.pixels.channels):
            draft.degrade(tone.Hue(draw_number(self.hue, rng)), self.on)


@dataclass(frozen=True, repr=False)
class Brightness(_Toning):
    """Multiply the values by `gain`. Red, green and blue then each get their own draw of `cast`, in 1/255 of white."""

    gain: Annotated[Range, numbers(0, 1e4)] = (0.8, 1.2)
    _: KW_ONLY
    cast: Annotated[Range | None, optional(numbers(-255, 255))] = None

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_tone(draft, gain=draw_number(self.gain, rng))
        if self.cast is not None and has_colour(draft.pixels.channels):
            draft.degrade(tone.Cast(*(draw_number(self.cast, rng) for _ in range(3))), self.on)


@dataclass(frozen=True, repr=False)
class Contrast(_Toning):
    """Multiply the distance from mid-gray by `gain`. The image's own mean would make a patch differ from the whole."""

    gain: Annotated[Range, numbers(0, 1e4)] = (0.8, 1.2)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        gain = draw_number(self.gain, rng)
        self._add_tone(draft, gain=gain, offset=(1 - gain) / 2)


@dataclass(frozen=True, repr=False)
class Gamma(_Toning):
    """Raise the values, as shares of white, to the power `gamma`. Above 1 darkens."""

    gamma: Annotated[Range, numbers(0.01, 100)] = (0.8, 1.25)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_tone(draft, gamma=draw_number(self.gamma, rng))


@dataclass(frozen=True, repr=False)
class Clip(Targeted):
    """Limit the values to the range from black to white, which blurs and resizes can overshoot."""

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(tone.Clip(), self.on)
