"""Blur, and its opposite. Lengths are in pixels of LR at that point, and angles in degrees, clockwise."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Annotated, Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._base.rng import Rng
from srdata._plan.ledger import LR, TARGETS
from srdata._plan.step import odd_side
from srdata._plan.steps import blur
from srdata._tables.borders import EXTENSIONS
from srdata.transforms._base import Builtin, Targeted
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    Choice,
    Range,
    choices,
    draw_integer,
    draw_number,
    mapped,
    numbers,
    optional,
    pick,
    ranges,
)

_SIDES = ranges(odd_side, continuous=False)
_SIGMAS = numbers(0, 40)  # ±3σ then fits the largest kernel
_ANY_ANGLE = (-180, 180)


def _side(size: Range | None, sigma: float, rng: Rng) -> int:
    return 2 * math.ceil(3 * sigma) + 1 if size is None else draw_integer(size, rng, step=2)


@dataclass(frozen=True, repr=False)
class _Blur(Builtin):
    _: KW_ONLY
    border: Annotated[str, partial(checks.one_of, known=EXTENSIONS)] = "mirror"


@dataclass(frozen=True, repr=False)
class _Bell(_Blur):
    sigma: Annotated[Range, _SIGMAS] = (0.2, 3.0)
    _: KW_ONLY
    isotropic: Annotated[bool, checks.flag] = True
    angle: Annotated[Range, numbers(-1e6, 1e6)] = _ANY_ANGLE
    size: Annotated[Range | None, optional(_SIDES)] = None

    def _draw_sigma(self, rng: Rng) -> float:
        return draw_number(self.sigma, rng)

    def _add_bell(self, draft: Draft, rng: Rng, profile: str, beta: float) -> None:
        sigma_x = sigma_y = self._draw_sigma(rng)
        angle = 0.0
        if not self.isotropic:
            sigma_y, angle = self._draw_sigma(rng), draw_number(self.angle, rng)
        side = _side(self.size, max(sigma_x, sigma_y), rng)
        draft.degrade(blur.BellBlur(self.border, profile, side, sigma_x, sigma_y, angle, beta))


@dataclass(frozen=True, repr=False)
class GaussianBlur(_Bell):
    """Gaussian blur. Unless `isotropic`, two sigmas and an `angle` are drawn.

    `size` is the kernel's odd side, by default wide enough for ±3σ. `variance`, if given, is drawn in place of `sigma`.
    """

    _: KW_ONLY
    variance: Annotated[Range | None, optional(numbers(0, 1600))] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variance is not None and self.sigma != GaussianBlur.sigma:
            raise ValueError(f"GaussianBlur: sigma is {self.sigma} and variance is {self.variance}. Give only one.")

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in super()._arguments().items() if name != "sigma" or self.variance is None}

    def _draw_sigma(self, rng: Rng) -> float:
        return super()._draw_sigma(rng) if self.variance is None else math.sqrt(draw_number(self.variance, rng))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_bell(draft, rng, "gaussian", 1)


@dataclass(frozen=True, repr=False)
class GeneralizedGaussianBlur(_Bell):
    """Blur by exp(−q^β / 2), where q is the squared distance in sigmas. Other options are as for GaussianBlur."""

    beta: Annotated[Range, numbers(0.01, 16)] = (0.5, 4.0)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_bell(draft, rng, "gaussian", draw_number(self.beta, rng))


@dataclass(frozen=True, repr=False)
class PlateauBlur(_Bell):
    """Blur by 1 / (1 + q^β), where q is the squared distance in sigmas. Other options are as for GaussianBlur."""

    beta: Annotated[Range, numbers(0.01, 16)] = (1.0, 2.0)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._add_bell(draft, rng, "plateau", draw_number(self.beta, rng))


@dataclass(frozen=True, repr=False)
class SincBlur(_Blur):
    """An ideal low-pass filter, which rings. `cutoff` is in radians a pixel, up to π."""

    cutoff: Annotated[Range, numbers(0, math.pi, above=True)] = (math.pi / 3, math.pi)
    _: KW_ONLY
    size: Annotated[Range, _SIDES] = (7, 21)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(blur.SincBlur(self.border, draw_integer(self.size, rng, step=2), draw_number(self.cutoff, rng)))


@dataclass(frozen=True, repr=False)
class MotionBlur(_Blur):
    """A straight streak of `length`, centred on each pixel so that nothing moves."""

    length: Annotated[Range, numbers(0, MAX_KERNEL_SIDE - 5)] = (3, 15)
    angle: Annotated[Range, numbers(-1e6, 1e6)] = _ANY_ANGLE

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(blur.LineBlur(self.border, draw_number(self.length, rng), draw_number(self.angle, rng)))


@dataclass(frozen=True, repr=False)
class DefocusBlur(_Blur):
    """The disk of a lens out of focus."""

    radius: Annotated[Range, numbers(0, MAX_KERNEL_SIDE // 2)] = (1, 5)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(blur.DiskBlur(self.border, draw_number(self.radius, rng)))


def _kernels(name: str, value: Any) -> Any:
    if getattr(value, "ndim", 0) == 3:
        raise ValueError(
            f"{name} has shape {value.shape}, and its third axis could be depth, channels or a choice. Give one plane, "
            "such as kernel.mean(axis=2) of a picture, or list(kernels) to draw one of them for each sample."
        )
    stacked = isinstance(value, (list, tuple)) and len(value) > 0 and _is_matrix(value[0])
    return choices(blur.point_spread)(name, Choice(list(value)) if stacked else value)


def _is_matrix(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return len(value) > 0 and isinstance(value[0], (list, tuple, np.ndarray))
    return getattr(value, "ndim", 0) == 2


@dataclass(frozen=True, repr=False)
class KernelBlur(_Blur):
    """Convolve with a measured point-spread function of any size, or with one of a list of them.

    The kernel is scaled to sum 1, and moved so that its centroid lies on the pixel. With `recenter=False` it stays
    where it is, and any offset counts as a shift.
    """

    kernel: Annotated[Any, _kernels]
    _: KW_ONLY
    recenter: Annotated[bool, checks.flag] = True

    @cached_property
    def _steps(self) -> Any:
        return mapped(self.kernel, lambda weights: blur.MeasuredBlur(self.border, weights, self.recenter))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(cast(blur.MeasuredBlur, pick(self._steps, rng)), author=self)


@dataclass(frozen=True, repr=False)
class UnsharpMask(Targeted):
    """Add `amount` times the detail that a Gaussian of `sigma` removes, faded in where it exceeds `threshold`.

    `threshold` is in 1/255 of white. `on="both"` sharpens the target too, and `on="hr"` only the target.
    """

    amount: Annotated[Range, numbers(0, 100)] = 0.5
    sigma: Annotated[Range, _SIGMAS] = (1.0, 3.0)
    _: KW_ONLY
    on: Annotated[str, partial(checks.one_of, known=TARGETS)] = LR
    threshold: Annotated[Range, numbers(0, 255)] = 0
    size: Annotated[Range | None, optional(_SIDES)] = None
    border: Annotated[str, partial(checks.one_of, known=EXTENSIONS)] = "mirror"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        amount, sigma, threshold = (draw_number(value, rng) for value in (self.amount, self.sigma, self.threshold))
        draft.degrade(blur.Sharpen(_side(self.size, sigma, rng), sigma, amount, threshold, border=self.border), self.on)
