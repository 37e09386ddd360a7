"""What a clip's plan says about each frame: where it comes from, what is done to it, and how it has moved."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from srdata._plan.geometry import Frame
from srdata._plan.ledger import Ledger
from srdata._plan.steps.burst import Move
from srdata._plan.timeline import Timeline


def weights(ledger: Ledger, side: int) -> list[dict[int, float]]:
    """For each frame of HR (0) or LR (1), the weight of each of the source's frames in it."""
    timeline = Timeline(ledger)
    table = []
    for number in range(timeline.count(side, timeline.last)):
        row = {number: 1.0}
        for stretch in range(timeline.last, 0, -1):
            earlier: defaultdict[int, float] = defaultdict(float)
            for frame, weight in row.items():
                for source, share in timeline.taps(side, stretch, frame):
                    earlier[source] += weight * share
            row = dict(earlier)
        table.append(row)
    return table


def one_frame(ledgers: Mapping[int, Ledger], number: int) -> Ledger:
    """The steps that a frame of LR goes through, and HR with it, as those of a still."""
    timeline = Timeline(ledgers[0])
    numbers = [number]
    for stretch in range(timeline.last, 0, -1):
        numbers.insert(0, max(timeline.taps(1, stretch, numbers[0]), key=lambda tap: tap[1])[0])
    still = Ledger(ledgers[0].origin.of_one_frame())
    still.version = ledgers[0].version
    for stretch, frame in enumerate(numbers):
        own = ledgers.get(frame, ledgers[0])
        for place in range(*own.stretch(stretch)):
            still.label = own.labels[place]
            still.add(own.steps[place][1], own.steps[place][0])
    still.label = None
    return still


def motion(ledger: Ledger, stored: np.ndarray | None = None) -> np.ndarray:
    """For the ledger of one frame of a burst: the matrix from its places, in HR pixels, to those of HR.

    `stored` is that matrix in the source, if the burst is ready-made.
    """
    so_far = Ledger(ledger.origin)
    on_source = np.eye(3) if stored is None else stored
    for target, step in ledger.steps:
        if isinstance(step, Move):
            placed = to_source(so_far.lr)
            on_source = on_source @ placed @ [*step.rows(so_far.lr.size), (0, 0, 1)] @ np.linalg.inv(placed)
        so_far.add(step, target)
    matrix = np.linalg.inv(to_source(ledger.hr)) @ on_source @ to_source(ledger.lr.resized(ledger.hr.size))
    return matrix.round(9) + 0.0  # so that a frame which has not moved gets the very identity


def to_source(frame: Frame) -> np.ndarray:
    """The matrix from (x, y, 1) in an image to the same in its source."""
    (top, bottom), (left, right) = (map(float, span.edges()) for span in (frame.rows, frame.columns))
    by_x = (right - left) / frame.size[1], 0, left
    by_y = 0, (bottom - top) / frame.size[0], top
    return np.array([by_y, by_x, (0, 0, 1)] if frame.transposed else [by_x, by_y, (0, 0, 1)])
