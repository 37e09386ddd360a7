"""What every step has: checked fields, geometry, and the operations that carry it out."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from srdata._base import checks
from srdata._base.limits import MAX_KERNEL_SIDE
from srdata._plan.geometry import Frame
from srdata._plan.graph import Graph, Node
from srdata._plan.pixels import PixelFormat

KINDS: dict[str, type["Step"]] = {}


class Step:
    """Concrete data that says what happens to an image. Subclasses are frozen dataclasses of `stored` fields."""

    kind: ClassVar[str]
    moves_only: ClassVar[bool] = False  # rearranges pixels, and changes no value
    may_move: ClassVar[bool] = False  # whether it defines `move`
    may_convert: ClassVar[bool] = False  # whether it defines `converted`
    normalizes: ClassVar[bool] = False  # gives floats from 0 to 1, whatever it takes
    takes_own_values: ClassVar[bool] = False  # takes them as the image holds them, and not with black at 0
    is_linear: ClassVar[bool] = False  # each value is a sum of its channel's neighbours, whose weights sum to 1
    across_frames: ClassVar[bool] = False  # whether it is a `FrameStep`
    is_stream: ClassVar[bool] = False  # whether all frames go through it at once
    parameters: ClassVar[tuple[str, ...]] = ()  # the fields that a label names
    channel_fields: ClassVar[tuple[str, ...]] = ()  # the fields in which the steps of a `PerChannel` may differ
    defines_grid: ClassVar[bool] = False  # lays a supplied HR on its LR, so that their sizes need fit no scale
    unprinted: ClassVar[tuple[str, ...]] = ()  # fields that tell a person nothing

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls.may_move = cls.move is not Step.move
        cls.may_convert = cls.converted is not Step.converted
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    def needs_levels(self, pixels: PixelFormat) -> bool:
        """Whether it means something only between a black and a white. Any other step takes any range."""
        return False

    def clips(self, pixels: PixelFormat) -> tuple[bool, bool]:
        """Whether it cuts off values below black, and values above white."""
        return self.needs_levels(pixels), self.needs_levels(pixels)

    def move(self, frame: Frame) -> Frame:
        """Where the output lies, given where the input does."""
        return frame

    def converted(self, pixels: PixelFormat) -> PixelFormat:
        """What the output's values are like, given what the input's are."""
        return pixels

    def is_per_value(self) -> bool:
        """Whether each value depends on no other pixel, and on no other channel."""
        return False

    def leaves_integral(self, integral: bool, pixels: PixelFormat) -> bool:
        """Whether an integer image holds whole numbers in range after the step, given whether it did before."""
        return integral and self.moves_only

    def check(self, frame: Frame, integral: bool, pixels: PixelFormat) -> None:
        """Raise ValueError if a step from a file does not fit its input."""

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        """Whether alpha must come through the step unchanged. One that mixes neighbours premultiplies instead."""
        return False

    def lower(self, graph: Graph, image: Node) -> Node:
        """Add the operations that carry the step out, and return the last."""
        raise NotImplementedError

    def lower_channels(self, steps: tuple["Step", ...], graph: Graph, image: Node) -> Node | None:
        """Lower a step of this kind for each channel, if there is a quicker way than one by one. This is the first."""
        return None

    def lower_mean(self, graph: Graph, image: Node) -> Node:
        """For a linear step: the plain mean of the pixels that each new pixel covers. A warp only moves them."""
        return image

    def caption(self) -> str:
        """The step in few enough words to stand under a picture."""
        return str(self)

    def __str__(self) -> str:
        """The kind and the values. What is off or absent is left out, and what is on is only named."""
        values = {name: getattr(self, name) for name in stored_fields(type(self)) if name not in self.unprinted}
        said = [
            name if value is True else f"{name} {_brief(value)}" for name, value in values.items() if _is_set(value)
        ]
        return f"{self.kind}: {', '.join(said)}" if said else self.kind


class ColourStep(Step):
    """A change of the colours alone, which ends within the range from black to white."""

    def needs_levels(self, pixels: PixelFormat) -> bool:
        return True

    def spares_alpha(self, pixels: PixelFormat) -> bool:
        return True


def stored(check: Callable[..., Any], *limits: Any, default: Any = dataclasses.MISSING, **options: Any) -> Any:
    """A field that is saved with the plan, and passes `check(name, value, *limits)` when it is read.

    A field that a step gains needs a `default`. That value is left out of the JSON, so earlier plans stay as they are.
    """
    checked = {"check": lambda name, value: check(name, value, *limits, **options)}
    names = {"names": tuple(limits[0])} if check is checks.one_of else {}
    return dataclasses.field(default=default, kw_only=default is not dataclasses.MISSING, metadata=checked | names)


def stored_defaults(step: Any) -> dict[str, Any]:
    fields = dataclasses.fields(step)
    return {
        field.name: field.default for field in fields if field.metadata and field.default is not dataclasses.MISSING
    }


def stored_fields(step: Any) -> dict[str, Callable[[str, Any], Any]]:
    return {field.name: field.metadata["check"] for field in dataclasses.fields(step) if field.metadata}


def odd_side(name: str, value: Any) -> int:
    if checks.integer(name, value, 1, MAX_KERNEL_SIDE) % 2 == 0:
        raise ValueError(f"{name} is {value}, and an even kernel has no middle pixel. Give {value - 1} or {value + 1}.")
    return int(value)


def matrix(name: str, value: Any, max_side: int) -> tuple[tuple[float, ...], ...]:
    rows = value.tolist() if hasattr(value, "tolist") else value
    if not (
        isinstance(rows, (list, tuple))
        and 0 < len(rows) <= max_side
        and all(isinstance(row, (list, tuple)) and 0 < len(row) == len(rows[0]) <= max_side for row in rows)
    ):
        raise ValueError(f"{name} is {checks.brief(value)}. Give rows of equal length, at most {max_side} a side.")
    return tuple(tuple(float(checks.number(name, entry, -1e30, 1e30)) for entry in row) for row in rows)


def _is_set(value: Any) -> bool:
    return value is not False and value is not None


def _brief(value: Any) -> str:
    if isinstance(value, tuple):
        return f"{len(value)}x{len(value[0])}" if isinstance(value[0], tuple) else f"{value[0]}x{value[1]}"
    return f"{value:.3g}" if isinstance(value, float) and value % 1 else str(value).removesuffix(".0")
