"""The step that moves a frame of a burst."""

import math
from dataclasses import dataclass

from srdata._base import checks
from srdata._plan import ops
from srdata._plan.geometry import Frame, Size
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.alpha import premultiplied, straightened
from srdata._plan.steps.resample import check_rounding

INTERPOLATIONS = ("bicubic", "bilinear")
MAX_SHIFT = 10_000
AffineRows = tuple[tuple[float, float, float], tuple[float, float, float]]


@dataclass(frozen=True)
class Move(Step, kind="move"):
    """Each pixel shows the place that a turn by `angle` degrees about the middle, and then a shift, take it to.

    The proof of alignment is about the image before this step, and `Plan.motion` tells the rest.
    """

    right: float = stored(checks.number, -16 * MAX_SHIFT, 16 * MAX_SHIFT)
    down: float = stored(checks.number, -16 * MAX_SHIFT, 16 * MAX_SHIFT)
    angle: float = stored(checks.number, -180, 180)
    kernel: str = stored(checks.one_of, INTERPOLATIONS)
    rounds: bool = stored(checks.flag)
    is_linear = True

    def rows(self, size: Size) -> AffineRows:
        """The matrix that takes (x, y, 1) in the output to (x, y) in the input."""
        cos = math.cos(math.radians(self.angle))
        sin = math.sin(math.radians(self.angle))
        y, x = size[0] / 2, size[1] / 2
        return (cos, -sin, x - cos * x + sin * y + self.right), (sin, cos, y - sin * x - cos * y + self.down)

    @property
    def _is_still(self) -> bool:
        return self.right == 0 and self.down == 0 and self.angle == 0

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounds

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        check_rounding(self.rounds, integral)

    def lower(self, graph: Graph, image: Node) -> Node:
        if self._is_still:
            return image
        moved = graph.add(ops.Affine(self.kernel == "bicubic", self.rows(image.size)), premultiplied(graph, image))
        moved = straightened(graph, moved)
        if self.rounds and graph.rounds:
            return graph.add(ops.Quantize(True, 1, graph.top, graph.top), moved)
        return moved

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        return image if self._is_still else graph.add(ops.Affine(False, self.rows(image.size)), image)

    def caption(self) -> str:
        return f"move {self.right:+.1f} {self.down:+.1f}, turn {self.angle:+.1f}°"
