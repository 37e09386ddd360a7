"""Operations that steps are made of. A step that is a single operation is defined with the other steps."""

from dataclasses import dataclass

import numpy as np

from srdata._filters import borders
from srdata._filters.resampling import Pass
from srdata._plan.geometry import Box, Size
from srdata._plan.graph import Op


@dataclass(slots=True)
class Sum(Op):
    """One pass of a resize."""

    step: Pass

    def needs(self, box: Box, size: Size) -> Box:
        if self.step.axis:
            return box[:2] + self.step.taps.span(box[2], box[3])
        return self.step.taps.span(box[0], box[1]) + box[2:]


@dataclass(slots=True)
class Correlate(Op):
    """The sum of each pixel's neighbourhood, weighted by a float32 kernel with odd sides, row by row."""

    kernel: np.ndarray
    border: str

    def reach(self, box: Box) -> Box:
        """The neighbourhood of a box, which may leave the image."""
        rows, columns = len(self.kernel) // 2, self.kernel.shape[1] // 2
        return box[0] - rows, box[1] + rows, box[2] - columns, box[3] + columns

    def needs(self, box: Box, size: Size) -> Box:
        top, bottom, left, right = self.reach(box)
        return borders.reach(top, bottom, size[0]) + borders.reach(left, right, size[1])


@dataclass(slots=True)
class MarkEdges(Op):
    """Of (image, blurred): 1 where they differ by more than `threshold`, and 0 elsewhere."""

    threshold: float


@dataclass(slots=True)
class BoostEdges(Op):
    """Of (image, blurred, mask): image + mask · (clip(image + amount · (image − blurred)) − image)."""

    amount: float


@dataclass(slots=True)
class SwapChroma(Op):
    """Of (image, smooth): smooth + luma(image − smooth), clipped, in the colour channels, and image in any other."""


@dataclass(slots=True)
class Offset(Op):
    """Add `amount`, to bring black to 0 and back."""

    amount: float


@dataclass(slots=True)
class Premultiply(Op):
    """Multiply the colours by alpha's share of white. With `rounds`, to whole numbers, as Pillow does."""

    rounds: bool


@dataclass(slots=True)
class Unpremultiply(Op):
    """Divide the colours by alpha's share of white, where that is positive, and clip them and alpha.

    A `bias` above 0 is added to every value, which is then rounded down.
    """

    bias: float


@dataclass(slots=True)
class KeepAlpha(Op):
    """Of (changed, image): image's alpha, with changed's colours where it is positive and black elsewhere."""
