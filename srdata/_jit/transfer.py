"""Python's values as the words of compiled code, and back."""

import ctypes
import dataclasses
import functools
import itertools
import math
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from srdata._jit import layouts
from srdata._jit.layouts import FLOAT, INT, MATRIX, SYMBOL, WORD, Array, Layout, Number, Reference, TupleLayout
from srdata._jit.symbols import meaning, symbol

_CHUNK_BYTES = 1024
_LIST = TupleLayout((INT, INT, INT))


class Buffers:
    """Memory that Python has written for compiled code, and the objects that it points into."""

    def __init__(self) -> None:
        self.kept: list[Any] = []
        self.array_bytes = 0
        self._chunk = bytearray()
        self._address = 0
        self._used = 0

    def write(self, data: bytes) -> int:
        """Returns the copy's address."""
        if self._used + len(data) >= len(self._chunk):
            self._chunk = bytearray(max(_CHUNK_BYTES, len(data)))
            self._used = 0
            self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._chunk))
            self.kept.append(self._chunk)
        start = self._used
        self._used += len(data)
        self._chunk[start : self._used] = data
        return self._address + start

    def encode(self, value: Any, layout: Layout) -> bytes:
        words: list[Any] = []
        _writer(layout)(value, words, self)
        return _format(layout).pack(*words)


class Address(int):
    """An object that is in compiled code's form already. It may stand wherever that object could."""


class Flat(list[tuple[Any, ...]]):
    """A list whose items are spelt out as their words, which is many times as quick. Its maker keeps them valid."""


class Marshalled:
    """An object that is put in compiled code's form once, when that is first needed."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._stores: list[Buffers] = []

    @functools.cached_property
    def address(self) -> int:
        store = Buffers()  # two threads may both come here
        self._stores.append(store)
        return _record_address(self.value, type(self.value), store)

    def __reduce__(self) -> tuple[Any, ...]:
        return Marshalled, (self.value,)  # an address holds in one process only


def decode(address: int, layout: Layout) -> Any:
    words = _format(layout)
    return _reader(layout)(iter(words.unpack(ctypes.string_at(address, words.size))))


@functools.cache
def _format(layout: Layout) -> struct.Struct:
    codes = ({FLOAT: "d", layouts.BITS: "Q"}.get(scalar, "q") for scalar in layouts.scalars(layout))  # type: ignore[arg-type]
    return struct.Struct("".join(codes))


def _nones(layout: Layout) -> list[Any]:
    none = {FLOAT: math.nan, INT: layouts.NO_INTEGER}
    return [none.get(scalar, 0) for scalar in layouts.scalars(layout)]  # type: ignore[arg-type]


@functools.cache
def _fields_of(kind: type) -> tuple[tuple[str, ...], TupleLayout]:
    fields = layouts.record_of(kind).fields
    return tuple(fields), TupleLayout((SYMBOL, *fields.values()))


def _class_for(actual: type, declared: type) -> type:
    """A dataclass keeps its own class. Any other object travels as what is declared, which may be a base of it."""
    return actual if dataclasses.is_dataclass(actual) else declared


Writer = Callable[[Any, list[Any], Buffers], None]


@functools.cache
def _writer(layout: Layout) -> Writer:
    nones = _nones(layout)
    if isinstance(layout, TupleLayout):
        writers = [_writer(item) for item in layout.items]

        def write_fields(value: Any, words: list[Any], store: Buffers) -> None:
            if value is None:
                words += nones
                return
            for write, item in zip(writers, value, strict=True):
                write(item, words, store)

        return write_fields
    if isinstance(layout, Array):
        return lambda value, words, store: words.extend(nones if value is None else _array_words(value, layout, store))
    if isinstance(layout, Number):
        return lambda value, words, store: words.append(nones[0] if value is None else value)
    if layout == SYMBOL:
        return lambda value, words, store: words.append(symbol(value))
    return lambda value, words, store: words.append(0 if value is None else _reference(value, layout, store))


def _array_words(value: Any, layout: Array, store: Buffers) -> list[int]:
    array = np.array(value, np.float64) if layout.as_tuples else value
    if (array.dtype, array.ndim) != (layout.element.dtype, layout.ndim) or not _has_rows(array):
        raise TypeError(f"Compiled code needs {layout}, and got {array.dtype} {array.shape} with {array.strides}.")
    store.kept.append(array)
    store.array_bytes += array.nbytes
    return [data_address(array), *array.shape, *(stride // array.itemsize for stride in array.strides[:-1])]


def data_address(array: np.ndarray) -> int:
    """`array.ctypes.data`, in a fifth of the time. NumPy's interface for C keeps it right after the object's head."""
    return _read_word(id(array) + object.__basicsize__).value


_read_word = ctypes.c_size_t.from_address


def _has_rows(array: np.ndarray) -> bool:
    """Whether its last axis is contiguous, and the others step by whole elements."""
    if array.flags.c_contiguous:
        return True
    *outer, last = array.strides
    size = array.itemsize
    return (last == size or array.shape[-1] == 1 or not array.size) and not any(stride % size for stride in outer)


def _reference(value: Any, layout: Reference, store: Buffers) -> int:
    if layout.kind == "record":
        return value if type(value) is Address else _record_address(value, layout.target, store)
    if layout.kind == "list":
        if type(value) is Flat:
            words = _format(layout.target)
            items = store.write(b"".join(itertools.starmap(words.pack, value)))
        else:
            items = store.write(b"".join([store.encode(item, layout.target) for item in value]))
        return store.write(_format(_LIST).pack(len(value), len(value), items))
    if layout == layouts.BOXED:
        return _box(value, store)
    store.kept.append(value)
    return id(value)


def _record_address(value: Any, declared: type, store: Buffers) -> int:
    kind = _class_for(type(value), declared)
    names, layout = _fields_of(kind)
    return store.write(store.encode((kind, *[_field(value, name) for name in names]), layout))


def _field(value: Any, name: str) -> Any:
    """A cached property is not cached by this, since that would change the object's pickle."""
    kind: type = type(value)
    if name in _derived(kind) and name not in vars(value):
        return getattr(kind, name).func(value)
    return getattr(value, name)


@functools.cache
def _derived(kind: type) -> set[str]:
    return {name for name in dir(kind) if isinstance(getattr(kind, name, None), functools.cached_property)}


def _box(value: Any, store: Buffers) -> int:
    if dataclasses.is_dataclass(value):
        return _record_address(value, type(value), store)
    if layouts.is_named_tuple(type(value)):
        content = layouts.layout_of(type(value))
    elif isinstance(value, tuple):
        content = MATRIX if isinstance(value[0], tuple) else TupleLayout((FLOAT,) * len(value))
    else:
        content = SYMBOL if isinstance(value, str) else FLOAT
    return store.write(store.encode((type(value), value), TupleLayout((SYMBOL, content))))


@functools.cache
def _reader(layout: Layout) -> Callable[[Iterator[Any]], Any]:
    if isinstance(layout, TupleLayout):
        readers = [_reader(item) for item in layout.items]
        make = layout.named._make if layout.named else tuple

        def read_fields(words: Iterator[Any]) -> Any:
            items = [read(words) for read in readers]
            return make(items) if any(item is not None for item in items) else None

        return read_fields
    if isinstance(layout, Array):
        return lambda words: _array([next(words) for _ in range(2 * layout.ndim)], layout)
    if layout == layouts.BOOL:
        return lambda words: bool(next(words))
    if layout == FLOAT:
        return lambda words: word if (word := next(words)) == word else None
    if isinstance(layout, Number):
        return lambda words: None if (word := next(words)) == layouts.NO_INTEGER else word
    if layout == SYMBOL:
        return lambda words: meaning(next(words))
    return lambda words: _referent(word, layout) if (word := next(words)) else None


def view(address: int, dtype: np.dtype, shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """An array over compiled code's memory. Its strides are in bytes."""
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    before = -sum(min(each, 0) for each in reaches)
    after = sum(max(each, 0) for each in reaches) + dtype.itemsize
    memory = _memory_view(address - before, before + after, _WRITABLE)
    return np.ndarray(shape, dtype, memory, before, strides)


_WRITABLE = 0x200
_memory_view = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)


def _array(words: list[int], layout: Array) -> Any:
    address = words[0]
    shape = tuple(words[1 : layout.ndim + 1])
    strides = (*words[layout.ndim + 1 :], 1)
    if address == layouts.NO_INTEGER:
        return None
    dtype = layout.element.dtype
    if not all(shape):
        return np.empty(shape, dtype)
    array = view(address, dtype, shape, tuple(stride * dtype.itemsize for stride in strides))
    return tuple(map(tuple, array.tolist())) if layout.as_tuples else array


def _referent(address: int, layout: Reference) -> Any:
    if layout.kind == "record":
        kind = _class_for(decode(address, SYMBOL), layout.target)
        names, fields = _fields_of(kind)
        made: Any = object.__new__(kind)
        is_frozen = kind.__setattr__ is not object.__setattr__  # such an object is hashed, so it holds no lists
        for name, value in zip(names, decode(address, fields)[1:], strict=True):
            if name not in _derived(kind):
                object.__setattr__(made, name, tuple(value) if is_frozen and isinstance(value, list) else value)
        return made
    if layout.kind == "list":
        length, _, items = decode(address, _LIST)
        size = WORD * len(layouts.scalars(layout.target))
        return [decode(items + place * size, layout.target) for place in range(length)]
    return ctypes.cast(address, ctypes.py_object).value if layout == layouts.HANDLE else None
