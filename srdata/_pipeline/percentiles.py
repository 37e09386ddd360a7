"""The percentiles of a whole image, which Normalize keeps in its plan. The image need not fit in memory."""

import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, INT16, UINT8, as_signed, as_unsigned
from srdata._base.errors import ImageError
from srdata._base.frames import Frames, Pixels
from srdata._base.nodata import valid_values
from srdata._base.windowed import Windowed
from srdata._plan.plan import Plan, ledger_of, rewritten
from srdata._plan.script import LR, Origin
from srdata._plan.step import Step
from srdata._plan.steps.levels import Normalize

_BLOCK_VALUES = 2**21
_MOST_COUNTS = 2**22
_SIGN = np.uint32(2**31)


class Percentiles:
    """Those of one item's HR and LR, measured once. `likely` ones are measured along with the first that is needed."""

    def __init__(self, likely: Collection[float] = ()) -> None:
        self._likely = likely
        self._known: dict[tuple[int, bool, float], np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Percentiles, (self._likely,)

    def put_in(self, plan: Plan, images: Sequence[Pixels]) -> Plan:
        """The plan with the levels of each Normalize that lacks them."""
        ledger = ledger_of(plan)
        if not any(isinstance(step, Normalize) and step.levels is None for _, step in ledger.steps):
            return plan
        return rewritten(plan, functools.partial(self.measured, ledger.origin, images))

    def measured(self, origin: Origin, images: Sequence[Any], target: str, step: Step) -> Step:
        """The step with its levels, if it is a Normalize that lacks them."""
        if not (isinstance(step, Normalize) and step.levels is None):
            return step
        side = int(target == LR and origin.lr is not None)
        return dataclasses.replace(step, levels=self._levels(step, side, images[side], origin.pixels.nodata))

    def _levels(
        self, step: Normalize, side: int, image: np.ndarray | Windowed, nodata: float | None
    ) -> tuple[tuple[float, ...], ...]:
        keys = [(side, step.per_channel, each) for each in (step.low, step.high, 100)]
        with self._lock:
            if not all(key in self._known for key in keys):
                wanted = sorted({step.low, step.high, 100, *self._likely})
                found = percentiles_of(image, wanted, nodata, per_channel=step.per_channel)
                self._known |= {(side, step.per_channel, each): row for each, row in zip(wanted, found, strict=True)}
        low, high, highest = (self._known[key] for key in keys)
        # A few bright spots on an even ground lie above both percentiles, and a flat image has no range at all.
        high = np.where(
            high - low > 1e-29, high, np.where(highest - low > 1e-29, highest, low + np.maximum(abs(low), 1))
        )
        if not (abs(np.array([low, high])) <= 1e30).all():
            raise ImageError("The image holds infinite or huge values. Replace them, or give their value as nodata.")
        return tuple(low.tolist()), tuple(high.tolist())


def percentiles_of(
    image: np.ndarray | Windowed, percentiles: Sequence[float], nodata: float | None, *, per_channel: bool
) -> np.ndarray:
    """A row for each percentile, as `np.percentile` gives it of the valid values; or 0 where there are none.

    The values at the ranks on either side are found digit by digit, from counts, so only a block is held at a time.
    """
    dtype = FLOAT32 if image.dtype.kind == "f" else image.dtype
    groups = image.shape[-1] if per_channel and image.ndim > 2 else 1
    shares = np.array(percentiles) / 100
    digit = 16 if dtype != UINT8 and groups * (1 if dtype != FLOAT32 else len(shares)) << 16 <= _MOST_COUNTS else 8
    prefixes = np.zeros((groups, 2 * len(shares)), np.int64)  # the digits so far, of the value at each rank
    ranks = np.zeros_like(prefixes)
    places = np.zeros((groups, len(shares)))
    for done in range(0, 8 * dtype.itemsize, digit):
        rest = 8 * dtype.itemsize - done - digit
        counts = [{prefix: np.zeros(2**digit, np.int64) for prefix in set(own)} for own in prefixes.tolist()]
        for block in _blocks(image):
            for group, own in enumerate(counts):
                keys = _sortable(valid_values(block[..., group] if groups > 1 else block, nodata), dtype) >> rest
                for prefix, total in own.items():
                    chosen = keys[keys >> digit == prefix] & (2**digit - 1) if done else keys
                    total += np.bincount(chosen, minlength=2**digit)
        for group, own in enumerate(counts):
            if not done:
                places[group] = shares * max(own[0].sum() - 1, 0)
                ranks[group] = [*np.floor(places[group]), *np.ceil(places[group])]
            for at, prefix in enumerate(prefixes[group].tolist()):
                below = np.cumsum(own[prefix])
                value = int(np.searchsorted(below, ranks[group, at], "right")) % 2**digit
                ranks[group, at] -= below[value] - own[prefix][value]
                prefixes[group, at] = prefix << digit | value
    lower, upper = np.split(np.nan_to_num(_unsorted(prefixes, dtype), posinf=np.inf, neginf=-np.inf), 2, axis=1)
    with np.errstate(invalid="ignore"):
        return (lower + (upper - lower) * (places % 1)).T


def _sortable(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Unsigned integers in the same order, in one row."""
    with np.errstate(over="ignore"):
        values = values.astype(dtype, copy=False).ravel()
    if dtype != FLOAT32:
        return as_unsigned(values)
    bits = values.view(np.uint32)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _unsorted(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype != FLOAT32:
        return (as_signed(keys.astype(np.uint16)) if dtype == INT16 else keys).astype(np.float64)
    bits = keys.astype(np.uint32)
    return np.where(bits >= _SIGN, bits ^ _SIGN, ~bits).view(FLOAT32).astype(np.float64)


def _blocks(image: Any) -> Iterator[np.ndarray]:
    """Each is of whole chunks, if the image has any."""
    if isinstance(image, Frames):
        for frame in image:
            yield from _blocks(frame)
        return
    extent = image.shape[: 3 if image.ndim == 4 else 2]
    sides = list(getattr(image, "chunks", None) or (1,) * len(extent))
    for axis in reversed(range(len(extent))):
        times = max(_BLOCK_VALUES // math.prod([*sides, *image.shape[len(extent) :]]), 1)
        sides[axis] = min(sides[axis] * times, extent[axis])
    for corner in itertools.product(*(range(0, length, side) for length, side in zip(extent, sides, strict=True))):
        yield image[tuple(slice(first, first + side) for first, side in zip(corner, sides, strict=True))]
