"""The forms in which a user's own dataset may hold an image."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.errors import ImageError

_FORMS = "Give an image or its path, (hr, lr), (index, either of those), or a dict with the key 'image' or 'hr'."
_LEAST_SIDE, _MOST_SCALE = 5, 16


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
            raise ValueError(f"An element has the keys {checks.brief(list(others))}. {_FORMS}")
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


def refuse_left_behind(entries: Any, size: tuple[int, ...], name: str = "") -> None:
    """Refuse any entry that looks like a map of an image of this size. Embeddings and kernels do not."""
    if isinstance(entries, (Mapping, list, tuple)):
        for key, entry in entries.items() if isinstance(entries, Mapping) else enumerate(entries):
            refuse_left_behind(entry, size, f"{name}[{key!r}]")
        return
    shape = entries.size[::-1] if hasattr(entries, "getbands") else tuple(getattr(entries, "shape", ()))  # PIL's
    if any(_is_map_of(sides, size) for sides in itertools.pairwise(shape)):
        raise ImageError(
            f"item{name} has shape {shape}, like its image of {size[0]}x{size[1]}, and the pipeline crops, flips or "
            "resizes that image, so the two would no longer fit. Name its key in masks or guides, as in "
            "Collate(pipeline, masks=['seg']), or leave it out."
        )


def _is_map_of(sides: tuple[int, int], size: tuple[int, ...]) -> bool:
    """Of the same size, or of one that is a whole multiple or fraction of it, give or take a trimmed row."""
    (small_height, small_width), (height, width) = sorted([sides, (size[0], size[1])])
    if sides == size or min(small_height, small_width) < _LEAST_SIDE:
        return sides == size
    scale = round(height / small_height)
    fits = abs(height - scale * small_height) < scale and abs(width - scale * small_width) < scale
    is_kernel = sides[0] == sides[1] and sides[0] % 2 and sides[0] * scale != size[0]
    return fits and scale <= _MOST_SCALE and not is_kernel
