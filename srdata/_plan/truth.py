"""What a plan says about its degradation: the drawn values under their labels, and the blur kernel."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from srdata._plan.ledger import Ledger
from srdata._plan.script import LR
from srdata._plan.step import Step, stored_fields
from srdata._plan.steps.blur import Blur
from srdata._plan.steps.channels import PerChannel
from srdata._plan.steps.crop import Orient
from srdata._plan.steps.resample import Resample, Subsample
from srdata._tables import blur

APPLIED = "applied"
_USUAL_SIDE = 21  # of the kernels in papers on blind super-resolution
MOST_OUTSIDE = 0.01  # of a kernel's weight
_NO_KERNEL = "To learn from what was drawn, ask for `params` in place of `kernel`."

DrawnValue = tuple[str, Any, tuple[str, ...] | None]  # its name, the value, and the names that a text may be


class PlanStep(NamedTuple):
    """One step of a plan, with the kind and the values that its JSON has."""

    kind: str
    on: str  # "hr", "lr" or "both"
    label: str | None
    values: Mapping[str, Any]


def steps_of(ledger: Ledger) -> tuple[PlanStep, ...]:
    return tuple(_described(step, on, ledger.labels[place]) for place, (on, step) in enumerate(ledger.steps))


def _described(step: Step, on: str, label: str | None) -> PlanStep:
    values = {name: getattr(step, name) for name in stored_fields(step)}
    if isinstance(step, PerChannel):
        values["steps"] = tuple(_described(each, on, label) for each in step.steps)
    return PlanStep(step.kind, on, label, MappingProxyType(values))


def _labelled(ledger: Ledger) -> list[tuple[int, str]]:
    return [(place, label) for place, label in enumerate(ledger.labels) if label]


def drawn_values(ledger: Ledger) -> Iterator[DrawnValue]:
    """`label.name` for each parameter of each labelled step, and `label.name.k` for that of channel k."""
    for place, label in _labelled(ledger):
        for name, value, known in _parameters(ledger.steps[place][1]):
            yield f"{label}.{name}", value, known


def _parameters(step: Any) -> Iterator[DrawnValue]:
    if isinstance(step, PerChannel):
        for channel, each in enumerate(step.steps):
            yield from ((f"{name}.{channel}", value, known) for name, value, known in _parameters(each))
    names = {field.name: field.metadata.get("names") for field in dataclasses.fields(step)}
    for name in step.parameters:
        if name == "size":
            yield from (("height", step.size[0], None), ("width", step.size[1], None))
        else:
            yield name, getattr(step, name), names[name]


def flags(ledger: Ledger) -> Iterator[str]:
    """Which labels were applied, and with which kinds of step."""
    for place, label in _labelled(ledger):
        step = ledger.steps[place][1]
        kind = step.steps[0].kind if isinstance(step, PerChannel) else step.kind
        yield from (f"{label}.{APPLIED}", f"{label}.{kind}")


def numbered(names: Iterable[str]) -> Iterator[str]:
    """Where a label has one name several times, the later ones end in _2, _3 and so on."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{seen[name]}"


def params_of(ledger: Ledger) -> dict[str, Any]:
    drawn = list(drawn_values(ledger))
    values = zip(numbered(name for name, _, _ in drawn), (value for _, value, _ in drawn), strict=True)
    return dict.fromkeys(flags(ledger), True) | dict(values)


def point_spread(ledger: Ledger) -> np.ndarray:
    """All the blurs of LR, as one kernel that is turned as the delivered HR is."""
    return functools.reduce(_convolved, _kernels(ledger), np.ones((1, 1)))


def kernel_side(ledger: Ledger) -> int:
    """The usual side, or a larger one where that is needed to hold all of `point_spread`."""
    kernels = _kernels(ledger)
    return max(_USUAL_SIDE, *(1 + sum(kernel.shape[axis] - 1 for kernel in kernels) for axis in (0, 1)))


def _kernels(ledger: Ledger) -> list[np.ndarray]:
    """It refuses a plan whose blur is no convolution of the delivered HR."""
    if ledger.has_lr:
        raise ValueError(f"LR is ready-made, so its blur kernel is not known. {_NO_KERNEL}")
    kernels = list[np.ndarray]()
    is_resized = False
    for target, step in ledger.steps:
        if isinstance(step, Orient):
            flips = slice(None, None, 1 - 2 * step.flip_rows), slice(None, None, 1 - 2 * step.flip_columns)
            kernels = [(kernel.T if step.transpose else kernel)[flips] for kernel in kernels]
        if isinstance(step, PerChannel) and isinstance(step.steps[0], Blur):
            raise ValueError(f"PerChannel blurs each channel differently, so no one kernel makes LR. {_NO_KERNEL}")
        if isinstance(step, (Blur, Subsample)):
            if is_resized:
                raise ValueError(
                    f"LR is blurred after it is resized, so no one kernel makes it from HR. Blur first. {_NO_KERNEL}"
                )
            kernels += step.kernels() if isinstance(step, Blur) else _sampling_kernels(step)
        if isinstance(step, (Resample, Subsample)):
            if target != LR and any(kernel.size > 1 for kernel in kernels):
                raise ValueError("HR is resized after LR is blurred, so no kernel applies to it. Resize it first.")
            is_resized |= target == LR and not _is_twin(ledger, step)
    return kernels


def _sampling_kernels(step: Subsample) -> list[np.ndarray]:
    """At an even stride its taps lie between pixels. This is the same Gaussian, as far out, but at whole pixels."""
    line = blur.bell("gaussian", (1, step.side | 1), step.sigma, step.sigma, 0, 1)
    if step.side % 2 == 0:
        line = line * np.pad(np.ones(step.side - 1), 1, constant_values=0.5)
    return [line.T / line.sum(), line / line.sum()]


def in_square(kernel: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """The middle `side` × `side` of a kernel, as float32 that sums to 1; and the share of its weight outside."""
    padded = np.pad(kernel, [(max(side - length, 0) // 2,) * 2 for length in kernel.shape])
    top, left = ((length - side) // 2 for length in padded.shape)
    middle = padded[top : top + side, left : left + side]
    return (middle / middle.sum()).astype(np.float32), 1 - np.abs(middle).sum() / np.abs(kernel).sum()


def _convolved(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    small, large = sorted((first, second), key=np.size)
    result = np.zeros(np.add(first.shape, second.shape) - 1)
    for (y, x), weight in np.ndenumerate(small):
        result[y : y + large.shape[0], x : x + large.shape[1]] += weight * large
    return result


def _is_twin(ledger: Ledger, step: Step) -> bool:
    """Whether this resize of LR only follows the same one of HR, which directly precedes it."""
    place = next(at for at, (_, each) in enumerate(ledger.steps) if each is step)
    return place > 0 and ledger.steps[place - 1][0] == "hr" and isinstance(ledger.steps[place - 1][1], Resample)
