"""From the shifts of single pairs to a verdict on the set, with its likely cause."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srdata._quality.check.examine import Examined
from srdata._quality.check.findings import Finding, about
from srdata._registration.measure import Shift, is_located, reading, signed

# In HR pixels, which for an angle are how far it moves the corners. A measurement counts as a fault when it exceeds
# these by several standard errors.
TOLERANCE = {"shift": 0.1, "drift": 0.3, "rotation": 0.15, "shear": 0.15}
_QUANTITIES = {"shift": ("dy", "dx"), "drift": ("drift_y", "drift_x"), "rotation": ("rotation",), "shear": ("shear",)}
# How far one degree moves a point, for each pixel from the middle. A shear turns each axis by half its angle.
ANGLES = {"rotation": math.radians(1), "shear": math.radians(0.5)}
_VERBS = {"shift": "shifted", "drift": "stretched", "rotation": "rotated", "shear": "sheared"}
_ERRORS_FOR_A_SET = 3
_ERRORS_FOR_A_PAIR = 5  # one among thousands, and with an error that is itself an estimate
# Heavy degradation fools the estimate on a few tiles in a hundred. So few pairs, unless certain, are only a warning.
_ERRORS_FOR_CERTAINTY = 20
_STRAY_SHARE = 0.1
_MOST_FEIGNED = 3  # LR pixels, by blur under the blocks of a strong JPEG
_FINEST_ERROR = 0.02  # keeps one very sharp pair from outvoting the rest
_BOUND_STEP = 0.05  # bounds are rounded up to this, which covers what the model itself gets wrong
_REMAKE = "Make LR again from HR with `srdata generate` or `srdata.resize`."
_ALIGN = "Register each pair with `srdata align HR LR OUT`."


class Bound(NamedTuple):
    """How far off, at most, the pairs are whose pictures pin one kind of misalignment down."""

    pairs: int
    within: float  # HR pixels; infinite if there are no such pairs


def pooled(pairs: Sequence[Examined]) -> Shift:
    """The median of each quantity, weighted by precision."""
    fields = {}
    for kind, names in _QUANTITIES.items():
        finest = [_FINEST_ERROR / _unit(kind, pair.radius) for pair in pairs]
        for name in names:
            readings = [(*reading(pair.shift, name), least) for pair, least in zip(pairs, finest, strict=True)]
            fields[name], fields[f"{name}_error"] = _pool(readings)
    return Shift(**fields)


def in_pixels(shift: Shift, kind: str, radius: float) -> list[tuple[float, float]]:
    """Each value of a kind and its error, in HR pixels, for a picture whose corners lie `radius` from its middle."""
    unit = _unit(kind, radius)
    return [(value * unit, error * unit) for value, error in (reading(shift, name) for name in _QUANTITIES[kind])]


def excess(shift: Shift, kind: str, radius: float, errors: float = _ERRORS_FOR_A_PAIR) -> float:
    """By how much the worst value of a kind surely exceeds its tolerance. Negative if it does not."""
    readings = in_pixels(shift, kind, radius)
    sure = max((abs(value) - errors * error for value, error in readings if math.isfinite(error)), default=-math.inf)
    return sure - TOLERANCE[kind]


def is_off(pair: Examined, kind: str) -> bool:
    """A pair that is only vaguely located counts towards the set, and never by itself."""
    return is_located(pair.shift) and excess(pair.shift, kind, pair.radius) > 0


def bound(pairs: Sequence[Examined], kind: str) -> Bound:
    """A pair pins a kind down if its standard error is within the tolerance."""
    measured = (in_pixels(pair.shift, kind, pair.radius) for pair in pairs if pair.shift.reliable)
    pinned = [readings for readings in measured if all(error <= TOLERANCE[kind] for _, error in readings)]
    if not pinned:
        return Bound(0, math.inf)
    furthest = max(abs(value) + _ERRORS_FOR_A_SET * error for readings in pinned for value, error in readings)
    return Bound(len(pinned), round(max(math.ceil(furthest / _BOUND_STEP), 1) * _BOUND_STEP, 2))


def alignment_findings(pairs: list[Examined], whole: Shift, scale: float) -> Iterator[Finding]:
    """Findings about pairs of one scale, whose pooled shift is `whole`."""
    for kind in TOLERANCE if pairs else ():
        if finding := _finding(kind, pairs, whole, scale):
            yield finding
    yield from about(
        "unmeasured",
        ((pair.name, "") for pair in pairs if math.isnan(pair.shift.dy + pair.shift.dx)),
        "The alignment of these pairs could not be measured: they are too flat, small or degraded, or unlike.",
        "Look at some of them. Whole images measure better than patches.",
        fault=False,
    )


def _finding(kind: str, pairs: list[Examined], whole: Shift, scale: float) -> Finding | None:
    off = [pair for pair in pairs if is_off(pair, kind)]
    off.sort(key=lambda pair: -excess(pair.shift, kind, pair.radius))
    throughout = excess(whole, kind, _typical_radius(pairs), _ERRORS_FOR_A_SET) > 0
    if not (off or throughout):
        return None
    typical = whole if throughout else pooled(off)
    if sum(_agrees(pair, typical, kind) for pair in off) < len(off) / 2:
        amount = f"by amounts that differ between pairs, up to {_amount(off[0].shift, kind, off[0].radius)}"
        cause = f"{_ALIGN} Or drop the worst."
    else:
        amount = f"by {_amount(typical, kind, _typical_radius(pairs if throughout else off))}"
        cause = _common_cause(kind, typical, scale)
    if kind not in ANGLES and sum(map(_stretched_by_leftover, off)) > len(off) / 2:
        cause = f"HR was resized whole, without first being trimmed to a multiple of the scale. {_REMAKE}"
    if kind == "shift" and sum(any(is_off(pair, angle) for angle in ANGLES) for pair in off) > len(off) / 2:
        cause = f"A rotation or shear about any point but the middle also shifts the middle. {_ALIGN}"
    certain = any(
        pair.shift.reliable and excess(pair.shift, kind, pair.radius, _ERRORS_FOR_CERTAINTY) > 0 for pair in off
    )
    # In a small set one pair is a large share, so it must not be one of the vague ones that fool the estimate.
    stray = (
        len(off) == 1
        and not off[0].shift.reliable
        and excess(off[0].shift, kind, off[0].radius) < _MOST_FEIGNED * scale
    )
    fault = throughout or certain or (len(off) > _STRAY_SHARE * len(pairs) and not stray)
    subject = "LR is" if throughout else "Some LR images are" if fault else "A few LR images may be"
    return Finding(
        kind,
        f"{subject} {_VERBS[kind]} against HR {amount}{' from edge to edge (drift)' if kind == 'drift' else ''}.",
        cause if fault else "Heavy blur or noise can feign this. Look at them with --html.",
        [(pair.name, _amount(pair.shift, kind, pair.radius)) for pair in off],
        fault,
    )


def _unit(kind: str, radius: float) -> float:
    """The HR pixels to one of the units that `Shift` gives this kind in."""
    return ANGLES[kind] * radius if kind in ANGLES else 1.0


def _typical_radius(pairs: list[Examined]) -> float:
    return float(np.median([pair.radius for pair in pairs]))


def _pool(readings: list[tuple[float, float, float]]) -> tuple[float, float]:
    """Each reading is a value, its error, and the finest error to credit it with."""
    known = sorted(each for each in readings if math.isfinite(each[1]))
    if not known:
        return math.nan, math.inf
    values, errors, finest = np.array(known).T
    weights = 1 / (errors**2 + finest**2)
    median = float(values[np.searchsorted(np.cumsum(weights), weights.sum() / 2)])
    # Pairs may really differ, so their scatter counts where it is more than their errors explain.
    scatter = max(1.0, 1.5 * float(np.median(np.abs(values - median) * np.sqrt(weights))))
    return median, 1.25 * scatter / math.sqrt(weights.sum())


def _amount(shift: Shift, kind: str, radius: float) -> str:
    pixels = [value for value, _ in in_pixels(shift, kind, radius)]
    if kind not in ANGLES:
        return "y {}, x {} HR px".format(*map(signed, pixels))
    angle = getattr(shift, kind)
    way = "counterclockwise" if angle > 0 else "clockwise"
    degrees = f"{abs(angle):.3f}° {way}" if kind == "rotation" else f"{signed(angle, 3)}°"
    return f"{degrees}, which is {abs(pixels[0]):.2f} HR px at the corners"


def _agrees(pair: Examined, typical: Shift, kind: str) -> bool:
    expected = [value for value, _ in in_pixels(typical, kind, pair.radius)]
    return _is_near(pair.shift, kind, *expected, radius=pair.radius)


def _is_near(shift: Shift, kind: str, *pixels: float, radius: float = math.nan) -> bool:
    """Only an angle needs the `radius`."""
    return all(
        abs(value - expected) <= TOLERANCE[kind] + 0.1 * abs(expected) + 2 * error
        for (value, error), expected in zip(in_pixels(shift, kind, radius), pixels, strict=True)
    )


def _stretched_by_leftover(pair: Examined) -> bool:
    rows, columns = pair.leftover
    return bool(rows or columns) and (
        _is_near(pair.shift, "drift", rows, columns) and _is_near(pair.shift, "shift", rows / 2, columns / 2)
    )


def _common_cause(kind: str, shift: Shift, scale: float) -> str:
    """What would put every pair off in this one way."""
    if kind == "rotation":
        return f"Look for a tilted camera, or a rotation or shear that only one side got. {_ALIGN}"
    if kind == "shear":
        return f"Look for a rolling shutter, a change of viewpoint, or a warp that only one side got. {_ALIGN}"
    return f"{_grid_cause(shift, scale)} {_REMAKE} Or keep LR as it is: `srdata align HR LR OUT` moves HR on to it."


def is_sampled_top_left(shift: Shift, scale: float) -> bool:
    """Also in a pan, where that shift looks like an earlier or later frame."""
    half = (scale - 1) / 2
    return scale > 1 and math.isfinite(shift.dy_error + shift.dx_error) and _is_near(shift, "shift", -half, -half)


def _grid_cause(shift: Shift, scale: float) -> str:
    """The usual mistake that gives this shift and drift."""
    half = (scale - 1) / 2
    causes = (
        (
            -half,
            0,
            "Each LR pixel was sampled at the top left of its block, not its centre, as by TensorFlow 1's resizers, "
            "OpenCV's and PyTorch's nearest neighbour, or slicing with a step, as in DUF-style BD folders of video.",
        ),
        (0.5, 0, "Nearest neighbour does this at an even scale, and so does a blur kernel of even size."),
        (0, 2 * half, "The resizer aligned the corner pixels (align_corners=True), not the images' edges."),
        (half, 2 * half, "The resizer aligned the corners (align_corners=True) while it antialiased."),
    )
    for moved, stretched, cause in causes if scale > 1 else ():
        if _is_near(shift, "shift", moved, moved) and _is_near(shift, "drift", stretched, stretched):
            return cause
    return "Look for a crop or an off-centre blur kernel that only one side got."
