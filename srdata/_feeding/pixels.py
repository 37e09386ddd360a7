"""The last step to a batch: drawing each visit's plans, and running them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base.flatness import detail
from srdata._base.telling import Notice, Tell
from srdata._feeding.delivery import Allocate, Arrays, Delivery, Sample, to_arrays
from srdata._feeding.inputs import MOST_PATCHES, Inputs
from srdata._pipeline.following import follow
from srdata._pipeline.pair import run
from srdata._pipeline.pipeline import planner
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata.transforms._draft import Variant

_MOST_TRIES = 16
_ALL_FLAT = Notice(
    f"No patch of {_MOST_TRIES} had the detail that skip_flat asks for, so the best was taken from",
    "Remove such images, or lower skip_flat. The field `flat_draws` counts the patches that were passed over.",
)


def make_pixels(inputs: Inputs, delivery: Delivery, allocate: Allocate) -> Arrays:
    """The batch, with its fields. Its images lie in arrays from `allocate`."""
    samples = []
    for place, index in enumerate(inputs.indices.tolist()):
        images = list(inputs.images[place])
        tell, column, blamed = inputs.origin(place)
        try:
            for plan, flat_draws in draw_plans(inputs, place, tell):
                pair = run(plan, images, tell)
                hr, lr = np.atleast_3d(pair.hr), np.atleast_3d(pair.lr)
                fields = inputs.fields.of(plan, images, lr, column, flat_draws) if inputs.fields else None
                samples.append(Sample(hr, lr, ledger_of(plan).pixels.levels, index, fields))
        except Exception as error:
            raise blamed(error) from error
    return to_arrays(samples, delivery, allocate)


def draw_plans(inputs: Inputs, place: int, tell: Tell) -> list[tuple[Plan, int]]:
    """A plan for each patch of a visit, with the number of flat patches that were passed over for it."""
    images, (patches, skip_flat, small) = list(inputs.images[place]), inputs.patching
    pipeline = inputs.pipelines[inputs.parts[place]]
    draw = planner(pipeline, images, int(inputs.draw_indices[place]), int(inputs.epochs[place]))
    variants = [Variant(pads=small == "pad", patch=number) for number in range(patches)]
    if skip_flat:
        return [_with_detail(draw, variant, skip_flat, images[0], tell) for variant in variants]
    return [(draw(variant), 0) for variant in variants]


def _with_detail(
    draw: Callable[[Variant], Plan], variant: Variant, least: float, hr: Any, tell: Tell
) -> tuple[Plan, int]:
    tried: dict[Plan, float] = {}
    for attempt in range(_MOST_TRIES):
        plan = draw(variant._replace(patch=variant.patch + attempt * MOST_PATCHES))
        if plan not in tried:
            own, image = (plan.frames[0], hr[plan.order[0]]) if isinstance(plan, ClipPlan) else (plan, hr)
            tried[plan] = detail(follow(own, "HR", image, False), ledger_of(plan).pixels.white)
        if tried[plan] >= least:
            return plan, attempt
    tell(_ALL_FLAT)
    return max(tried, key=tried.__getitem__), _MOST_TRIES
