"""Steps that choose black and white anew. They give floats, with black at 0 and white at 1."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Doubles2
from srdata._base.limits import MAX_CHANNELS
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, matrix, stored

FURTHEST = 1e30
_LEAST_SPAN = 1e-30


class Normalizing(Step):
    normalizes = True

    def converted(self, pixels: PixelFormat) -> PixelFormat:
        return pixels.normalized(False)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if pixels.has_alpha:
            raise ValueError("it would change alpha like a colour. Give the pipeline alpha='band', or leave alpha out.")


def _stretched(graph: Graph, image: Node, levels: Doubles2) -> Node:
    """`levels` has a row of blacks and a row of whites, each with one value or with one for each channel."""
    count = levels.shape[1]
    offsets = np.empty((1, count), np.float32)
    gains = np.empty((1, count), np.float32)
    for channel in range(count):
        offsets[0, channel] = -levels[0, channel]
        gains[0, channel] = 1 / (levels[1, channel] - levels[0, channel])
    return graph.add(ops.Mask(False, 1, 1, count, gains), graph.add(ops.Mask(True, 1, 1, count, offsets), image))


@dataclass(frozen=True)
class ValueWindow(Normalizing, kind="value_window"):
    """Values beyond `low` and `high` are cut off."""

    low: float = stored(checks.number, -FURTHEST, FURTHEST)
    high: float = stored(checks.number, -FURTHEST, FURTHEST)
    parameters = ("low", "high")
    takes_own_values = True

    def is_per_value(self) -> bool:
        return True

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        super().check(frame, integral, pixels)
        checks.number("high", self.high, self.low + _LEAST_SPAN, above=True)

    def lower(self, graph: Graph, image: Node) -> Node:
        graph.pixels = self.converted(graph.pixels)
        span = self.high - self.low
        # The product with a rounded reciprocal may end a last bit below white.
        is_short = np.float32(span) * np.float32(1 / span) < 1
        high = self.low + span * (1 - 2**-23) if is_short else self.high
        return graph.add(ops.Clip(), _stretched(graph, image, np.array(((self.low,), (high,)), np.float64)))

    def caption(self) -> str:
        return f"window {self.low:g} to {self.high:g}"


def _measured(name: str, value: Any) -> tuple[tuple[float, ...], ...] | None:
    if value is None:
        return None
    rows = matrix(name, value, MAX_CHANNELS)
    if len(rows) != 2 or not all(high - low > _LEAST_SPAN for low, high in zip(*rows, strict=True)):
        raise ValueError(f"{name} is {checks.brief(value)}. Give a row of blacks, and a row of whites above them.")
    return rows


@dataclass(frozen=True)
class Normalize(Normalizing, kind="normalize"):
    """The percentiles `low` and `high` of the whole source are its `levels`. They are None until it has been seen."""

    low: float = stored(checks.number, 0, 100)
    high: float = stored(checks.number, 0, 100)
    per_channel: bool = stored(checks.flag)
    levels: tuple[tuple[float, ...], ...] | None = stored(_measured)
    parameters = ("low", "high")
    takes_own_values = True

    def converted(self, pixels: PixelFormat) -> PixelFormat:
        return pixels.normalized(True)

    def is_per_value(self) -> bool:
        return True

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        super().check(frame, integral, pixels)
        if self.levels and len(self.levels[0]) not in (1, pixels.channels):
            raise ValueError(f"its levels do not fit {pixels.channels} channels. Give one, or one for each.")

    def lower(self, graph: Graph, image: Node) -> Node:
        assert self.levels is not None
        graph.pixels = self.converted(graph.pixels)
        return _stretched(graph, image, cast(Doubles2, self.levels))

    def __str__(self) -> str:
        if self.levels is None:
            return f"{self.kind}: percentiles {self.low:g} and {self.high:g}"
        found = ", ".join(f"{low:.6g} to {high:.6g}" for low, high in zip(*self.levels, strict=True))
        return f"{self.kind}: percentiles {self.low:g} and {self.high:g}, which are {found}"

    def caption(self) -> str:
        return f"percentiles {self.low:g} to {self.high:g}"
