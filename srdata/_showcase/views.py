"""The part of a pair that a sheet shows, as a screen can show it, and the caption that stands under it."""

import math
from typing import Any, NamedTuple

import numpy as np

from srdata._images.layout import ARROW
from srdata._pipeline.pair import apply
from srdata._plan.ledger import BOTH, HR, LR, Ledger
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._plan.steps import palette, tone
from srdata._plan.steps.crop import Window

_DARK = 1 / 4  # of white; 12-bit data in a 16-bit file would otherwise look black


class Panel(NamedTuple):
    """8-bit gray or RGB images, and what had to be done to show them."""

    hr: np.ndarray
    lr: np.ndarray
    notes: list[str]


def view(plan: Plan, images: tuple[Any, ...], size: int) -> Panel:
    """The middle of the pair that `plan` makes of an image or a ready-made pair, up to `size` HR pixels a side."""
    pair = apply(_middle(plan, size), *images)
    hr = np.atleast_3d(pair.hr)
    lr = np.atleast_3d(pair.lr)
    notes = []

    channels = hr.shape[-1]
    bands = slice(3) if channels >= 3 else 0
    if channels not in (1, 3):
        notes.append(f"first {3 if channels > 3 else 1} of {channels} channels shown")
    levels = ledger_of(plan).pixels.levels
    hr, lr = (np.subtract(image[..., bands], levels.black, dtype=np.float64) / levels.span for image in (hr, lr))
    hr, lr = (np.nan_to_num(image, posinf=1, neginf=0) for image in (hr, lr))

    gain = 1.0
    if plan.dtype != np.uint8 and 0 < hr.max() < _DARK:
        gain = 1 / float(hr.max())
        notes.append(f"both shown {gain:.3g} times as bright")
    hr, lr = (np.rint(255 * (gain * image).clip(0, 1)).astype(np.uint8) for image in (hr, lr))
    return Panel(hr, lr, notes)


def _middle(plan: Plan, size: int) -> Plan:
    """The plan with one more crop, so that only the pixels on show are computed."""
    if isinstance(plan, ClipPlan):
        return ClipPlan(plan.length, plan.order, [_middle(frame, size) for frame in plan.frames])
    source = ledger_of(plan)
    ledger = Ledger(source.origin)
    ledger.version = source.version
    for target, step in source.steps:
        ledger.add(step, target)

    # The window is counted in blocks: the fewest HR pixels that cover whole LR pixels.
    blocks = [math.gcd(hr, lr) for hr, lr in zip(plan.hr_shape[:2], plan.lr_shape[:2], strict=True)]
    kept = [min(count, max(1, size * count // side)) for count, side in zip(blocks, plan.hr_shape, strict=False)]
    for target, shape in ((HR, plan.hr_shape), (LR, plan.lr_shape)):
        tall, wide = shape[0] // blocks[0], shape[1] // blocks[1]
        top = (blocks[0] - kept[0]) // 2 * tall
        left = (blocks[1] - kept[1]) // 2 * wide
        ledger.add(Window(top, left, (kept[0] * tall, kept[1] * wide)), target)
    return Plan(ledger, math.inf)  # the plan's own alignment was checked when it was drawn


def caption(plan: Plan) -> str:
    """The steps that change values, in order. Crops, flips, clipping and plain rounding are left out."""
    ledger = ledger_of(plan)
    unremarkable = tone.Clip(), palette.Quantize(int(ledger.pixels.white))
    steps = [
        step.caption() + (" on both" if target == BOTH else "")
        for target, step in ledger.steps
        if not step.moves_only and step not in unremarkable
    ]
    words = ARROW.join(steps) or "no degradation"
    for name, (y, x) in (("Shift", plan.shift), ("Drift", plan.drift)):
        if y or x:
            words += f". {name} ({y:+.3g}, {x:+.3g}) HR pixels"
    return words
