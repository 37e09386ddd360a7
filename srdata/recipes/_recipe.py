"""A Compose that remembers the call that made it, so that it prints and saves as that call."""

from typing import Any

from srdata._base import checks
from srdata.transforms import Compose, Transform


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


def whole_scale(name: str, scale: Any) -> int:
    return checks.integer(f"{name}: scale", int(scale) if isinstance(scale, float) and scale % 1 == 0 else scale, 1, 16)
