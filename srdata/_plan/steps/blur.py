"""Steps that convolve."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Doubles2
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._jit.linking import linked
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import Add, BoostEdges, Correlate, CorrelateChannels, Erode, MarkEdges, Offset, ResamplePass
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import ColourStep, Step, matrix, odd_side, stored
from srdata._plan.steps.alpha import premultiplied, straightened, with_alpha_of
from srdata._plan.steps.wrap import source_of, window_of, with_margins
from srdata._plan.weights import filtering
from srdata._tables import blur, coarse
from srdata._tables.borders import EXTENSIONS, MIRROR, WRAP

PROFILES = ("gaussian", "plateau")
_CENTRED = 1e-5  # pixels: what dropping a kernel's negligible weights can leave of an offset
_PARTS = 2**24  # of a pixel, in which a kernel's offset is counted


@dataclass(frozen=True)
class Blur(Step):
    border: str = stored(checks.one_of, EXTENSIONS)
    is_linear = True

    def kernels(self) -> list[Doubles2]:
        """The point-spread functions to apply, one after another."""
        raise NotImplementedError

    def lower(self, graph: Graph, image: Node) -> Node:
        return straightened(graph, self.convolve(graph, premultiplied(graph, image)))

    def convolve(self, graph: Graph, image: Node) -> Node:
        return _add_kernels(graph, image, self.kernels(), EXTENSIONS.index(self.border))

    def lower_channels(self, steps: tuple[Step, ...], graph: Graph, image: Node) -> Node | None:
        if graph.pixels.has_alpha:  # each colour must be divided by alpha as its own kernel blurs that
            return None
        by_channel: list[list[Doubles2]] = []
        stages = 1
        for step in steps:
            by_channel.append(_kernels_of(cast(Blur, step)))
            stages = max(stages, len(by_channel[-1]))
        for stage in range(stages):
            image = _add_stage(graph, image, by_channel, stage, EXTENSIONS.index(self.border))
        return image


@linked("step")
def _kernels_of(step: Blur) -> list[Doubles2]:
    return step.kernels()


@linked()
def _add_stage(graph: Graph, image: Node, by_channel: list[list[Doubles2]], stage: int, border: int) -> Node:
    """Apply each channel's kernel of this number. A channel that has fewer stays as it is."""
    own: list[Doubles2] = []
    tall = wide = 1
    for kernels in by_channel:
        own.append(kernels[stage] if stage < len(kernels) else np.full((1, 1), 1, np.float64))
        tall, wide = max(tall, own[-1].shape[0]), max(wide, own[-1].shape[1])
    stacked = np.zeros((len(own) * tall, wide), np.float32)
    for channel, kernel in enumerate(own):
        height, width = kernel.shape
        bottom = channel * tall + (tall + height) // 2 - 1
        right = (wide + width) // 2 - 1
        for y in range(height):
            for x in range(width):
                stacked[bottom - y, right - x] = kernel[y, x]
    return _add_filter(graph, image, CorrelateChannels(border, tall, wide, stacked))


def _add_filter(graph: Graph, image: Node, op: CorrelateChannels | Erode) -> Node:
    """An operation that reads a margin, under any border."""
    if op.border != WRAP:
        return graph.add(op, image)
    op.border = MIRROR
    rows, columns = op.reach[1:3]
    filtered = graph.add(op, with_margins(graph, image, (rows, rows), (columns, columns)))
    return window_of(graph, filtered, rows, columns, image.size)


@linked()
def _add_kernels(graph: Graph, image: Node, kernels: list[Doubles2], border: int) -> Node:
    size = image.size
    rows = 0
    columns = 0
    if border == WRAP:
        for kernel in kernels:
            rows = rows + kernel.shape[0] // 2
            columns = columns + kernel.shape[1] // 2
        image = with_margins(graph, image, (rows, rows), (columns, columns))
        border = MIRROR
    for kernel in kernels:
        tall, wide = kernel.shape
        if tall * wide > 1:
            turned = np.empty((tall, wide), np.float32)
            for y in range(tall):
                for x in range(wide):
                    turned[y, x] = kernel[tall - 1 - y, wide - 1 - x]
            image = graph.add(Correlate(border, tall, wide, turned, graph.approximates_blurs), image)
    return image if image.size == size else window_of(graph, image, rows, columns, size)


@linked()
def _add_gaussian(graph: Graph, image: Node, side: int, sigma: float, border: int) -> Node:
    """A wide one runs at a lower resolution where the source has 8 bits, in which that errs by a tenth of a level."""
    kernels = _separated_gaussian(side, sigma)
    stride = coarse.stride_for(sigma) if graph.approximates_blurs else 1
    filters = coarse.filters(kernels[1][0], stride) if stride > 1 else None
    if filters is None:
        return _add_kernels(graph, image, kernels, border)
    # The height shrinks first and grows last, so that the dearer passes along the width have few rows.
    full = image.size
    for turn in range(6):
        axis = (0, 1, 0, 1, 1, 0)[turn]
        stage = filters[turn // 2]
        length = full[axis] if turn >= 4 else (full[axis] - 1) // stride + stage.extra
        weights = filtering(image.size[axis], length, stage.weights, stage.stride, stage.first, border)
        size = (image.size[0], length) if axis else (length, image.size[1])
        image = graph.add(ResamplePass(axis, False, weights), source_of(graph, image, axis, weights), size=size)
    return image


@linked()
def add_grain(graph: Graph, image: Node, noisy: Node, sigma: float) -> Node:
    """`image` with what `noisy` adds to it, blurred by `sigma` and brought back to its deviation."""
    kernels = _separated_gaussian(2 * math.ceil(3 * sigma) + 1, sigma)
    left = 0.0  # the share of the variance after one axis, and so of the deviation after both
    for weight in kernels[1][0]:
        left += weight * weight
    smooth = _add_kernels(graph, graph.add(Add(1, -1), noisy, image), kernels, MIRROR)
    return graph.add(Add(1, 1 / left), image, smooth)


def _separated_gaussian(side: int, sigma: float) -> list[Doubles2]:
    line = blur.bell("gaussian", (1, side), sigma, sigma, 0, 1)
    return [line.reshape(line.shape[1], 1), line]


@dataclass(frozen=True)
class BellBlur(Blur, kind="bell_blur"):
    profile: str = stored(checks.one_of, PROFILES)
    side: int = stored(odd_side)
    sigma_x: float = stored(checks.number, 0, 1e3)
    sigma_y: float = stored(checks.number, 0, 1e3)
    angle: float = stored(checks.number)
    beta: float = stored(checks.number, 0.01, 16)
    parameters = ("sigma_x", "sigma_y", "angle", "beta", "side", "profile")
    channel_fields = ("sigma_x", "sigma_y", "angle", "beta", "side")

    @property
    def _is_separable(self) -> bool:
        return self.profile == "gaussian" and self.beta == 1 and self.sigma_x == self.sigma_y

    def kernels(self) -> list[Doubles2]:
        if self._is_separable:
            return _separated_gaussian(self.side, self.sigma_x)
        return [blur.bell(self.profile, (self.side, self.side), self.sigma_x, self.sigma_y, self.angle, self.beta)]

    def convolve(self, graph: Graph, image: Node) -> Node:
        if self._is_separable:
            return _add_gaussian(graph, image, self.side, self.sigma_x, EXTENSIONS.index(self.border))
        return super().convolve(graph, image)

    def caption(self) -> str:
        name = "plateau" if self.profile == "plateau" else "Gaussian" if self.beta == 1 else "generalized"
        return f"{name} blur {self.sigma_x:.1f}" + ("" if self.sigma_x == self.sigma_y else f"/{self.sigma_y:.1f}")


@dataclass(frozen=True)
class SincBlur(Blur, kind="sinc_blur"):
    side: int = stored(odd_side)
    cutoff: float = stored(checks.number, 0, math.pi, above=True)
    parameters = channel_fields = ("cutoff", "side")

    def kernels(self) -> list[Doubles2]:
        return [blur.sinc(self.side, self.cutoff)]

    def caption(self) -> str:
        return f"sinc {self.cutoff:.1f}"


@dataclass(frozen=True)
class LineBlur(Blur, kind="motion_blur"):
    length: float = stored(checks.number, 0, MAX_KERNEL_SIDE - 5)
    angle: float = stored(checks.number)
    parameters = channel_fields = ("length", "angle")

    def kernels(self) -> list[Doubles2]:
        return [blur.line(self.length, self.angle)]

    def caption(self) -> str:
        return f"motion {self.length:.1f} at {self.angle:.0f}°"


@dataclass(frozen=True)
class DiskBlur(Blur, kind="defocus_blur"):
    radius: float = stored(checks.number, 0, MAX_KERNEL_SIDE // 2)
    parameters = channel_fields = ("radius",)

    def kernels(self) -> list[Doubles2]:
        return [blur.disk(self.radius)]

    def caption(self) -> str:
        return f"defocus {self.radius:.1f}"


def point_spread(name: str, value: object) -> tuple[tuple[float, ...], ...]:
    weights = matrix(name, value, MAX_KERNEL_SIDE)
    total = np.sum(weights)
    mass = np.abs(weights).sum()
    if not total > max(0.01 * mass, 1e-30):
        raise ValueError(f"{name} sums to {total:.3g}, so it is no blur. Give weights with a clearly positive sum.")
    kernel = blur.measured(np.array(weights))
    if any(abs(offset) > side / 2 for offset, side in zip(blur.centroid(kernel), kernel.shape, strict=True)):
        raise ValueError(f"{name} has its centroid outside itself, so it is no blur. Check its negative weights.")
    return weights


@dataclass(frozen=True)
class MeasuredBlur(Blur, kind="measured_blur"):
    weights: tuple[tuple[float, ...], ...] = stored(point_spread)
    recenter: bool = stored(checks.flag)
    channel_fields = ("weights",)

    @cached_property
    def _kernel(self) -> Doubles2:
        kernel = blur.measured(np.array(self.weights))
        return blur.recentred(kernel) if self.recenter else kernel

    @cached_property
    def _origin(self) -> tuple[int, int]:
        """Light that spreads to the right means that each pixel's content comes from its left."""
        dy, dx = (round(-offset * _PARTS) if abs(offset) > _CENTRED else 0 for offset in blur.centroid(self._kernel))
        return dy, dx

    def kernels(self) -> list[Doubles2]:
        return [self._kernel]

    def caption(self) -> str:
        return f"kernel {len(self.weights)}x{len(self.weights[0])}"

    def move(self, frame: Frame) -> Frame:
        if self.recenter:
            return frame
        height, width = frame.size
        dy, dx = self._origin
        rows = frame.rows.part(height * _PARTS, dy, height * _PARTS + dy)
        return Frame(frame.size, rows, frame.columns.part(width * _PARTS, dx, width * _PARTS + dx), frame.transposed)


@dataclass(frozen=True)
class Sharpen(ColourStep, kind="sharpen"):
    """Unsharp masking, faded in where the detail exceeds `threshold` (in 1/255 of white)."""

    side: int = stored(odd_side)
    sigma: float = stored(checks.number, 0, 1e3)
    amount: float = stored(checks.number, 0, 100)
    threshold: float = stored(checks.number, 0, 255)
    border: str = stored(checks.one_of, EXTENSIONS, default="mirror")
    parameters = ("amount", "sigma", "threshold", "side")

    def lower(self, graph: Graph, image: Node) -> Node:
        border = EXTENSIONS.index(self.border)
        blurred = straightened(graph, _add_gaussian(graph, premultiplied(graph, image), self.side, self.sigma, border))
        edges = graph.add(MarkEdges(self.threshold * graph.pixels.white / 255), image, blurred)
        share = _add_gaussian(graph, edges, self.side, self.sigma, border)
        return graph.add(BoostEdges(self.amount), image, blurred, share)

    def caption(self) -> str:
        return f"sharpen {self.amount:.1f}"


@dataclass(frozen=True)
class ThickLines(Step, kind="thick_lines"):
    """Move each value by the share `amount` towards the least of the `side` × `side` pixels around it."""

    amount: float = stored(checks.number, 0, 1)
    side: int = stored(odd_side)
    border: str = stored(checks.one_of, EXTENSIONS)
    parameters = ("amount", "side")

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        return True

    def lower(self, graph: Graph, image: Node) -> Node:
        visible = image
        white = graph.pixels.white
        if graph.pixels.has_alpha:  # what is hidden counts as white, which darkens nothing
            below_white = graph.add(Offset(-white), image)
            visible = graph.add(Offset(white), with_alpha_of(graph, below_white, image, False))
        darkest = _add_filter(graph, visible, Erode(EXTENSIONS.index(self.border), self.side))
        return graph.add(Add(1 - self.amount, self.amount), image, darkest)

    def caption(self) -> str:
        return f"thick lines {self.amount:.2g}"
