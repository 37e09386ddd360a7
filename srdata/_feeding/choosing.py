"""Drawing a patch again, until it has enough detail and enough data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, detail
from srdata._base.frames import Pixels
from srdata._base.nodata import is_masked, missing_in, with_nans
from srdata._base.notices import Notice
from srdata._base.windowed import Windowed
from srdata._feeding.fields import valid_field
from srdata._feeding.inputs import MOST_PATCHES, Patching, VisitOrigin
from srdata._pipeline.following import follow
from srdata._pipeline.pipeline import plan_of
from srdata._pipeline.rows import Draw
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._plan.steps.levels import Normalize, ValueWindow

_MOST_TRIES = 16
_MOST_TRIES_FOR_DATA = 64  # a scene may be mostly empty
_ALL_FLAT = Notice(
    f"No patch of {_MOST_TRIES} had the detail that skip_flat asks for, so the best was taken from",
    "Remove such images, or lower skip_flat. The field `flat_draws` counts the patches that were passed over.",
)
_ALL_EMPTY = Notice(
    f"No patch of {_MOST_TRIES_FOR_DATA} had the valid share that min_valid asks for, so the best was taken from",
    "Remove such images, or lower min_valid.",
)


def chosen_patch(draw: Draw, images: Sequence[Pixels], patching: Patching, origin: VisitOrigin) -> tuple[Plan, int]:
    """Its plan, with the source's percentiles if it needs them; and how many patches were passed over."""
    least_valid, least_detail = patching.min_valid or 0, patching.skip_flat or 0
    tries = _MOST_TRIES_FOR_DATA if least_valid else _MOST_TRIES
    percentiles = origin.percentiles()
    mask = origin.valid_mask() if least_valid else None
    scores: dict[Plan, tuple[float, float]] = {}
    for attempt in range(tries):
        variant = draw.variant._replace(patch=draw.variant.patch + attempt * MOST_PATCHES)
        plan = percentiles.put_in(plan_of(draw._replace(variant=variant)), images)
        if plan not in scores:
            share = float(np.mean(valid_field(plan, list(images), mask) != 0)) if least_valid else 1
            is_enough = share >= least_valid
            scores[plan] = min(share, least_valid), _detail(plan, images[0]) if is_enough and least_detail else 0
        if scores[plan] >= (least_valid, least_detail):
            return plan, attempt
    best = max(scores, key=scores.__getitem__)
    origin.tell(_ALL_EMPTY if scores[best][0] < least_valid else _ALL_FLAT)
    return best, tries


def _detail(plan: Plan, hr: Any) -> float:
    """Of a clip's first frame, between the black and the white that the pair ends with."""
    if isinstance(plan, ClipPlan):
        return _detail(plan.frames[0], hr[plan.order[0]] if plan.length else hr)
    ledger = ledger_of(plan)
    pixels = ledger.origin.pixels
    if is_masked(hr):
        masked = hr
        hr = Windowed(hr.shape, FLOAT32, lambda *window: with_nans(masked[window]))
    patch = follow(plan, "HR", hr, pixels.nodata is not None)
    if pixels.nodata is not None:
        patch = np.where(missing_in(patch, pixels.nodata), np.float32(math.nan), patch)
    first = ledger.steps[ledger.normalized_at][1] if ledger.normalized_at >= 0 else None
    if isinstance(first, ValueWindow):
        return detail(patch.astype(FLOAT32).clip(first.low, first.high), first.high - first.low)
    if isinstance(first, Normalize) and first.levels:
        return detail(patch / np.subtract(first.levels[1], first.levels[0]), 1)
    return detail(patch, pixels.white)
