"""The plan of one sample."""

import copy
import functools
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from srdata._plan import clip_form, frame_tables, stored_form, truth
from srdata._plan.geometry import format_size
from srdata._plan.ledger import Ledger
from srdata._plan.script import HR, LR, Extent
from srdata._plan.step import Step, odd_side
from srdata._plan.steps.burst import Move
from srdata._plan.steps.codecs import Function


class Plan:
    """A plan holds everything that was drawn for one sample, as concrete steps. Print it to read them.

    Plans come from `Pipeline.plan`, `Pair.plan` and `Plan.from_json`, and `srdata.apply` runs them.

    >>> plan = srdata.Pipeline([T.GaussianBlur(1.5), T.Downscale(2)]).plan((64, 64, 3))
    >>> plan.lr_shape, srdata.Plan.from_json(plan.to_json()) == plan
    ((32, 32, 3), True)
    """

    __slots__ = ("_ledger", "_tolerance")

    def __init__(self, _ledger: Ledger, _tolerance: float) -> None:
        _ledger.check_alignment(_tolerance)
        self._ledger = _ledger
        self._tolerance = _tolerance

    @property
    def hr_shape(self) -> tuple[int, ...]:
        """The shape of the HR image that the plan makes."""
        return self._ledger.result(0).shape

    @property
    def lr_shape(self) -> tuple[int, ...]:
        """The shape of the LR image that the plan makes."""
        return self._ledger.result(1).shape

    @property
    def dtype(self) -> np.dtype:
        """The dtype of both results. It is that of the source, but float32 after Normalize, Window or Unprocess."""
        return self._ledger.pixels.dtype

    @property
    def scale(self) -> float:
        """This is HR's size over LR's. It is an int where it is whole."""
        hr = self._ledger.hr.size[0]
        lr = self._ledger.lr.size[0]
        return hr / lr if hr % lr else hr // lr

    @property
    def shift(self) -> tuple[float, float]:
        """LR's content lies this far from where it should, as (y, x) in HR pixels. It is 0 without `allow_shift`."""
        (dy, _), (dx, _) = self._ledger.hr.misfit(self._ledger.lr)
        return dy, dx

    @property
    def drift(self) -> tuple[float, float]:
        """The shift changes by this much from the first edge to the last, as (y, x) in HR pixels."""
        (_, drift_y), (_, drift_x) = self._ledger.hr.misfit(self._ledger.lr)
        return drift_y, drift_x

    @property
    def verified(self) -> bool:
        """Whether `shift` and `drift` are proven. They are not for a supplied LR, or after a user's function."""
        unproven = Function if self._ledger.is_clip else (Function, Move)  # only a burst's plan tells of its motion
        return not self._ledger.has_lr and not any(isinstance(step, unproven) for _, step in self._ledger.steps)

    @property
    def steps(self) -> tuple[truth.PlanStep, ...]:
        """Every step, with its `kind`, the image that it is `on`, its `label` and its `values`."""
        return truth.steps_of(self._ledger)

    @property
    def params(self) -> Mapping[str, Any]:
        """What labelled transforms drew, as in `params["noise1.sigma"]`. JSON holds no labels."""
        return MappingProxyType(truth.params_of(self._ledger))

    def kernel(self, side: int | None = None) -> np.ndarray:
        """Return the point-spread function of all LR's blurs on the delivered HR. A resize is not part of it.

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
        """Return the plan as one line of versioned JSON."""
        return stored_form.dump(self._ledger, self._tolerance)

    @classmethod
    def from_json(cls, text: str | bytes, *, functions: Mapping[str, Callable[..., Any]] | None = None) -> "Plan":
        """Read and check a plan. `functions` supplies, by name, any that `T.Apply` put in it."""
        return plan_from(*clip_form.load(text, functions or {}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Plan of {len(self._ledger.steps)} steps: {self._sizes()}>"

    def __str__(self) -> str:
        ledger = self._ledger
        hr, lr, pixels = ledger.origin
        source = _described(hr) + (f" with lr {_described(lr)}" if lr else "")
        state = "aligned" if self.verified else "alignment unverified"
        if any(self.shift + self.drift):
            state = "shift ({:+.3g}, {:+.3g}), drift ({:+.3g}, {:+.3g})".format(*self.shift, *self.drift)
        head = f"{source} {pixels.dtype} -> {self._sizes()} (x{self.scale:g}, {state})"
        return "\n".join([head, *(f"  {target:<4}  {step}" for target, step in ledger.steps)])

    def _sizes(self) -> str:
        return f"hr {_described(self._ledger.result(0))}, lr {_described(self._ledger.result(1))}"

    def _identity(self) -> tuple[Any, ...]:
        ledger = self._ledger
        return ledger.origin, self._tolerance, tuple(ledger.steps)


class ClipPlan(Plan):
    """The plan of a clip, a volume or a burst. `steps`, `params` and `kernel` are those of frame 0."""

    def __init__(self, _ledgers: Mapping[int, Ledger], _tolerance: float) -> None:
        """There is a ledger for each number that a frame has at some step, or one for all."""
        super().__init__(_ledgers[0], _tolerance)
        self._ledgers = dict(_ledgers)

    @property
    def length(self) -> int:
        """How many frames HR has in the source, or 0 if it is a still."""
        return self._ledger.origin.hr.length

    @functools.cached_property
    def order(self) -> tuple[int, ...]:
        """The source's frame for each frame of HR."""
        return tuple(next(iter(row)) for row in frame_tables.weights(self._ledger, 0))

    @functools.cached_property
    def weights(self) -> tuple[Mapping[int, float], ...]:
        """For each frame of LR, the source's frames that it is made of, each with its weight."""
        return tuple(frame_tables.weights(self._ledger, 1))

    @functools.cached_property
    def frames(self) -> tuple[Plan, ...]:
        """For each frame of LR, an ordinary plan. Where frames are mixed, it is that of the one with most weight."""
        if len(self._ledgers) == 1:
            return (Plan(frame_tables.one_frame(self._ledgers, 0), self._tolerance),) * self.lr_shape[0]
        numbers = range(self.lr_shape[0])
        return tuple(Plan(frame_tables.one_frame(self._ledgers, number), self._tolerance) for number in numbers)

    @property
    def motion(self) -> np.ndarray:
        """For each frame of a burst, the 3×3 matrix that takes (x, y, 1) in it, in HR pixels, to the delivered HR.

        Pixel i covers [i, i+1).
        """
        if not has_motion(self):
            raise ValueError("The plan has no T.Burst, so the motion of its frames is not known.")
        return np.stack([frame_tables.motion(frame._ledger) for frame in self.frames])

    def to_json(self) -> str:
        return clip_form.dump(self._ledgers, self._tolerance)

    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity(), tuple((number, tuple(each.steps)) for number, each in self._ledgers.items())


def _described(extent: Extent) -> str:
    return f"{extent.length} frames of " * bool(extent.length) + format_size(extent.size)


def plan_from(ledgers: Mapping[int, Ledger], tolerance: float) -> Plan:
    return ClipPlan(ledgers, tolerance) if ledgers[0].is_clip else Plan(ledgers[0], tolerance)


def ledger_of(plan: Plan) -> Ledger:
    """A plan's source and steps, for the library's own use. Of a clip, they are those of frame 0."""
    return plan._ledger


def ledgers_of(plan: Plan) -> Mapping[int, Ledger]:
    """By the numbers of their frames."""
    return plan._ledgers if isinstance(plan, ClipPlan) else {0: plan._ledger}


def has_motion(plan: Plan) -> bool:
    return any(isinstance(step, Move) for _, step in plan._ledger.steps)


def carried_motion(plan: Plan, stored: object) -> np.ndarray | None:
    """The motion of a ready-made burst after the plan's crops and flips. None unless `stored` is a matrix a frame."""
    length = plan._ledger.origin.extent(1).length
    try:
        matrices = np.array(stored, np.float64)
    except (TypeError, ValueError):
        return None
    if not isinstance(plan, ClipPlan) or matrices.shape != (length, 3, 3):
        return None
    sources = (max(weights, key=weights.__getitem__) for weights in plan.weights)
    return np.stack([frame_tables.motion(plan._ledger, matrices[number]) for number in sources])


def rewritten(plan: Plan, rewrite: Callable[[str, Step], Step | None], tolerance: float | None = None) -> Plan:
    """The plan with each step replaced by what `rewrite(target, step)` gives, or left out where that is None."""
    ledgers = {}
    for number, old in ledgers_of(plan).items():
        ledger = ledgers[number] = Ledger(old.origin)
        ledger.version = old.version
        for (target, step), ledger.label in zip(old.steps, old.labels, strict=True):
            if (new := rewrite(target, step)) is not None:
                ledger.add(new, target)
        ledger.label = None
    return plan_from(ledgers, plan._tolerance if tolerance is None else tolerance)


def extended(plan: Plan, on_hr: Step, on_lr: Step) -> Plan:
    """The plan with one more step for each image, such as a window."""
    ledgers = {number: copy.copy(ledger) for number, ledger in ledgers_of(plan).items()}
    for ledger in ledgers.values():
        ledger.steps, ledger.labels, ledger.cuts = list(ledger.steps), list(ledger.labels), list(ledger.cuts)
        ledger.add(on_hr, HR)
        ledger.add(on_lr, LR)
    return plan_from(ledgers, plan._tolerance)
