"""Lane-by-lane arithmetic on `simd` vectors. A number beside a vector takes the vector's dtype."""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin

from srdata._jit.compiler import CPU_FEATURES
from srdata._jit.simd import Vector, call, splat

_HAS_FUSED_MULTIPLY_ADD = "+fma" in CPU_FEATURES or platform.machine().lower() in ("arm64", "aarch64")


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    return value if given == vector else splat(builder, context.cast(builder, value, given, vector.dtype), vector.lanes)


def _compare(builder: Any, vector: Vector, relation: str, left: Any, right: Any) -> Any:
    if isinstance(vector.dtype, types.Float):
        return builder.fcmp_ordered(relation, left, right)
    return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(relation, left, right)


def _define_operator(function: Callable[..., Any], on_floats: str, on_integers: str, on_unsigned: str = "") -> None:
    compares = on_floats in ("<", ">")

    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            vector = next((each for each in arguments if isinstance(each, Vector)), None)
            if vector is None or not all(each == vector or isinstance(each, types.Number) for each in arguments):
                return None
            return signature(Vector(types.boolean, vector.lanes) if compares else vector, *arguments)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lower(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        vector = next(each for each in called.args if isinstance(each, Vector))
        left, right = (_as_vector(context, builder, *pair, vector) for pair in zip(arguments, called.args, strict=True))
        if compares:
            return _compare(builder, vector, on_floats, left, right)
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, on_floats)(left, right)
        return getattr(builder, on_unsigned if on_unsigned and not vector.dtype.signed else on_integers)(left, right)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.iadd, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "")
_define_operator(operator.and_, "", "and_")
_define_operator(operator.or_, "", "or_")
_define_operator(operator.xor, "", "xor")
_define_operator(operator.lshift, "", "shl")
_define_operator(operator.rshift, "", "ashr", "lshr")
_define_operator(operator.lt, "<", "<")
_define_operator(operator.gt, ">", ">")


def _extreme(relation: str) -> Any:
    @intrinsic
    def extreme(typing: Any, vector: Any, bound: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            value, other = arguments[0], _as_vector(context, builder, arguments[1], bound, vector)
            return builder.select(_compare(builder, vector, relation, value, other), value, other)

        return vector(vector, bound), generate

    return extreme


def _float_function(name: str) -> Any:
    @intrinsic
    def function(typing: Any, vector: Any) -> Any:
        symbol = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
        return vector(vector), lambda context, builder, _, values: call(builder, symbol, values[0].type, values[0])

    return function


minimum, maximum = _extreme("<"), _extreme(">")  # a NaN gives way to the second argument
sqrt, floor = _float_function("sqrt"), _float_function("floor")


@intrinsic
def where(typing: Any, mask: Any, vector: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], arguments[1], _as_vector(context, builder, arguments[2], other, vector))

    return vector(mask, vector, other), generate


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return call(builder, f"llvm.vector.reduce.or.v{mask.lanes}i1", ir.IntType(1), arguments[0])

    return types.boolean(mask), generate


@intrinsic
def to_float(typing: Any, vector: Any) -> Any:
    """Integers below 2^31, as float32."""
    result = Vector(types.float32, vector.lanes)
    return result(vector), lambda context, builder, _, values: builder.sitofp(values[0], context.get_value_type(result))


@intrinsic
def to_integer(typing: Any, vector: Any, like: Any) -> Any:
    """Floats, truncated to the integers of `like`, which they must fit."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fptosi(arguments[0], context.get_value_type(like))

    return like(vector, like), generate


@intrinsic
def multiply_add(typing: Any, vector: Any, weight: Any, total: Any) -> Any:
    """vector · weight + total in float32, rounded once."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        operands = arguments[0], _as_vector(context, builder, arguments[1], weight, vector), arguments[2]
        if _HAS_FUSED_MULTIPLY_ADD:
            return call(builder, f"llvm.fma.v{vector.lanes}f32", arguments[0].type, *operands)
        # The product is exact in float64. Rounding the sum twice differs only once in about a billion times.
        a, b, c = (builder.fpext(each, ir.VectorType(ir.DoubleType(), vector.lanes)) for each in operands)
        return builder.fptrunc(builder.fadd(builder.fmul(a, b), c), arguments[0].type)

    return vector(vector, weight, total), generate


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as another dtype of their width."""
    result = Vector(dtype.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


@intrinsic
def lane_numbers(typing: Any, like: Any) -> Any:
    """0, 1, 2, ..."""
    return like(like), lambda context, *_: ir.Constant(context.get_value_type(like), list(range(like.lanes)))
