"""Steps along the first axis of a clip or a volume. Each is a table of the frames and weights that make a new frame."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from srdata._base import checks
from srdata._base.arrays import Doubles2, Ints2
from srdata._base.limits import MAX_FRAMES
from srdata._jit.linking import linked, tabulated
from srdata._plan import ops
from srdata._plan.geometry import FirstAxis, Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat
from srdata._plan.step import Step, stored
from srdata._plan.steps.alpha import premultiplied, straightened
from srdata._plan.steps.resample import MEAN, check_rounding, covered
from srdata._tables import borders, conventions, grids, kernels, resample
from srdata._tables.conventions import Axis, Method

FrameTaps = list[tuple[int, float]]  # frames, each with its weight


class FrameStep(Step):
    """Most only pick frames, and so define `along` and `source`."""

    across_frames = True
    moves_only = True
    picks_only: ClassVar[bool] = True

    def along(self, axis: FirstAxis) -> FirstAxis:
        """Where the output's frames lie, given where the input's do. It raises ValueError if they do not suit it."""
        raise NotImplementedError

    def source(self, frame: int, length: int) -> int:
        """The frame, of so many, that a new frame is."""
        return frame

    def taps(self, frame: int, length: int) -> FrameTaps:
        return [(self.source(frame, length), 1.0)]

    def mean_taps(self, frame: int, length: int) -> FrameTaps:
        """For a linear step: those of the plain mean of the frames that a new frame covers."""
        return self.taps(frame, length)

    def join(self, graph: Graph, frames: list[Node], taps: FrameTaps) -> Node:
        """Add the operations that make one frame of those in `taps`, and return the last."""
        return frames[0]


@linked("step")
def along_frames(step: FrameStep, axis: FirstAxis) -> FirstAxis:
    after = step.along(axis)
    if after.length > MAX_FRAMES:
        raise ValueError(f"The clip would grow to over {MAX_FRAMES:,} frames. Use MirrorTime less often.")
    return after


@linked("step")
def taps_of(step: FrameStep, frame: int, length: int) -> FrameTaps:
    return step.taps(frame, length)


def _require(is_met: bool, step: FrameStep, axis: FirstAxis) -> None:
    if not is_met:
        raise ValueError(f"`{step}` does not fit {f'{axis.length} frames' if axis.length else 'a still'}. Remove it.")


@dataclass(frozen=True)
class FrameWindow(FrameStep, kind="frame_window"):
    first: int = stored(checks.integer, 0, MAX_FRAMES)
    count: int = stored(checks.integer, 1, MAX_FRAMES)
    parameters = ("first", "count")

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(self.first + self.count <= axis.length, self, axis)
        return axis.part(self.first, self.first + self.count)

    def source(self, frame: int, length: int) -> int:
        return self.first + frame


@dataclass(frozen=True)
class ReverseFrames(FrameStep, kind="reverse_frames"):
    """A still stays as it is."""

    def along(self, axis: FirstAxis) -> FirstAxis:
        return FirstAxis(axis.length, axis.span.flipped())

    def source(self, frame: int, length: int) -> int:
        return max(length - 1, 0) - frame


@dataclass(frozen=True)
class MirrorFrames(FrameStep, kind="mirror_frames"):
    """The frames, and then the same backwards."""

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(axis.length > 0, self, axis)
        return axis.part(0, 2 * axis.length)

    def source(self, frame: int, length: int) -> int:
        return min(frame, 2 * length - 1 - frame)


@dataclass(frozen=True)
class TakeFrame(FrameStep, kind="take_frame"):
    """One frame, as a still."""

    number: int = stored(checks.integer, 0, MAX_FRAMES)
    parameters = ("number",)

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(self.number < axis.length, self, axis)
        return FirstAxis(0, axis.part(self.number, self.number + 1).span)

    def source(self, frame: int, length: int) -> int:
        return self.number


@dataclass(frozen=True)
class RepeatFrame(FrameStep, kind="repeat_frame"):
    """A still, as a clip of `count` frames."""

    count: int = stored(checks.integer, 1, MAX_FRAMES)
    parameters = ("count",)

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(axis.length == 0, self, axis)
        return FirstAxis(self.count, axis.span)

    def source(self, frame: int, length: int) -> int:
        return 0


@dataclass(frozen=True)
class Interlace(FrameStep, kind="interlace"):
    """Each two frames as one. The earlier gives the rows 0, 2, 4 and so on if it is `top_first`, or else the others."""

    top_first: bool = stored(checks.flag)
    parameters = ("top_first",)
    picks_only = False

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(axis.length > 0 and axis.length % 2 == 0, self, axis)
        return FirstAxis(axis.length // 2, axis.span)

    def taps(self, frame: int, length: int) -> FrameTaps:
        return [(2 * frame, 0.5), (2 * frame + 1, 0.5)]

    def join(self, graph: Graph, frames: list[Node], taps: FrameTaps) -> Node:
        top, bottom = (frames[0], frames[1]) if self.top_first else (frames[1], frames[0])
        even = graph.add(ops.Mask(False, 2, 1, 1, np.array(((1.0,), (0.0,)), np.float32)), top)
        odd = graph.add(ops.Mask(False, 2, 1, 1, np.array(((0.0,), (1.0,)), np.float32)), bottom)
        return graph.add(ops.Add(1, 1), even, odd)


@dataclass(frozen=True)
class ResampleFrames(FrameStep, kind="resample_frames"):
    """What a resample step does to the height."""

    length: int = stored(checks.integer, 1, MAX_FRAMES)
    kernel: str = stored(checks.one_of, kernels.KERNELS)
    like: str = stored(checks.one_of, conventions.LIBRARIES)
    antialias: bool = stored(checks.flag)
    border: str = stored(checks.one_of, borders.BORDERS)
    grid: str = stored(checks.one_of, conventions.GRIDS)
    rounds: bool = stored(checks.flag)
    parameters = ("length", "kernel")
    moves_only = False
    picks_only = False
    is_linear = True

    @property
    def method(self) -> Method:
        return Method(self.kernel, self.like, self.antialias, self.border, self.grid, "never")

    def along(self, axis: FirstAxis) -> FirstAxis:
        _require(axis.length > 0, self, axis)
        if self.grid == "center" and self.kernel not in grids.SNAPPING:
            return FirstAxis(self.length, axis.span)
        return FirstAxis(self.length, axis.span.part(*covered(axis.length, self.length, self.method)))

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        return self.rounds

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        check_rounding(self.rounds, integral)
        if self.kernel == kernels.FOURIER:
            conventions.check_periodic(self.border)

    def taps(self, frame: int, length: int) -> FrameTaps:
        return _row_of(_table(length, self.length, self.method), frame)

    def mean_taps(self, frame: int, length: int) -> FrameTaps:
        return _row_of(_table(length, self.length, MEAN), frame)

    def join(self, graph: Graph, frames: list[Node], taps: FrameTaps) -> Node:
        rounds = self.rounds and graph.rounds
        has_alpha = graph.pixels.has_alpha
        total = frames[0]
        for place, (_, weight) in enumerate(taps):
            frame = premultiplied(graph, frames[place])
            is_last = place == len(taps) - 1
            term = ops.Accumulate(place == 0, is_last, is_last and rounds and not has_alpha, weight, graph.top)
            total = graph.add(term, frame, total if place else frame)
        return straightened(graph, total, "nearest" if rounds else "never")

    def caption(self) -> str:
        return f"{self.kernel} to {self.length} frames"


@tabulated
@functools.lru_cache(maxsize=64)
def _table(length_in: int, length_out: int, method: Method) -> tuple[Ints2, Doubles2]:
    """For each new frame, a row of frames and a row of their weights."""
    taps = resample.axis_taps(Axis(length_in, length_out), method)
    return taps.wrapped_indices[taps.start[:, None] + np.arange(taps.count)], taps.weights


def _row_of(table: tuple[Ints2, Doubles2], frame: int) -> FrameTaps:
    frames, weights = table
    taps: FrameTaps = []
    for tap in range(frames.shape[1]):
        if weights[frame, tap] != 0:
            taps.append((int(frames[frame, tap]), float(weights[frame, tap])))
    return taps
