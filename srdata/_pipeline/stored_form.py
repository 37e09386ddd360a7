"""Pipelines as YAML files.

The file is read as a tree of nodes, which keep their line numbers, and never through YAML's own constructors. Plain
scalars follow YAML 1.2, so `1e-3` is a number, and `on` and `4:2:0` are text.
"""

import dataclasses
import inspect
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import yaml

from srdata import recipes, transforms
from srdata._base import checks
from srdata._base.errors import AlignmentError, suggestion
from srdata._base.files import write_atomically
from srdata._base.limits import MAX_NESTING
from srdata._base.text import decode_text
from srdata._pipeline.pipeline import Pipeline, settings
from srdata.recipes._recipe import Recipe
from srdata.transforms import Choice, LogUniform, Transform
from srdata.transforms._base import Builtin

VERSION = 1
MAX_BYTES = 2**22
MAX_VALUES = 300_000  # after aliases are expanded, which could otherwise multiply a small file without end
MAX_TRANSFORMS = 2000

_MAKERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(recipes, name) for name in recipes.__all__},
    **{
        name: kind
        for name in transforms.__all__
        if issubclass(kind := getattr(transforms, name), Builtin) and kind is not transforms.Apply
    },
}
_RANGES: dict[str, Callable[..., Any]] = {
    "Choice": lambda values, weights=None: Choice(values, weights=weights),
    "LogUniform": LogUniform,
}
_SETTINGS = ("version", "seed", "white_level", "allow_shift", "transforms")
_WORDS = {"true": True, "false": False, "yes": True, "no": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")


def write(path: str | os.PathLike[str], pipeline: Pipeline) -> None:
    write_atomically(path, to_text(pipeline).encode())


def to_text(pipeline: Pipeline) -> str:
    document = {"version": VERSION, **settings(pipeline), "transforms": _plain(pipeline.transforms)}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=116)


def _plain(value: Any) -> Any:
    if isinstance(value, Transform):
        name = value._name if isinstance(value, Recipe) else type(value).__name__
        if not isinstance(value, Builtin) or not (isinstance(value, Recipe) or _MAKERS.get(name) is type(value)):
            raise ValueError(
                f"{value!r} cannot be saved, since a pipeline file holds no code. Save the pipeline without it, "
                "and add it in Python after loading."
            )
        arguments = {key: _plain(each) for key, each in value._arguments().items()}
        return {name: arguments if "transforms" in arguments else _OneLine(arguments)} if arguments else name
    if isinstance(value, Choice):
        values = _plain(value.values)
        return {"Choice": {"values": values, "weights": list(value.weights)} if value.weights else values}
    if isinstance(value, LogUniform):
        return {"LogUniform": dataclasses.asdict(value)}
    return [_plain(each) for each in value] if isinstance(value, tuple) else value


class _OneLine(dict):
    pass


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow)


_Dumper.add_representer(_OneLine, lambda dumper, value: dumper.represent_mapping(_PLAIN_TAGS[2], value, True))
_Dumper.add_representer(
    list,
    lambda dumper, value: dumper.represent_sequence(
        _PLAIN_TAGS[1], value, all(isinstance(each, (int, float)) for each in value)
    ),
)


def read(path: str | os.PathLike[str], kind: type[Pipeline] = Pipeline) -> Pipeline:
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES:,} bytes, so it is no pipeline file. Check the path.")
    return from_text(decode_text(data, str(path)), str(path), kind)


def from_text(text: str, name: str, kind: type[Pipeline] = Pipeline) -> Pipeline:
    try:
        root = yaml.compose(text, _Composer)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        problem = getattr(error, "problem", None) or str(error)
        raise ValueError(f"{place}: this is not valid YAML ({problem}). Check indentation and brackets.") from None
    if root is None:
        raise ValueError(f"{name} is empty. A pipeline file has `version: {VERSION}` and a list of `transforms`.")
    return _Reader(name).pipeline(root, kind)


class _Composer(yaml.BaseLoader):
    depth = 0

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner looks ahead through open brackets in quadratic time, before any node is made.
        self._check_depth(self.flow_level)
        super().fetch_flow_collection_start(token)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self._check_depth(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def _check_depth(self, depth: int) -> None:
        if depth > 3 * MAX_NESTING:
            raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=self.get_mark())


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.values = self.transforms = 0

    def pipeline(self, root: yaml.Node, kind: type[Pipeline]) -> Pipeline:
        # Before the keys are checked, since a later version may have others.
        for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
            if key.value == "version" and self.call(node, checks.integer, "version", self.value(node, 0), 1) > VERSION:
                raise self.fault(node, f"version is {node.value}, and this srdata reads up to {VERSION}. Upgrade it.")
        entries = self.mapping(root, _SETTINGS)
        for key, example in (("version", VERSION), ("transforms", "[...]")):
            if key not in entries:
                raise self.fault(root, f"{key} is missing. Add `{key}: {example}`.")
        del entries["version"]
        return self.call(None, kind, **self.arguments(entries, 0))

    def arguments(self, entries: dict[str, yaml.Node], depth: int) -> dict[str, Any]:
        return {
            key: (self.transform_list if key == "transforms" else self.value)(node, depth)
            for key, node in entries.items()
        }

    def transform_list(self, node: yaml.Node, depth: int) -> list[Transform]:
        self.visit(node, depth)
        if not isinstance(node, yaml.SequenceNode):
            raise self.fault(node, "a list of transforms belongs here. Begin each with `- `.")
        self.transforms += len(node.value)
        if self.transforms > MAX_TRANSFORMS:
            raise self.fault(node, f"the file holds more than {MAX_TRANSFORMS:,} transforms. Use fewer.")
        return [self.construct(each, _MAKERS, depth + 1) for each in node.value]

    def construct(self, node: yaml.Node, makers: dict[str, Callable[..., Any]], depth: int) -> Any:
        """Read `Name`, `Name: first argument` or `Name: {arguments}`."""
        self.visit(node, depth)
        if isinstance(node, yaml.ScalarNode):
            return self.call(node, makers[self.word(node, makers)])
        if not isinstance(node, yaml.MappingNode) or len(node.value) != 1:
            raise self.fault(node, "one `Name: {arguments}` belongs here. Indent arguments further than their name.")
        key, body = node.value[0]
        maker = makers[self.word(key, makers)]
        parameters = inspect.signature(maker).parameters
        first = next(iter(parameters.values()))
        if isinstance(body, yaml.MappingNode) and not (body.value and body.value[0][0].value in list(_RANGES)):
            entries = self.mapping(body, parameters)
        elif body.value == "":
            entries = {}
        elif first.kind is first.KEYWORD_ONLY:
            raise self.fault(body, f"{key.value} takes only named arguments: {', '.join(parameters)}.")
        else:
            entries = {first.name: body}
        if maker is LogUniform and isinstance(body, yaml.SequenceNode) and len(body.value) == 2:
            entries = dict(zip(parameters, body.value, strict=True))
        return self.call(key, maker, **self.arguments(entries, depth))

    def value(self, node: yaml.Node, depth: int) -> Any:
        self.visit(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each, depth + 1) for each in node.value]
        if not isinstance(node, yaml.ScalarNode):
            return self.construct(node, _RANGES, depth + 1)
        text = node.value
        if node.style:  # quoted
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if len(text) < 100 and _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)

    def mapping(self, node: yaml.Node, known: Collection[str]) -> dict[str, yaml.Node]:
        self.visit(node, 0)
        if not isinstance(node, yaml.MappingNode):
            raise self.fault(node, f"`key: value` lines belong here, with keys among: {', '.join(known)}.")
        entries = {}
        for key, value in node.value:
            if self.word(key, known) in entries:
                raise self.fault(key, f"{key.value} is given twice. Keep one.")
            entries[key.value] = value
        return entries

    def word(self, node: yaml.Node, known: Collection[str]) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.fault(node, f"a name belongs here. Use one of: {', '.join(known)}.")
        if node.value not in known:
            raise self.fault(node, f"{checks.shown(node.value)} is not known here. {suggestion(node.value, known)}")
        return node.value

    def visit(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        if node.tag not in _PLAIN_TAGS:
            raise self.fault(node, f"the tag {checks.shown(node.tag)} is not allowed in a pipeline file. Remove it.")
        if depth > MAX_NESTING or self.values > MAX_VALUES:
            raise self.fault(
                node, f"the file nests over {MAX_NESTING} deep, or has over {MAX_VALUES:,} values. Simplify it."
            )

    def call(self, node: yaml.Node | None, function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        try:
            return function(*values, **named)
        except (TypeError, ValueError) as error:
            raise self.fault(
                node, str(error), AlignmentError if isinstance(error, AlignmentError) else ValueError
            ) from None

    def fault(self, node: yaml.Node | None, problem: str, kind: type[ValueError] = ValueError) -> ValueError:
        place = f", line {node.start_mark.line + 1}, column {node.start_mark.column + 1}" if node else ""
        return kind(f"{self.name}{place}: {problem}")
