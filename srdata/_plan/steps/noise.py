"""Steps that add noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.rng import Bits
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, matrix, stored
from srdata._plan.steps.blur import add_grain

MAX_PEAK = 1e6  # counts stay exact in float32
MAX_GRAIN = 8


@dataclass(frozen=True)
class Noise(ColourStep):
    """Random values that depend only on `key` and the pixel's position. `gray` noise is the same in all channels."""

    key: Bits = stored(checks.integer, 0, 2**64 - 1)
    gray: bool = stored(checks.flag)
    clip: bool = stored(checks.flag)
    unprinted = ("key",)

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        return self.clip and not pixels.has_room_below, self.clip

    def _shared(self, graph: Graph) -> tuple[int, int, bool, float, float]:
        """The fields that all operations of noise begin with."""
        low = 0.0 if self.clip and not (graph.keeps_any_range and graph.pixels.has_room_below) else -math.inf
        return self.key & 0xFFFFFFFF, self.key >> 32, self.gray, low, graph.pixels.white if self.clip else math.inf


@dataclass(frozen=True)
class GrainyNoise(Noise):
    """Noise that is blurred by a Gaussian of `grain` pixels before it is added, and keeps its deviation."""

    grain: float = stored(checks.number, 0, MAX_GRAIN, default=0.0)

    def _unblurred(self, graph: Graph) -> tuple[int, int, bool, float, float]:
        """As `_shared`. Noise that is yet to be blurred is not clipped."""
        key_low, key_high, gray, low, high = self._shared(graph)
        return key_low, key_high, gray, -math.inf if self.grain else low, math.inf if self.grain else high

    def _with_grain(self, graph: Graph, image: Node, noisy: Node) -> Node:
        if not self.grain:
            return noisy
        _, _, _, low, high = self._shared(graph)
        return graph.add(ops.Confine(low, high), add_grain(graph, image, noisy, self.grain))

    def __str__(self) -> str:
        return super().__str__().replace(" grain 0,", "")


def _mixing(name: str, value: Any) -> tuple[tuple[float, ...], ...] | None:
    if value is None:
        return None
    rows = matrix(name, value, 3)
    if len(rows) != 3 or len(rows[0]) != 3 or max(abs(entry) for row in rows for entry in row) > 100:
        raise ValueError(f"{name} is {checks.brief(value)}. Give three rows of three numbers within ±100, or null.")
    return rows


@dataclass(frozen=True)
class GaussianNoise(GrainyNoise, kind="gaussian_noise"):
    """`sigma` is in 1/255 of white, or of the pixel's own value for `speckle`. `mix` correlates three channels."""

    sigma: float = stored(checks.number, 0, 1e4)
    speckle: bool = stored(checks.flag)
    mix: tuple[tuple[float, ...], ...] | None = stored(_mixing)
    parameters = ("sigma", "gray", "speckle")

    def lower(self, graph: Graph, image: Node) -> Node:
        white, rows = graph.pixels.white, self.mix
        mix = (
            None if rows is None else np.array(tuple(tuple(rows[y][x] for x in range(3)) for y in range(3)), np.float32)
        )
        sigma = self.sigma / 255 * (1 if self.speckle else white)
        noise = ops.GaussianNoise(*self._unblurred(graph), sigma, self.speckle, mix is not None, mix)
        return self._with_grain(graph, image, graph.add(noise, image))

    def caption(self) -> str:
        colour = "correlated " if self.mix else "gray " if self.gray else ""
        return f"{colour}{'speckle' if self.speckle else 'noise'} {self.sigma:.1f}"

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if self.mix and (self.gray or pixels.channels < 3):
            raise ValueError("it mixes three channels of noise, which it does not have. Set mix to null.")


@dataclass(frozen=True)
class PoissonNoise(GrainyNoise, kind="poisson_noise"):
    """Shot noise of a sensor that counts `peak` photons at white, multiplied by `gain`."""

    gain: float = stored(checks.number, 0, 1e4)
    peak: float = stored(checks.number, 1e-3, MAX_PEAK)
    parameters = ("gain", "peak", "gray")

    def lower(self, graph: Graph, image: Node) -> Node:
        white, peak = graph.pixels.white, self.peak
        noise = ops.PoissonNoise(*self._unblurred(graph), peak / white, self.gain * white / peak, peak)
        return self._with_grain(graph, image, graph.add(noise, image))

    def caption(self) -> str:
        gain = "" if self.gain == 1 else f" gain {self.gain:.1f}"
        return f"{'gray ' * self.gray}Poisson peak {self.peak:.0f}{gain}"


@dataclass(frozen=True)
class ImpulseNoise(Noise, kind="salt_and_pepper"):
    """Set a share `amount` of the values to black or, with probability `salt`, to white."""

    amount: float = stored(checks.number, 0, 1)
    salt: float = stored(checks.number, 0, 1)
    parameters = ("amount", "salt", "gray")

    def lower(self, graph: Graph, image: Node) -> Node:
        noise = ops.ImpulseNoise(*self._shared(graph), self.amount, self.amount * self.salt)
        return graph.add(noise, image)

    def caption(self) -> str:
        return f"salt and pepper {100 * self.amount:.2g}%"
