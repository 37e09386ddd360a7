"""Masks and guides: arrays that go through HR's crops, flips, pads and resizes, and through nothing else."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from srdata._base import checks
from srdata._base.arrays import FLOAT32, FLOAT64, WHITE
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import Frames
from srdata._base.nodata import is_masked, with_nans
from srdata._base.windowed import Windowed, is_chunked
from srdata._cpu.resize import resize
from srdata._plan.geometry import Size, format_size
from srdata._plan.plan import ClipPlan, Plan, ledger_of
from srdata._plan.script import LR
from srdata._plan.steps.crop import Orient, Pad, Window
from srdata._plan.steps.raw import Mosaic, Unpack
from srdata._plan.steps.resample import Resample


class Companion(NamedTuple):
    array: Any
    is_mask: bool


def companions(masks: Mapping[str, ArrayLike] | None, guides: Mapping[str, ArrayLike] | None) -> dict[str, Companion]:
    found: dict[str, Companion] = {}
    for option, given in (("masks", masks), ("guides", guides)):
        if not isinstance(given, (Mapping, type(None))):
            raise TypeError(f"{option} is {checks.brief(given)}. Give a dict by name, such as {{'seg': labels}}.")
        for name, array in (given or {}).items():
            if name in found:
                raise ValueError(f"{name!r} names both a mask and a guide. Give each a name of its own.")
            has_holes = option == "guides" and is_masked(array)
            found[name] = Companion(with_nans(np.asanyarray(array)) if has_holes else array, option == "masks")
    return found


def companion_scale(name: str, shape: tuple[int, ...], hr_shape: tuple[int, ...]) -> Fraction:
    """HR's size over the companion's. One that was made from a trimmed HR may lack less than a pixel of its own."""
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise ImageError(f"{name} has shape {shape}. Give an array of (H, W) or (H, W, C).")
    height, width = shape[:2]
    hr_height, hr_width = hr_shape[:2]
    if hr_height * width == hr_width * height and Fraction(hr_height, height).denominator <= 16:
        return Fraction(hr_height, height)
    if (scale := hr_height // height) and (hr_height // scale, hr_width // scale) == (height, width):
        return Fraction(scale)
    raise AlignmentError(
        f"{name} is {format_size(shape)} and HR is {format_size(hr_shape)}, which fit no scale. Give it HR's size, or "
        "LR's, as (H, W) or (H, W, C)."
    )


def frames_followed(name: str, shape: tuple[int, ...], length: int) -> int:
    """How many of HR's frames each of a companion's covers."""
    if len(shape) not in (3, 4) or not shape[0] or length % shape[0]:
        raise ImageError(f"{name} has shape {shape}. Give (T, H, W) or (T, H, W, C), with {length} frames, or LR's.")
    return length // shape[0]


class _Cut:
    """An array with the crops and flips that are yet to be made, so that only the last window is read."""

    def __init__(self, array: Any, frames: Sequence[int] | None) -> None:
        self.array = array
        self.frames = frames
        self.spans = [range(side) for side in array.shape[frames is not None :][:2]]
        self.is_transposed = False

    def crop(self, top: int, left: int, height: int, width: int) -> None:
        self.spans = [self.spans[0][top : top + height], self.spans[1][left : left + width]]

    def turn(self, step: Orient) -> None:
        rows, columns = self.spans[::-1] if step.transpose else self.spans
        self.spans = [rows[:: 1 - 2 * step.flip_rows], columns[:: 1 - 2 * step.flip_columns]]
        self.is_transposed ^= step.transpose

    def read(self) -> np.ndarray:
        """With an axis of frames, which for a still has one."""
        spans = self.spans[::-1] if self.is_transposed else self.spans
        window = tuple(slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans)
        if self.frames is None:
            block = np.asarray(self.array[window])[None]
        else:
            first = min(self.frames)
            block = np.asarray(self.array[(slice(first, max(self.frames) + 1), *window)])
            block = block[np.subtract(self.frames, first)]
        block = block[:, :: spans[0].step, :: spans[1].step]
        return block.swapaxes(1, 2) if self.is_transposed else block


def follow(plan: Plan, name: str, array: Any, is_mask: bool) -> np.ndarray:
    """The part of a companion that lies under the plan's HR, at its own scale, in its own dtype."""
    ledger = ledger_of(plan)
    length = ledger.origin.hr.length
    is_lazy = is_chunked(array) and not (
        isinstance(array, Frames) or (length and isinstance(array, Windowed) and not array.is_volume)
    )
    array = array if is_lazy else np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise ImageError(f"{name} has dtype {array.dtype}. Give an array of numbers.")
    shape = tuple(array.shape)
    size = ledger.size
    cut = _Cut(array, _frames_of(plan, name, shape) if length else None)
    scale = companion_scale(name, shape[bool(length) :], size)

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
            cut.crop(*scaled(step, step.top, step.left, *step.size))
            size = step.size
            continue
        scaled(step, *size)
        if isinstance(step, Orient):
            cut.turn(step)
            size = (size[1], size[0]) if step.transpose else size
        elif isinstance(step, (Pad, Resample)):
            size = step.size
            height, width = scaled(step, *size)
            frames = [_resized(frame, (height, width), step, is_mask) for frame in cut.read()]
            cut = _Cut(np.stack(frames), range(len(frames)))
        elif isinstance(step, Mosaic):  # the companion keeps its pixels, and so has twice as many as HR from here on
            size = (size[0] // 2, size[1] // 2)
            scale = scale / 2
        elif isinstance(step, Unpack):
            size = (2 * size[0], 2 * size[1])
            scale = scale * 2
        else:
            raise AlignmentError(f"{name} cannot follow the step {step.kind}. Leave it out.")
    scaled("the end of the plan", *size)
    return np.array(cut.read() if ledger.hr_frames.length else cut.read()[0], order="C")


def _frames_of(plan: Plan, name: str, shape: tuple[int, ...]) -> list[int]:
    """The companion's frame for each of the plan's HR, or for each run of them that one covers."""
    order = cast(ClipPlan, plan).order
    run = frames_followed(name, shape, ledger_of(plan).origin.hr.length)
    frames = [number // run for number in order]
    if len(order) > 1 and (len(order) % run or frames != np.repeat(frames[::run], run).tolist()):
        raise AlignmentError(
            f"{name} has one frame for every {run} of HR, and the plan would cut one. Give it HR's frames, or put "
            "RandomFrames after DownscaleFrames, where it falls on LR's frames."
        )
    return frames[::run]


def _resized(array: np.ndarray, size: Size, step: Pad | Resample, is_mask: bool) -> np.ndarray:
    if isinstance(step, Pad):
        widths = [(0, size[0] - array.shape[0]), (0, size[1] - array.shape[1]), (0, 0)]
        return np.pad(array, widths[: array.ndim], "wrap" if step.border == "wrap" else "symmetric")
    if is_mask:  # the pixel under each new pixel's centre
        rows, columns = (
            (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(array.shape, size, strict=False)
        )
        return array[rows][:, columns]
    options: dict[str, Any] = step.method._asdict() | {"rounding": None if step.rounding == "never" else step.rounding}
    if array.dtype.kind == "f" and (holes := np.isnan(array)).any():
        with_holes = np.ma.MaskedArray(array if array.dtype in WHITE else array.astype(FLOAT32), holes)
        return with_nans(resize(with_holes, size, **options)).astype(array.dtype)
    if array.dtype in WHITE:
        return resize(array, size, **options)
    result = resize(array.astype(FLOAT32 if array.dtype.kind == "f" else FLOAT64), size, **options)
    if array.dtype.kind != "f":
        low, high = (0, 1) if array.dtype.kind == "b" else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        result = np.floor(result + 0.5).clip(low, high)
    return result.astype(array.dtype)
