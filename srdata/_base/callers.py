"""Reading the calls in progress, for frameworks that tell their data nothing."""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """A frame, its caller, and so on."""
    while frame:
        yield frame
        frame = frame.f_back


def caller(class_name: str, *methods: str) -> Any:
    """The nearest object of that class, or of a subclass, that is running one of these methods on this thread."""
    for frame in outwards(inspect.currentframe()):
        if frame.f_code.co_name in methods:
            owner = frame.f_locals.get("self")
            if any(kind.__name__ == class_name for kind in type(owner).__mro__):
                return owner
    return None
