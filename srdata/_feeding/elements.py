"""The forms in which a user's own dataset may hold an image."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from srdata._base import checks

_FORMS = "Give an image or its path, (hr, lr), (index, either of those), or a dict with the key 'image' or 'hr'."


class Element(NamedTuple):
    hr: Any
    lr: Any
    index: Any
    epoch: Any
    others: dict[Any, Any]


def parse_element(element: Any, is_integer: Callable[[Any], bool]) -> Element:
    """Tell the parts of an element apart. `is_integer` knows the framework's whole-numbered scalars."""
    if isinstance(element, Mapping):
        others = dict(element)
        name = next((name for name in ("hr", "image") if name in others), None)
        if name is None:
            raise ValueError(f"An element has the keys {checks.shown(list(others))}. {_FORMS}")
        hr, lr, index, epoch = (others.pop(key, None) for key in (name, "lr", "index", "epoch"))
        return Element(hr, lr, index, epoch, others)
    if not isinstance(element, (tuple, list)):
        return Element(element, None, None, None, {})
    if len(element) == 1:
        return parse_element(element[0], is_integer)
    if len(element) != 2:
        raise ValueError(f"An element has {len(element)} parts. {_FORMS}")
    first, second = element
    if is_integer(first):
        return parse_element(second, is_integer)._replace(index=first)
    if is_integer(second):
        return Element(first, None, None, None, {"label": second})
    return Element(first, second, None, None, {})
