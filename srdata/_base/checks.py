"""Checks of single arguments. Each names the argument, the value and the remedy, and returns a plain Python value."""

import math
import numbers
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np

from srdata._base.errors import suggestion
from srdata._base.limits import MAX_SIDE

brief = reprlib.repr  # a value from a file may be huge


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """A finite number in low..high; with `above`, `low` itself is excluded. Whole numbers stay ints."""
    if type(value) not in (int, float):
        if getattr(value, "ndim", None) == 0:
            # The float32 nearest to 0.1 stands for 0.1, and not for 0.10000000149.
            value = float(str(value)) if isinstance(value, np.float32) else value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} is {brief(value)}. Give a number{_bounds(low, high, above)}.")
        value = int(value) if isinstance(value, numbers.Integral) else float(value)
    if not (low <= value <= high and abs(value) < 1e300) or (above and value == low):
        raise ValueError(f"{name} is {brief(value)}. Give a finite number{_bounds(low, high, above)}.")
    return value


def integer(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    if type(value) is not int:
        if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__") or getattr(value, "ndim", 0) != 0:
            raise TypeError(f"{name} is {brief(value)}. Give a whole number{_bounds(low, high, False)}.")
        value = value.__index__()
    if not low <= value <= high:
        raise ValueError(f"{name} is {brief(value)}. Give a whole number{_bounds(low, high, False)}.")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} is {brief(value)}. Give True or False.")
    return bool(value)


def one_of(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(
            f"{name} is {brief(value)}, which is not known. {suggestion(brief(value).strip(chr(39)), known)}"
        )
    return value


def size(name: str, value: Any) -> tuple[int, int]:
    """(height, width), from a pair or from one side of a square."""
    sides = tuple(value) if isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) == 1 else (value, value)
    if len(sides) != 2:
        in_depth = " T.RandomFrames crops a volume in depth." * (len(sides) == 3 and "Crop" in name)
        raise ValueError(f"{name} is {brief(value)}. Give (height, width).{in_depth}")
    return integer(name, sides[0], 1, MAX_SIDE), integer(name, sides[1], 1, MAX_SIDE)


def _bounds(low: float, high: float, above: bool) -> str:
    if high == math.inf:
        return "" if low == -math.inf else f" above {low:,.10g}" if above else f" of at least {low:,.10g}"
    return f" above {low:,.10g} and at most {high:,.10g}" if above else f" from {low:,.10g} to {high:,.10g}"
