"""From the shifts of single pairs to a verdict on the set, with its likely cause."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from srdata._quality.examine import Examined
from srdata._quality.findings import Finding, about
from srdata._quality.shift import QUANTITIES, Shift, reading, signed

# In HR pixels. A measurement counts as a fault when it exceeds these by several standard errors.
TOLERANCE = {"shift": 0.1, "drift": 0.3}
_AXES = {"shift": QUANTITIES[:2], "drift": QUANTITIES[2:]}
_ERRORS_FOR_A_SET = 3
_ERRORS_FOR_A_PAIR = 5  # one among thousands, and with an error that is itself an estimate
# Heavy degradation fools the estimate on a few tiles in a hundred. So few pairs, unless certain, are only a warning.
_ERRORS_FOR_CERTAINTY = 20
_STRAY_SHARE = 0.1
_VAGUEST_PAIR = 0.25  # a pair with a larger error of shift counts only towards the set
_FINEST_ERROR = 0.02  # keeps one very sharp pair from outvoting the rest
_REMAKE = "Make LR again from HR with `srdata generate` or `srdata.resize`."


def pooled(shifts: Sequence[Shift]) -> Shift:
    """The median of each quantity, weighted by precision."""
    values, errors = zip(*(_pool([reading(shift, name) for shift in shifts]) for name in QUANTITIES), strict=True)
    return Shift(*values, *errors)


def excess(shift: Shift, kind: str, errors: float = _ERRORS_FOR_A_PAIR) -> float:
    """By how much the worse axis of a `shift` or `drift` surely exceeds its tolerance. Negative if it does not."""
    readings = [reading(shift, name) for name in _AXES[kind]]
    sure = max((abs(value) - errors * error for value, error in readings if math.isfinite(error)), default=-math.inf)
    return sure - TOLERANCE[kind]


def is_off(pair: Examined, kind: str) -> bool:
    return max(pair.shift.dy_error, pair.shift.dx_error) <= _VAGUEST_PAIR and excess(pair.shift, kind) > 0


def alignment_findings(pairs: list[Examined], whole: Shift, scale: float) -> Iterator[Finding]:
    """Findings about pairs of one scale, whose pooled shift is `whole`."""
    for kind, verb, suffix in (("shift", "shifted", ""), ("drift", "stretched", " from edge to edge (drift)")):
        off = sorted((pair for pair in pairs if is_off(pair, kind)), key=lambda pair: -excess(pair.shift, kind))
        throughout = excess(whole, kind, _ERRORS_FOR_A_SET) > 0
        if not (off or throughout):
            continue
        typical = whole if throughout else pooled([pair.shift for pair in off])
        if sum(_agrees(pair.shift, typical, kind) for pair in off) < len(off) / 2:
            amount = f"by amounts that differ between pairs, up to {_amount(off[0].shift, kind)}"
            cause = "Register each pair, or drop the worst."
        else:
            amount = f"by {_amount(typical, kind)}"
            cause = f"{_grid_cause(typical, scale)} {_REMAKE}"
        if sum(map(_stretched_by_leftover, off)) > len(off) / 2:
            cause = f"HR was resized whole, without first being trimmed to a multiple of the scale. {_REMAKE}"
        certain = any(pair.shift.reliable and excess(pair.shift, kind, _ERRORS_FOR_CERTAINTY) > 0 for pair in off)
        fault = throughout or certain or len(off) > _STRAY_SHARE * len(pairs)
        subject = "LR is" if throughout else "Some LR images are" if fault else "A few LR images may be"
        yield Finding(
            kind,
            f"{subject} {verb} against HR {amount}{suffix}.",
            cause if fault else "Heavy blur or noise can feign this. Look at them with --html.",
            [(pair.name, _amount(pair.shift, kind)) for pair in off],
            fault,
        )
    yield from about(
        "unmeasured",
        ((pair.name, "") for pair in pairs if math.isnan(pair.shift.dy + pair.shift.dx)),
        "The alignment of these pairs could not be measured: they are too flat, small or degraded, or unlike.",
        "Look at some of them. Whole images measure better than patches.",
        fault=False,
    )


def _pool(readings: list[tuple[float, float]]) -> tuple[float, float]:
    known = sorted(pair for pair in readings if math.isfinite(pair[1]))
    if not known:
        return math.nan, math.inf
    values, errors = np.array(known).T
    weights = 1 / (errors**2 + _FINEST_ERROR**2)
    median = float(values[np.searchsorted(np.cumsum(weights), weights.sum() / 2)])
    # Pairs may really differ, so their scatter counts where it is more than their errors explain.
    scatter = max(1.0, 1.5 * float(np.median(np.abs(values - median) * np.sqrt(weights))))
    return median, 1.25 * scatter / math.sqrt(weights.sum())


def _amount(shift: Shift, kind: str) -> str:
    y, x = (signed(getattr(shift, name)) for name in _AXES[kind])
    return f"y {y}, x {x} HR px"


def _agrees(shift: Shift, typical: Shift, kind: str) -> bool:
    return _is_near(shift, kind, *(getattr(typical, name) for name in _AXES[kind]))


def _is_near(shift: Shift, kind: str, y: float, x: float) -> bool:
    return all(
        abs(value - expected) <= TOLERANCE[kind] + 0.1 * abs(expected) + 2 * error
        for (value, error), expected in zip((reading(shift, name) for name in _AXES[kind]), (y, x), strict=True)
    )


def _stretched_by_leftover(pair: Examined) -> bool:
    rows, columns = pair.leftover
    return bool(rows or columns) and (
        _is_near(pair.shift, "drift", rows, columns) and _is_near(pair.shift, "shift", rows / 2, columns / 2)
    )


def _grid_cause(shift: Shift, scale: float) -> str:
    """The usual mistake that gives this shift and drift."""
    half = (scale - 1) / 2
    causes = (
        (
            -half,
            0,
            "Each LR pixel was sampled at the top left of its block, not its centre, as by TensorFlow 1's resizers, "
            "OpenCV's and PyTorch's nearest neighbour, or slicing with a step.",
        ),
        (0.5, 0, "Nearest neighbour does this at an even scale, and so does a blur kernel of even size."),
        (0, 2 * half, "The resizer aligned the corner pixels (align_corners=True), not the images' edges."),
        (half, 2 * half, "The resizer aligned the corners (align_corners=True) while it antialiased."),
    )
    for moved, stretched, cause in causes if scale > 1 else ():
        if _is_near(shift, "shift", moved, moved) and _is_near(shift, "drift", stretched, stretched):
            return cause
    return "Look for a crop or an off-centre blur kernel that only one side got."
