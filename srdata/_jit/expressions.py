"""Translating expressions. Whatever is constant is worked out now, so that only the rest becomes code."""

import ast
import builtins
import functools
import inspect
import types
from collections import ChainMap
from typing import Any

import numpy as np

from srdata._jit import aggregates, layouts, memory
from srdata._jit.aggregates import ArrayValue, is_constant, joined
from srdata._jit.assembly import Block, current
from srdata._jit.builtins import contains, indexed, is_list, negated, new_list, truth
from srdata._jit.layouts import BOOL, BOXED, Layout
from srdata._jit.values import Value, binary, emit

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


class Variable:
    """A name that a branch or a loop assigns again. It lives on the stack, and keeps its first type."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._places = [current().reserve(scalar.ir) for scalar in layouts.scalars(layout)]

    def read(self) -> Any:
        pairs = zip(layouts.scalars(self.layout), self._places, strict=True)
        parts = (emit(scalar, f"load {scalar.ir}, ptr {place}") for scalar, place in pairs)
        return aggregates.put_together(parts, self.layout)

    def write(self, value: Any) -> None:
        for part, place in zip(aggregates.taken_apart(value, self.layout), self._places, strict=True):
            current().write(f"store {part}, ptr {place}")


class Super:
    """What `super()` gives."""

    def __init__(self, owner: type, instance: Value) -> None:
        self.owner = owner
        self.instance = instance


def is_record(value: Any) -> bool:
    return isinstance(value, Value) and value.layout.kind == "record"


def attribute(owner: Any, name: str) -> Any:
    """A method is that of the declared class. To reach a subclass's own, specialise a linked function by the object."""
    if isinstance(owner, Super):
        return types.MethodType(getattr(owner.owner.__mro__[1], name), owner.instance)
    if is_list(owner) and name == "append":
        return types.MethodType(memory.append, owner)
    if is_record(owner):
        kind = owner.layout.target
        record = layouts.record_of(kind)
        if name in record.fields:
            return aggregates.load(owner, record.fields[name], record.offsets[name])
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property):
            return current().call(member.fget, owner)
        return types.MethodType(member, owner) if isinstance(member, types.FunctionType) else getattr(kind, name)
    if isinstance(owner, tuple) and isinstance(member := getattr(type(owner), name, None), property):
        return current().call(member.fget, owner)
    return getattr(owner, name)


def subscript(items: Any, key: Any) -> Any:
    if is_list(items):
        return indexed(items).item(key)
    if isinstance(items, ArrayValue) or is_constant(key):
        return items[key]
    if isinstance(items, np.ndarray):
        return aggregates.constant_array(items)[key]
    if isinstance(items, dict):
        return aggregates.looked_up(key, items)
    return aggregates.looked_up(key, dict(enumerate(items)))


def _compare(relation: ast.cmpop, left: Any, right: Any) -> Any:
    if type(relation) in OPERATORS:
        return binary(OPERATORS[type(relation)], left, right)
    if isinstance(relation, (ast.Eq, ast.NotEq)):
        holds = aggregates.equal(left, right)
    elif isinstance(relation, (ast.In, ast.NotIn)) and is_list(right):
        holds = current().call(contains, right, left)
    elif isinstance(relation, (ast.In, ast.NotIn)):
        holds = functools.reduce(lambda a, b: binary("or_", a, b), [aggregates.equal(left, each) for each in right])
    elif right is None:
        holds = aggregates.is_none(left)
    else:
        holds = emit(BOOL, f"icmp eq {left}, {right.name}") if isinstance(left, Value) else left is right
    return negated(holds) if isinstance(relation, (ast.NotEq, ast.NotIn, ast.IsNot)) else holds


class Expressions:
    """The names of one call of a function, and a method for each kind of expression."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.names: dict[str, Any] = {}
        self.narrowed: dict[str, Layout] = {}  # what `isinstance` has shown a name to be
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self.outer = ChainMap({name: cell.cell_contents for name, cell in cells}, function.__globals__, vars(builtins))

    def evaluate(self, node: ast.expr) -> Any:
        method = getattr(self, f"_on_{type(node).__name__}", None)
        if method is None:
            raise TypeError(f"{type(node).__name__} is outside the subset that is compiled.")
        return method(node)

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def split(self, node: ast.expr) -> tuple[list[Block], list[Block]]:
        """Test a condition. Returns the open blocks in which it holds, and those in which it does not."""
        code = current()
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            failing, holding = self.split(node.operand)
            return holding, failing
        if isinstance(node, ast.BoolOp):
            is_and = isinstance(node.op, ast.And)
            settled = list[Block]()
            for place, operand in enumerate(node.values, 1):
                holding, failing = self.split(operand)
                unsettled = holding if is_and else failing
                settled += failing if is_and else holding
                if place == len(node.values) or not unsettled:
                    break
                code.resume(unsettled)
            return (unsettled, settled) if is_and else (settled, unsettled)
        return self._split_on(truth(self.evaluate(node)))

    def _split_on(self, condition: Any) -> tuple[list[Block], list[Block]]:
        code = current()
        if isinstance(condition, Value):
            taken, other = code.branch(condition.name)
            return [taken], [other]
        here = [code.block] if code.block else []
        return (here, []) if condition else ([], here)

    def narrow(self, test: ast.expr) -> None:
        """Within `if isinstance(name, kind)`, the name is of that kind. A boxed tuple is a pair of floats."""
        if isinstance(test, ast.Call) and getattr(test.func, "id", "") == "isinstance":
            name = test.args[0]
            kind = self.evaluate(test.args[1])
            if isinstance(name, ast.Name):
                self.narrowed[name.id] = layouts.layout_of(tuple[float, float] if kind is tuple else kind)

    def _on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _on_Name(self, node: ast.Name) -> Any:
        if node.id not in self.names:
            return self.outer[node.id]
        value = self.names[node.id]
        value = value.read() if isinstance(value, Variable) else value
        known = self.narrowed.get(node.id)
        if known and isinstance(value, Value):
            is_wider = value.layout == BOXED or issubclass(known.target, value.layout.target)  # type: ignore[union-attr]
            return aggregates.coerced(value, known) if is_wider else value
        return value

    def _on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _on_Attribute(self, node: ast.Attribute) -> Any:
        return attribute(self.evaluate(node.value), node.attr)

    def _on_Subscript(self, node: ast.Subscript) -> Any:
        return subscript(self.evaluate(node.value), self.evaluate(node.slice))

    def _on_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.evaluate(part) for part in (node.lower, node.upper, node.step)))

    def _on_Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return self._spread(node.elts)

    def _on_List(self, node: ast.List) -> Any:
        """An empty list takes its type from the annotated name or field that it is assigned to."""
        items = self._spread(node.elts)
        if not items:
            return []
        made = new_list(aggregates.layout_for(*items))
        for item in items:
            current().call(memory.append, made, item)
        return made

    def _on_GeneratorExp(self, node: ast.GeneratorExp) -> tuple[Any, ...]:
        """It is unrolled, so it runs over a tuple or a constant range."""
        (loop,) = node.generators
        outer = self.names
        results = []
        for item in self.evaluate(loop.iter):
            own = {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
            self.names = {name: value for name, value in outer.items() if name not in own}
            self._bind(loop.target, item)
            if all(self.evaluate(condition) for condition in loop.ifs):
                results.append(self.evaluate(node.elt))
            self.names = outer
        return tuple(results)

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
            return
        assert isinstance(target, ast.Tuple)
        for pair in zip(target.elts, value, strict=True):
            self._bind(*pair)

    def _on_BinOp(self, node: ast.BinOp) -> Any:
        return binary(OPERATORS[type(node.op)], self.evaluate(node.left), self.evaluate(node.right))

    def _on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            return -self.evaluate(node.operand)
        holding, failing = self.split(node)
        return joined([(block, True) for block in holding] + [(block, False) for block in failing])

    def _on_Compare(self, node: ast.Compare) -> Any:
        values = [self.evaluate(each) for each in (node.left, *node.comparators)]
        results = map(_compare, node.ops, values, values[1:])
        return functools.reduce(lambda a, b: binary("and_", a, b), results)

    def _on_BoolOp(self, node: ast.BoolOp) -> Any:
        code = current()
        paths = []
        for operand in node.values[:-1]:
            value = self.evaluate(operand)
            holding, failing = self._split_on(truth(value))
            unsettled, settled = (holding, failing) if isinstance(node.op, ast.And) else (failing, holding)
            paths += [(block, value) for block in settled]
            if not unsettled:
                return joined(paths)
            code.resume(unsettled)
        return joined([*paths, *self._path(node.values[-1])])

    def _on_IfExp(self, node: ast.IfExp) -> Any:
        holding, failing = self.split(node.test)
        paths = []
        narrowed = dict(self.narrowed)
        if holding:
            current().resume(holding)
            self.narrow(node.test)
            paths += self._path(node.body)
            self.narrowed = narrowed
        if failing:
            current().resume(failing)
            paths += self._path(node.orelse)
        return joined(paths)

    def _path(self, node: ast.expr) -> list[tuple[Block, Any]]:
        value = self.evaluate(node)
        block = current().block
        return [(block, value)] if block else []

    def _on_Call(self, node: ast.Call) -> Any:
        callee = self.evaluate(node.func)
        if callee is super:
            return Super(self.outer["__class__"], self.names["self"])
        arguments = self._spread(node.args)
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        if callee is getattr:
            return attribute(*arguments)
        return current().call(callee, *arguments, **keywords)

    def _spread(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        values: list[Any] = []
        for node in nodes:
            values += self.evaluate(node.value) if isinstance(node, ast.Starred) else [self.evaluate(node)]
        return tuple(values)
