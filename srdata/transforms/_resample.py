"""Transforms that change an image's sampling."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, cast

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._base.rng import Rng
from srdata._plan.geometry import Size
from srdata._plan.script import LR
from srdata._plan.steps.resample import Resample, Subsample
from srdata._tables import borders, conventions, kernels
from srdata._tables.conventions import Method
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft, Ratio
from srdata.transforms._ranges import (
    Choice,
    Range,
    choices,
    draw_number,
    leaves,
    mapped,
    names,
    numbers,
    optional,
    pick,
)


def _one_of(known: Any) -> Any:
    return partial(checks.one_of, known=known)


@dataclass(frozen=True, repr=False)
class Resizer(Builtin):
    """A transform with the options of `srdata.resize`. `kernel` may be a Choice."""

    _: KW_ONLY
    kernel: Annotated[str | Choice, names(kernels.KERNELS)] = "bicubic"
    like: Annotated[str, _one_of(conventions.LIBRARIES)] = "matlab"
    antialias: Annotated[bool | None, optional(checks.flag)] = None
    border: Annotated[str | None, optional(_one_of(borders.BORDERS))] = None
    grid: Annotated[str | None, optional(_one_of(conventions.GRIDS))] = None

    @cached_property
    def _methods(self) -> Any:
        return mapped(
            self.kernel, lambda name: conventions.resolve(name, self.like, self.antialias, self.border, self.grid)
        )

    def _method(self, rng: Rng) -> Method:
        return pick(self._methods, rng)


def resample_step(size: Size, method: Method, rounds: bool) -> Resample:
    return Resample(size, *method[:5], method.rounding if rounds else "never")


@lru_cache(maxsize=64)
def as_fraction(scale: float) -> Fraction:
    return Fraction(scale).limit_denominator(100)


def check_scale(name: str, value: Any) -> float:
    if isinstance(value, (tuple, list)):
        raise TypeError(
            f"{name} is {checks.brief(value)}. Give one number, a Choice of scales, or use ScaledCrop for a range. "
            "For the slices of a volume, use DownscaleFrames."
        )
    scale = checks.number(name, value, 0, 1000, above=True)
    if scale < 1:
        raise ValueError(f"{name} is {scale:g}. A scale is HR size over LR size: give {1 / scale:g}.")
    if abs(as_fraction(scale) - scale) > 1e-9:
        raise ValueError(
            f"{name} is {scale!r}, which no sizes give exactly. Give {round(scale, 1)}, or use ScaledCrop."
        )
    return int(scale) if scale % 1 == 0 else scale


@dataclass(frozen=True, repr=False)
class Downscale(Resizer):
    """Bring LR, whatever its size by now, to HR's size over `scale`. The options are those of `srdata.resize`.

    Where `scale` does not divide the image, both are trimmed at the bottom and right before the first degradation.
    By default, an LR that holds whole numbers is rounded as `like` would round it, and one that does not stays
    unrounded. `rounding` may be `each`, `once` or `never`. With `keep_lr`, a ready-made LR of this scale stays as
    it is, so that one pipeline serves pairs and single images.
    """

    scale: Annotated[float | Choice, choices(check_scale)]
    _: KW_ONLY
    rounding: Annotated[str | None, optional(_one_of((*conventions.ROUNDINGS, "never")))] = None
    keep_lr: Annotated[bool, checks.flag] = False

    @cached_property
    def _ratio(self) -> Any:
        return mapped(self.scale, lambda scale: as_fraction(scale).as_integer_ratio())

    @cached_property
    def _ratios(self) -> list[Ratio]:
        return leaves(self._ratio)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if self.keep_lr and draft.has_lr:
            if (ratio := draft.ratio(self)) not in self._ratios:
                raise AlignmentError(
                    f"The pair has scale {Fraction(*ratio)}, which {self} does not. Give it pairs of its scale."
                )
            return
        for hr, _ in self._ratios:
            draft.common_multiple = math.lcm(draft.common_multiple, hr)
        size = draft.prepare_downscale(self, cast(Ratio, pick(self._ratio, rng)))
        method = self._method(rng)
        if self.rounding == "each":
            draft.make_integral(LR)
        step = resample_step(size, method._replace(rounding=self.rounding or method.rounding), draft.lr_integral)
        draft.degrade(step, LR, self)
        if self.rounding == "once":
            draft.make_integral(LR)


def _times(size: tuple[float, float], factor: float) -> Size:
    # The allowance keeps 300 × (1/3) from becoming 99.
    return max(1, int(size[0] * factor + 1e-9)), max(1, int(size[1] * factor + 1e-9))


@dataclass(frozen=True, repr=False)
class Rescale(Resizer):
    """Multiply LR's size by `factor`, rounding down, and leave its values unrounded. A Downscale must follow.

    A `divisor` may be drawn in place of the factor. With `scale`, either applies to HR's size over `scale`, and not
    to LR's present size.
    """

    factor: Annotated[Range | None, optional(numbers(1e-3, 16))] = None
    _: KW_ONLY
    divisor: Annotated[Range | None, optional(numbers(1 / 16, 1e3))] = None
    scale: Annotated[float | None, optional(check_scale)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.factor is None) == (self.divisor is None):
            raise TypeError(f"Rescale: factor is {self.factor} and divisor is {self.divisor}. Give one of the two.")

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.begin_degrading()
        height, width = draft.hr.size
        base = draft.lr.size if self.scale is None else (height / self.scale, width / self.scale)
        factor = draw_number(self.factor, rng) if self.divisor is None else 1 / draw_number(self.divisor, rng)
        draft.degrade(resample_step(_times(base, factor), self._method(rng), rounds=False), LR, self)
        draft.rescaled_by = self


@dataclass(frozen=True, repr=False)
class DownUp(Resizer):
    """Resize LR by `factor` and back again, which loses detail and keeps the size. Each way draws its own kernel."""

    factor: Annotated[Range, numbers(1e-3, 16)] = (0.25, 1.0)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.begin_degrading()
        size = draft.lr.size
        for stop in (_times(size, draw_number(self.factor, rng)), size):
            draft.degrade(resample_step(stop, self._method(rng), rounds=False), LR, self)


@dataclass(frozen=True, repr=False)
class BlurSubsample(Builtin):
    """Take one Gaussian-weighted sample from the middle of each `scale` × `scale` block, in place of Downscale.

    The kernel's side is odd at odd scales and even at even ones, which keeps it centred. By default it spans ±3σ.
    """

    scale: Annotated[int, partial(checks.integer, low=1, high=64)]
    sigma: Annotated[Range, numbers(0, 40)] = 1.6
    _: KW_ONLY
    size: Annotated[int | None, optional(partial(checks.integer, low=1, high=MAX_KERNEL_SIDE))] = None
    border: Annotated[str, _one_of(borders.BORDERS)] = "replicate"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size and (self.size - self.scale) % 2:
            raise AlignmentError(
                f"BlurSubsample: size is {self.size}, which at scale {self.scale} would shift LR by 0.5 HR pixels. "
                f"Give {self.size + 1}."
            )

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.prepare_downscale(self, (self.scale, 1))
        if draft.must_redraw:
            return
        if draft.lr.size != draft.hr.size:
            raise ValueError(f"{self} needs LR at full size. Put it before any Rescale, and use it without Downscale.")
        sigma = draw_number(self.sigma, rng)
        side = 2 * math.ceil(3 * sigma) + 2 - self.scale % 2 if self.size is None else self.size
        draft.degrade(Subsample(self.scale, sigma, side, self.border, rounds=draft.lr_integral))


@dataclass(frozen=True, repr=False)
class RandomShrink(Resizer):
    """Shrink HR, and LR with it, by `factor`. That shows a subject at several sizes, and hides a source's own flaws.

    The factor is raised where the next crop would not fit, so no image is refused, padded or enlarged because of it.
    """

    factor: Annotated[Range, numbers(1e-3, 1)] = (0.5, 1.0)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        height, width = draft.hr.size
        unit, _ = draft.ratio(self)
        for_trim = min(1.0, math.lcm(unit, draft.multiple) / min(height, width))
        factor = max(draw_number(self.factor, rng), draft.least_factor, for_trim)
        size = round(height * factor / unit) * unit, round(width * factor / unit) * unit
        if size != draft.hr.size:
            method = self._method(rng)
            draft.shrunk_by = min(draft.shrunk_by, factor)
            on_hr = resample_step(size, method, draft.hr_integral)
            draft.add_pair(on_hr, resample_step(draft.to_lr(size), method, draft.lr_integral), self)
