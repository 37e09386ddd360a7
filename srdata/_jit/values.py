"""Values that are known only when the code runs, and arithmetic on them. All else is a constant of the compiler's.

Python's numbers take the type of the value beside them. Scalars are promoted as in C, and a scalar beside a vector
takes the vector's type. Floats are never reordered or fused, so every processor gives the same bits.
"""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._jit.assembly import current
from srdata._jit.layouts import BITS, BOOL, FLOAT, INT, Number, Reference, number_of

# For floats, for signed integers and for unsigned ones.
_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and_": ("", "and", "and"),
    "or_": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}
_RELATIONS = {
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "gt": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    "ge": ("fcmp oge", "icmp sge", "icmp uge"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
}


class Value:
    """A register. Its operators write instructions, so a macro can be ordinary Python."""

    __slots__ = ("layout", "name")
    __array_ufunc__ = None  # so that NumPy's scalars leave the operation to this class

    def __init__(self, layout: Any, name: str) -> None:
        self.layout = layout
        self.name = name

    @property
    def lanes(self) -> int:
        return self.layout.lanes

    @property
    def dtype(self) -> np.dtype:
        return self.layout.dtype

    def __str__(self) -> str:
        return f"{self.layout.ir} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("A value that is known only at run time was used where a constant is needed.")

    def __neg__(self) -> "Value":
        return emit(self.layout, f"fneg {self}") if self.layout.kind == "f" else binary("sub", 0, self)


def emit(layout: Any, instruction: str) -> Any:
    return Value(layout, current().assign(instruction))


def intrinsic(name: str, result: Number | None, *arguments: Value) -> Any:
    """Call a function of LLVM's or of the C library's."""
    returned = result.ir if result else "void"
    current().declare(name, f"declare {returned} @{name}({', '.join(each.layout.ir for each in arguments)})")
    call = f"call {returned} @{name}({', '.join(map(str, arguments))})"
    return emit(result, call) if result else current().write(call)


def overloaded(name: str, *arguments: Value) -> Any:
    """Call an intrinsic whose result is like its arguments."""
    kind, bits, lanes = layout = arguments[0].layout
    suffix = f"{f'v{lanes}' if lanes > 1 else ''}{'f' if kind == 'f' else 'i'}{bits}"
    return intrinsic(f"llvm.{name}.{suffix}", layout, *arguments)


def literal(number: Any, layout: Number) -> Value:
    """A number in every lane, or a list with one for each."""
    if layout.lanes > 1:
        numbers = number if isinstance(number, list) else [number] * layout.lanes
        return Value(layout, f"<{', '.join(str(literal(each, layout._replace(lanes=1))) for each in numbers)}>")
    if layout.kind == "f":
        with np.errstate(over="ignore"):
            return Value(layout, "0x" + struct.pack(">d", layout.dtype.type(number)).hex())
    if layout.kind == "b":
        return Value(layout, "true" if number else "false")
    half = 1 << (layout.bits - 1)
    return Value(layout, str((int(number) + half) % (2 * half) - half))


def splat(value: Value, lanes: int) -> Value:
    vector = value.layout._replace(lanes=lanes)
    single = emit(vector, f"insertelement {vector.ir} poison, {value}, i32 0")
    return emit(vector, f"shufflevector {single}, {vector.ir} poison, <{lanes} x i32> zeroinitializer")


def convert(value: Any, to: Number) -> Any:
    """As a cast in C. A float that becomes an integer is truncated, and must fit."""
    if not isinstance(value, Value):
        return literal(value, to)
    given = value.layout
    if given == to:
        return value
    if given.lanes != to.lanes:
        return splat(convert(value, to._replace(lanes=1)), to.lanes)
    if to.kind == "b":
        return binary("ne", value, 0)
    if given.kind == to.kind == "f":
        return emit(to, f"{'fpext' if to.bits > given.bits else 'fptrunc'} {value} to {to.ir}")
    if "f" in (given.kind, to.kind):
        whole = given if to.kind == "f" else to
        if whole.bits < 32:  # processors convert fastest to and from signed words of 32 bits
            return convert(convert(value, Number("i", 32, to.lanes)), to)
        sign = "s" if whole.kind == "i" else "u"
        return emit(to, f"{f'{sign}itofp' if to.kind == 'f' else f'fpto{sign}i'} {value} to {to.ir}")
    if given.bits == to.bits:
        return Value(to, value.name)
    return emit(
        to, f"{'trunc' if to.bits < given.bits else 'sext' if given.kind == 'i' else 'zext'} {value} to {to.ir}"
    )


def natural(number: Any) -> Number:
    """The type of a value or a constant that stands alone."""
    if isinstance(number, Value):
        return number.layout
    if isinstance(number, np.generic):
        return number_of(number.dtype)
    if isinstance(number, int):
        return BOOL if isinstance(number, bool) else INT if -(2**63) <= number < 2**63 else BITS
    if isinstance(number, float):
        return FLOAT
    raise TypeError(f"{number!r} is not a number.")


def common(*numbers: Any) -> Number:
    """The type that holds all of these."""
    layouts = [natural(each) for each in numbers]
    if any(isinstance(layout, Reference) for layout in layouts):
        raise TypeError("Arithmetic needs numbers. A parameter that has several forms needs a cast first.")
    if vectors := [layout for layout in layouts if layout.lanes > 1]:
        return vectors[0]
    typed = [layout for each, layout in zip(numbers, layouts, strict=True) if type(each) not in (int, float)]
    if any(layout.kind == "f" for layout in layouts):
        return max((layout for layout in typed if layout.kind == "f"), default=FLOAT)
    if BITS in layouts:
        return BITS
    if len(set(typed)) == 1 and (typed[0] != BOOL or len(typed) == len(layouts)):
        return typed[0]
    return max([Number("i", 32), *typed], key=lambda each: (each.bits, each.kind)) if set(typed) - {BOOL} else INT


def _promoted(name: str, left: Any, right: Any) -> Number:
    layout = common(left, right)
    if layout.lanes > 1 or layout.kind == "f":
        return layout
    if name == "truediv":
        return FLOAT
    if layout == BOOL:
        return BOOL if name in ("and_", "or_", "xor") else INT
    return layout if layout.bits >= 32 else Number("i", 32)


def binary(name: str, left: Any, right: Any) -> Any:
    """The function of this name in `operator`."""
    if not (isinstance(left, Value) or isinstance(right, Value)):
        return getattr(operator, name)(left, right)
    layout = _promoted(name, left, right)
    if name == "pow":
        return _power(left, right, layout)
    if name in ("floordiv", "mod"):
        return _divided(convert(left, layout), right)[name == "mod"]
    left = convert(left, layout)
    right = convert(right, layout)
    column = min("fiub".index(layout.kind), 2)
    if name in _RELATIONS:
        return emit(BOOL._replace(lanes=layout.lanes), f"{_RELATIONS[name][column]} {left}, {right.name}")
    if not (instruction := _INSTRUCTIONS[name][column]):
        raise TypeError(f"{name} is not defined for {layout.dtype}.")
    no_wrap = " nsw" if layout == INT and name in ("add", "sub", "mul") else ""  # lets loops over indices vectorise
    return emit(layout, f"{instruction}{no_wrap} {left}, {right.name}")


def _power(base: Any, exponent: Any, layout: Number) -> Any:
    if type(exponent) is int and exponent == 2:
        return binary("mul", base, base)
    if layout.kind == "f":
        return overloaded("pow", convert(base, layout), convert(exponent, layout))
    if type(base) is int and base == 2:
        return binary("lshift", 1, exponent)
    raise TypeError("Of the powers of integers, only squares and powers of 2 are compiled.")


def _divided(value: Any, divisor: Any) -> tuple[Any, Any]:
    """The quotient and the remainder, rounded down as in Python. The divisor is positive."""
    layout = value.layout
    if layout.kind == "f":
        raise TypeError("// and % are compiled only for integers.")
    if not isinstance(divisor, Value) and divisor & (divisor - 1) == 0:
        return value >> int(math.log2(divisor)), value & (divisor - 1)
    divisor = convert(divisor, layout)
    quotient = emit(layout, f"{'sdiv' if layout.kind == 'i' else 'udiv'} {value}, {divisor.name}")
    quotient = quotient - convert(binary("gt", quotient * divisor, value), layout)
    return quotient, value - quotient * divisor


def select(condition: Any, chosen: Any, other: Any) -> Any:
    """Without a branch, so both are computed. A vector of conditions chooses lane by lane."""
    if not isinstance(condition, Value):
        return chosen if condition else other
    if not isinstance(getattr(chosen, "layout", None), Reference):
        layout = common(chosen, other)
        chosen, other = convert(chosen, layout), convert(other, layout)
    return emit(chosen.layout, f"select {condition}, {chosen}, {other}")


def _operator(name: str, reflected: bool) -> Callable[[Value, Any], Any]:
    return lambda value, other: binary(name, other, value) if reflected else binary(name, value, other)


for _name in (*_INSTRUCTIONS, "floordiv", "mod", "pow"):
    setattr(Value, f"__{_name.rstrip('_')}__", _operator(_name, False))
    setattr(Value, f"__r{_name.rstrip('_')}__", _operator(_name, True))
for _name in ("lt", "le", "gt", "ge"):
    setattr(Value, f"__{_name}__", _operator(_name, False))
