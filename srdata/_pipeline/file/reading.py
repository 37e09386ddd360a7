"""From a file's nodes to a pipeline. Every fault is reported with its line and column."""

import inspect
import re
from collections.abc import Callable, Collection
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from srdata._base import checks
from srdata._base.errors import AlignmentError, suggestion
from srdata._pipeline.file import syntax
from srdata._pipeline.file.vocabulary import KEYS, MAX_TRANSFORMS, RANGES, TRANSFORMS, VERSION, Makers
from srdata.transforms import LogUniform, Transform

Entries = dict[str, Node]

_BLAMED_ARGUMENT = re.compile(r"(?:\w+: )?(\w+) ")  # how every check of an argument begins its message
_RANGE_FORMS = "[low, high], {LogUniform: [low, high]}, {Choice: [...]} or {Choice: {values: [...], weights: [...]}}"


def from_text(text: str, name: str, make: Callable[..., Any]) -> Any:
    """The pipeline that `text` describes. Errors call it `name`."""
    root = syntax.parse(text, name)
    if root is None or _is_blank(root):
        raise ValueError(f"{name} is empty. A pipeline file has `version: {VERSION}` and a list of `transforms`.")
    return _Reader(name).pipeline(root, make)


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._transform_count = 0

    def pipeline(self, root: Node, make: Callable[..., Any]) -> Any:
        # The version comes before the keys are checked, since a later one may have other keys.
        for key, node in root.value if isinstance(root, MappingNode) else ():
            if key.value == "version":
                self._call(_check_version, node, {"version": node})
        entries = self._entries(root, KEYS, "a pipeline file")
        for key, example in (("version", VERSION), ("transforms", "[...]")):
            if key not in entries:
                raise self._fault(root, f"{key} is missing. Add `{key}: {example}`.")
        del entries["version"]
        return self._call(make, None, entries)

    def _transforms(self, node: Node) -> list[Transform]:
        if not isinstance(node, SequenceNode):
            raise self._fault(node, "a list of transforms belongs here. Begin each with `- `.")
        self._transform_count += len(node.value)
        if self._transform_count > MAX_TRANSFORMS:
            raise self._fault(node, f"the file holds more than {MAX_TRANSFORMS:,} transforms. Use fewer.")
        return [self._transform(each) for each in node.value]

    def _transform(self, node: Node) -> Transform:
        if isinstance(node, ScalarNode):
            return self._construct(node, None, TRANSFORMS)
        if not isinstance(node, MappingNode) or len(node.value) != 1:
            raise self._fault(
                node.value[1][0] if isinstance(node, MappingNode) and node.value else node,
                "a transform is one `- Name: {arguments}`. Give each its own dash, and indent its arguments further.",
            )
        key, body = node.value[0]
        return self._construct(key, body, TRANSFORMS)

    def _value(self, node: Node) -> Any:
        if isinstance(node, SequenceNode):
            return [self._value(each) for each in node.value]
        if isinstance(node, MappingNode):
            if len(node.value) != 1:
                raise self._fault(node, f"a value belongs here. A drawn one is written {_RANGE_FORMS}.")
            key, body = node.value[0]
            return self._construct(key, body, RANGES)
        assert isinstance(node, ScalarNode)
        return syntax.scalar(node)

    def _construct(self, key: Node, body: Node | None, makers: Makers) -> Any:
        """Read `Name`, `Name: first argument` or `Name: {arguments}`."""
        name = self._word(key, makers, "a transform or a recipe" if makers is TRANSFORMS else "a kind of range")
        maker = makers[name]
        parameters = inspect.signature(maker).parameters
        first = next(iter(parameters.values()))
        if body is None or _is_blank(body):
            entries = {}
        elif isinstance(body, MappingNode) and not _is_range(body):
            entries = self._entries(body, parameters, name)
        elif maker is LogUniform and isinstance(body, SequenceNode) and len(body.value) == len(parameters):
            entries = dict(zip(parameters, body.value, strict=True))
        elif first.kind is first.KEYWORD_ONLY:
            raise self._fault(body, f"{name} takes only named arguments. Name one of: {', '.join(parameters)}.")
        else:
            entries = {first.name: body}
        required = [each.name for each in parameters.values() if each.default is each.empty]
        if any(argument not in entries for argument in required):
            example = ", ".join(f"{argument}: ..." for argument in required)
            raise self._fault(key, f"{name} needs {' and '.join(required)}. Write `{name}: {{{example}}}`.")
        return self._call(maker, key, entries)

    def _entries(self, node: Node, known: Collection[str], owner: str) -> Entries:
        if not isinstance(node, MappingNode):
            raise self._fault(node, f"{owner} is made of `key: value` lines. Its keys are: {', '.join(known)}.")
        entries = {}
        for key, value in node.value:
            if self._word(key, known, f"a key of {owner}") in entries:
                raise self._fault(key, f"{key.value} is given twice. Keep one.")
            if value.value == "":  # as null, a forgotten seed would pass without a word
                raise self._fault(key, f"{key.value} has no value. Give it one, or leave it out.")
            entries[key.value] = value
        return entries

    def _word(self, node: Node, known: Collection[str], what: str) -> str:
        if not isinstance(node, ScalarNode):
            raise self._fault(node, f"the name of {what} belongs here. Use one of: {', '.join(known)}.")
        word = node.value
        if word in known:
            return word
        if word.partition(":")[0] in known:
            remedy = "Put a space after the colon."
        elif word.isdecimal():
            remedy = "A decimal is written 0.5, and a range [1, 5]."
        elif word == "Apply":
            remedy = "A file holds no code, so add a function in Python after loading."
        else:
            remedy = suggestion(word, known)
        raise self._fault(node, f"{checks.brief(word)} is not {what}. {remedy}")

    def _call(self, maker: Callable[..., Any], node: Node | None, entries: Entries) -> Any:
        """Call `maker` with the entries' values. Its error points at the argument that it names, or else at `node`."""
        arguments = {
            key: self._transforms(value) if key == "transforms" else self._value(value)
            for key, value in entries.items()
        }
        try:
            return maker(**arguments)
        except (TypeError, ValueError) as error:
            blamed = _BLAMED_ARGUMENT.match(str(error))
            kind = AlignmentError if isinstance(error, AlignmentError) else ValueError
            raise self._fault(entries.get(blamed[1], node) if blamed else node, str(error), kind) from None

    def _fault(self, node: Node | None, problem: str, kind: type[ValueError] = ValueError) -> ValueError:
        if node is None:
            return kind(f"{self._name}: {problem}")
        mark = node.start_mark
        return kind(f"{syntax.place(self._name, mark)}: {problem} {syntax.lookalike(mark)}".rstrip())


def _check_version(version: object) -> None:
    if checks.integer("version", version, 1) > VERSION:
        raise ValueError(f"version is {checks.brief(version)}, and this srdata reads up to {VERSION}. Upgrade srdata.")


def _is_blank(node: Node) -> bool:
    return isinstance(node, ScalarNode) and syntax.scalar(node) is None


def _is_range(node: MappingNode) -> bool:
    return len(node.value) == 1 and isinstance(key := node.value[0][0], ScalarNode) and key.value in RANGES
