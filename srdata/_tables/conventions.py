"""What each library means by a resize: the defaults behind `like=`."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._tables.borders import BORDERS
from srdata._tables.kernels import FOURIER, KERNELS

GRIDS = ("center", "corners", "origin")
ROUNDINGS = ("each", "once")
_LENGTHS: dict[str, Callable[[float], int]] = {"ceil": math.ceil, "floor": math.floor, "round": round}


class _Library(NamedTuple):
    antialias: bool
    border: str
    grid: str
    rounding: str
    length: str  # the rule that turns length × factor into a whole number
    steps_by_factor: bool  # given a factor, samples are 1/factor apart rather than (length in)/(length out)


LIBRARIES = {
    "matlab": _Library(True, "symmetric", "center", "each", "ceil", True),
    "pillow": _Library(True, "renormalize", "center", "each", "round", False),
    "opencv": _Library(False, "replicate", "center", "once", "round", True),
    "torch": _Library(False, "replicate", "center", "each", "floor", True),
    "tensorflow": _Library(False, "renormalize", "center", "once", "floor", False),
    "tf1": _Library(False, "replicate", "origin", "once", "floor", False),
}
TENSORFLOW = ("tensorflow", "tf1")


class Method(NamedTuple):
    """A way to resize, with no option left to a default."""

    kernel: str
    like: str
    antialias: bool
    border: str
    grid: str
    rounding: str  # of whole-numbered images: after `each` pass, `once` at the end, or `never`

    @property
    def cubic(self) -> float:
        """The parameter of Keys' bicubic."""
        if self.like == "torch":
            return -0.5 if self.antialias else -0.75
        if self.like in TENSORFLOW:
            return -0.5 if self.antialias or self.grid == "center" else -0.75
        return -0.75 if self.like == "opencv" else -0.5


def resolve(
    kernel: str = "bicubic",
    like: str = "matlab",
    antialias: bool | None = None,
    border: str | None = None,
    grid: str | None = None,
    rounding: str | None = None,
) -> Method:
    """Check the options of a resize, and fill in the library's defaults."""
    try:
        return _resolve(kernel, like, antialias, border, grid, rounding)
    except TypeError:  # perhaps an unhashable option, which the checks describe better than the cache does
        return _resolve.__wrapped__(kernel, like, antialias, border, grid, rounding)


@functools.lru_cache(maxsize=256, typed=True)
def _resolve(
    kernel: str, like: str, antialias: bool | None, border: str | None, grid: str | None, rounding: str | None
) -> Method:
    library = LIBRARIES[checks.one_of("like", like, LIBRARIES)]
    checks.one_of("kernel", kernel, KERNELS)
    if kernel == FOURIER:  # no library has it, so its defaults are those of a transform of the whole image
        library = library._replace(antialias=True, rounding="once")
        border = check_periodic("wrap" if border is None else border)
    if antialias is None:
        only_antialiased = like == "torch" and kernel.startswith("lanczos")
        antialias = only_antialiased or (library.antialias and kernel not in ("nearest", "point"))
    antialias = checks.flag("antialias", antialias)
    if kernel == "nearest" and antialias and like == "matlab":
        kernel = "box"
    if grid is None:
        legacy_nearest = kernel == "nearest" and like in ("opencv", "torch")
        grid = "origin" if legacy_nearest else "center" if kernel == "area" else library.grid
    checks.one_of("grid", grid, GRIDS)
    if border is None:
        border = library.border
        if like in TENSORFLOW:
            border = "renormalize" if grid == "center" else "replicate"
        elif (like == "torch" and antialias) or (like == "opencv" and kernel == "area"):
            border = "renormalize"
    return Method(
        kernel,
        like,
        antialias,
        checks.one_of("border", border, BORDERS),
        grid,
        checks.one_of("rounding", library.rounding if rounding is None else rounding, ROUNDINGS),
    )


def check_periodic(border: str) -> str:
    if border != "wrap":
        raise ValueError(f"border is {checks.brief(border)}, but the kernel 'fourier' always wraps. Leave border out.")
    return border


class Axis(NamedTuple):
    """One axis of a resize."""

    length_in: int
    length_out: int
    spacing: Fraction | None = None  # source pixels per output pixel, where that is not the ratio of the lengths

    @property
    def ratio(self) -> Fraction:
        return self.spacing or Fraction(self.length_in, self.length_out)


def check_target(size: object, factor: object) -> tuple[tuple[int, int] | None, tuple[float, float] | None]:
    """Check the `size` and `factor` of a resize, of which exactly one is given. Each comes back as (height, width)."""
    if (size is None) == (factor is None):
        raise TypeError(f"size is {size!r} and factor is {factor!r}. Give either size=(height, width) or a factor.")
    if factor is not None:
        down, across = (checks.number("factor", each, 1e-5, 1e5) for each in for_each_axis("factor", factor))
        return None, (down, across)
    if getattr(size, "ndim", 0) == 0 and not isinstance(size, (tuple, list)):
        raise TypeError(f"size is {size!r}. Give (height, width), or name a multiplier: factor={size!r}.")
    return checks.size("size", size), None


def for_each_axis(name: str, value: Any) -> tuple[Any, ...]:
    """(height, width), from a pair or from one number for both."""
    if isinstance(value, (int, float)) or not (isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) == 1):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} is {checks.brief(value)}. Give one number, or two as (height, width).")
    return tuple(value)


def axes(
    size_in: tuple[int, int], size: tuple[int, int] | None, factor: tuple[float, float] | None, method: Method
) -> tuple[Axis, Axis]:
    """The height and width axes of a resize to a checked size, or by a checked factor."""
    if factor is not None:
        return _scaled(size_in[0], factor[0], method.like), _scaled(size_in[1], factor[1], method.like)
    assert size is not None
    return Axis(size_in[0], size[0]), Axis(size_in[1], size[1])


def snapped(factor: float) -> tuple[Fraction, float]:
    """The spacing that a factor stands for, and the factor by which lengths are multiplied."""
    # The float nearest to 1/3 stands for 1/3, in single precision too.
    spacing = (1 / Fraction(factor)).limit_denominator(10**6)
    if abs((simple := spacing.limit_denominator(100)) - spacing) < 1e-7 * spacing:
        return simple, float(1 / simple)
    return spacing, factor


@functools.lru_cache(maxsize=256)
def _scaled(length: int, factor: float, like: str) -> Axis:
    library = LIBRARIES[like]
    spacing, factor = snapped(factor)
    length_out = _LENGTHS[library.length](length * factor)
    if length_out < 1:
        raise ValueError(f"factor is {factor!r}, which leaves nothing of a side of {length}. Give a larger one.")
    if not library.steps_by_factor or spacing * length_out == length:
        return Axis(length, length_out)
    return Axis(length, length_out, spacing)
