"""Steps that imitate a sensor."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.rng import Bits, derive
from srdata._jit.linking import linked
from srdata._plan import ops
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, Step, matrix, stored
from srdata._plan.steps.channels import new_row, raised
from srdata._plan.steps.noise import MAX_PEAK, normal_field, shot_field, unclipped
from srdata._tables import camera, matrices
from srdata._tables.borders import MIRROR
from srdata._tables.colour import has_colour

_SUM_OF_COLOURS = np.ones((3, 3), np.float32)


def _key_of(key: Bits, salt: int) -> Bits:
    """Stored plans have the halves of these keys in this order."""
    derived = derive(key, salt)
    return (derived & 0xFFFFFFFF) << 32 | derived >> 32


@linked()
def _shot_and_read(graph: Graph, image: Node, key: Bits, photon: float, sigma: float) -> Node:
    """Unclipped noise. `photon` and `sigma` are in the image's units."""
    shot, read = (unclipped(_key_of(key, salt), False) for salt in (0, 1))
    image = graph.add(ops.PoissonNoise(*shot, 1 / photon, photon, graph.pixels.white / photon), image)
    return graph.add(ops.GaussianNoise(*read, sigma, False, False, None), image) if sigma else image


@dataclass(frozen=True)
class SensorNoise(ColourStep, kind="sensor_noise"):
    """Noise of variance gain · (count − offset) + read_noise². Counts start at black, and one is `unit` large."""

    key: Bits = stored(checks.integer, 0, 2**64 - 1)
    gain: float = stored(checks.number, 0.01, 1e6)
    read_noise: float = stored(checks.number, 0, 1e6)
    offset: float = stored(checks.number, -1e9, 1e9)
    unit: float = stored(checks.number, 1e-20, 1)
    parameters = channel_fields = ("gain", "read_noise", "offset")
    unprinted = ("key", "unit")

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        """Read noise takes a dark frame below a black level."""
        has_room = pixels.has_room_below or (pixels.levels.black > 0 and not pixels.has_alpha)
        return not (has_room or pixels.is_open), not pixels.is_open

    def is_per_value(self) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        offset = self.offset * self.unit
        light = graph.add(ops.Offset(-offset), image) if offset else image
        noisy = _shot_and_read(graph, light, self.key, self.gain * self.unit, self.read_noise * self.unit)
        return self._limited(graph, graph.add(ops.Offset(offset), noisy) if offset else noisy)

    def lower_channels(self, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
        to_light, to_rate, photons, sigmas = (new_row(graph) for _ in range(4))
        for channel, each in enumerate(steps):
            step = cast(SensorNoise, each)
            to_light[0, channel] = -step.offset * self.unit
            to_rate[0, channel] = 1 / (step.gain * self.unit)
            photons[0, channel] = step.gain * self.unit
            sigmas[0, channel] = step.read_noise * self.unit
        shot = shot_field(graph, raised(graph, image, to_light), _key_of(self.key, 0), to_rate, photons)
        read = normal_field(graph, image, _key_of(self.key, 1), False, sigmas)
        return self._limited(graph, graph.add(ops.Add(1, 1), graph.add(ops.Add(1, 1), image, shot), read))

    def _limited(self, graph: Graph, counts: Node) -> Node:
        if graph.pixels.is_open:
            return counts
        if graph.keeps_any_range and not self.clips(graph.pixels)[0]:
            return graph.add(ops.Confine(-math.inf, graph.pixels.white), counts)
        return graph.add(ops.Clip(), counts)

    def caption(self) -> str:
        return f"sensor gain {self.gain:.2g}, read {self.read_noise:.2g}"


@dataclass(frozen=True)
class RawNoise(ColourStep, kind="raw_noise"):
    """The noise of a sensor that counts `peak` photons at white. `read_noise` is in 1/255 of white."""

    key: Bits = stored(checks.integer, 0, 2**64 - 1)
    peak: float = stored(checks.number, 1, MAX_PEAK)
    read_noise: float = stored(checks.number, 0, 1e4)
    parameters = ("peak", "read_noise")
    unprinted = ("key",)

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        return not pixels.is_open, not pixels.is_open

    def is_per_value(self) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        white = graph.pixels.white
        noisy = _shot_and_read(graph, image, self.key, white / self.peak, self.read_noise / 255 * white)
        return noisy if graph.pixels.is_open else graph.add(ops.Clip(), noisy)

    def caption(self) -> str:
        return f"raw peak {self.peak:.0f}, read {self.read_noise:.2g}"


def invertible(name: str, value: Any) -> tuple[tuple[float, ...], ...]:
    rows = matrix(name, value, 3)
    if np.shape(rows) != (3, 3) or np.abs(rows).max() > 10 or abs(np.linalg.det(rows)) < 1e-3:
        raise ValueError(f"{name} is {checks.brief(value)}. Give three independent rows of three numbers within ±10.")
    return rows


@dataclass(frozen=True)
class CameraNoise(ColourStep, kind="camera_noise"):
    """To raw, through a noisy mosaic, and back. Deviations are in 1/255 of the sensor's full scale.

    `colours` takes linear sRGB to the camera's, and the gains are its white balance.
    """

    key: Bits = stored(checks.integer, 0, 2**64 - 1)
    peak: float = stored(checks.number, 1, MAX_PEAK)
    read_noise: float = stored(checks.number, 0, 1e4)
    row_noise: float = stored(checks.number, 0, 1e5)
    red_gain: float = stored(checks.number, 0.1, 10)
    blue_gain: float = stored(checks.number, 0.1, 10)
    pattern: str = stored(checks.one_of, camera.PATTERNS)
    demosaic: str = stored(checks.one_of, camera.DEMOSAICS)
    colours: tuple[tuple[float, ...], ...] = stored(invertible)
    parameters = ("peak", "read_noise", "row_noise", "red_gain", "blue_gain", "pattern", "demosaic")
    unprinted = ("key", "colours")

    def lower(self, graph: Graph, image: Node) -> Node:
        add = graph.add
        white = graph.pixels.white
        to_light, to_screen = (ops.Curve(camera.CURVE_STEPS / white, shares) for shares in camera.curves())
        clean = add(to_light, image)
        if has_colour(graph.pixels.channels):
            gains = self.red_gain, 1, self.blue_gain
            to_raw = tuple(tuple(self.colours[y][x] / gains[y] for x in range(3)) for y in range(3))
            raw = self._sensed(graph, add(ops.Matrix(np.array(to_raw, np.float32)), clean))
            seen = add(ops.Matrix(np.array(matrices.inverse(self.colours), np.float32)), self._developed(graph, raw))
        else:
            seen = self._sensed(graph, clean)
        # The curve is bent, so noise would darken the mid-tones. Half the difference between what the camera's error
        # gives and what its opposite would give is as large, and has no mean.
        change = add(ops.Add(0.5, -0.5), add(to_screen, seen), add(to_screen, add(ops.Add(2, -1), clean, seen)))
        return add(ops.Clip(), add(ops.Add(1, 1), image, change))

    def _sensed(self, graph: Graph, raw: Node) -> Node:
        white = graph.pixels.white
        raw = _shot_and_read(graph, raw, self.key, white / self.peak, self.read_noise / 255 * white)
        if not self.row_noise:
            return raw
        key = derive(self.key, 2)
        rows = np.empty((raw.size[0], 1), np.float32)
        for row in range(len(rows)):
            rows[row, 0] = camera.row_noise(key, row) * (self.row_noise / 255 * white)
        return graph.add(ops.Mask(True, len(rows), 1, 1, rows), raw)

    def _developed(self, graph: Graph, raw: Node) -> Node:
        """White is balanced first, since Malvar's filters take one colour's detail for another's."""
        channels = graph.pixels.channels
        measured, filters = camera.demosaicing(self.pattern, self.demosaic, channels)
        is_thin = min(raw.size) < 2  # a single row or column would lack a colour
        gains = np.empty(measured.shape, np.float32)
        for y in range(2):
            for x in range(2 * channels):
                gain = (self.red_gain, 1.0, self.blue_gain, 1.0)[x % channels]
                gains[y, x] = gain if is_thin or measured[y, x] else 0
        result = graph.add(ops.Mask(False, 2, 2, channels, gains), raw)
        if is_thin:
            return result
        mosaic = graph.add(ops.Matrix(_SUM_OF_COLOURS), result)
        for kernel, places in filters:
            # Mirror is the only border that continues a mosaic.
            guess = graph.add(ops.Correlate(MIRROR, len(kernel), kernel.shape[1], kernel), mosaic)
            result = graph.add(ops.Add(1, 1), result, graph.add(ops.Mask(False, 2, 2, channels, places), guess))
        return result

    def caption(self) -> str:
        return f"camera peak {self.peak:.0f}, read {self.read_noise:.2g}"
