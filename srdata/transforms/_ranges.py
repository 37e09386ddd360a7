"""Parameters that are drawn: how they are written, checked and sampled."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from srdata._base import checks
from srdata._base.limits import MAX_CHANNELS
from srdata._base.rng import Bits, Rng, derive
from srdata._jit.linking import linked

Check = Callable[[str, Any], Any]


def _listed(owner: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Values that are given one by one, or as one list."""
    if len(values) == 1 and not isinstance(values[0], str) and hasattr(values[0], "__len__"):
        values = tuple(values[0])
    if not values:
        raise ValueError(f"{owner} has no values. Give at least one.")
    return values


@dataclass(frozen=True, init=False, repr=False)
class Choice:
    """Draw one of `values`, equally likely or in proportion to `weights`. A value may itself be a range.

    >>> Choice([2, 3, 4]) == Choice(2, 3, 4)
    True
    """

    values: tuple[Any, ...]
    weights: tuple[float, ...] | None

    def __init__(self, *values: Any, weights: Sequence[float] | None = None) -> None:
        values = _listed("Choice", values)
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "weights", check_weights("Choice: weights", weights, len(values)))

    def __repr__(self) -> str:
        return f"Choice({list(self.values)}" + (f", weights={list(self.weights)})" if self.weights else ")")


@dataclass(frozen=True, init=False, repr=False)
class PerChannel:
    """Give each channel its own value, in order. A value may be a range, from which that channel draws by itself.

    The blurs take it, as do the noises other than CameraNoise and RawNoise, and Brightness, Contrast and Gamma.
    Their other parameters are drawn once for all channels. Alpha takes no value, and stays as it is.

    >>> from srdata import transforms as T
    >>> T.GaussianBlur(T.PerChannel(1.9, 1.9, 2.0, (2.1, 2.3)))
    GaussianBlur(sigma=PerChannel([1.9, 1.9, 2.0, (2.1, 2.3)]))
    """

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        object.__setattr__(self, "values", _listed("PerChannel", values))

    def __repr__(self) -> str:
        return f"PerChannel({list(self.values)})"


@dataclass(frozen=True)
class LogUniform:
    """Draw a number from `low` to `high` whose logarithm is uniform."""

    low: float
    high: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", checks.number("LogUniform: low", self.low, 0, above=True))
        object.__setattr__(self, "high", checks.number("LogUniform: high", self.high, self.low))


@dataclass(frozen=True)
class Drift:
    """Let a parameter wander through a clip. The first frame, like a still, draws it from the range `start`.

    Each later frame adds up to ±`step`, and stays between the least and the most that `start` can give.
    """

    start: Any
    step: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "step", checks.number("Drift: step", self.step, 0))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        return bounds(self)


@dataclass
class Walk:
    """Where a drifting parameter stands."""

    key: Bits
    frame: int
    value: float


class FrameRng(Rng):
    """The stream of a transform for one frame of a clip. All frames share the `walks`, and are drawn in order."""

    __slots__ = ("_drifts", "_frame", "_walks")
    _frame: int
    _walks: list[Walk]
    _drifts: int

    def __init__(self, key: int, frame: int, walks: list[Walk]) -> None:
        super().__init__(key)
        self._frame = frame
        self._walks = walks
        self._drifts = 0

    @linked()
    def _drifted(self, drift: Drift, start: float, unit: int) -> float:
        """Each move is a multiple of `unit`, unless that is 0."""
        self._drifts += 1
        key = derive(derive(self._key, -3), self._drifts)  # a stream of its own, so that a drift changes no other draw
        walk = self._walk(key, start)
        low, high = drift._bounds
        while walk.frame < self._frame:
            walk.frame += 1
            step = Rng(derive(key, walk.frame)).uniform(-drift.step, drift.step)
            walk.value = min(max(walk.value + (unit * round(step / unit) if unit else step), low), high)
        return walk.value

    def _walk(self, key: int, start: float) -> Walk:
        for walk in self._walks:
            if walk.key == key:
                return walk
        self._walks.append(Walk(key, 0, start))
        return self._walks[-1]


Range = float | Sequence[float] | Choice | LogUniform | Drift
ChannelRange = Range | PerChannel


def check_weights(name: str, weights: Any, count: int) -> tuple[float, ...] | None:
    if weights is None:
        return None
    if isinstance(weights, str) or not hasattr(weights, "__len__") or len(weights) != count:
        raise ValueError(f"{name} is {checks.brief(weights)}. Give {count} numbers, one for each option.")
    plain = tuple(checks.number(name, weight, 0, 1e30) for weight in weights)
    if not any(plain):
        raise ValueError(f"{name} is {checks.brief(weights)}. Make at least one of them positive.")
    return plain


def choices(check: Check) -> Check:
    """Let a parameter that passes `check` be a Choice among such values."""

    def check_choice(name: str, value: Any) -> Any:
        if isinstance(value, Choice):
            return Choice([check_choice(name, each) for each in value.values], weights=value.weights)
        if isinstance(value, PerChannel):
            raise TypeError(
                f"{name} has a PerChannel where all channels share one value. Give it to a blur, to a noise other than "
                "CameraNoise and RawNoise, or to Brightness, Contrast or Gamma, and put any Drift inside it."
            )
        return check(name, value)

    return check_choice


def per_channel(check: Check) -> Check:
    """Let a parameter that passes `check` be a PerChannel of such values, or a Choice that holds some."""

    def check_channels(name: str, value: Any) -> Any:
        if isinstance(value, Choice):
            return Choice([check_channels(name, each) for each in value.values], weights=value.weights)
        if not isinstance(value, PerChannel):
            return check(name, value)
        if len(value.values) > MAX_CHANNELS:
            raise ValueError(f"{name} has {len(value.values):,} channels. Give at most {MAX_CHANNELS:,}.")
        return PerChannel([check(name, each) for each in value.values])

    return check_channels


def ranges(check: Check, *, continuous: bool = True) -> Check:
    """Let a number that passes `check` also be a range, or a Choice among numbers and ranges."""

    def check_range(name: str, value: Any) -> Any:
        if isinstance(value, Drift):
            drift = Drift(choices(check_range)(name, value.start), value.step)
            if len(set(bounds(drift))) == 1:
                raise ValueError(f"{name} is {checks.brief(value)}, which has no room to move. Start it from a range.")
            return drift
        if isinstance(value, LogUniform) and continuous:
            return LogUniform(check(name, value.low), check(name, value.high))
        if not isinstance(value, (tuple, list)) and getattr(value, "ndim", 0) == 0:
            return check(name, value)
        if len(value) != 2:
            raise ValueError(f"{name} is {checks.brief(value)}. Give a number, a range (low, high), or a Choice.")
        low, high = check(name, value[0]), check(name, value[1])
        if low > high:
            raise ValueError(f"{name} is the reversed range {checks.brief(value)}. Give ({high}, {low}).")
        return low, high

    return choices(check_range)


def numbers(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Check:
    return ranges(lambda name, value: checks.number(name, value, low, high, above=above))


def integers(low: int, high: int) -> Check:
    return ranges(lambda name, value: checks.integer(name, value, low, high), continuous=False)


def names(known: Collection[str]) -> Check:
    """One name, or a Choice among names, for which a plain list may stand."""
    check = choices(lambda name, value: checks.one_of(name, value, known))
    return lambda name, value: check(name, Choice(value) if value and isinstance(value, (list, tuple)) else value)


def optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def probability(name: str, value: Any) -> float:
    return checks.number(name, float(value) if isinstance(value, bool) else value, 0, 1)


@linked()
def pick(value: Any, rng: Rng) -> Any:
    """Resolve any Choice."""
    while isinstance(value, Choice):
        value = rng.choice(value.values, value.weights)
    return value


def draw_name(value: Any, rng: Rng) -> str:
    return pick(value, rng)


@linked()
def draw_number(value: Any, rng: Rng) -> float:
    value = pick(value, rng)
    if isinstance(value, tuple):
        low, high = value
        return low if low == high else rng.uniform(low, high)
    if isinstance(value, LogUniform):
        return min(value.low * (value.high / value.low) ** rng.uniform(), value.high)
    if isinstance(value, Drift):
        start = draw_number(value.start, rng)
        return rng._drifted(value, start, 0) if isinstance(rng, FrameRng) else start
    return value


@linked()
def draw_integer(value: Any, rng: Rng, step: int = 1) -> int:
    """A range includes both of its ends."""
    value = pick(value, rng)
    if isinstance(value, tuple):
        low, high = int(value[0]), int(value[1])
        return low if low == high else low + step * rng.integer(0, (high - low) // step)
    if isinstance(value, Drift):
        start = draw_integer(value.start, rng, step)
        return int(rng._drifted(value, start, step)) if isinstance(rng, FrameRng) else start
    return value


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A parameter that is drawn as this one is, with each of its leaves changed."""
    if isinstance(value, Choice):
        return Choice([mapped(each, change) for each in value.values], weights=value.weights)
    if isinstance(value, PerChannel):
        return PerChannel([mapped(each, change) for each in value.values])
    return change(value)


def leaves(value: Any) -> list[Any]:
    """All that `pick` might give."""
    return [leaf for each in value.values for leaf in leaves(each)] if isinstance(value, Choice) else [value]


def bounds(value: Any) -> tuple[float, float]:
    """The least and the most that might be drawn."""
    ends: list[float] = []
    for each in leaves(value):
        if isinstance(each, (Drift, LogUniform)):
            each = bounds(each.start) if isinstance(each, Drift) else (each.low, each.high)
        ends += each if isinstance(each, tuple) else [each]
    return min(ends), max(ends)


def largest(value: Any) -> float:
    return bounds(value)[1]
