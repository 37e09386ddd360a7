"""Translating the body of a function, in the place where it is called."""

import ast
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from srdata._jit import aggregates, layouts, memory, sources
from srdata._jit.aggregates import ArrayValue, joined
from srdata._jit.assembly import Block, current
from srdata._jit.builtins import indexed, is_list, item_address, new_list
from srdata._jit.expressions import OPERATORS, Expressions, Variable, attribute, subscript
from srdata._jit.layouts import INT, Layout
from srdata._jit.values import binary, convert


def set_field(owner: Any, name: str, value: Any) -> None:
    record = layouts.record_of(owner.layout.target)
    aggregates.store(owner, _as_declared(value, record.fields[name]), record.fields[name], record.offsets[name])


def _as_declared(value: Any, layout: Any) -> Any:
    return new_list(layout.target) if isinstance(value, list) else value


@functools.cache
def _variables(definition: ast.FunctionDef) -> set[str]:
    """The names that must live on the stack. Each other name stands for one value at a time, which may be constant."""
    assigned = Counter(argument.arg for argument in (*definition.args.args, *definition.args.kwonlyargs))
    nested, looped = set[str](), set[str]()
    for statement in definition.body:
        for name, is_loop_target in _assignments(statement):
            if is_loop_target:
                looped.add(name)
                continue
            assigned[name] += 1
            if isinstance(statement, (ast.If, ast.For, ast.While)):
                nested.add(name)
    return {name for name, count in assigned.items() if name in looped or (count > 1 and name in nested)} - {"_"}


def _assignments(node: ast.AST, is_loop_target: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id, is_loop_target
    elif not isinstance(node, (ast.GeneratorExp, ast.Raise)):
        for child in ast.iter_child_nodes(node):
            yield from _assignments(child, is_loop_target or (isinstance(node, ast.For) and child is node.target))


class Body(Expressions):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._definition = sources.definition_of(function)
        self._variables = _variables(self._definition)
        self._returns: list[tuple[Block, Any]] = []
        self._loops: list[tuple[list[Block], list[Block]]] = []  # the blocks that continue, and those that break

    def translate(self, arguments: dict[str, Any], result: Layout | None = None) -> Any:
        for name, value in arguments.items():
            self._set(name, value)
        self._run(self._definition.body)
        if block := current().block:
            self._returns.append((block, None))
        return joined(self._returns, result)

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._set(target.id, value)
        elif isinstance(target, ast.Tuple):
            for pair in zip(target.elts, value, strict=True):
                self.assign(*pair)
        elif isinstance(target, ast.Attribute):
            set_field(self.evaluate(target.value), target.attr, value)
        else:
            assert isinstance(target, ast.Subscript)
            self._set_item(self.evaluate(target.value), self.evaluate(target.slice), value)

    def _set_item(self, items: Any, key: Any, value: Any) -> None:
        if is_list(items):
            aggregates.store(item_address(items, key), value, items.layout.target)
        elif isinstance(items, ArrayValue):
            items[key] = value
        else:
            raise TypeError("Only the items of lists and arrays can be assigned.")

    def _set(self, name: str, value: Any, layout: Layout | None = None) -> None:
        self.narrowed.pop(name, None)
        if name not in self._variables:
            self.names[name] = aggregates.coerced(value, layout) if layout else value
            return
        if name not in self.names:
            self.names[name] = Variable(layout or aggregates.layout_for(value))
        self.names[name].write(value)

    def _run(self, statements: list[ast.stmt]) -> None:
        code = current()
        for statement in statements:
            if not code.block:
                return
            outer = code.place
            code.place = place = f"{self.function.__module__}:{statement.lineno}"
            try:
                getattr(self, f"_do_{type(statement).__name__}")(statement)
            except (TypeError, ValueError, LookupError, AttributeError) as error:
                raise TypeError(f"{place}: {error}") from error
            code.place = outer

    def _do_Pass(self, node: ast.Pass) -> None:
        pass

    def _do_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _do_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _do_AnnAssign(self, node: ast.AnnAssign) -> None:
        assert isinstance(node.target, ast.Name) and node.value
        layout = layouts.layout_of(self.evaluate(node.annotation))
        self._set(node.target.id, _as_declared(self.evaluate(node.value), layout), layout)

    def _do_AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        name = OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            items, key = self.evaluate(target.value), self.evaluate(target.slice)
            self._set_item(items, key, binary(name, subscript(items, key), self.evaluate(node.value)))
        elif isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            set_field(owner, target.attr, binary(name, attribute(owner, target.attr), self.evaluate(node.value)))
        else:
            self.assign(target, binary(name, self.evaluate(target), self.evaluate(node.value)))

    def _do_Return(self, node: ast.Return) -> None:
        value = node.value and self.evaluate(node.value)
        code = current()
        if code.block:
            self._returns.append((code.block, value))
        code.block = None

    def _do_Raise(self, node: ast.Raise) -> None:
        """The message is not compiled. Python words it, when it runs the same lines."""
        memory.fail(current().place)

    def _do_Assert(self, node: ast.Assert) -> None:
        code = current()
        holding, failing = self.split(node.test)
        if failing:
            code.resume(failing)
            memory.fail(code.place)
        code.resume(holding)
        self.narrow(node.test)

    def _do_If(self, node: ast.If) -> None:
        holding, failing = self.split(node.test)
        ends = self._branch(holding, node.body, node.test) + self._branch(failing, node.orelse)
        current().resume(ends)

    def _branch(self, blocks: list[Block], body: list[ast.stmt], test: ast.expr | None = None) -> list[Block]:
        code = current()
        narrowed = dict(self.narrowed)
        code.resume(blocks)
        if test and blocks:
            self.narrow(test)
        self._run(body)
        self.narrowed = narrowed
        return [code.block] if code.block else []

    def _iterate(self, blocks: list[Block], body: list[ast.stmt], test: ast.expr | None = None) -> list[Block]:
        """One turn of a loop. It goes on from the turn's end, and returns the blocks that break out."""
        self._loops.append(([], []))
        ends = self._branch(blocks, body, test)
        continuing, breaking = self._loops.pop()
        current().resume(ends + continuing)
        return breaking

    def _do_While(self, node: ast.While) -> None:
        code = current()
        head = code.new_block()
        code.jump(head)
        code.block = head
        holding, failing = self.split(node.test)
        breaking = self._iterate(holding, node.body, node.test)
        code.jump(head)
        code.resume(failing + breaking)

    def _do_For(self, node: ast.For) -> None:
        """A loop over a tuple is unrolled."""
        code = current()
        items = self.evaluate(node.iter)
        if isinstance(items, tuple):
            breaking = []
            for item in items:
                if code.block:
                    self.assign(node.target, item)
                    breaking += self._iterate([code.block], node.body)
            code.resume([*filter(None, [code.block]), *breaking])
            return
        items = indexed(items)
        counter = Variable(INT)
        head = code.new_block()
        counter.write(0)
        code.jump(head)
        code.block = head
        place = counter.read()
        code.block, done = code.branch((place < convert(items.length, INT)).name)
        counter.write(place + 1)
        self.assign(node.target, items.item(place))
        breaking = self._iterate([code.block], node.body)
        code.jump(head)
        code.resume([done, *breaking])

    def _do_Continue(self, node: ast.Continue) -> None:
        self._leave(self._loops[-1][0])

    def _do_Break(self, node: ast.Break) -> None:
        self._leave(self._loops[-1][1])

    def _leave(self, blocks: list[Block]) -> None:
        code = current()
        assert code.block
        blocks.append(code.block)
        code.block = None
