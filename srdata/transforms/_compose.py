"""Transforms made of other transforms, or of a function."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._plan.steps.codecs import Function, check_name
from srdata.transforms._base import Builtin, Group, Targeted, Transform, add_member, check_transforms
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import check_weights, optional


def _unchecked(name: str, value: Any) -> Any:
    return value


@dataclass(frozen=True, repr=False)
class Compose(Builtin):
    """Apply several transforms in order, as one."""

    transforms: Annotated[Sequence[Transform], check_transforms]

    @cached_property
    def _group(self) -> Group:
        return Group(self.transforms)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        self._group.run(draft, rng)


@dataclass(frozen=True, repr=False)
class OneOf(Compose):
    """Apply one of the transforms, equally likely or in proportion to `weights`. Its own `p` still applies."""

    weights: Annotated[Sequence[float] | None, _unchecked] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.transforms:
            raise ValueError("OneOf has no transforms. Give at least one.")
        object.__setattr__(self, "weights", check_weights("OneOf: weights", self.weights, len(self.transforms)))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        add_member(rng.choice(self._group.members, self.weights), draft, rng)


@dataclass(frozen=True, repr=False)
class RandomOrder(Compose):
    """Apply all the transforms in random order. Those at the positions `keep_order` stay in order among themselves."""

    _: KW_ONLY
    keep_order: Annotated[Sequence[int], _unchecked] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        name = "RandomOrder: keep_order"
        if not isinstance(self.keep_order, (list, tuple)):
            raise TypeError(f"{name} is {checks.brief(self.keep_order)}. Give a list of positions, counted from 0.")
        positions = {checks.integer(name, position, 0, len(self.transforms) - 1) for position in self.keep_order}
        object.__setattr__(self, "keep_order", tuple(sorted(positions)))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        members = self._group.members
        kept = 0
        for position in rng.shuffled(range(len(members))):
            is_kept = position in self.keep_order
            add_member(members[self.keep_order[kept] if is_kept else position], draft, rng)
            kept += is_kept


def _callable(name: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"{name} is {checks.brief(value)}. Give a function that takes an image and returns one.")
    return value


@dataclass(frozen=True, repr=False)
class Apply(Targeted):
    """Call `fn(image)`, which returns an image of the same shape and dtype. The plan is then marked unverified.

    It is first tried on a test picture, and refused if it moves that, unless the pipeline has `allow_shift`.
    The function gets a copy of its whole input, and runs on the CPU. A random one should take `seeded=True`: it is
    then called as `fn(image, seed)`, and repeats with its sample. `name` is what a plan's JSON calls it.
    """

    fn: Annotated[Callable[..., Any], _callable]
    _: KW_ONLY
    seeded: Annotated[bool, checks.flag] = False
    name: Annotated[str | None, optional(check_name)] = None

    @cached_property
    def _called(self) -> str:
        return self.name or str(getattr(self.fn, "__name__", type(self.fn).__name__))

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.begin_degrading()
        draft.make_integral(self.on)
        draft.degrade(Function(self._called, rng.bits() >> 32 if self.seeded else None, self.fn), self.on)
