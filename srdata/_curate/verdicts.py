"""From measures and thresholds to one reason for each dropped picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srdata._curate.measuring import Measurements
from srdata._curate.thresholds import LEAK, LIKENESS, LIMITS, UNREADABLE, Limit, Thresholds
from srdata._curate.twins import Twin, find_duplicates, find_leaks

# What an item failed at: reading, each limit in turn, likeness, or nothing.
_AT_READING = -1
_AT_LIKENESS = len(LIMITS)
_PASSED = len(LIMITS) + 1


class Verdicts(NamedTuple):
    measured: Measurements
    thresholds: Thresholds
    stages: np.ndarray
    twins: dict[int, Twin]

    @property
    def is_kept(self) -> np.ndarray:
        return self.stages == _PASSED

    def reason(self, index: int) -> str:
        """Empty for a picture that is kept."""
        if index in self.measured.errors:
            return UNREADABLE
        if (limit := self.failed(index)) is LIKENESS and self.twins[index].is_reference:
            return LEAK
        return limit.reason if limit else ""

    def failed(self, index: int) -> Limit | None:
        stage = int(self.stages[index])
        return None if stage in (_AT_READING, _PASSED) else (*LIMITS, LIKENESS)[stage]

    def values(self, limit: Limit) -> np.ndarray:
        if limit is not LIKENESS:
            return self.measured.column(limit.measure)
        values = np.full(len(self.stages), np.nan, np.float32)
        values[list(self.twins)] = [twin.likeness for twin in self.twins.values()]
        return values

    def nearest_to(self, limit: Limit, count: int) -> tuple[list[int], list[int]]:
        """The items that it dropped most narrowly, and the kept ones that it came nearest to dropping."""
        excess = limit.excess(self.values(limit), self.thresholds[limit.option])
        sides = self.stages == (*LIMITS, LIKENESS).index(limit), self.is_kept & (excess <= 0)
        dropped, kept = (np.flatnonzero(side)[np.argsort(np.abs(excess[side]))[:count]].tolist() for side in sides)
        return dropped, kept


def judge(
    measured: Measurements, references: Sequence[Measurements], thresholds: Thresholds, duplicates: bool
) -> Verdicts:
    stages = np.full(len(measured.source), _PASSED)
    stages[list(measured.errors)] = _AT_READING
    for stage, limit in enumerate(LIMITS):
        fails = limit.excess(measured.column(limit.measure), thresholds[limit.option]) > 0
        stages[fails & (stages == _PASSED)] = stage
    most_alike = thresholds[LIKENESS.option]
    twins: dict[int, Twin] = {}

    def drop_copies(found: dict[int, Twin]) -> None:
        twins.update(found)
        stages[[index for index, twin in found.items() if twin.likeness > most_alike]] = _AT_LIKENESS

    if references:
        drop_copies(find_leaks(measured, np.flatnonzero(stages == _PASSED), references))
    if duplicates:
        drop_copies(find_duplicates(measured, np.flatnonzero(stages == _PASSED), most_alike))
    return Verdicts(measured, thresholds, stages, twins)
