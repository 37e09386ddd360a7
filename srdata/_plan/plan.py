"""The plan of one sample."""

import copy
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from srdata._plan import clip_form, stored_form, truth
from srdata._plan.geometry import format_size
from srdata._plan.ledger import HR, LR, Ledger
from srdata._plan.step import Step, odd_side
from srdata._plan.steps.codecs import Function


class Plan:
    """Everything that was drawn for one sample, as concrete steps. Print it to read them.

    Plans come from `Pipeline.plan`, `Pair.plan` and `Plan.from_json`, and `srdata.apply` runs them.
    """

    __slots__ = ("_ledger", "_tolerance")

    def __init__(self, _ledger: Ledger, _tolerance: float) -> None:
        _ledger.check_alignment(_tolerance)
        self._ledger, self._tolerance = _ledger, _tolerance

    @property
    def hr_shape(self) -> tuple[int, ...]:
        """The shape of the HR image that the plan makes."""
        return self._ledger.hr.size + self._ledger.shape[2:]

    @property
    def lr_shape(self) -> tuple[int, ...]:
        """The shape of the LR image that the plan makes."""
        return self._ledger.lr.size + self._ledger.shape[2:]

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the source, and of both results."""
        return self._ledger.pixels.dtype

    @property
    def scale(self) -> float:
        """HR size over LR size: an int where it is whole."""
        hr, lr = self._ledger.hr.size[0], self._ledger.lr.size[0]
        return hr / lr if hr % lr else hr // lr

    @property
    def shift(self) -> tuple[float, float]:
        """Where LR's content comes from, minus where it should, as (y, x) in HR pixels. Zero without `allow_shift`."""
        (dy, _), (dx, _) = self._ledger.hr.misfit(self._ledger.lr)
        return dy, dx

    @property
    def drift(self) -> tuple[float, float]:
        """How much the shift changes from the first edge to the last, as (y, x) in HR pixels."""
        (_, drift_y), (_, drift_x) = self._ledger.hr.misfit(self._ledger.lr)
        return drift_y, drift_x

    @property
    def verified(self) -> bool:
        """Whether `shift` and `drift` are proven. They are not for a supplied LR, or after a user's function."""
        return self._ledger.lr_shape is None and not any(isinstance(step, Function) for _, step in self._ledger.steps)

    @property
    def steps(self) -> tuple[truth.PlanStep, ...]:
        """Every step, with its `kind`, the image that it is `on`, its `label` and its `values`."""
        return truth.steps_of(self._ledger)

    @property
    def params(self) -> Mapping[str, Any]:
        """What labelled transforms drew, as in `params["noise1.sigma"]`. JSON holds no labels."""
        return MappingProxyType(truth.params_of(self._ledger))

    def kernel(self, side: int | None = None) -> np.ndarray:
        """The point-spread function of all LR's blurs, as it applies to the delivered HR. A resize is not part of it.

        It is float32 of shape (side, side), sums to 1, and is to be convolved with, not correlated. By default the
        side is 21, or more if the kernel needs that.

        Raises:
            ValueError: No one kernel is true, since LR is ready-made, or is blurred after a resize.
        """
        side = truth.kernel_side(self._ledger) if side is None else side
        full = truth.point_spread(self._ledger)
        kernel, outside = truth.in_square(full, odd_side("side", side))
        if outside > truth.MOST_OUTSIDE:
            raise ValueError(f"side is {side}, which leaves out {outside:.0%} of the kernel. Give {max(full.shape)}.")
        return kernel

    def to_json(self) -> str:
        """The plan as one line of versioned JSON."""
        return stored_form.dump(self._ledger, self._tolerance)

    @classmethod
    def from_json(cls, text: str | bytes, *, functions: Mapping[str, Callable[..., Any]] | None = None) -> "Plan":
        """Read and check a plan. `functions` supplies, by name, any that `T.Apply` put in it."""
        if clip := clip_form.load(text, functions or {}):
            length, order, ledgers = clip
            return ClipPlan(length, order, [Plan(*each) for each in ledgers])
        return Plan(*stored_form.load(text, functions or {}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Plan of {len(self._ledger.steps)} steps: {self._sizes()}>"

    def __str__(self) -> str:
        ledger = self._ledger
        source = format_size(ledger.shape) + (f" with lr {format_size(ledger.lr_shape)}" if ledger.lr_shape else "")
        state = "aligned" if self.verified else "alignment unverified"
        if any(self.shift + self.drift):
            state = "shift ({:+.3g}, {:+.3g}), drift ({:+.3g}, {:+.3g})".format(*self.shift, *self.drift)
        head = f"{source} {self.dtype} -> {self._sizes()} (x{self.scale:g}, {state})"
        return "\n".join([head, *(f"  {target:<4}  {step}" for target, step in ledger.steps)])

    def _sizes(self) -> str:
        return f"hr {format_size(self.hr_shape)}, lr {format_size(self.lr_shape)}"

    def _identity(self) -> tuple[Any, ...]:
        ledger = self._ledger
        return ledger.shape, ledger.lr_shape, ledger.pixels, self._tolerance, tuple(ledger.steps)


class ClipPlan(Plan):
    """The plan of a clip: for each frame that it makes, the source's frame in `order` and a plan in `frames`.

    `steps`, `params` and `kernel` are those of the first frame.
    """

    __slots__ = ("frames", "length", "order")

    def __init__(self, length: int, order: Sequence[int], frames: Sequence[Plan]) -> None:
        """`frames` may be one plan, for all of them."""
        self._ledger, self._tolerance = frames[0]._ledger, frames[0]._tolerance
        clip_form.check_frames([plan._ledger for plan in frames])
        self.length, self.order, self.frames = length, tuple(order), tuple(frames) * (len(order) // len(frames))

    @property
    def hr_shape(self) -> tuple[int, ...]:
        return len(self.order), *self.frames[0].hr_shape

    @property
    def lr_shape(self) -> tuple[int, ...]:
        return len(self.order), *self.frames[0].lr_shape

    def frames_in(self, clips: Sequence[Any]) -> list[list[Any]]:
        """For each frame that it makes, the images of one clip or two that its plan runs on."""
        return [[clip[number] for clip in clips] for number in self.order]

    def to_json(self) -> str:
        return clip_form.dump(self.length, self.order, [plan.to_json() for plan in self.frames])

    def __str__(self) -> str:
        return f"Frames {' '.join(map(str, self.order))} of {self.length}. The first:\n{self.frames[0]}"

    def _sizes(self) -> str:
        return f"{len(self.order)} frames, {self.frames[0]._sizes()}"

    def _identity(self) -> tuple[Any, ...]:
        return self.length, self.order, self.frames


def ledger_of(plan: Plan) -> Ledger:
    """A plan's source and steps, for the library's own use."""
    return plan._ledger


def extended(plan: Plan, on_hr: Step, on_lr: Step) -> Plan:
    """The plan with one more step for each image, such as a window."""
    ledger = copy.copy(plan._ledger)
    ledger.steps, ledger.labels = list(ledger.steps), list(ledger.labels)
    ledger.add(on_hr, HR)
    ledger.add(on_lr, LR)
    return Plan(ledger, plan._tolerance)
