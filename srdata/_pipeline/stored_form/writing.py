"""From a pipeline to text, laid out as a person would: a transform to a line, and a kernel's row to a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from srdata._pipeline.pipeline import Pipeline, settings
from srdata._pipeline.stored_form.vocabulary import TRANSFORMS, VERSION
from srdata.recipes._recipe import Recipe
from srdata.transforms import Choice, LogUniform, Transform
from srdata.transforms._base import Builtin

_WIDTH = 120
# Other text is quoted, so that a file means the same to tools that read YAML 1.1, where `on` is true.
_PLAIN_WORD = re.compile(r"(?!(on|off|yes|no|true|false|null)$)[a-z]\w*", re.IGNORECASE)


class _Steps(list):
    """A list of transforms, which always takes a line for each."""


def to_text(pipeline: Pipeline) -> str:
    document = {"version": VERSION, **settings(pipeline), "transforms": _plain(pipeline.transforms)}
    return "".join(f"{line}\n" for line in _block(document, 0))


def _plain(value: Any) -> Any:
    """The value as dicts, lists and scalars."""
    if isinstance(value, Transform):
        return _plain_transform(value)
    if isinstance(value, Choice):
        values = _plain(value.values)
        return {"Choice": {"values": values, "weights": list(value.weights)} if value.weights else values}
    if isinstance(value, LogUniform):
        return {"LogUniform": [value.low, value.high]}
    if isinstance(value, tuple):
        return (_Steps if value and isinstance(value[0], Transform) else list)(map(_plain, value))
    return value


def _plain_transform(transform: Transform) -> Any:
    name = transform._name if isinstance(transform, Recipe) else type(transform).__name__
    if not isinstance(transform, Builtin) or type(transform) not in (Recipe, TRANSFORMS.get(name)):
        raise ValueError(
            f"{transform!r} cannot be saved, since a pipeline file holds no code. Save the pipeline without it, "
            "and add it in Python after loading."
        )
    arguments = {key: _plain(value) for key, value in transform._arguments().items()}
    if "transforms" not in arguments:
        return {name: arguments} if arguments else name
    # Options come first, where a long list does not part them from their transform.
    inner = arguments.pop("transforms")
    return {name: {**arguments, "transforms": inner} if arguments else inner}


def _block(value: dict | list, indent: int) -> Iterator[str]:
    """A line for each entry, which breaks into more lines where it must."""
    if isinstance(value, dict):
        for key, each in value.items():
            line = f"{' ' * indent}{_scalar(key)}:"
            if (short := _one_line(each, _WIDTH - len(line) - 1)) is not None:
                yield f"{line} {short}"
            else:
                yield line
                yield from _block(each, indent + 2)
        return
    for each in value:
        fits = not isinstance(each, dict) and _one_line(each, _WIDTH - indent - 2)
        first, *rest = [fits] if fits else _block(each, indent + 2)
        yield f"{' ' * indent}- {first.lstrip()}"
        yield from rest


def _one_line(value: Any, room: int) -> str | None:
    """The value in brackets, unless it reads better as a block. A row of numbers stays whole, however long."""
    if not isinstance(value, (dict, list)) or not any(isinstance(each, (dict, list)) for each in _children(value)):
        return None if isinstance(value, _Steps) else _flow(value)
    if isinstance(value, _Steps) or any(_one_line(each, room) is None for each in _children(value)):
        return None
    is_kernel = isinstance(value, list) and len(value) > 1 and all(_is_row(each) for each in value)
    return None if is_kernel or len(text := _flow(value)) > room else text


def _children(value: dict | list) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value


def _is_row(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 2  # two numbers may be a range


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    return "[" + ", ".join(map(_flow, value)) + "]" if isinstance(value, list) else _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, str) and _PLAIN_WORD.fullmatch(value):
        return value
    text = json.dumps(value)
    # YAML 1.1 takes an exponent without a decimal point for text.
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text
