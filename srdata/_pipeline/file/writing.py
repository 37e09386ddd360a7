"""From a pipeline to text."""

from typing import Any

import yaml

from srdata._pipeline.file.vocabulary import TRANSFORMS, VERSION
from srdata.recipes._recipe import Recipe
from srdata.transforms import Choice, Drift, LogUniform, PerChannel, Transform
from srdata.transforms._base import Builtin


def to_text(arguments: dict[str, Any]) -> str:
    """`arguments` are those of a Pipeline."""
    document = {"version": VERSION} | {name: _plain(value) for name, value in arguments.items()}
    return yaml.safe_dump(document, default_flow_style=None, sort_keys=False, width=120)


def _plain(value: object) -> Any:
    """The value as dicts, lists and scalars."""
    if isinstance(value, Transform):
        return _plain_transform(value)
    if isinstance(value, Choice):
        values = _plain(value.values)
        return {"Choice": {"values": values, "weights": list(value.weights)} if value.weights else values}
    if isinstance(value, PerChannel):
        return {"PerChannel": _plain(value.values)}
    if isinstance(value, LogUniform):
        return {"LogUniform": [value.low, value.high]}
    if isinstance(value, Drift):
        return {"Drift": {"start": _plain(value.start), "step": value.step}}
    if isinstance(value, tuple):
        return list(map(_plain, value))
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
