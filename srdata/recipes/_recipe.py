"""A Compose that remembers the call that made it, so that it prints and saves as that call."""

from collections.abc import Callable, Mapping
from typing import Any

from srdata._base import checks
from srdata.transforms import Compose, Transform
from srdata.transforms._ranges import Check


class Recipe(Compose, salt="Recipe"):
    _name: str
    _call: dict[str, Any]

    def _arguments(self) -> dict[str, Any]:
        return self._call

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{name}={value!r}' for name, value in self._call.items())})"


def recipe(name: str, arguments: dict[str, Any], transforms: list[Transform]) -> Compose:
    made = Recipe(transforms)
    vars(made).update(_name=name, _call=arguments)
    return made


def whole_scale(name: str, scale: object) -> int:
    return checks.integer(f"{name}: scale", int(scale) if isinstance(scale, float) and scale % 1 == 0 else scale, 1, 16)


def checked_options(
    maker: Callable[..., Any], given: Mapping[str, Any], check_of: Mapping[str, Check]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A recipe's keyword-only options in their plain form; and those that are not defaults, which it prints."""
    defaults = maker.__kwdefaults__ or {}
    options = {name: check_of[name.rstrip("23")](f"{maker.__name__}: {name}", given[name]) for name in defaults}
    return options, {name: value for name, value in options.items() if value != defaults[name]}
