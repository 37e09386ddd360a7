"""The step that treats each channel in its own way, and what other steps need to lower themselves so."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Floats2
from srdata._base.limits import MAX_CHANNELS
from srdata._jit.linking import linked
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored, stored_fields


def new_row(graph: Graph) -> Floats2:
    """A zero for each channel."""
    return np.zeros((1, graph.pixels.channels), np.float32)


@linked()
def multiplied(graph: Graph, image: Node, factors: Floats2) -> Node:
    return graph.add(ops.Mask(False, 1, 1, factors.shape[1], factors), image)


@linked()
def raised(graph: Graph, image: Node, amounts: Floats2) -> Node:
    return graph.add(ops.Mask(True, 1, 1, amounts.shape[1], amounts), image)


def band_count(pixels: PixelFormat) -> int:
    """How many channels take a step of their own. Alpha takes none."""
    return pixels.channels - pixels.has_alpha


def _alike_steps(name: str, value: Any) -> tuple[Step, ...]:
    if not (isinstance(value, list) and 0 < len(value) <= MAX_CHANNELS and all(isinstance(s, Step) for s in value)):
        raise ValueError(f"{name} is {checks.brief(value)}. Give a list with one step for each channel.")
    first = value[0]
    if not first.channel_fields or any(type(step) is not type(first) for step in value):
        kinds = " and ".join(dict.fromkeys(step.kind for step in value))
        raise ValueError(f"{name} holds {kinds}. Give blurs, noises or tones of one kind.")
    for field in stored_fields(first):
        if field not in first.channel_fields and any(getattr(step, field) != getattr(first, field) for step in value):
            raise ValueError(f"{name} differ in {field}, which all channels share. Give each the same.")
    if not all(getattr(step, "recenter", True) for step in value):
        raise ValueError(f"{name} may move the channels apart. Set recenter to true.")
    return tuple(value)


@dataclass(frozen=True)
class PerChannel(Step, kind="per_channel"):
    """Channel k gets what the k-th of these steps would give it. They are of one kind, and alpha stays as it is."""

    steps: tuple[Step, ...] = stored(_alike_steps)

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))  # they are drawn into a list

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return _arithmetic_of(self.steps[0])[0]

    def is_per_value(self) -> bool:
        return _arithmetic_of(self.steps[0])[1]

    def needs_levels(self, pixels: PixelFormat) -> bool:
        return _use_of_levels(self.steps[0], pixels)[0]

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        return _use_of_levels(self.steps[0], pixels)[1:]

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        return True

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if len(self.steps) != band_count(pixels):
            raise ValueError(f"it has {len(self.steps)} steps for {band_count(pixels)} channels. Give one for each.")
        for step in self.steps:
            step.check(frame, integral, pixels)

    def lower(self, graph: Graph, image: Node) -> Node:
        together = _lower_together(self.steps[0], self.steps, graph, image)
        return self._one_by_one(graph, image) if together is None else together

    def _one_by_one(self, graph: Graph, image: Node) -> Node:
        """Each step runs on the whole image, and one channel of its result is kept."""
        total = image
        for channel, step in enumerate(self.steps):
            only = new_row(graph)
            only[0, channel] = 1
            part = multiplied(graph, _lower_alone(step, graph, image), only)
            total = graph.add(ops.Add(1, 1), total, part) if channel else part
        return total

    def caption(self) -> str:
        first = self.steps[0].caption()
        last = self.steps[-1].caption()
        return f"{first} to {last}, by channel"

    def __str__(self) -> str:
        return f"{self.kind}: " + "; ".join(map(str, self.steps))


@linked("step")
def _arithmetic_of(step: Step) -> tuple[bool, bool]:
    return step.is_linear, step.is_per_value()


@linked("step")
def _use_of_levels(step: Step, pixels: PixelFormat) -> tuple[bool, bool, bool]:
    return step.needs_levels(pixels), *step.clips(pixels)


@linked("first")
def _lower_together(first: Step, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
    return first.lower_channels(steps, graph, image)


@linked("step")
def _lower_alone(step: Step, graph: Graph, image: Node) -> Node:
    return step.lower(graph, image)
