"""Values of several words: taking them apart, putting them together, and moving them to and from memory."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from srdata._jit import layouts, sources
from srdata._jit.assembly import Block, current
from srdata._jit.layouts import (
    BITS,
    BOOL,
    BOXED,
    FLOAT,
    INT,
    OPAQUE,
    SYMBOL,
    WORD,
    Array,
    Layout,
    Number,
    Reference,
    TupleLayout,
)
from srdata._jit.values import Value, binary, common, convert, emit, literal, natural, select

POINTER = Reference("pointer")


def check_index(index: Any, length: Any) -> None:
    """Only where SRDATA_CHECK_BOUNDS is set."""
    if sources.CHECKS_BOUNDS:
        code = current()
        inside, code.block = code.branch(binary("lt", convert(index, BITS), convert(length, BITS)).name)
        code.fail(f"An index is out of bounds at {code.place}")
        code.block = inside


class ArrayValue:
    """An array in compiled code. Indices count from 0, are never negative, and are not checked."""

    def __init__(self, element: Number, address: Any, shape: Sequence[Any], strides: Sequence[Any]) -> None:
        self.element = element
        self.address = address
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.dtype, self.itemsize, self.ndim = element.dtype, element.bits // 8, len(self.shape)

    def pointer(self, index: Any) -> str:
        """To the element that lies so many after the first."""
        base = current().assign(f"inttoptr {convert(self.address, INT)} to ptr")
        return current().assign(f"getelementptr {self.element.ir}, ptr {base}, {convert(index, INT)}")

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if len(key) == self.ndim and not any(isinstance(each, slice) for each in key):
            return emit(self.element, f"load {self.element.ir}, ptr {self._element(key)}, align 1")
        address = self.address
        axes = []
        for axis, (length, stride) in enumerate(zip(self.shape, (*self.strides, 1), strict=True)):
            index = key[axis] if axis < len(key) else slice(None)
            if isinstance(index, slice):
                start = 0 if index.start is None else index.start
                axes.append(((length if index.stop is None else index.stop) - start, stride))
                check_index(start, length + 1)
                check_index(axes[-1][0], length - start + 1)
                index = start
            else:
                check_index(index, length)
            address = address + convert(index, INT) * (stride * self.itemsize)
        return ArrayValue(self.element, address, [length for length, _ in axes], [step for _, step in axes[:-1]])

    def __setitem__(self, key: Any, value: Any) -> None:
        place = self._element(key if isinstance(key, tuple) else (key,))
        current().write(f"store {convert(value, self.element)}, ptr {place}, align 1")

    def reshape(self, height: Any, width: Any) -> "ArrayValue":
        """Of a contiguous array."""
        return ArrayValue(self.element, self.address, (height, width), (width,))

    reshape.is_macro = True  # type: ignore[attr-defined]

    def _element(self, key: tuple[Any, ...]) -> str:
        check_index(key[-1], self.shape[-1])
        return (self[key[:-1]] if self.ndim > 1 else self).pointer(key[-1])


def constant_array(array: np.ndarray) -> ArrayValue:
    array = np.ascontiguousarray(array)
    name = f"@{current().fresh()}"
    escaped = "\\" + array.tobytes().hex("\\")
    current().declare(name, f'{name} = private constant [{array.nbytes} x i8] c"{escaped}", align 64')
    strides = [math.prod(array.shape[axis:]) for axis in range(1, array.ndim)]
    return ArrayValue(layouts.number_of(array.dtype), emit(INT, f"ptrtoint ptr {name} to i64"), array.shape, strides)


def matrix_of(rows: tuple[tuple[Any, ...], ...], dtype: Any) -> ArrayValue:
    matrix = current().call(np.empty, (len(rows), len(rows[0])), dtype)
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            matrix[y, x] = value
    return matrix


def is_constant(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return all(map(is_constant, value))
    return not isinstance(value, (Value, ArrayValue)) and not getattr(value, "runs_later", False)


def layout_for(*values: Any) -> Layout:
    """A layout that holds each of these values."""
    known = [value for value in values if value is not None]
    if not known:
        raise TypeError("The type of None is not known here. Annotate the variable.")
    first = known[0]
    if isinstance(first, tuple):
        named = next((type(each) for each in known if layouts.is_named_tuple(type(each))), None)
        if named:
            return layouts.layout_of(named)
        return TupleLayout(tuple(layout_for(*items) for items in zip(*known, strict=True)))
    if isinstance(first, (ArrayValue, np.ndarray)):
        return Array(layouts.number_of(first.dtype), first.ndim)
    references = {each.layout for each in known if isinstance(getattr(each, "layout", None), Reference)}
    if any(isinstance(each, (str, np.dtype, type)) for each in known):
        references.add(SYMBOL)
    if not references:
        return natural(first) if len(known) == 1 else common(*known)
    one = references.pop()
    if references and all(each.kind == "record" for each in (one, *references)):
        bases = (base for base in one.target.__mro__ if all(issubclass(each.target, base) for each in references))
        return layouts.layout_of(next(bases))
    return OPAQUE if references else one


def taken_apart(value: Any, layout: Layout) -> list[Value]:
    """A register for each of the layout's scalars."""
    if value is None:
        return [_none(scalar) for scalar in layouts.scalars(layout)]
    if isinstance(value, Value) and value.layout == BOXED and layout not in (BOXED, OPAQUE):
        value = unboxed(value, layout)
    if isinstance(layout, TupleLayout):
        return [part for pair in zip(value, layout.items, strict=True) for part in taken_apart(*pair)]
    if isinstance(layout, Array):
        array = constant_array(value) if isinstance(value, np.ndarray) else value
        if isinstance(value, tuple):
            array = matrix_of(value, layout.element.dtype)
        if (array.element, array.ndim) != layout[:2]:
            raise TypeError(f"An array of {array.dtype} with {array.ndim} axes stands where {layout} is declared.")
        return [convert(part, INT) for part in (array.address, *array.shape, *array.strides)]
    if isinstance(layout, Number):
        if natural(value).kind == "f" and layout.kind != "f":
            raise TypeError("A float stands where an integer is declared. Begin the variable as a float, or use int().")
        return [convert(value, layout)]
    if not isinstance(value, Value):
        return [Value(layout, str(current().symbol(value)))]
    if layout not in (value.layout, OPAQUE) and not (layout.kind == value.layout.kind and layout.kind != "symbol"):
        raise TypeError(f"{value.layout} stands where {layout} is declared.")
    return [Value(layout, value.name)]


def put_together(parts: Iterator[Any], layout: Layout) -> Any:
    if isinstance(layout, TupleLayout):
        items = [put_together(parts, item) for item in layout.items]
        return layout.named._make(items) if layout.named else tuple(items)
    if isinstance(layout, Array):
        address, *rest = (next(parts) for _ in range(2 * layout.ndim))
        return ArrayValue(layout.element, address, rest[: layout.ndim], rest[layout.ndim :])
    return next(parts)


def coerced(value: Any, layout: Layout) -> Any:
    return put_together(iter(taken_apart(value, layout)), layout)


def _none(scalar: layouts.Scalar) -> Value:
    if isinstance(scalar, Reference):
        return Value(scalar, "0")
    return literal(math.nan if scalar.kind == "f" else layouts.NO_INTEGER, scalar)


def is_none(value: Any) -> Any:
    if isinstance(value, (tuple, ArrayValue)) and not is_constant(value):
        return is_none(value[0] if isinstance(value, tuple) else value.address)
    if not isinstance(value, Value):
        return value is None
    if value.layout.kind == "f":
        return binary("ne", value, value)
    return emit(BOOL, f"icmp eq {value}, {_none(value.layout).name}")


def word(value: Value) -> Any:
    """A scalar's bits, as an integer."""
    if value.layout == FLOAT:
        return emit(INT, f"bitcast {value} to i64")
    return Value(INT, value.name) if isinstance(value.layout, Reference) else convert(value, INT)


def load(address: Any, layout: Layout, offset: int = 0) -> Any:
    words = _words(address)
    parts = []
    for place, scalar in enumerate(layouts.scalars(layout), offset // WORD):
        stored = INT if scalar == BOOL else scalar
        part = emit(stored, f"load {stored.ir}, ptr {words(place)}")
        parts.append(convert(part, BOOL) if scalar == BOOL else part)
    return put_together(iter(parts), layout)


def store(address: Any, value: Any, layout: Layout, offset: int = 0) -> None:
    words = _words(address)
    for place, part in enumerate(taken_apart(value, layout), offset // WORD):
        current().write(f"store {convert(part, INT) if part.layout == BOOL else part}, ptr {words(place)}")


def _words(address: Value) -> Any:
    base = address.name if address.layout == POINTER else current().assign(f"inttoptr {address} to ptr")
    return lambda place: current().assign(f"getelementptr i64, ptr {base}, i64 {place}") if place else base


def unboxed(box: Value, layout: Layout) -> Any:
    """Numbers are boxed as floats, alone or in pairs. An object is its own box."""
    if isinstance(layout, Reference) and layout.kind == "record":
        return Value(layout, box.name)
    if isinstance(layout, Number):
        return convert(load(box, FLOAT, WORD), layout)
    if isinstance(layout, TupleLayout) and not layout.named:
        pair = load(box, TupleLayout((FLOAT, FLOAT)), WORD)
        return tuple(convert(*each) for each in zip(pair, layout.items, strict=True))
    return load(box, layout, WORD)


def equal(left: Any, right: Any) -> Any:
    if is_constant(left) and is_constant(right):
        return left == right
    layout = layout_for(left, right)
    if isinstance(layout, Number):
        return binary("eq", left, right)
    if isinstance(layout, Reference) and layout.kind == "record":  # as between dataclasses
        layout = TupleLayout(tuple(layouts.record_of(layout.target).fields.values()))
        left, right = load(left, layout, WORD), load(right, layout, WORD)
    pairs = zip(taken_apart(left, layout), taken_apart(right, layout), strict=True)
    alike = [binary("eq", a, b) if a.layout.kind == "f" else emit(BOOL, f"icmp eq {a}, {b.name}") for a, b in pairs]
    return functools.reduce(lambda a, b: a & b, alike)


def looked_up(key: Any, table: dict[Any, Any]) -> Any:
    """The entry for a key that is known only at run time, and is in the table."""
    layout = layout_for(*table.values())
    *others, last = table
    found = taken_apart(table[last], layout)
    for each in others:
        is_it = equal(key, each)
        found = [select(is_it, *pair) for pair in zip(taken_apart(table[each], layout), found, strict=True)]
    return put_together(iter(found), layout)


def joined(paths: list[tuple[Block, Any]], layout: Layout | None = None) -> Any:
    """Go on from where these open blocks meet, with the value of the one that was taken."""
    code = current()
    values = [value for _, value in paths]
    if not paths or (layout is None and all(value is values[0] for value in values)):
        code.resume([block for block, _ in paths])
        return values[0] if paths else None
    layout = layout or layout_for(*values)
    ends, parts = [], []
    for code.block, value in paths:
        parts.append(taken_apart(value, layout))
        ends.append(code.block)
    code.resume(ends)
    if len(ends) == 1:
        return put_together(iter(parts[0]), layout)
    merged = []
    for options in zip(*parts, strict=True):
        origins = ", ".join(f"[{part.name}, %{end.label}]" for part, end in zip(options, ends, strict=True))
        merged.append(emit(options[0].layout, f"phi {options[0].layout.ir} {origins}"))
    return put_together(iter(merged), layout)
