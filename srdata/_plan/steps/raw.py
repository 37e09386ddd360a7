"""Steps that make raw data: a sensor's linear colours, and its Bayer mosaic."""

from dataclasses import dataclass

import numpy as np

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame, format_size
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.camera import invertible
from srdata._plan.steps.levels import Normalizing
from srdata._tables import camera

_MEAN_OF_COLOURS = np.full((3, 3), 1 / 3, np.float32)


@dataclass(frozen=True)
class Unprocess(Normalizing, kind="unprocess"):
    """Undo the tone curve and gamma, take the colours to the camera's, and undo its white balance and exposure.

    An image without colour gets only the curve and the exposure.
    """

    exposure: float = stored(checks.number, 0.001, 100)
    red_gain: float = stored(checks.number, 0.1, 10)
    blue_gain: float = stored(checks.number, 0.1, 10)
    colours: tuple[tuple[float, ...], ...] = stored(invertible)
    parameters = ("exposure", "red_gain", "blue_gain")
    unprinted = ("colours",)

    def needs_levels(self, pixels: PixelFormat) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        add = graph.add
        to_light = ops.Curve(camera.CURVE_STEPS / graph.pixels.white, camera.curves()[0])
        graph.pixels = self.converted(graph.pixels)
        light = add(to_light, image)
        if graph.pixels.channels != 3:
            return add(ops.Clip(), add(ops.Mask(False, 1, 1, 1, np.array(((self.exposure,),), np.float32)), light))
        colours = tuple(tuple(self.colours[y][x] for x in range(3)) for y in range(3))
        light = add(ops.Matrix(np.array(colours, np.float32)), light)
        gains = self.exposure / self.red_gain, self.exposure, self.exposure / self.blue_gain
        dimmed = add(ops.Mask(False, 1, 1, 3, np.array((gains,), np.float32)), light)
        # A highlight was clipped on the sensor too, so it fades towards a version that no gain dims.
        undimmed = add(
            ops.Mask(False, 1, 1, 3, np.array((tuple(max(gain, 1.0) for gain in gains),), np.float32)), light
        )
        share = add(ops.Curve(camera.CURVE_STEPS, camera.highlights()), add(ops.Matrix(_MEAN_OF_COLOURS), light))
        return add(ops.Clip(), add(ops.BoostEdges(-1), dimmed, undimmed, share))

    def caption(self) -> str:
        return f"unprocess {self.red_gain:.1f}/{self.blue_gain:.1f}"


@dataclass(frozen=True)
class Mosaic(Step, kind="mosaic"):
    """Each 2 × 2 block as one pixel, with a channel for each letter of `pattern`. One plane is a mosaic already."""

    pattern: str = stored(checks.one_of, camera.PATTERNS)
    parameters = ("pattern",)
    moves_only = True

    def move(self, frame: Frame) -> Frame:
        return frame.resized((frame.size[0] // 2, frame.size[1] // 2))

    def converted(self, pixels: PixelFormat) -> PixelFormat:
        return pixels.with_channels(4)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if frame.size[0] % 2 or frame.size[1] % 2 or pixels.channels not in (1, 3):
            raise ValueError(
                f"it needs even sides and 1 or 3 channels, and gets {format_size(frame.size)} with {pixels.channels}."
            )

    def lower(self, graph: Graph, image: Node) -> Node:
        colours = camera.channels_of(self.pattern) if graph.pixels.channels == 3 else 0
        graph.pixels = self.converted(graph.pixels)
        return graph.add(ops.PackMosaic(colours), image, size=(image.size[0] // 2, image.size[1] // 2))


@dataclass(frozen=True)
class Unpack(Step, kind="unpack"):
    """A packed mosaic as the one plane that the sensor saw."""

    moves_only = True

    def move(self, frame: Frame) -> Frame:
        return frame.resized((2 * frame.size[0], 2 * frame.size[1]))

    def converted(self, pixels: PixelFormat) -> PixelFormat:
        return pixels.with_channels(1)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if pixels.channels != 4 or pixels.has_alpha:
            raise ValueError(f"it needs the four channels of a packed mosaic, and gets {pixels.channels}.")

    def lower(self, graph: Graph, image: Node) -> Node:
        graph.pixels = self.converted(graph.pixels)
        return graph.add(ops.UnpackMosaic(), image, size=(2 * image.size[0], 2 * image.size[1]))
