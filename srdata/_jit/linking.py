"""Marking what is compiled apart, and what is left to Python. Nothing is compiled until it is called."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

MOST_CONSTANTS = 4
PACKAGES = {"srdata"}  # whose functions and classes are compiled where compiled code calls them


class Linkage(NamedTuple):
    paths: list[list[str]]
    is_hot: bool


def linked(*specialised_by: str, is_hot: bool = False) -> Callable[[Function], Function]:
    """Compile a function once, by its annotations, and not in each place that calls it. Python still runs it as it is.

    There is a version for each value of the named arguments, or parts of them, as in "image.dtype". Such a text or
    dtype is then a constant, and such an object has its own class, and so its own methods.
    """

    def mark(function: Function) -> Function:
        function.linkage = Linkage([path.split(".") for path in specialised_by], is_hot)  # type: ignore[attr-defined]
        return function

    return mark


def in_python(function: Function) -> Function:
    """Let compiled code call back to a function, which takes the GIL. Its arrays are views, valid during the call."""
    function.remembers = False  # type: ignore[attr-defined]
    return function


def tabulated(function: Function) -> Function:
    """As `in_python`, for a pure function of numbers and texts. Compiled code remembers its results."""
    function.remembers = True  # type: ignore[attr-defined]
    return function
