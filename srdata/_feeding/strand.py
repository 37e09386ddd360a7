"""One source with its pipeline, and the plans of one visit to an item."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.flatness import detail
from srdata._base.telling import Notice, Tell
from srdata._feeding.orders import Order, order_of
from srdata._feeding.sampler import Key
from srdata._feeding.shapes import moves_hr, too_small
from srdata._pipeline.following import follow
from srdata._pipeline.pair import as_sources
from srdata._pipeline.pipeline import Pipeline, planner
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._sources.source import Selection, Source, label_of, pictures_of, tell, value_of
from srdata.transforms._draft import Variant

_MOST_PATCHES, _MOST_TRIES = 4096, 16
_TOO_SMALL = {
    "skip": Notice("The pipeline's crop does not fit, and so training leaves out", 'To use them, give small="pad".'),
    "pad": Notice("The pipeline's crop does not fit, and so it pads", 'To leave them out, give small="skip".'),
}
_ALL_FLAT = Notice(
    f"No patch of {_MOST_TRIES} had the detail that skip_flat asks for, so the best was taken from",
    "Remove such images, or lower skip_flat. The field `flat_draws` counts the patches that were passed over.",
)


class Patching(NamedTuple):
    patches: int = 1
    skip_flat: float | None = None
    small: str = "error"


def check_patching(patches: int, skip_flat: float | None, small: str) -> Patching:
    return Patching(
        checks.integer("patches", patches, 1, _MOST_PATCHES),
        None if skip_flat is None else checks.number("skip_flat", skip_flat, 0, 255, above=True),
        checks.one_of("small", small, ("error", "pad", "skip")),
    )


class Reading(NamedTuple):
    """An item that has been read, and the plans to run on it."""

    images: list[Any]
    plans: list[tuple[Plan, int]]  # each with the number of flat patches that were passed over for it
    tell: Tell
    column: Callable[[str], Any]


class Strand:
    def __init__(self, source: Source, pipeline: Pipeline, patching: Patching, name: str = "") -> None:
        self.source, self.pipeline, self.name, self._patching = source, pipeline, name, patching
        self.variant = Variant(pads=patching.small == "pad")
        if patching.patches > 1 and not moves_hr(pipeline):
            raise ValueError(f"patches is {patching.patches}, but the pipeline cuts none. Give it a T.RandomCrop.")
        if patching.small != "error" and (small := too_small(source, pipeline)):
            if patching.small == "skip":
                if len(small) == len(source):
                    raise ValueError(f'Every image in {label_of(source)} is too small. Crop less, or give small="pad".')
                self.source = Selection(source, np.setdiff1d(np.arange(len(source)), small))
            _TOO_SMALL[patching.small].warn(len(small), label_of(source), source.name(small[0]))

    @cached_property
    def order(self) -> Order | None:
        return order_of(self.source)

    def read(self, item: int, key: Key) -> Reading:
        images = as_sources(*[picture.pixels for picture in pictures_of(self.source, item)])
        draw, told = planner(self.pipeline, images, key.index, key.epoch), partial(tell, self.source, item)
        if self._patching.patches == 1 and not self._patching.skip_flat:
            plans = [(draw(self.variant), 0)]
        else:
            plans = [self._patch(draw, number, images[0], told) for number in range(self._patching.patches)]
        return Reading(images, plans, told, partial(value_of, self.source, item))

    def _patch(self, draw: Callable[[Variant], Plan], number: int, hr: Any, tell: Tell) -> tuple[Plan, int]:
        tried: dict[Plan, float] = {}
        for attempt in range(_MOST_TRIES):
            plan = draw(self.variant._replace(patch=number + attempt * _MOST_PATCHES))
            if not self._patching.skip_flat:
                return plan, 0
            if plan not in tried:
                own, image = (plan.frames[0], hr[plan.order[0]]) if isinstance(plan, ClipPlan) else (plan, hr)
                tried[plan] = detail(follow(own, "HR", image, False), ledger_of(plan).pixels.white)
            if tried[plan] >= self._patching.skip_flat:
                return plan, attempt
        tell(_ALL_FLAT)
        return max(tried, key=tried.__getitem__), _MOST_TRIES


class Visit(NamedTuple):
    strand: Strand
    item: int
    key: Key  # that the pipeline draws with
