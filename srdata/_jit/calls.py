"""Translating calls. A plain function is written out in place, so that constant arguments specialise it."""

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np

from srdata._jit import aggregates, assembly, builtins, layouts, linking, memory
from srdata._jit.aggregates import POINTER, is_constant
from srdata._jit.assembly import Assembly, current
from srdata._jit.expressions import attribute, is_record
from srdata._jit.layouts import BITS, BOOL, BOXED, INT, NOTHING, SYMBOL, Reference
from srdata._jit.memory import ANSWER, PYTHON, REMEMBERED, REMEMBERED_SLOTS, call_address, fail, workspace
from srdata._jit.statements import Body, set_field
from srdata._jit.values import Value, convert, emit

_GOLDEN = 0x9E3779B97F4A7C15
_parameters = functools.cache(inspect.signature)


def translate(
    function: Any, constants: tuple[Any, ...], name: str, entry_of: Callable[..., int]
) -> tuple[str, set[str]]:
    """A linked function as LLVM's text, given a constant for each path that specialises it; and its symbols' names."""
    assembly.writing.append(code := Assembly(call, entry_of))
    try:
        names, parameters, result = layouts.signature_of(function)
        words = Value(INT, "%words")
        arguments = dict(zip(names, aggregates.load(words, parameters), strict=True))
        for (first, *rest), constant in zip(function.linkage.paths, constants, strict=False):
            arguments[first] = _specialised(arguments[first], rest, constant)
        value = Body(inspect.unwrap(function)).translate(arguments, result)
        if code.block:
            aggregates.store(words, value, result)
            code.end("ret i1 true")
        return code.text(name), code.names
    finally:
        assembly.writing.pop()


def _specialised(value: Any, path: list[str], constant: Any) -> Any:
    if path:
        return value._replace(**{path[0]: _specialised(getattr(value, path[0]), path[1:], constant)})
    return Value(Reference("record", constant), value.name) if is_record(value) else constant


def call(callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if isinstance(callee, types.MethodType) and _is_ours(callee.__func__):
        return call(callee.__func__, callee.__self__, *arguments, **keywords)
    if hasattr(callee, "linkage"):
        return _call_linked(callee, _bound(inspect.unwrap(callee), arguments, keywords))
    if hasattr(callee, "remembers"):
        return _call_python(callee, _bound(inspect.unwrap(callee), arguments, keywords))
    known = callee if isinstance(callee, Hashable) and not isinstance(callee, types.MethodType) else None
    if known in builtins.SUBSTITUTES:
        return call(builtins.SUBSTITUTES[known], *arguments, **keywords)
    if known in builtins.WRITERS and (known in (cast, enumerate) or not is_constant(arguments)):
        return builtins.WRITERS[known](*arguments, **keywords)
    if getattr(callee, "is_macro", False) or layouts.is_named_tuple(callee) or callee.__name__ == "_replace":
        return callee(*arguments, **keywords)
    if isinstance(callee, type) and issubclass(callee, np.generic):
        return builtins.converted(callee, *arguments)
    if _is_ours(callee):
        return (_construct if isinstance(callee, type) else _inline)(callee, arguments, keywords)
    if is_constant(arguments) and is_constant(list(keywords.values())):
        return callee(*arguments, **keywords)
    if callee.__name__ == "index":  # of a constant tuple
        return aggregates.looked_up(arguments[0], {item: place for place, item in enumerate(callee.__self__)})
    raise TypeError(f"{callee.__name__} cannot be called from compiled code. Mark a function of your own in_python.")


def _is_ours(callee: Any) -> bool:
    """Other functions, and those under functools.cache, run now, on constants."""
    if not isinstance(callee, (type, types.FunctionType)):
        return False
    return callee.__module__.partition(".")[0] in linking.PACKAGES and callee.__name__ != "_replace"


def _bound(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    bound = _parameters(function).bind(*arguments, **keywords)
    bound.apply_defaults()
    return dict(bound.arguments)


def _inline(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Annotations matter here only in that they open a box."""
    bound = _bound(function, arguments, keywords)
    hints = function.__annotations__
    for name, value in bound.items():
        bound[name] = _opened(value, hints.get(name, Any))
    return _opened(Body(function).translate(bound), hints.get("return", Any))


def _opened(value: Any, annotation: Any) -> Any:
    if isinstance(value, Value) and value.layout == BOXED and isinstance(annotation, (type, types.GenericAlias)):
        return aggregates.coerced(value, layouts.layout_of(annotation))
    return value


def _construct(kind: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Value:
    made = Value(Reference("record", kind), call(memory.allocate, layouts.record_of(kind).size).name)
    aggregates.store(made, kind, SYMBOL)
    if dataclasses.is_dataclass(kind):
        for name, value in _bound(cast(Any, kind), arguments, keywords).items():
            set_field(made, name, value)
    elif kind.__init__ is not object.__init__:
        call(kind.__init__, made, *arguments, **keywords)
    return made


def _frame(function: Any, arguments: dict[str, Any]) -> Value:
    """Words on the stack that hold the arguments, and have room for the result."""
    _, parameters, result = layouts.signature_of(function)
    count = max(len(layouts.scalars(parameters)), len(layouts.scalars(result)), 1)
    frame = Value(POINTER, current().reserve(f"[{count} x i64]"))
    aggregates.store(frame, tuple(arguments.values()), parameters)
    return emit(INT, f"ptrtoint ptr {frame.name} to i64")


def _call_linked(function: Any, arguments: dict[str, Any]) -> Any:
    constants = []
    for first, *rest in function.linkage.paths:
        value = functools.reduce(attribute, rest, arguments[first])
        constants.append(aggregates.load(value, SYMBOL) if is_record(value) else value)
    padded = (*constants, *[None] * (linking.MOST_CONSTANTS - len(constants)))
    address = call(current().entry_of, (function, *padded))
    frame = _frame(function, arguments)
    target = current().assign(f"inttoptr {address} to ptr")
    call(_pass_on_failure, emit(BOOL, f"call zeroext i1 {target}(i64 %workspace, {frame})"))
    result = layouts.signature_of(function).result
    return None if result == NOTHING else aggregates.load(frame, result)


def _pass_on_failure(succeeded: bool) -> None:
    if not succeeded:
        fail()


def _call_python(function: Any, arguments: dict[str, Any]) -> Any:
    _, parameters, result = layouts.signature_of(function)
    name = current().symbol(function)
    key = 0
    if function.remembers:
        key = name
        for part in aggregates.taken_apart(tuple(arguments.values()), parameters):
            key = _mixed(key, int(part.name) if part.name.isdigit() else convert(aggregates.word(part), BITS))
        key |= 1
    found = call(_recall, key) if function.remembers else 0
    answer = call(_answer, found, name, key, memory.macro(lambda: _frame(function, arguments)))
    return None if result == NOTHING else aggregates.load(answer, result)


def _mixed(key: Any, word: Any) -> Any:
    product = ((key ^ word) * _GOLDEN) & (2**64 - 1)
    return product ^ (product >> 29)


def _recall(key: int) -> int:
    """The address of the remembered answer, or 0."""
    table = memory.array_at(memory.address_of(workspace()[REMEMBERED:]), np.uint64, (REMEMBERED_SLOTS, 2))
    slot = (key >> 32) % REMEMBERED_SLOTS
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + 1) % REMEMBERED_SLOTS
    return int(table[slot, 1])


def _answer(found: int, name: int, key: int, frame: Callable[[], int]) -> int:
    if found:
        return found
    state = workspace()
    state[ANSWER] = 0  # and so it stays if Python raises
    call_address(state[PYTHON], name, key, frame())
    _pass_on_failure(state[ANSWER] != 0)
    return state[ANSWER]
