"""Steps that change an image's sampling."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from srdata._base import checks
from srdata._base.arrays import FLOAT32, FLOAT64, UINT8
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._plan.geometry import Frame, Size, format_size
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import ExactPass, ResamplePass, SwapChroma
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.alpha import premultiplied
from srdata._plan.tap_rules import tap_rule
from srdata._tables import borders, conventions, grids, kernels, resampling
from srdata._tables.colour import has_colour
from srdata._tables.conventions import Axis, Method

CHROMA_STRIDES = {"4:2:0": (2, 2), "4:2:2": (1, 2), "4:4:0": (2, 1), "4:1:1": (1, 4), "4:1:0": (2, 4)}


@dataclass(frozen=True)
class Resample(Step, kind="resample"):
    size: Size = stored(checks.size)
    kernel: str = stored(checks.one_of, kernels.RADIUS)
    like: str = stored(checks.one_of, conventions.LIBRARIES)
    antialias: bool = stored(checks.flag)
    border: str = stored(checks.one_of, borders.BORDERS)
    grid: str = stored(checks.one_of, conventions.GRIDS)
    rounding: str = stored(checks.one_of, (*conventions.ROUNDINGS, "never"))
    parameters = ("size", "kernel")

    @property
    def method(self) -> Method:
        return Method(self.kernel, self.like, self.antialias, self.border, self.grid, self.rounding)

    def move(self, frame: Frame) -> Frame:
        if self.grid == "center" and self.kernel not in grids.SNAPPING:
            return frame.resized(self.size)
        (height, width), method = frame.size, self.method
        rows = grids.displacement(Axis(height, self.size[0]), method)
        columns = grids.displacement(Axis(width, self.size[1]), method)
        if not rows and not columns:
            return frame.resized(self.size)
        (top, bottom), (left, right) = rows or (0, 0), columns or (0, 0)
        return frame.window(top, height + bottom, left, width + right, self.size)

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounding != "never"

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        _check_rounding(self.rounding != "never", integral)

    def lower(self, graph: Graph, image: Node) -> Node:
        (height, width), method, pixels = image.size, self.method, graph.pixels
        if (self.rounding == "never" or pixels.dtype == FLOAT32) and pixels.dtype != FLOAT64 and not pixels.has_alpha:
            down, across = tap_rule(height, self.size[0], method), tap_rule(width, self.size[1], method)
            if down and across:
                if height > self.size[0]:  # the same order as with tables
                    image = graph.add(ResamplePass(0, False, down), image, size=(self.size[0], width))
                    return graph.add(ResamplePass(1, False, across), image, size=self.size)
                image = graph.add(ResamplePass(1, False, across), image, size=(height, self.size[1]))
                return graph.add(ResamplePass(0, False, down), image, size=self.size)
        passes = resampling.passes(Axis(height, self.size[0]), Axis(width, self.size[1]), method, pixels.dtype)
        return add_resize(graph, image, passes, method)

    def caption(self) -> str:
        return f"{self.kernel} to {format_size(self.size)}"


@dataclass(frozen=True)
class Subsample(Step, kind="subsample"):
    """One Gaussian sample from the middle of each `stride` × `stride` block."""

    stride: int = stored(checks.integer, 1, MAX_KERNEL_SIDE)
    sigma: float = stored(checks.number, 0, 1e3)
    side: int = stored(checks.integer, 1, MAX_KERNEL_SIDE)
    border: str = stored(checks.one_of, borders.BORDERS)
    rounds: bool = stored(checks.flag)
    parameters = ("sigma", "stride", "side")

    def move(self, frame: Frame) -> Frame:
        return frame.resized((frame.size[0] // self.stride, frame.size[1] // self.stride))

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounds

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        _check_rounding(self.rounds, integral)
        if frame.size[0] % self.stride or frame.size[1] % self.stride or (self.side - self.stride) % 2:
            raise ValueError(f"the stride must divide {format_size(frame.size)}, and be odd or even as the side is.")

    def lower(self, graph: Graph, image: Node) -> Node:
        tables = [
            (axis, resampling.gaussian_taps(Axis(length, length // self.stride), self.sigma, self.side, self.border))
            for axis, length in enumerate(image.size)
        ]
        return _add_passes(graph, image, resampling.arrange(tables, "once" if self.rounds else "never"))

    def caption(self) -> str:
        return f"blur {self.sigma:.1f}, subsample x{self.stride}"


@dataclass(frozen=True)
class Chroma(Step, kind="chroma"):
    """Average the colour over blocks and interpolate it again, sited at their centres. Luma stays."""

    subsampling: str = stored(checks.one_of, CHROMA_STRIDES)
    parameters = ("subsampling",)

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        if not has_colour(pixels.channels):
            raise ValueError(f"an image of {pixels.channels} channels has no chroma. Leave the step out.")

    def lower(self, graph: Graph, image: Node) -> Node:
        strides = CHROMA_STRIDES[self.subsampling]
        down = [Axis(n, -(-n // stride), Fraction(stride)) for n, stride in zip(image.size, strides, strict=True)]
        up = [Axis(axis.length_out, axis.length_in, 1 / axis.ratio) for axis in down]
        smooth = image
        for axes, kernel in ((down, "area"), (up, "bilinear")):
            method = conventions.resolve(kernel, border="replicate")
            smooth = _add_passes(graph, smooth, resampling.passes(*axes, method, FLOAT32))
        return graph.add(SwapChroma(), image, smooth)

    def caption(self) -> str:
        return f"chroma {self.subsampling}"


def add_resize(graph: Graph, image: Node, passes: tuple[resampling.Pass, ...], method: Method) -> Node:
    is_pillows = (method.like, method.rounding, graph.pixels.dtype) == ("pillow", "each", UINT8)
    if is_pillows and passes and method.kernel != "nearest":  # it rounds the premultiplied colours
        return premultiplied(graph, image, partial(_add_sums, graph, passes), "pillow")
    return _add_passes(graph, image, passes)


def _add_passes(graph: Graph, image: Node, passes: tuple[resampling.Pass, ...]) -> Node:
    if not graph.pixels.has_alpha or all(step.taps.count == 1 for step in passes):
        return _add_sums(graph, passes, image)
    # Only straight colours are rounded, so faint pixels keep their colour, and opaque ones get that of an RGB image.
    for group in [(step,) for step in passes] if passes[0].rounds else [passes]:
        unrounded = tuple(step._replace(rounds=False) for step in group)
        rounding = "nearest" if group[-1].rounds else "never"
        image = premultiplied(graph, image, partial(_add_sums, graph, unrounded), rounding)
    return image


def _add_sums(graph: Graph, passes: tuple[resampling.Pass, ...], image: Node) -> Node:
    for step in passes:
        size = (image.size[0], step.taps.length_out) if step.axis else (step.taps.length_out, image.size[1])
        image = graph.add((ExactPass if step.exact else ResamplePass)(step.axis, step.rounds, step), image, size=size)
    return image


def _check_rounding(rounds: bool, integral: bool) -> None:
    if rounds and not integral:
        raise ValueError("it rounds, but its input does not hold whole numbers. Put a quantize step before it.")
