"""The side that holds every blur kernel of a pipeline, found before training by drawing its widest plans."""

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

from srdata._base.arrays import FLOAT32
from srdata._base.limits import STAND_IN_SIDE
from srdata._base.rng import Item, Rng
from srdata._pipeline.pipeline import Pipeline, is_random, rehearsal_of
from srdata._plan import truth
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.step import odd_side
from srdata.transforms._draft import Rehearsal

_DRAWS = 96
_FEW = 8  # values of a choice, which that many draws are sure to meet by chance
_MOST_MEASURED = 16  # kernels


def kernel_side(pipelines: Sequence[Pipeline], asked: int | None) -> int:
    """The side of the field `kernel`. It raises what `Plan.kernel` would raise for some sample."""
    sides = {plan: truth.kernel_side(ledger_of(plan)) for each in pipelines for plan in _widest_plans(each)}
    needed = max(sides.values())
    if asked is None:
        return needed
    asked = odd_side("kernel_size", asked)
    for plan in sorted(sides, key=sides.__getitem__)[-_MOST_MEASURED:]:
        outside = truth.in_square(truth.point_spread(ledger_of(plan)), asked)[1]
        if outside > truth.MOST_OUTSIDE:
            raise ValueError(
                f"kernel_size is {asked}, which leaves out {outside:.0%} of the pipeline's widest kernel. Leave "
                f"kernel_size out, to get {needed}."
            )
    return asked


def _widest_plans(pipeline: Pipeline) -> Iterator[Plan]:
    class Widest(Rehearsal):
        number: ClassVar[int] = 0
        choices: ClassVar[set[int]] = set()

        def new_rng(self, key: int) -> Rng:
            return _WidestRng(key, Widest.number, Widest.choices)

    while Widest.number < (max(_DRAWS, 2 * max(Widest.choices, default=0)) if is_random(pipeline) else 1):
        yield rehearsal_of(pipeline, (STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32, Widest.number, Widest)
        Widest.number += 1


class _WidestRng(Rng):
    """Even draws take every optional step, and the top of every range. Odd ones take either end, by chance."""

    def __init__(self, key: int, number: int, choices: set[int]) -> None:
        super().__init__(key)
        self._number = number
        self._choices = choices

    def _is_top(self) -> bool:
        return self._number % 2 == 0 or self.bits() % 2 == 0

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return math.nextafter(high, low) if self._is_top() else low

    def integer(self, low: int, high: int) -> int:
        return high if self._is_top() else low

    def chance(self, p: float) -> bool:
        return p >= 1 or (p > 0 and self._is_top())

    def choice(self, values: Sequence[Item], weights: Sequence[float] | None = None) -> Item:
        possible = [value for place, value in enumerate(values) if weights is None or weights[place] > 0]
        self._choices.add(len(possible))
        return possible[(self._number // 2 if len(possible) > _FEW else self.bits()) % len(possible)]

    def shuffled(self, values: Sequence[Item]) -> list[Item]:
        return Rng(self.bits()).shuffled(values)
