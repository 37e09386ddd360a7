"""Explicit vectors for Numba, as wide as this processor's registers.

Lanes never exchange values in a float sum, and the compiler may neither reorder nor fuse operations. So every
processor, and every position in a row, gives the same bits.

Indices count elements from an array's first one, and are not checked.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from srdata._jit.compiler import CPU_FEATURES

REGISTER_BYTES = 64 if "+avx512bw" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else 16
I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


# Helpers that write LLVM instructions.


def shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(order)), list(order)))


def piece(builder: Any, value: Any, index: int, lanes: int) -> Any:
    return shuffle(builder, value, value, range(index * lanes, (index + 1) * lanes))


def concatenate(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        pieces = [
            shuffle(builder, a, b, range(2 * a.type.count)) for a, b in zip(pieces[::2], pieces[1::2], strict=True)
        ]
    return pieces[0]


def interleave(builder: Any, first: Any, second: Any, group: int, half: int) -> Any:
    """Alternate the lanes of two vectors, taking the low or high half of each group of lanes."""
    lanes = first.type.count
    starts = range(half * group // 2, lanes, group)
    return shuffle(
        builder, first, second, [s + i + side for s in starts for i in range(group // 2) for side in (0, lanes)]
    )


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0))
    return shuffle(builder, single, single, [0] * lanes)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    declared = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def read(context: Any, builder: Any, array_type: Any, array: Any, index: Any, like: Vector) -> Any:
    value = builder.load(_pointer(context, builder, array_type, array, index, like.lanes), align=1)
    if array_type.dtype == like.dtype:
        return value
    if isinstance(array_type.dtype, types.Float):
        return builder.fpext(value, context.get_value_type(like))
    if isinstance(like.dtype, types.Float):
        return builder.sitofp(builder.zext(value, ir.VectorType(I32, like.lanes)), context.get_value_type(like))
    return builder.zext(value, context.get_value_type(like))


def write(context: Any, builder: Any, array_type: Any, array: Any, index: Any, value: Any) -> None:
    lanes = value.type.count
    stored = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    if stored != value.type:
        is_whole = isinstance(value.type.element, ir.IntType)
        value = builder.trunc(value if is_whole else builder.fptosi(value, ir.VectorType(I32, lanes)), stored)
    builder.store(value, _pointer(context, builder, array_type, array, index, lanes), align=1)


# What kernels call.


@intrinsic(prefer_literal=True)
def zeros(typing: Any, array: Any, registers: Any) -> Any:
    """A vector of the array's dtype that fills a constant number of registers."""
    if not isinstance(registers, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth)
    return vector(array, registers), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def lanes_of(typing: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@intrinsic
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """Consecutive elements, as a vector of `like`'s type. Integers become floats if need be."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return read(context, builder, array, arguments[0], arguments[1], like)

    return like(array, types.intp, like), generate


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """One element."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def assume(typing: Any, condition: Any) -> Any:
    """Tell the compiler a fact, such as that a loop runs at least once, so that it makes no code for the other case."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.assume(arguments[0])

    return types.void(types.boolean), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element to be brought into the cache. Nothing is read, so any index is harmless."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, array, arguments[0], arguments[1], 1), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))  # to read, level 2, data

    return types.void(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write consecutive elements. Floats that go into an integer array are truncated."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        write(context, builder, array, *arguments)

    return types.void(array, types.intp, vector), generate


@intrinsic
def row(typing: Any, array: Any, y: Any) -> Any:
    """array[y], marked as contiguous so that LLVM vectorises plain loops over it."""
    result = array.copy(ndim=1, layout="C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        whole = context.make_array(array)(context, builder, arguments[0])
        data = cgutils.pointer_add(
            builder, whole.data, builder.mul(arguments[1], builder.extract_value(whole.strides, 0))
        )
        size = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        view = context.make_array(result)(context, builder)
        length = builder.extract_value(whole.shape, 1)
        context.populate_array(view, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
        return view._getvalue()

    return result(array, types.intp), generate


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy between two addresses. A constant count compiles to plain moves."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        to, origin = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, to, origin, arguments[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate
