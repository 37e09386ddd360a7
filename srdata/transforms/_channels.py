"""Drawing a transform's step once for each channel, where some parameter is a PerChannel."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

from srdata._base.errors import ImageError
from srdata._base.limits import STAND_IN_SIDE
from srdata._base.rng import Rng, derive
from srdata._jit.linking import linked
from srdata._plan.pixels import PixelFormat
from srdata._plan.script import LR
from srdata._plan.step import Step
from srdata._plan.steps import channels
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import PerChannel, draw_integer, draw_number, leaves, pick


class ChannelDraws(NamedTuple):
    """The parameters of one channel. Those that are no PerChannel come from a stream that each channel repeats."""

    shared: Rng
    own: Rng
    channel: int

    def number(self, value: Any) -> float:
        return draw_number(*self._entry(value))

    def integer(self, value: Any, step: int = 1) -> int:
        return draw_integer(*self._entry(value), step)

    def pick(self, value: Any) -> Any:
        return pick(*self._entry(value))

    def _entry(self, value: Any) -> tuple[Any, Rng]:
        picked = pick(value, self.shared)
        if isinstance(picked, PerChannel):
            return picked.values[self.channel], self.own
        return picked, self.shared


class Channelwise(Builtin):
    """A transform that draws one step, whose parameters may be a PerChannel."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(counts := self._counts()) > 1:
            raise ValueError(
                f"{type(self).__name__} has a PerChannel of {counts[0]} channels and one of {counts[1]}. "
                "Give each one value for every channel of the image."
            )

    def _counts(self) -> list[int]:
        values = [leaf for field in dataclasses.fields(self) for leaf in leaves(getattr(self, field.name))]
        return sorted({len(value.values) for value in values if isinstance(value, PerChannel)})

    @cached_property
    def _channel_count(self) -> int:
        """How many values each PerChannel has, or 0 if there is none."""
        return max(self._counts(), default=0)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        raise NotImplementedError

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_step(draft, rng, LR)

    def _add_step(self, draft: Draft, rng: Rng, target: str) -> None:
        if self._channel_count:
            _add_per_channel(self, draft, rng, target)
        else:
            draft.degrade(self._draw_step(draft, ChannelDraws(rng, rng, 0)), target, self)


@linked("transform")
def _add_per_channel(transform: Channelwise, draft: Draft, rng: Rng, target: str) -> None:
    # A pipeline is rehearsed on such sizes before it is known how many channels its images have.
    is_stand_in = draft.rehearses and any(side % STAND_IN_SIDE == 0 for side in draft.size)
    for pixels in (draft.pixels, draft.pixels if target == LR else draft.hr_pixels):
        if transform._channel_count != channels.band_count(pixels) and not is_stand_in:
            raise _miscount(transform, pixels)
    steps: list[Step] = []
    count = 0
    for channel in range(transform._channel_count):
        shared = draft.new_rng(rng._key)
        own = draft.new_rng(derive(derive(rng._key, -4), channel))
        steps.append(transform._draw_step(draft, ChannelDraws(shared, own, channel)))
        count = shared._count
    rng._count = count  # what the transform draws next must not repeat these draws
    draft.degrade(channels.PerChannel(steps), target, transform)  # type: ignore[arg-type]


def _miscount(transform: Channelwise, pixels: PixelFormat) -> ImageError:
    count = transform._channel_count
    has = f"{channels.band_count(pixels)} beside alpha" if pixels.has_alpha else str(pixels.channels)
    if pixels.has_alpha and count == pixels.channels:
        remedy = "If its last channel is a band like the others, give the pipeline alpha='band'."
    elif pixels.channels == 3:
        remedy = "Give one for each. If the files have other channels than RGB, open them with mode=None."
    else:
        remedy = "Give one for each."
    name = type(transform).__name__
    return ImageError(f"{name} has a PerChannel of {count} channels, and the image has {has}. {remedy}")
