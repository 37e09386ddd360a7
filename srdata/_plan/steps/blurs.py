"""Steps that convolve."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from srdata._base import checks
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._plan import quick_blurs
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.ops import BoostEdges, Correlate, MarkEdges
from srdata._plan.step import ColourStep, Step, matrix, odd_side, stored
from srdata._plan.steps.alpha import premultiplied
from srdata._tables import blurs
from srdata._tables.borders import EXTENSIONS

PROFILES = ("gaussian", "plateau")
_CENTRED = 1e-5  # pixels: what dropping a kernel's negligible weights can leave of an offset


@dataclass(frozen=True)
class Blur(Step):
    border: str = stored(checks.one_of, EXTENSIONS)

    def kernels(self) -> list[np.ndarray]:
        """The point-spread functions to apply, one after another."""
        raise NotImplementedError

    def lower(self, graph: Graph, image: Node) -> Node:
        if not graph.pixels.has_alpha:
            return self.correlate(graph, image)
        return premultiplied(graph, image, functools.partial(self.correlate, graph))

    def correlate(self, graph: Graph, image: Node) -> Node:
        border = EXTENSIONS.index(self.border)
        for kernel in self._weights(graph.for_device):
            if kernel.size > 1:
                image = graph.add(Correlate(border, len(kernel), kernel.shape[1], kernel), image)
        return image

    def _weights(self, for_device: bool) -> list[np.ndarray]:
        """The kernels, as an operation takes them."""
        return [kernel[::-1, ::-1].astype(np.float32, order="C") for kernel in self.kernels()]


@dataclass(frozen=True)
class BellBlur(Blur, kind="bell_blur"):
    profile: str = stored(checks.one_of, PROFILES)
    side: int = stored(odd_side)
    sigma_x: float = stored(checks.number, 0, 1e3)
    sigma_y: float = stored(checks.number, 0, 1e3)
    angle: float = stored(checks.number)
    beta: float = stored(checks.number, 0.01, 16)
    parameters = ("sigma_x", "sigma_y", "angle", "beta", "side", "profile")

    @property
    def _is_separable(self) -> bool:
        return self.profile == "gaussian" and self.beta == 1 and self.sigma_x == self.sigma_y

    def kernels(self) -> list[np.ndarray]:
        if self._is_separable:
            return [(line := blurs.gaussian_line(self.side, self.sigma_x)).T, line]
        return [blurs.bell(self.profile, self.side, self.sigma_x, self.sigma_y, self.angle, self.beta)]

    def _weights(self, for_device: bool) -> list[np.ndarray]:
        if self._is_separable:
            return _separated_gaussian(self.side, self.sigma_x, for_device)
        if not for_device:
            return super()._weights(False)
        return [quick_blurs.bell(self.profile, (self.side,) * 2, self.sigma_x, self.sigma_y, self.angle, self.beta)]

    def caption(self) -> str:
        name = "plateau" if self.profile == "plateau" else "Gaussian" if self.beta == 1 else "generalized"
        return f"{name} blur {self.sigma_x:.1f}" + ("" if self.sigma_x == self.sigma_y else f"/{self.sigma_y:.1f}")


@functools.lru_cache(maxsize=16)
def _separated_gaussian(side: int, sigma: float, for_device: bool) -> list[np.ndarray]:
    line = (
        quick_blurs.bell("gaussian", (1, side), sigma, sigma, 0, 1) if for_device else blurs.gaussian_line(side, sigma)
    )
    line = line.astype(np.float32, order="C")
    return [line.reshape(-1, 1), line]


@dataclass(frozen=True)
class SincBlur(Blur, kind="sinc_blur"):
    side: int = stored(odd_side)
    cutoff: float = stored(checks.number, 0, math.pi, above=True)
    parameters = ("cutoff", "side")

    def kernels(self) -> list[np.ndarray]:
        return [blurs.sinc(self.side, self.cutoff)]

    def _weights(self, for_device: bool) -> list[np.ndarray]:
        return [quick_blurs.sinc(self.side, self.cutoff)] if for_device else super()._weights(False)

    def caption(self) -> str:
        return f"sinc {self.cutoff:.1f}"


@dataclass(frozen=True)
class LineBlur(Blur, kind="motion_blur"):
    length: float = stored(checks.number, 0, MAX_KERNEL_SIDE - 5)
    angle: float = stored(checks.number)
    parameters = ("length", "angle")

    def kernels(self) -> list[np.ndarray]:
        return [blurs.line(self.length, self.angle)]

    def caption(self) -> str:
        return f"motion {self.length:.1f} at {self.angle:.0f}°"


@dataclass(frozen=True)
class DiskBlur(Blur, kind="defocus_blur"):
    radius: float = stored(checks.number, 0, MAX_KERNEL_SIDE // 2)
    parameters = ("radius",)

    def kernels(self) -> list[np.ndarray]:
        return [blurs.disk(self.radius)]

    def caption(self) -> str:
        return f"defocus {self.radius:.1f}"


def point_spread(name: str, value: object) -> tuple[tuple[float, ...], ...]:
    weights = matrix(name, value, MAX_KERNEL_SIDE)
    total, mass = np.sum(weights), np.abs(weights).sum()
    if not total > max(0.01 * mass, 1e-30):
        raise ValueError(f"{name} sums to {total:.3g}, so it is no blur. Give weights with a clearly positive sum.")
    kernel = blurs.measured(np.array(weights))
    if any(abs(offset) > side / 2 for offset, side in zip(blurs.centroid(kernel), kernel.shape, strict=True)):
        raise ValueError(f"{name} has its centroid outside itself, so it is no blur. Check its negative weights.")
    return weights


@dataclass(frozen=True)
class MeasuredBlur(Blur, kind="measured_blur"):
    weights: tuple[tuple[float, ...], ...] = stored(point_spread)
    recenter: bool = stored(checks.flag)

    def kernels(self) -> list[np.ndarray]:
        kernel = blurs.measured(np.array(self.weights))
        return [blurs.recentred(kernel) if self.recenter else kernel]

    def caption(self) -> str:
        return f"kernel {len(self.weights)}x{len(self.weights[0])}"

    def move(self, frame: Frame) -> Frame:
        if self.recenter:
            return frame
        # Light that spreads to the right means that each pixel's content comes from its left.
        dy, dx = (Fraction(-offset) if abs(offset) > _CENTRED else 0 for offset in blurs.centroid(self.kernels()[0]))
        return frame.window(dy, frame.size[0] + dy, dx, frame.size[1] + dx, frame.size)


@dataclass(frozen=True)
class Sharpen(ColourStep, kind="sharpen"):
    """Unsharp masking, faded in where the detail exceeds `threshold` (in 1/255 of white)."""

    side: int = stored(odd_side)
    sigma: float = stored(checks.number, 0, 1e3)
    amount: float = stored(checks.number, 0, 100)
    threshold: float = stored(checks.number, 0, 255)
    parameters = ("amount", "sigma", "threshold", "side")

    @property
    def clips(self) -> bool:
        return False  # only at edges

    def lower(self, graph: Graph, image: Node) -> Node:
        blur = BellBlur("mirror", "gaussian", self.side, self.sigma, self.sigma, 0, 1)
        blurred = blur.lower(graph, image)
        edges = graph.add(MarkEdges(self.threshold * graph.pixels.white / 255), image, blurred)
        return graph.add(BoostEdges(self.amount), image, blurred, blur.correlate(graph, edges))

    def caption(self) -> str:
        return f"sharpen {self.amount:.1f}"
