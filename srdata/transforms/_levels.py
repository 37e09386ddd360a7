"""Transforms that choose black and white anew, for HR and LR alike. The pair is then float32."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._plan.script import BOTH, HR, LR
from srdata._plan.steps import levels as steps
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import Range, bounds, draw_number, numbers

_STEPS_OF_A_RANGE = 11  # each has to be measured


def refuse_alpha(author: Builtin, draft: Draft) -> None:
    if draft.pixels.has_alpha:
        raise ValueError(
            f"{author} would change alpha like a colour. Give the pipeline alpha='band', or leave alpha out."
        )


@dataclass(frozen=True, repr=False)
class Window(Builtin):
    """Cut off the values beyond `low` and `high`, which are in the image's own units, and scale the rest to 0..1.

    `Window(-160, 240)` is CT's window for soft tissue. The image needs no levels of its own.
    """

    low: Annotated[Range, numbers(-steps.FURTHEST, steps.FURTHEST)]
    high: Annotated[Range, numbers(-steps.FURTHEST, steps.FURTHEST)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if bounds(self.high)[0] - bounds(self.low)[1] <= 1e-20:
            raise ValueError(f"Window: low is {self.low} and high is {self.high}. Give a high above every low.")

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        refuse_alpha(self, draft)
        draft.add(steps.ValueWindow(draw_number(self.low, rng), draw_number(self.high, rng)), BOTH)
        draft.counts_lost_by = self


def _check_percentiles(name: str, value: Any) -> tuple[Any, Any]:
    def checked(each: Any) -> Any:
        if isinstance(each, (tuple, list)) and len(each) == 2:
            least = checks.number(name, each[0], 0, 100)
            return least, checks.number(name, each[1], least, 100)
        return checks.number(name, each, 0, 100)

    if not (isinstance(value, (tuple, list)) and len(value) == 2):
        raise TypeError(f"{name} is {checks.brief(value)}. Give the two for black and for white, such as (2, 99.8).")
    low, high = map(checked, value)
    if np.max(low) >= np.min(high):
        raise ValueError(
            f"{name} is {checks.brief(value)}. Give a lower one for black, and then a higher one for white."
        )
    return low, high


def _steps_of(percentile: Any) -> list[float]:
    if not isinstance(percentile, tuple):
        return [float(percentile)]
    return np.linspace(percentile[0], percentile[1], _STEPS_OF_A_RANGE).round(9).tolist()


@dataclass(frozen=True, repr=False)
class Normalize(Builtin):
    """Scale the values so that two `percentiles` of the whole source lie at 0 and 1. The plan keeps what they were.

    Each channel has its own, unless `per_channel` is off, and so has a ready-made LR. No-data does not count. Values
    beyond them stay, and noise is not cut off there. Either may be a range, as in `((1, 3), (99.5, 99.9))`, which is
    drawn in ten equal steps.
    """

    percentiles: Annotated[Sequence[Any], _check_percentiles] = (2, 99.8)
    _: KW_ONLY
    per_channel: Annotated[bool, checks.flag] = True

    @cached_property
    def _options(self) -> tuple[list[float], list[float]]:
        return _steps_of(self.percentiles[0]), _steps_of(self.percentiles[1])

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        refuse_alpha(self, draft)
        if draft.normalized_at >= 0 or draft.mosaic_by is not None:
            raise ValueError(f"{self} measures the source, whose units or channels have changed by then. Put it first.")
        for options in self._options:
            draft.may_need_percentiles(options)
        low, high = (options[0] if len(options) == 1 else rng.choice(options) for options in self._options)
        step = steps.Normalize(low, high, self.per_channel, None)
        draft.add(step, HR if draft.has_lr else BOTH)
        if draft.has_lr:
            draft._add_unlabelled(step, LR)
        draft.counts_lost_by = self
