"""Masks and guides: arrays that go through HR's crops, flips, pads and resizes, and through nothing else."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32, FLOAT64, WHITE
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.windowed import Windowed, is_chunked
from srdata._cpu.resize import resize
from srdata._plan.geometry import Size, format_size
from srdata._plan.ledger import LR
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._plan.steps.crop import Orient, Pad, Window
from srdata._plan.steps.resample import Resample


class Companion(NamedTuple):
    array: Any
    is_mask: bool


def companions(masks: Mapping[str, Any] | None, guides: Mapping[str, Any] | None) -> dict[str, Companion]:
    found: dict[str, Companion] = {}
    for option, given in (("masks", masks), ("guides", guides)):
        if not isinstance(given, (Mapping, type(None))):
            raise TypeError(f"{option} is {checks.brief(given)}. Give a dict by name, such as {{'seg': labels}}.")
        for name, array in (given or {}).items():
            if name in found:
                raise ValueError(f"{name!r} names both a mask and a guide. Give each a name of its own.")
            found[name] = Companion(array, option == "masks")
    return found


def companion_scale(name: str, shape: tuple[int, ...], hr_shape: tuple[int, ...]) -> Fraction:
    """HR's size over the companion's. One that was made from a trimmed HR may lack less than a pixel of its own."""
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise ImageError(f"{name} has shape {shape}. Give an array of (H, W) or (H, W, C).")
    (height, width), (hr_height, hr_width) = shape[:2], hr_shape[:2]
    if hr_height * width == hr_width * height and Fraction(hr_height, height).denominator <= 16:
        return Fraction(hr_height, height)
    if (scale := hr_height // height) and (hr_height // scale, hr_width // scale) == (height, width):
        return Fraction(scale)
    raise AlignmentError(
        f"{name} is {format_size(shape)} and HR is {format_size(hr_shape)}, which fit no scale. Give it HR's size, or "
        "LR's, as (H, W) or (H, W, C)."
    )


def follow(plan: Plan, name: str, array: Any, is_mask: bool) -> np.ndarray:
    """The part of a companion that lies under the plan's HR, at its own scale, in its own dtype."""
    if isinstance(plan, ClipPlan):
        if len(shape := np.shape(array)) not in (3, 4) or shape[0] != plan.length:
            raise ImageError(f"{name} has shape {shape}. Give (T, H, W) or (T, H, W, C), with {plan.length} frames.")
        return np.stack([follow(plan.frames[0], name, array[number], is_mask) for number in plan.order])
    ledger = ledger_of(plan)
    array = array if isinstance(array, Windowed) or is_chunked(array) else np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise ImageError(f"{name} has dtype {array.dtype}. Give an array of numbers.")
    scale, size = companion_scale(name, tuple(array.shape), ledger.shape), (ledger.shape[0], ledger.shape[1])

    def scaled(step: object, *lengths: int) -> list[int]:
        if any(length % scale for length in lengths):
            raise AlignmentError(
                f"{name} has one pixel for every {scale} of HR, and would be cut within a pixel by `{step}`. Give it "
                "HR's size, or put the crops after the downscale, where they fall on LR's pixels."
            )
        return [length // scale for length in lengths]

    for target, step in ledger.steps:
        if target == LR or not step.may_move:
            continue
        if isinstance(step, Window):
            top, left, height, width = scaled(step, step.top, step.left, *step.size)
            array, size = array[top : top + height, left : left + width], step.size
            continue
        array, _ = np.asarray(array), scaled(step, *size)
        if isinstance(step, Orient):
            array, size = (array.swapaxes(0, 1), size[::-1]) if step.transpose else (array, size)
            array = array[:: 1 - 2 * step.flip_rows, :: 1 - 2 * step.flip_columns]
        elif isinstance(step, (Pad, Resample)):
            height, width = scaled(step, *(size := step.size))
            array = (
                _padded(array, (height, width), step)
                if isinstance(step, Pad)
                else _resized(array, (height, width), step, is_mask)
            )
        else:
            raise AlignmentError(f"{name} cannot follow the step {step.kind}. Leave it out.")
    scaled("the end of the plan", *size)
    return np.array(array, order="C")


def _padded(array: np.ndarray, size: Size, step: Pad) -> np.ndarray:
    widths = [(0, size[0] - array.shape[0]), (0, size[1] - array.shape[1]), (0, 0)]
    return np.pad(array, widths[: array.ndim], "wrap" if step.border == "wrap" else "symmetric")


def _resized(array: np.ndarray, size: Size, step: Resample, is_mask: bool) -> np.ndarray:
    if is_mask:  # the pixel under each new pixel's centre
        rows, columns = (
            (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(array.shape, size, strict=False)
        )
        return array[rows][:, columns]
    options: dict[str, Any] = step.method._asdict() | {"rounding": None if step.rounding == "never" else step.rounding}
    if array.dtype in WHITE:
        return resize(array, size, **options)
    result = resize(array.astype(FLOAT32 if array.dtype.kind == "f" else FLOAT64), size, **options)
    if array.dtype.kind != "f":
        low, high = (0, 1) if array.dtype.kind == "b" else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        result = np.floor(result + 0.5).clip(low, high)
    return result.astype(array.dtype)
