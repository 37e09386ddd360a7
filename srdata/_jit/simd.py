"""Explicit vectors, as wide as this processor's registers. They have the operators of numbers.

Lanes never exchange values in a float sum, and the compiler may neither reorder nor fuse operations. So every
processor, and every position in a row, gives the same bits.

Indices count elements from an array's first one, and are not checked.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._jit import machine
from srdata._jit.assembly import current
from srdata._jit.layouts import BOOL, Number, number_of
from srdata._jit.memory import allocate, array_at, macro
from srdata._jit.values import binary, convert, emit, intrinsic, literal, overloaded, select

REGISTER_BYTES = machine.REGISTER_BYTES
Vector = Any  # it exists only in compiled code
_CACHE_LINE = 64


@macro
def zeros(dtype: Any, registers: float = 1) -> Vector:
    """A vector that fills so many registers."""
    return literal(0, number_of(dtype, int(registers * REGISTER_BYTES) // np.dtype(dtype).itemsize))


@macro
def zeros_in_lanes(dtype: Any, lanes: int) -> Vector:
    return literal(0, number_of(dtype, lanes))


@macro
def constant(numbers: Any, like: Vector) -> Vector:
    """These numbers, repeated until they fill the lanes."""
    return literal(np.resize(numbers, like.lanes).tolist(), like.layout)


@macro
def of_lanes(numbers: Sequence[Any]) -> Vector:
    vector = literal(0, numbers[0].layout._replace(lanes=len(numbers)))
    for lane, number in enumerate(numbers):
        vector = emit(vector.layout, f"insertelement {vector}, {number}, i32 {lane}")
    return vector


@macro
def load(array: Any, index: Any, like: Vector) -> Vector:
    """Consecutive elements, as a vector of `like`'s type."""
    stored = array.element._replace(lanes=like.lanes)
    return convert(emit(stored, f"load {stored.ir}, ptr {array.pointer(index)}, align 1"), like.layout)


@macro
def store(array: Any, index: Any, vector: Vector) -> None:
    """Write consecutive elements. Floats that go into an integer array are truncated."""
    stored = convert(vector, array.element._replace(lanes=vector.lanes))
    current().write(f"store {stored}, ptr {array.pointer(index)}, align 1")


@macro
def stream(array: Any, index: Any, vector: Vector) -> None:
    """As `store`, past the cache, at an address that is a multiple of the vector's size. End with `fence`."""
    stored = convert(vector, array.element._replace(lanes=vector.lanes))
    size = vector.lanes * array.itemsize
    current().write(f"store {stored}, ptr {array.pointer(index)}, align {size}, !nontemporal !{{i32 1}}")


@macro
def fence() -> None:
    """Let other threads see what was streamed."""
    if "+sse" in machine.FEATURES:
        intrinsic("llvm.x86.sse.sfence", None)
    else:
        current().write("fence seq_cst")


@macro
def item(array: Any, index: Any) -> Any:
    """One element."""
    return emit(array.element, f"load {array.element.ir}, ptr {array.pointer(index)}, align 1")


@macro
def prefetch(array: Any, index: Any) -> None:
    """Ask for an element to be brought into the cache. Nothing is read, so any index is harmless."""
    name = "llvm.prefetch.p0"
    current().declare(name, f"declare void @{name}(ptr, i32, i32, i32)")
    current().write(f"call void @{name}(ptr {array.pointer(index)}, i32 0, i32 2, i32 1)")  # to read, level 2, data


@macro
def assume(condition: Any) -> None:
    """Tell the compiler a fact, such as that a loop runs at least once, so that it makes no code for the other case."""
    intrinsic("llvm.assume", None, convert(condition, BOOL))


@macro
def shuffle(first: Vector, second: Vector, order: Sequence[int]) -> Vector:
    """The lanes at these places, where the second's follow the first's."""
    places = literal(list(order), Number("i", 32, len(order)))
    return emit(first.layout._replace(lanes=len(order)), f"shufflevector {first}, {second}, {places}")


@macro
def piece(vector: Vector, index: int, lanes: int) -> Vector:
    return vector if lanes == vector.lanes else shuffle(vector, vector, range(index * lanes, (index + 1) * lanes))


@macro
def concatenate(pieces: Sequence[Vector]) -> Vector:
    while len(pieces) > 1:
        pieces = [shuffle(a, b, range(2 * a.lanes)) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0]


@macro
def interleave(first: Vector, second: Vector, group: int, half: int) -> Vector:
    """Alternate the lanes of two vectors, taking the low or high half of each group of lanes."""
    starts = range(half * group // 2, first.lanes, group)
    return shuffle(
        first, second, [s + i + side for s in starts for i in range(group // 2) for side in (0, first.lanes)]
    )


@macro
def reinterpret(value: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another dtype."""
    layout = number_of(dtype, value.lanes * value.dtype.itemsize // np.dtype(dtype).itemsize)
    return emit(layout, f"bitcast {value} to {layout.ir}")


@macro
def where(mask: Any, chosen: Any, other: Any) -> Any:
    return select(mask, chosen, other)


@macro
def minimum(value: Any, bound: Any) -> Any:
    """A NaN gives way to the bound."""
    return select(binary("lt", value, bound), value, bound)


@macro
def maximum(value: Any, bound: Any) -> Any:
    return select(binary("gt", value, bound), value, bound)


@macro
def any_lane(mask: Vector) -> Any:
    return intrinsic(f"llvm.vector.reduce.or.v{mask.lanes}i1", BOOL, mask)


@macro
def multiply_add(value: Any, weight: Any, total: Any) -> Any:
    """value · weight + total in float32, rounded once."""
    operands = [convert(each, value.layout) for each in (value, weight, total)]
    if machine.HAS_FUSED_MULTIPLY_ADD:
        return overloaded("fma", *operands)
    # The product is exact in float64. Rounding the sum twice differs only once in about a billion times.
    a, b, c = (convert(each, value.layout._replace(bits=64)) for each in operands)
    return convert(a * b + c, value.layout)


@macro
def convert_like(vector: Vector, like: Vector) -> Vector:
    return convert(vector, like.layout)


def aligned_empty(count: int, dtype: Any) -> Any:
    """An array that begins on a cache line."""
    address = allocate(count * np.dtype(dtype).itemsize + _CACHE_LINE)
    return array_at(address + -address % _CACHE_LINE, dtype, count)
