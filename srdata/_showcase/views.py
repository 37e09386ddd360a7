"""The part of a pair that a sheet shows, as a screen can show it, and the caption that stands under it."""

import math
from typing import Any, NamedTuple

import numpy as np

from srdata._base.frames import size_of
from srdata._base.nodata import missing_in
from srdata._images.sheets import ARROW
from srdata._pipeline.pair import apply
from srdata._plan.plan import ClipPlan, Plan, extended, ledger_of, rewritten
from srdata._plan.script import BOTH
from srdata._plan.steps import palette, tone
from srdata._plan.steps.crop import Window

_MOST_FRAMES = 256
_DARK = 1 / 4  # of white; 12-bit data in a 16-bit file would otherwise look black


class Panel(NamedTuple):
    """8-bit gray or RGB images, and what had to be done to show them."""

    hr: np.ndarray
    lr: np.ndarray
    notes: list[str]


def view(plan: Plan, images: tuple[Any, ...], size: int) -> Panel:
    """The middle of the pair that `plan` makes of an image or a ready-made pair, up to `size` HR pixels a side."""
    pair = apply(_middle(plan, size), *images)
    pixels = ledger_of(plan).pixels
    notes = list[str]()

    def in_shares(image: np.ndarray) -> np.ndarray:
        channels = (image := np.atleast_3d(image)).shape[-1]
        if channels not in (1, 3):
            notes.append(f"first {3 if channels > 3 else 1} of {channels} channels shown")
        known = np.where(missing_in(image, pixels.nodata), pixels.levels.black, image)
        shares = np.subtract(known[..., slice(3) if channels >= 3 else 0], pixels.levels.black, dtype=np.float64)
        if isinstance(plan, ClipPlan):  # both get as many frames as the longer has, up to a limit
            frames = shares if image.ndim == 4 else shares[None]
            count = min(max(len(plan.order), len(plan.frames)), _MOST_FRAMES)
            shares = frames[(2 * np.arange(count) + 1) * len(frames) // (2 * count)]
        return np.nan_to_num(shares / pixels.white, posinf=1, neginf=0)

    hr, lr = in_shares(pair.hr), in_shares(pair.lr)
    notes = list(dict.fromkeys(notes))

    gain = 1.0
    if plan.dtype != np.uint8 and 0 < hr.max() < _DARK:
        gain = 1 / float(hr.max())
        notes.append(f"both shown {gain:.3g} times as bright")
    hr, lr = (np.rint(255 * (gain * image).clip(0, 1)).astype(np.uint8) for image in (hr, lr))
    return Panel(hr, lr, notes)


def _middle(plan: Plan, size: int) -> Plan:
    """The plan with one more crop, so that only the pixels on show are computed."""
    # The window is counted in blocks: the fewest HR pixels that cover whole LR pixels.
    sizes = size_of(plan.hr_shape), size_of(plan.lr_shape)
    blocks = list(map(math.gcd, *sizes))
    kept = [min(count, max(1, size * count // side)) for count, side in zip(blocks, sizes[0], strict=True)]
    windows = []
    for height, width in sizes:
        tall, wide = height // blocks[0], width // blocks[1]
        top = (blocks[0] - kept[0]) // 2 * tall
        left = (blocks[1] - kept[1]) // 2 * wide
        windows.append(Window(top, left, (kept[0] * tall, kept[1] * wide)))
    unchecked = rewritten(plan, lambda _, step: step, math.inf)  # its alignment was checked when it was drawn
    return extended(unchecked, *windows)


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
