"""What a pipeline file may say, and how much of it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from srdata import recipes, transforms
from srdata._base.limits import MAX_NESTING
from srdata.transforms._base import Builtin

Makers = Mapping[str, Callable[..., Any]]

VERSION = 1
MAX_BYTES = 2**22
MAX_VALUES = 300_000  # also after aliases are expanded, which could otherwise multiply a small file without end
MAX_TRANSFORMS = 2000
MAX_DEPTH = 3 * MAX_NESTING  # a transform within another adds three levels: its name, its arguments, and their list

SHIPPED = {path.stem: path for path in sorted(Path(recipes.__file__).with_name("files").glob("*.yaml"))}
KEYS = ("version", "seed", "white_level", "black_level", "alpha", "nodata", "allow_shift", "transforms")
TRANSFORMS: Makers = {
    **{
        name: kind
        for name in transforms.__all__
        if isinstance(kind := getattr(transforms, name), type)
        and issubclass(kind, Builtin)
        and kind is not transforms.Apply
    },
    **{name: getattr(recipes, name) for name in recipes.__all__},
}


def _choice(values: Any, weights: Any = None) -> transforms.Choice:
    """Choice, with a first argument that has a name."""
    return transforms.Choice(values, weights=weights)


def _per_channel(values: object) -> transforms.PerChannel:
    """PerChannel, likewise."""
    return transforms.PerChannel(values)


RANGES: Makers = {
    "Choice": _choice,
    "LogUniform": transforms.LogUniform,
    "Drift": transforms.Drift,
    "PerChannel": _per_channel,
}
