"""Following a sample's frames back to those of its source. Compiled code and Python both run this."""

from typing import cast

import numpy as np

from srdata._jit.linking import linked
from srdata._plan.geometry import FirstAxis, Span
from srdata._plan.script import Script, is_on
from srdata._plan.steps.frames import FrameStep, FrameTaps, along_frames, taps_of


class Timeline:
    """How many frames HR (0) and LR (1) have in each stretch of a script."""

    script: Script
    lengths: list[tuple[int, int]]  # 0 for a still
    stream: int  # the stretch that holds the video codecs, or -1

    def __init__(self, script: Script) -> None:
        self.script = script
        self.lengths = [(script.origin.hr.length, script.origin.extent(1).length)]
        for cut in script.cuts:
            target, step = script.steps[cut]
            hr, lr = (
                _length_after(cast(FrameStep, step), length) if is_on(target, side) else length
                for side, length in enumerate(self.lengths[-1])
            )
            self.lengths.append((hr, lr))
        self.stream = script.stretch_at(script.stream_at) if script.stream_at >= 0 else -1

    @property
    def last(self) -> int:
        return len(self.script.cuts)

    def count(self, side: int, stretch: int) -> int:
        """A still counts as one frame."""
        return max(self.lengths[stretch][side], 1)

    def step_before(self, side: int, stretch: int) -> FrameStep | None:
        """That with which a stretch begins, if it is on this side."""
        target, step = self.script.steps[self.script.cuts[stretch - 1]]
        return cast(FrameStep, step) if is_on(target, side) else None

    @linked()
    def taps(self, side: int, stretch: int, frame: int) -> FrameTaps:
        """The frames of the stretch before that make a frame of this one."""
        step = self.step_before(side, stretch)
        return [(frame, 1.0)] if step is None else taps_of(step, frame, self.lengths[stretch - 1][side])

    @linked()
    def coded_as(self, frame: int) -> int:
        """Which frame of the video stream a frame of the finished LR is."""
        for stretch in range(self.last, self.stream, -1):
            frame = self.taps(1, stretch, frame)[0][0]
        return frame

    @linked()
    def numbers(self, stretches: list[int]) -> list[int]:
        """The numbers that the frames which are needed have, in any of these stretches."""
        most = 1
        for hr, lr in self.lengths:
            most = max(most, hr, lr)
        is_drawn = np.zeros(most, np.int64)
        is_drawn[0] = 1
        for side in range(2):
            is_needed = np.full(self.count(side, self.last), 1, np.int64)
            for stretch in range(self.last, -1, -1):
                earlier = np.zeros(self.count(side, max(stretch - 1, 0)), np.int64)
                has_steps = stretch in stretches and self._has_steps(side, stretch)
                for frame in range(len(is_needed)):
                    if is_needed[frame] or (side and stretch == self.stream):
                        is_drawn[frame] |= has_steps
                        if stretch:
                            for source, _ in self.taps(side, stretch, frame):
                                earlier[source] = 1
                is_needed = earlier
        numbers: list[int] = []
        for frame in range(most):
            if is_drawn[frame]:
                numbers.append(frame)
        return numbers

    def _has_steps(self, side: int, stretch: int) -> bool:
        first, end = self.script.stretch(stretch)
        found = False
        for place in range(first, end):
            found |= is_on(self.script.steps[place][0], side)
        return found


def _length_after(step: FrameStep, length: int) -> int:
    return along_frames(step, FirstAxis(length, Span(0, 1))).length
