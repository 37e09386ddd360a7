"""The types of compiled code, and how annotations give them. In memory, every part of a value is a word of 8 bytes."""

import dataclasses
import functools
import inspect
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin

import numpy as np

WORD = 8
NO_INTEGER = -(2**63)  # stands for None, as NaN does among floats and 0 among references


@functools.cache
def _dtype(kind: str, bits: int) -> np.dtype:
    return np.dtype(bool if kind == "b" else f"{kind}{bits // 8}")


class Number(NamedTuple):
    """A number, or a vector of them."""

    kind: str  # as NumPy's: b, i, u or f
    bits: int
    lanes: int = 1

    @property
    def dtype(self) -> np.dtype:
        return _dtype(self.kind, self.bits)

    @property
    def ir(self) -> str:
        element = {32: "float", 64: "double"}[self.bits] if self.kind == "f" else f"i{self.bits}"
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"


class Reference(NamedTuple):
    """A word that stands for something else."""

    kind: str
    target: Any = None  # a record's class, or the layout of a list's items

    @property
    def ir(self) -> str:
        return "i64"


class TupleLayout(NamedTuple):
    """A tuple or a named tuple. It is passed by value."""

    items: tuple[Any, ...]
    named: Any = None


class Array(NamedTuple):
    """Its address, its shape, and the strides in elements of all axes but the last, which is contiguous."""

    element: Number
    ndim: int
    as_tuples: bool = False  # whether Python holds it as nested tuples, as a step does its matrix


Scalar = Number | Reference
Layout = Number | Reference | TupleLayout | Array

BOOL = Number("b", 1)
INT = Number("i", 64)
BITS = Number("u", 64)
FLOAT = Number("f", 64)
SYMBOL = Reference("symbol")  # a text, a dtype or a class, as the hash of its name
BOXED = Reference("boxed")  # one of several types, in a record that names its class
HANDLE = Reference("handle")  # a Python object, as its id, which compiled code can only hand back
OPAQUE = Reference("opaque")  # anything, of which compiled code knows only whether it is None
NOTHING = TupleLayout(())
MATRIX = Array(FLOAT, 2, as_tuples=True)
Held = Annotated[Any, id]  # declares a handle, as Callable does

_SIMPLE: dict[Any, Layout] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: SYMBOL,
    np.dtype: SYMBOL,
    Any: BOXED,
    object: OPAQUE,
    None: NOTHING,
}


def number_of(dtype: Any, lanes: int = 1) -> Number:
    dtype = np.dtype(dtype)
    return Number(dtype.kind, 1 if dtype.kind == "b" else 8 * dtype.itemsize, lanes)


def is_named_tuple(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def layout_of(annotation: Any) -> Layout:
    """`Annotated[np.ndarray, dtype, ndim]` declares an array, and `Annotated[int, np.uint64]` an unsigned word."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        if arguments[0] is np.ndarray:
            return Array(number_of(arguments[1]), arguments[2])
        return BITS if arguments[1] is np.uint64 else HANDLE if arguments[1] is id else layout_of(arguments[0])
    if origin in (types.UnionType, typing.Union):
        options = [each for each in arguments if each is not type(None)]
        return layout_of(options[0]) if len(options) == 1 else BOXED
    if origin in (Callable, dict):
        return HANDLE if origin is Callable else OPAQUE
    if annotation == tuple[tuple[float, ...], ...]:
        return MATRIX
    if origin in (list, Sequence) or (origin is tuple and arguments[-1] is ...):
        return Reference("list", layout_of(arguments[0]))
    if origin is tuple:
        return TupleLayout(tuple(map(layout_of, arguments)))
    if annotation in _SIMPLE:
        return _SIMPLE[annotation]
    if is_named_tuple(annotation):
        return _named_fields(annotation)
    if isinstance(annotation, type) and annotation is not np.ndarray:
        return Reference("record", annotation)
    raise TypeError(f"Compiled code has no layout for {annotation!r}.")


@functools.cache
def _named_fields(named: Any) -> TupleLayout:
    hints = typing.get_type_hints(named, include_extras=True)
    return TupleLayout(tuple(layout_of(hints[name]) for name in named._fields), named)


@functools.cache
def scalars(layout: Layout) -> tuple[Scalar, ...]:
    if isinstance(layout, TupleLayout):
        return tuple(scalar for item in layout.items for scalar in scalars(item))
    return (INT,) * (2 * layout.ndim) if isinstance(layout, Array) else (layout,)


class ObjectLayout(NamedTuple):
    """An object, which is passed by address. Its first word names its class, and the fields of its bases come first."""

    fields: dict[str, Layout]
    offsets: dict[str, int]
    size: int


@functools.cache
def record_of(kind: type) -> ObjectLayout:
    """A class's fields are its annotated attributes and its cached properties."""
    fields: dict[str, Layout] = {}
    for base in reversed(kind.__mro__):
        for name, annotation in inspect.get_annotations(base, eval_str=True).items():
            if annotation is not dataclasses.KW_ONLY and get_origin(annotation) is not ClassVar:
                fields.setdefault(name, layout_of(annotation))
        for name, member in vars(base).items():
            if isinstance(member, functools.cached_property):
                fields.setdefault(name, signature_of(member.func).result)
    offsets = {}
    size = WORD
    for name, layout in fields.items():
        offsets[name] = size
        size += WORD * len(scalars(layout))
    return ObjectLayout(fields, offsets, size)


class Signature(NamedTuple):
    names: tuple[str, ...]
    parameters: TupleLayout
    result: Layout


@functools.cache
def signature_of(function: Callable[..., Any]) -> Signature:
    function = inspect.unwrap(function)
    annotations = inspect.get_annotations(function, eval_str=True)
    if owner := function.__qualname__.rpartition(".")[0]:
        annotations = {"self": function.__globals__[owner]} | annotations
    result = layout_of(annotations.pop("return"))
    return Signature(tuple(annotations), TupleLayout(tuple(map(layout_of, annotations.values()))), result)
