"""What Python's own functions, and a few of `math` and NumPy, mean in compiled code."""

import functools
import math
import operator
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base import integers
from srdata._jit import aggregates, layouts, memory
from srdata._jit.aggregates import ArrayValue, is_constant
from srdata._jit.assembly import current
from srdata._jit.layouts import BITS, BOOL, FLOAT, INT, SYMBOL, WORD, Number, Reference
from srdata._jit.values import Value, binary, convert, emit, intrinsic, natural, overloaded, select


class LoopItems:
    """What a loop runs over: a length, and a function that gives the item at each place."""

    runs_later = True

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length = length
        self.item = item


def is_list(value: Any) -> bool:
    return isinstance(value, Value) and value.layout.kind == "list"


def item_address(items: Value, index: Any) -> Any:
    if isinstance(index, int) and index < 0:
        index = length(items) + index
    aggregates.check_index(index, length(items))
    return aggregates.load(items, INT, WORD * memory.ITEMS) + index * (WORD * memory.words_of_item(items))


def indexed(items: Any) -> LoopItems:
    if isinstance(items, LoopItems):
        return items
    if isinstance(items, range):
        return _range(items.start, items.stop, items.step)
    if is_list(items):
        return LoopItems(length(items), lambda at: aggregates.load(item_address(items, at), items.layout.target))
    array = aggregates.constant_array(items) if isinstance(items, np.ndarray) else items
    return LoopItems(array.shape[0], array.__getitem__)


def length(items: Any) -> Any:
    if is_list(items):
        return aggregates.load(items, INT, WORD * memory.LENGTH)
    return (
        items.shape[0]
        if isinstance(items, ArrayValue)
        else items.length
        if isinstance(items, LoopItems)
        else len(items)
    )


def truth(value: Any) -> Any:
    if not isinstance(value, Value):
        return bool(value)
    if isinstance(value.layout, Number):
        is_set = convert(value, BOOL)
        return is_set & negated(aggregates.is_none(value)) if value.layout in (INT, FLOAT) else is_set
    return binary("ne", length(value) if is_list(value) else aggregates.word(value), 0)


def _range(*arguments: Any) -> LoopItems:
    """A step that is no constant is positive."""
    start, stop, step = (0, *arguments, 1) if len(arguments) == 1 else (*arguments, 1)[:3]
    if isinstance(step, int) and step < 0:
        return LoopItems((start - stop - step - 1) // -step, lambda at: start + at * step)
    return LoopItems((stop - start + step - 1) // step, lambda at: start + at * step)


def _enumerate(items: Any) -> Any:
    if isinstance(items, tuple):
        return tuple(enumerate(items))
    inner = indexed(items)
    return LoopItems(inner.length, lambda at: (at, inner.item(at)))


def _reversed(items: Any) -> LoopItems:
    inner = indexed(items)
    return LoopItems(inner.length, lambda at: inner.item(inner.length - 1 - at))


def _extreme(relation: str) -> Callable[..., Any]:
    """As in Python, the first stays unless a later one is strictly better."""

    def extreme(*values: Any) -> Any:
        options = values[0] if len(values) == 1 else values
        return functools.reduce(lambda best, each: select(binary(relation, each, best), each, best), options)

    return extreme


def _abs(value: Value) -> Any:
    return overloaded("fabs", value) if value.layout.kind == "f" else select(binary("lt", value, 0), -value, value)


def _as_float(value: Value) -> Any:
    return value if value.layout.kind == "f" else convert(value, FLOAT)


def _float_function(name: str) -> Callable[[Value], Any]:
    return lambda value: overloaded(name, _as_float(value))


def _to_whole(name: str) -> Callable[[Value], Any]:
    return lambda value: convert(overloaded(name, _as_float(value)), INT)


def _number(layout: Number) -> Callable[[Value], Any]:
    return lambda value: (aggregates.unboxed if value.layout == layouts.BOXED else convert)(value, layout)


def _isinstance(value: Any, kind: type) -> Any:
    """An object whose class is known only at run time counts as an instance of that very class alone."""
    if not isinstance(value, Value):
        return isinstance(value, kind)
    if value.layout.kind == "record" and not (
        issubclass(kind, value.layout.target) and kind is not value.layout.target
    ):
        return issubclass(value.layout.target, kind)
    return aggregates.equal(aggregates.load(value, SYMBOL), kind)


def _cast(annotation: Any, value: Any) -> Any:
    return aggregates.coerced(value, layouts.layout_of(annotation))


def new_list(item: layouts.Layout) -> Value:
    address = current().call(memory.new_list, len(layouts.scalars(item)))
    return Value(Reference("list", item), address.name)


def _list(items: Any) -> Any:
    inner = indexed(items)
    return current().call(_filled, new_list(items.layout.target if is_list(items) else INT), inner)


def _filled(made: Any, items: Any) -> Any:
    for item in items:
        made.append(item)
    return made


def _sum(items: Any) -> Any:
    return functools.reduce(operator.add, items) if isinstance(items, tuple) else current().call(_sum_of_floats, items)


def _sum_of_floats(items: Any) -> float:
    total = 0.0
    for item in items:
        total += item
    return total


def _gcd(first: int, second: int) -> int:
    larger, smaller = abs(first), abs(second)
    while smaller > 1:
        larger, smaller = smaller, larger % smaller
    return 1 if smaller else larger


def _lcm(first: int, second: int) -> int:
    return integers.product(first // _gcd(first, second), second)


def _high_product(bits: Value, factor: Any) -> Any:
    wide = Number("u", 128)
    return convert((convert(bits, wide) * convert(convert(factor, BITS), wide)) >> 64, INT)


def _product(first: Any, second: Any) -> Any:
    wide = Number("i", 128)
    exact = convert(first, wide) * convert(second, wide)
    current().call(_refuse_if, (exact >= 2**62) | (exact <= -(2**62)))  # so that two products can still be added
    return convert(exact, INT)


def _refuse_if(condition: bool) -> None:
    if condition:
        raise OverflowError


def contains(items: Any, wanted: Any) -> bool:
    for item in items:  # noqa: SIM110  (a generator is compiled only over a tuple)
        if item == wanted:
            return True
    return False


def _any(conditions: tuple[Any, ...]) -> Any:
    return functools.reduce(operator.or_, map(truth, conditions))


def _invert(value: Value) -> Any:
    return emit(BOOL, f"xor {value}, true")


def negated(condition: Any) -> Any:
    return _invert(condition) if isinstance(condition, Value) else not condition


# Each of these writes the code for a call whose arguments are not all constant.
WRITERS: dict[Any, Callable[..., Any]] = {
    abs: _abs,
    any: _any,
    bool: truth,
    divmod: lambda value, divisor: (value // divisor, value % divisor),
    enumerate: _enumerate,
    float: _number(FLOAT),
    int: _number(INT),
    isinstance: _isinstance,
    len: length,
    list: _list,
    max: _extreme("gt"),
    min: _extreme("lt"),
    range: _range,
    reversed: _reversed,
    round: _to_whole("rint"),
    sum: _sum,
    tuple: tuple,
    zip: lambda *tuples, strict: tuple(zip(*tuples, strict=strict)),
    math.ceil: _to_whole("ceil"),
    math.floor: _to_whole("floor"),
    math.gcd: lambda *numbers: current().call(_gcd, *numbers),
    math.lcm: lambda *numbers: current().call(_lcm, *numbers),
    math.erfc: lambda value: intrinsic("erfc", FLOAT, convert(value, FLOAT)),
    math.radians: lambda degrees: degrees * (math.pi / 180),
    **{getattr(math, name): _float_function(name) for name in ("sqrt", "exp", "log", "log2", "sin", "cos")},
    **{getattr(np, name): _float_function(name) for name in ("sqrt", "floor", "rint")},
    np.array: aggregates.matrix_of,
    operator.index: lambda value: value,
    typing.cast: _cast,
    integers.high_product: _high_product,
    integers.product: _product,
}
# These are compiled in place of NumPy's own.
SUBSTITUTES: dict[Any, Callable[..., Any]] = {np.empty: memory.empty, np.full: memory.full, np.zeros: memory.zeros}


def converted(kind: type[np.generic], value: Any) -> Any:
    """`np.float32(value)` and the like. A vector keeps its lanes."""
    return kind(value) if is_constant(value) else convert(value, layouts.number_of(kind, natural(value).lanes))
