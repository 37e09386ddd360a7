"""The forms in which a user's dataset may hold an image, and the names that a batch keeps for its own entries."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from srdata._base import checks

OF_EVERY_BATCH = ("hr", "lr", "index")
OF_THE_PLAN = ("params", "kernel", "scale", "plan", "lr_up", "hr_plain")
OF_THE_VISIT = ("name", "source", "flat_draws")
_OF_A_DATASET = ("shards", "fields")  # folders that `generate` writes
UNLESS_STORED = ("valid", "motion")  # a plan gives these too, but a source may have columns of such names
RESERVED = (*OF_EVERY_BATCH, *OF_THE_PLAN, *OF_THE_VISIT, *_OF_A_DATASET)

_FORMS = "Give an image or its path, (hr, lr), (image, label), a dict with 'image' or 'hr', or (index, any of those)."


class Element(NamedTuple):
    hr: Any
    lr: Any
    index: Any
    epoch: Any
    others: dict[Any, Any]


def is_integer(value: Any) -> bool:
    """Whether it is a whole number, of Python, of NumPy or of torch."""
    return isinstance(value.item() if getattr(value, "ndim", None) == 0 else value, numbers.Integral)


def parse_element(element: object, name: str = "An element", is_integer: Callable[[Any], bool] = is_integer) -> Element:
    """Tell the parts of an element apart. Errors call it `name`."""
    if isinstance(element, Mapping):
        others = dict(element)
        key = next((key for key in ("hr", "image") if others.get(key) is not None), None)
        if key is None:
            raise ValueError(f"{name} has the keys {checks.brief(list(others))}. {_FORMS}")
        hr, lr, index, epoch = (others.pop(each, None) for each in (key, "lr", "index", "epoch"))
        return Element(hr, lr, index, epoch, others)
    if not isinstance(element, (tuple, list)):
        return Element(element, None, None, None, {})
    if len(element) == 1:
        return parse_element(element[0], name, is_integer)
    if len(element) != 2:
        raise ValueError(f"{name} has {len(element)} parts. {_FORMS}")
    first, second = element
    if is_integer(first):
        return parse_element(second, name, is_integer)._replace(index=first)
    if is_integer(second):
        return Element(first, None, None, None, {"label": second})
    return Element(first, second, None, None, {})
