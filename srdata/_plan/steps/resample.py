"""Steps that change an image's sampling."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from srdata._base import checks
from srdata._base.arrays import UINT8
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._jit.linking import linked, tabulated
from srdata._plan.geometry import Frame, Size, format_size
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import ExactPass, ResamplePass
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.alpha import premultiplied, straightened
from srdata._plan.steps.wrap import source_of
from srdata._plan.weights import Sums, filtering, resize_sums
from srdata._tables import borders, conventions, grids, kernels
from srdata._tables.blur import SMALLEST_SIGMA
from srdata._tables.conventions import Axis, Method

MEAN = conventions.resolve("area")._replace(rounding="never")


@dataclass(frozen=True)
class Resample(Step, kind="resample"):
    size: Size = stored(checks.size)
    kernel: str = stored(checks.one_of, kernels.KERNELS)
    like: str = stored(checks.one_of, conventions.LIBRARIES)
    antialias: bool = stored(checks.flag)
    border: str = stored(checks.one_of, borders.BORDERS)
    grid: str = stored(checks.one_of, conventions.GRIDS)
    rounding: str = stored(checks.one_of, (*conventions.ROUNDINGS, "never"))
    parameters = ("size", "kernel")
    is_linear = True

    @property
    def method(self) -> Method:
        return Method(self.kernel, self.like, self.antialias, self.border, self.grid, self.rounding)

    def move(self, frame: Frame) -> Frame:
        if self.grid == "center" and self.kernel not in grids.SNAPPING:
            return frame.resized(self.size)
        rows, columns = (covered(frame.size[axis], self.size[axis], self.method) for axis in (0, 1))
        return Frame(self.size, frame.rows.part(*rows), frame.columns.part(*columns), frame.transposed)

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounding != "never"

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        check_rounding(self.rounding != "never", integral)
        if self.kernel == kernels.FOURIER:
            conventions.check_periodic(self.border)

    def lower(self, graph: Graph, image: Node) -> Node:
        return add_resize(graph, image, resize_sums(image.size, self.size, self.method, graph.pixels), self.method)

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        return _add_mean(graph, image, self.size)

    def caption(self) -> str:
        return f"{self.kernel} to {format_size(self.size)}"


@tabulated
def covered(length_in: int, length_out: int, method: Method) -> tuple[int, int, int]:
    """A number of equal parts of the input, and at which of them the first and last edge of the output lie."""
    first, last = grids.displacement(Axis(length_in, length_out), method) or (Fraction(0), Fraction(0))
    parts = math.lcm(first.denominator, last.denominator)
    return length_in * parts, int(first * parts), int((length_in + last) * parts)


@dataclass(frozen=True)
class Subsample(Step, kind="subsample"):
    """One Gaussian sample from the middle of each `stride` × `stride` block."""

    stride: int = stored(checks.integer, 1, MAX_KERNEL_SIDE)
    sigma: float = stored(checks.number, 0, 1e3)
    side: int = stored(checks.integer, 1, MAX_KERNEL_SIDE)
    border: str = stored(checks.one_of, borders.BORDERS)
    rounds: bool = stored(checks.flag)
    parameters = ("sigma", "stride", "side")
    is_linear = True

    def move(self, frame: Frame) -> Frame:
        return frame.resized((frame.size[0] // self.stride, frame.size[1] // self.stride))

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounds

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        check_rounding(self.rounds, integral)
        if frame.size[0] % self.stride or frame.size[1] % self.stride or (self.side - self.stride) % 2:
            raise ValueError(f"the stride must divide {format_size(frame.size)}, and be odd or even as the side is.")

    def lower(self, graph: Graph, image: Node) -> Node:
        side = self.side
        stride = self.stride
        border = borders.BORDERS.index(self.border)
        line = np.empty((1, side))
        nearest = 0.0 if side % 2 else 0.25
        for tap in range(side):
            line[0, tap] = math.exp(
                (nearest - (tap - (side - 1) / 2) ** 2) / (2 * max(self.sigma, SMALLEST_SIGMA) ** 2)
            )
        passes: list[Sums] = []
        for axis, length in enumerate(image.size):
            weights = filtering(length, length // stride, line, stride, (stride - side) // 2, border)
            passes.append(Sums(axis, self.rounds, self.rounds and axis == 1, weights))
        return add_passes(graph, image, passes)

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        return _add_mean(graph, image, (image.size[0] // self.stride, image.size[1] // self.stride))

    def caption(self) -> str:
        return f"blur {self.sigma:.1f}, subsample x{self.stride}"


def _add_mean(graph: Graph, image: Node, size: Size) -> Node:
    return add_passes(graph, image, resize_sums(image.size, size, MEAN, graph.pixels))


def add_resize(graph: Graph, image: Node, passes: list[Sums], method: Method) -> Node:
    is_pillows = method.like == "pillow" and method.rounding == "each" and graph.pixels.dtype == UINT8
    if not (is_pillows and passes and method.kernel != "nearest"):
        return add_passes(graph, image, passes)
    image = premultiplied(graph, image, "pillow")  # it rounds the premultiplied colours
    for sums in passes:
        image = _add_sums(graph, image, sums)
    return straightened(graph, image, "pillow")


@linked()
def add_passes(graph: Graph, image: Node, passes: list[Sums]) -> Node:
    """Only straight colours are rounded, so faint pixels keep their colour, and opaque ones get an RGB image's."""
    mixes_alpha = False
    for sums in passes:
        mixes_alpha |= graph.pixels.has_alpha and sums.weights.count > 1
    for place, sums in enumerate(passes):
        if mixes_alpha and (place == 0 or passes[place - 1].rounds):
            image = premultiplied(graph, image)
        image = _add_sums(graph, image, sums._replace(rounds=sums.rounds and not mixes_alpha))
        if mixes_alpha and (sums.rounds or place == len(passes) - 1):
            image = straightened(graph, image, "nearest" if sums.rounds else "never")
    return image


def _add_sums(graph: Graph, image: Node, sums: Sums) -> Node:
    axis, exact, rounds, weights = sums
    size = (image.size[0], weights.length) if axis else (weights.length, image.size[1])
    image = source_of(graph, image, axis, weights)
    if exact and graph.rounds:
        return graph.add(ExactPass(axis, rounds, weights, graph.top), image, size=size)
    return graph.add(ResamplePass(axis, False, weights), image, size=size)


def check_rounding(rounds: bool, integral: bool) -> None:
    if rounds and not integral:
        raise ValueError("it rounds, but its input does not hold whole numbers. Put a quantize step before it.")
