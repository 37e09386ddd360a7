"""Steps that add noise."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Floats2
from srdata._base.rng import Bits, derive
from srdata._jit.linking import linked
from srdata._plan import ops
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, Step, matrix, stored
from srdata._plan.steps.blur import add_grain
from srdata._plan.steps.channels import multiplied, new_row

MAX_PEAK = 1e6  # counts stay exact in float32
MAX_GRAIN = 8


def unclipped(key: Bits, gray: bool) -> tuple[int, int, bool, float, float]:
    """The fields that all operations of noise begin with."""
    return key & 0xFFFFFFFF, key >> 32, gray, -math.inf, math.inf


@linked()
def normal_field(graph: Graph, image: Node, key: Bits, gray: bool, sigmas: Floats2) -> Node:
    """Noise alone, of the image's size, with a deviation for each channel."""
    black = graph.add(ops.Confine(0, 0), image)
    standard = graph.add(ops.GaussianNoise(*unclipped(key, gray), 1, False, False, None), black)
    return multiplied(graph, standard, sigmas)


@linked()
def shot_field(graph: Graph, image: Node, key: Bits, to_rate: Floats2, to_value: Floats2) -> Node:
    """Shot noise alone, with each channel's own factors from values to photons and back."""
    rates = multiplied(graph, graph.add(ops.Clip(), image), to_rate)
    counts = graph.add(ops.PoissonNoise(*unclipped(key, False), 1, 1, math.inf), rates)
    return multiplied(graph, graph.add(ops.Add(1, -1), counts, rates), to_value)


@dataclass(frozen=True)
class Noise(ColourStep):
    """Random values that depend only on `key` and the pixel's position. `gray` noise is the same in all channels."""

    key: Bits = stored(checks.integer, 0, 2**64 - 1)
    gray: bool = stored(checks.flag)
    clip: bool = stored(checks.flag)
    unprinted = ("key",)

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        clips = self.clip and not pixels.is_open
        return clips and not pixels.has_room_below, clips

    def is_per_value(self) -> bool:
        return not self.gray

    def _shared(self, graph: Graph) -> tuple[int, int, bool, float, float]:
        """The fields that all operations of noise begin with."""
        clips = self.clip and not graph.pixels.is_open
        low = 0.0 if clips and not (graph.keeps_any_range and graph.pixels.has_room_below) else -math.inf
        return self.key & 0xFFFFFFFF, self.key >> 32, self.gray, low, graph.pixels.white if clips else math.inf

    def _limited(self, graph: Graph, image: Node) -> Node:
        return graph.add(ops.Confine(*self._shared(graph)[3:]), image) if self.clip else image


@dataclass(frozen=True)
class GrainyNoise(Noise):
    """Noise that is blurred by a Gaussian of `grain` pixels before it is added, and keeps its deviation."""

    _: KW_ONLY
    grain: float = stored(checks.number, 0, MAX_GRAIN, default=0.0)

    def is_per_value(self) -> bool:
        return not (self.gray or self.grain)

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


def _sigmas_of(steps: "Sequence[GaussianNoise | RicianNoise]", graph: Graph) -> Floats2:
    """In the image's units."""
    sigmas = new_row(graph)
    for channel, step in enumerate(steps):
        sigmas[0, channel] = step.sigma / 255 * graph.pixels.white
    return sigmas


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
    channel_fields = ("sigma",)

    def lower(self, graph: Graph, image: Node) -> Node:
        white = graph.pixels.white
        rows = self.mix
        mix = (
            None if rows is None else np.array(tuple(tuple(rows[y][x] for x in range(3)) for y in range(3)), np.float32)
        )
        sigma = self.sigma / 255 * (1 if self.speckle else white)
        noise = ops.GaussianNoise(*self._unblurred(graph), sigma, self.speckle, mix is not None, mix)
        return self._with_grain(graph, image, graph.add(noise, image))

    def lower_channels(self, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
        if self.speckle or self.grain or self.mix is not None:
            return None
        field = normal_field(graph, image, self.key, self.gray, _sigmas_of(cast(Sequence[GaussianNoise], steps), graph))
        return self._limited(graph, graph.add(ops.Add(1, 1), image, field))

    def caption(self) -> str:
        colour = "correlated " if self.mix else "gray " if self.gray else ""
        return f"{colour}{'speckle' if self.speckle else 'noise'} {self.sigma:.1f}"

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if self.mix and (self.gray or pixels.channels < 3):
            raise ValueError("it mixes three channels of noise, which it does not have. Set mix to null.")


@dataclass(frozen=True)
class RicianNoise(Noise, kind="rician_noise"):
    """The magnitude of the value, taken from black, plus complex normal noise. `sigma` is in 1/255 of white."""

    sigma: float = stored(checks.number, 0, 1e4)
    parameters = ("sigma", "gray")
    channel_fields = ("sigma",)

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        return True, self.clip and not pixels.is_open  # a magnitude is never below black

    def lower(self, graph: Graph, image: Node) -> Node:
        sigma = self.sigma / 255 * graph.pixels.white
        return self._add(graph, image, np.full((1, 1), sigma, np.float32))

    def lower_channels(self, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
        return self._add(graph, image, _sigmas_of(cast(Sequence[RicianNoise], steps), graph))

    def _add(self, graph: Graph, image: Node, sigmas: Floats2) -> Node:
        real, imaginary = (normal_field(graph, image, derive(self.key, part), self.gray, sigmas) for part in (0, 1))
        signal = graph.add(ops.Add(1, 1), image, real)
        return self._limited(graph, graph.add(ops.Magnitude(), signal, imaginary))

    def caption(self) -> str:
        return f"{'gray ' * self.gray}Rician noise {self.sigma:.1f}"


@dataclass(frozen=True)
class PoissonNoise(GrainyNoise, kind="poisson_noise"):
    """Shot noise of a sensor that counts `peak` photons at white, multiplied by `gain`."""

    gain: float = stored(checks.number, 0, 1e4)
    peak: float = stored(checks.number, 1e-3, MAX_PEAK)
    parameters = ("gain", "peak", "gray")
    channel_fields = ("gain", "peak")

    def lower(self, graph: Graph, image: Node) -> Node:
        white = graph.pixels.white
        peak = self.peak
        noise = ops.PoissonNoise(*self._unblurred(graph), peak / white, self.gain * white / peak, peak)
        return self._with_grain(graph, image, graph.add(noise, image))

    def lower_channels(self, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
        if self.gray or self.grain:
            return None
        to_rate = new_row(graph)
        to_value = new_row(graph)
        white = graph.pixels.white
        for channel, step in enumerate(cast(Sequence[PoissonNoise], steps)):
            to_rate[0, channel] = step.peak / white
            to_value[0, channel] = step.gain * white / step.peak
        field = shot_field(graph, image, self.key, to_rate, to_value)
        return self._limited(graph, graph.add(ops.Add(1, 1), image, field))

    def caption(self) -> str:
        gain = "" if self.gain == 1 else f" gain {self.gain:.1f}"
        return f"{'gray ' * self.gray}Poisson peak {self.peak:.0f}{gain}"


@dataclass(frozen=True)
class ImpulseNoise(Noise, kind="salt_and_pepper"):
    """Set a share `amount` of the values to black or, with probability `salt`, to white."""

    amount: float = stored(checks.number, 0, 1)
    salt: float = stored(checks.number, 0, 1)
    parameters = ("amount", "salt", "gray")
    channel_fields = ("amount", "salt")

    def lower(self, graph: Graph, image: Node) -> Node:
        noise = ops.ImpulseNoise(*self._shared(graph), self.amount, self.amount * self.salt)
        return graph.add(noise, image)

    def caption(self) -> str:
        return f"salt and pepper {100 * self.amount:.2g}%"
