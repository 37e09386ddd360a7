"""Memory, as compiled code takes and frees it. Whatever is left is freed with the workspace."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from srdata._jit import aggregates, layouts
from srdata._jit.aggregates import ArrayValue
from srdata._jit.assembly import current
from srdata._jit.layouts import INT, WORD
from srdata._jit.values import Value, convert, emit

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")

# The words of a workspace: why the code failed, the addresses of three functions, the newest block, what Python last
# answered, and a hash table of keys and remembered answers.
FAILURE, MALLOC, FREE, PYTHON, NEWEST, ANSWER, REMEMBERED = range(7)
REMEMBERED_SLOTS = 4096
OUT_OF_MEMORY = "memory"
_HEAD = 2 * WORD  # of a block: the block before it, and its own end


def macro(function: Function) -> Function:
    """Mark a function that Python runs while it compiles a call of it. Its arguments may be `Value`s."""
    function.is_macro = True  # type: ignore[attr-defined]
    return function


@macro
def array_at(address: Any, dtype: Any, shape: Any, strides: Any = None) -> Any:
    """An array over memory that is there already. `strides` count elements, and leave out the last axis."""
    shape = shape if isinstance(shape, tuple) else (shape,)
    if strides is None:
        strides = [math.prod(shape[axis + 1 :], start=shape[axis]) for axis in range(1, len(shape))]
    return ArrayValue(layouts.number_of(dtype), address, shape, strides)


@macro
def address_of(value: Any) -> int:
    """Of an object, or of an array's first element."""
    return value.address if isinstance(value, ArrayValue) else aggregates.word(value)


@macro
def workspace() -> Any:
    return array_at(Value(INT, "%workspace"), np.int64, REMEMBERED + 2 * REMEMBERED_SLOTS)


@macro
def call_address(address: Any, *words: Any, returns: bool = False) -> Any:
    """Call a C function of words."""
    target = current().assign(f"inttoptr {address} to ptr")
    call = f"{target}({', '.join(str(convert(word, INT)) for word in words)})"
    return emit(INT, f"call i64 {call}") if returns else current().write(f"call void {call}")


@macro
def fail(reason: str | None = None) -> None:
    current().fail(reason)


def allocate(size: int) -> int:
    state = workspace()
    block = call_address(state[MALLOC], size + _HEAD, returns=True)
    if block == 0:
        fail(OUT_OF_MEMORY)
    head = array_at(block, np.int64, 2)
    head[0] = state[NEWEST]
    head[1] = block + _HEAD + size
    state[NEWEST] = block
    return block + _HEAD


def checkpoint() -> int:
    """For `free_since`."""
    return workspace()[NEWEST]


def free_since(mark: int, kept: Any = ()) -> None:
    """Free what was taken since a checkpoint, but not the blocks that hold one of the `kept` addresses."""
    state = workspace()
    link = address_of(state[NEWEST:])
    while array_at(link, np.int64, 1)[0] != mark:
        block = array_at(link, np.int64, 1)[0]
        head = array_at(block, np.int64, 2)
        is_kept = False
        for address in kept:
            is_kept |= block < address < head[1]
        if is_kept:
            link = block
        else:
            array_at(link, np.int64, 1)[0] = head[0]
            call_address(state[FREE], block)


def empty(shape: Any, dtype: Any = np.float64) -> Any:
    """`np.empty`."""
    return array_at(allocate(_count(shape) * np.dtype(dtype).itemsize), dtype, shape)


def full(shape: Any, value: Any, dtype: Any = np.float64) -> Any:
    """`np.full`."""
    values = empty(_count(shape), dtype)
    for place in range(len(values)):
        values[place] = value
    return array_at(address_of(values), dtype, shape)


def zeros(shape: Any, dtype: Any = np.float64) -> Any:
    """`np.zeros`."""
    return full(shape, 0, dtype)


@macro
def _count(shape: Any) -> Any:
    return math.prod(shape) if isinstance(shape, tuple) else shape


# A list is three words.
LENGTH, CAPACITY, ITEMS = range(3)
_FIRST_CAPACITY = 8


def new_list(item_words: int) -> int:
    """The first items lie in the same block."""
    head = array_at(allocate(WORD * (3 + _FIRST_CAPACITY * item_words)), np.int64, 3)
    head[LENGTH] = 0
    head[CAPACITY] = _FIRST_CAPACITY
    head[ITEMS] = address_of(head[3:])
    return address_of(head)


def append(items: list[Item], item: Item) -> None:
    head = array_at(address_of(items), np.int64, 3)
    length = head[LENGTH]
    if length == head[CAPACITY]:
        words = length * words_of_item(items)
        longer = empty(2 * words + _FIRST_CAPACITY * words_of_item(items), np.int64)
        copy_bytes(address_of(longer), head[ITEMS], WORD * words)
        head[CAPACITY] = 2 * length + _FIRST_CAPACITY
        head[ITEMS] = address_of(longer)
    head[LENGTH] = length + 1
    items[length] = item


@macro
def words_of_item(items: Any) -> int:
    return len(layouts.scalars(items.layout.target))


@macro
def copy_bytes(target: Any, source: Any, count: Any) -> None:
    """Copy between two addresses. A constant count compiles to plain moves."""
    code = current()
    name = "llvm.memcpy.p0.p0.i64"
    to, origin = (code.assign(f"inttoptr {convert(address, INT)} to ptr") for address in (target, source))
    code.declare(name, f"declare void @{name}(ptr, ptr, i64, i1)")
    code.write(f"call void @{name}(ptr {to}, ptr {origin}, {convert(count, INT)}, i1 false)")
