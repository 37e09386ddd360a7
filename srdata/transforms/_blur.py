"""Blur, and its opposite. Lengths are in pixels of LR at that point, and angles in degrees, clockwise."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Annotated, Any, cast

import numpy as np

from srdata._base import checks
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._base.rng import Rng
from srdata._plan.script import LR, TARGETS
from srdata._plan.step import Step, odd_side
from srdata._plan.steps import blur
from srdata._tables.borders import EXTENSIONS
from srdata.transforms._base import Builtin, Targeted
from srdata.transforms._channels import ChannelDraws, Channelwise
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import (
    ChannelRange,
    Choice,
    Range,
    choices,
    draw_integer,
    draw_number,
    mapped,
    numbers,
    optional,
    per_channel,
    ranges,
)

_SIDES = ranges(odd_side, continuous=False)
_SIGMAS = numbers(0, 40)  # ±3σ then fits the largest kernel
_ANY_ANGLE = (-180, 180)


def _side(size: ChannelRange | None, sigma: float, draws: ChannelDraws) -> int:
    return 2 * math.ceil(3 * sigma) + 1 if size is None else draws.integer(size, step=2)


@dataclass(frozen=True, repr=False)
class _Blur(Channelwise):
    _: KW_ONLY
    border: Annotated[str, partial(checks.one_of, known=EXTENSIONS)] = "mirror"


@dataclass(frozen=True, repr=False)
class _Bell(_Blur):
    sigma: Annotated[ChannelRange, per_channel(_SIGMAS)] = (0.2, 3.0)
    _: KW_ONLY
    isotropic: Annotated[bool, checks.flag] = True
    angle: Annotated[ChannelRange, per_channel(numbers(-1e6, 1e6))] = _ANY_ANGLE
    size: Annotated[ChannelRange | None, optional(per_channel(_SIDES))] = None

    def _draw_sigma(self, draws: ChannelDraws) -> float:
        return draws.number(self.sigma)

    def _draw_bell(self, draws: ChannelDraws, profile: str, beta: float) -> Step:
        sigma_x = sigma_y = self._draw_sigma(draws)
        angle = 0.0
        if not self.isotropic:
            sigma_y = self._draw_sigma(draws)
            angle = draws.number(self.angle)
        side = _side(self.size, max(sigma_x, sigma_y), draws)
        return blur.BellBlur(self.border, profile, side, sigma_x, sigma_y, angle, beta)


@dataclass(frozen=True, repr=False)
class GaussianBlur(_Bell):
    """Blur by a Gaussian. Unless `isotropic`, two sigmas and an `angle` are drawn.

    `size` is the kernel's odd side, by default wide enough for ±3σ. `variance`, if given, is drawn in place of `sigma`.
    """

    _: KW_ONLY
    variance: Annotated[ChannelRange | None, optional(per_channel(numbers(0, 1600)))] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variance is not None and self.sigma != GaussianBlur.sigma:
            raise ValueError(f"GaussianBlur: sigma is {self.sigma} and variance is {self.variance}. Give only one.")

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in super()._arguments().items() if name != "sigma" or self.variance is None}

    def _draw_sigma(self, draws: ChannelDraws) -> float:
        return super()._draw_sigma(draws) if self.variance is None else math.sqrt(draws.number(self.variance))

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return self._draw_bell(draws, "gaussian", 1)


@dataclass(frozen=True, repr=False)
class GeneralizedGaussianBlur(_Bell):
    """Blur by exp(−q^β / 2), where q is the squared distance in sigmas. Other options are as for GaussianBlur."""

    beta: Annotated[ChannelRange, per_channel(numbers(0.01, 16))] = (0.5, 4.0)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return self._draw_bell(draws, "gaussian", draws.number(self.beta))


@dataclass(frozen=True, repr=False)
class PlateauBlur(_Bell):
    """Blur by 1 / (1 + q^β), where q is the squared distance in sigmas. Other options are as for GaussianBlur."""

    beta: Annotated[ChannelRange, per_channel(numbers(0.01, 16))] = (1.0, 2.0)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return self._draw_bell(draws, "plateau", draws.number(self.beta))


@dataclass(frozen=True, repr=False)
class SincBlur(_Blur):
    """Apply an ideal low-pass filter, which rings. `cutoff` is in radians a pixel, up to π."""

    cutoff: Annotated[ChannelRange, per_channel(numbers(0, math.pi, above=True))] = (math.pi / 3, math.pi)
    _: KW_ONLY
    size: Annotated[ChannelRange, per_channel(_SIDES)] = (7, 21)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return blur.SincBlur(self.border, draws.integer(self.size, step=2), draws.number(self.cutoff))


@dataclass(frozen=True, repr=False)
class MotionBlur(_Blur):
    """Blur along a straight streak of `length`, which is centred on each pixel so that nothing moves."""

    length: Annotated[ChannelRange, per_channel(numbers(0, MAX_KERNEL_SIDE - 5))] = (3, 15)
    angle: Annotated[ChannelRange, per_channel(numbers(-1e6, 1e6))] = _ANY_ANGLE

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return blur.LineBlur(self.border, draws.number(self.length), draws.number(self.angle))


@dataclass(frozen=True, repr=False)
class DefocusBlur(_Blur):
    """Blur by a disk of `radius`, as a lens out of focus does."""

    radius: Annotated[ChannelRange, per_channel(numbers(0, MAX_KERNEL_SIDE // 2))] = (1, 5)

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return blur.DiskBlur(self.border, draws.number(self.radius))


def _kernels(name: str, value: Any) -> Any:
    if getattr(value, "ndim", 0) == 3:
        raise ValueError(
            f"{name} has shape {value.shape}, and its third axis could be depth, channels or a choice. Give one plane, "
            "such as kernel.mean(axis=2) of a picture; T.PerChannel(*kernels), to give each channel its own; or "
            "list(kernels), to draw one of them for each sample."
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

    kernel: Annotated[Any, per_channel(_kernels)]
    _: KW_ONLY
    recenter: Annotated[bool, checks.flag] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.recenter and self._channel_count:
            raise ValueError(
                "KernelBlur: recenter is False, so the kernels of a PerChannel could move the channels apart, and no "
                "one shift would describe the pair. Leave recenter out."
            )

    @cached_property
    def _steps(self) -> Any:
        return mapped(self.kernel, lambda weights: blur.MeasuredBlur(self.border, weights, self.recenter))

    def _draw_step(self, draft: Draft, draws: ChannelDraws) -> Step:
        return cast(blur.MeasuredBlur, draws.pick(self._steps))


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
        side = _side(self.size, sigma, ChannelDraws(rng, rng, 0))
        draft.degrade(blur.Sharpen(side, sigma, amount, threshold, border=self.border), self.on, self)


@dataclass(frozen=True, repr=False)
class ThickLines(Builtin):
    """Widen dark lines, as old scans and upscales of drawn art do. The defaults are those of traiNNer-redux.

    Each value moves by the share `amount` towards the darkest of the `size` × `size` pixels around it.
    """

    amount: Annotated[Range, numbers(0, 1)] = 0.25
    _: KW_ONLY
    size: Annotated[Range, _SIDES] = 3
    border: Annotated[str, partial(checks.one_of, known=EXTENSIONS)] = "mirror"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(blur.ThickLines(draw_number(self.amount, rng), draw_integer(self.size, rng, step=2), self.border))
