"""What all transforms share."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, get_args

from srdata._base import checks
from srdata._base.rng import Bits, Rng, derive, text_key
from srdata._jit.linking import linked
from srdata._plan.script import BOTH, LR
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import optional, probability


class Transform:
    """The base of every transform. To write one, define `draw`.

    >>> from srdata import transforms as T
    >>> class Haze(T.Transform):
    ...     def draw(self, rng):
    ...         density = rng.uniform(0.1, 0.5)
    ...         return [T.Contrast(1 - density), T.GaussianBlur(sigma=2 * density)]

    A transform's draws are keyed by its class's name. To rename a class and keep them, give it the old name as its
    salt: `class Fog(T.Transform, salt="Haze")`.
    """

    p: float = 1.0
    _label: str | None = None
    _salt_name: ClassVar[str] = "Transform"

    def __init_subclass__(cls, salt: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._salt_name = salt or cls.__name__

    def draw(self, rng: Rng) -> "Transform | Sequence[Transform]":
        """Return the transforms that make up one sample, taking all randomness from `rng`."""
        raise NotImplementedError(f"{type(self).__name__} does not define draw(self, rng). Add that method.")

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        drawn = self.draw(rng)
        Group(check_transforms(f"What {type(self).__name__}.draw returned", drawn)).run(draft, rng)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _check_label(name: str, value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[\w-]{1,100}", value)):
        raise ValueError(f"{name} is {checks.brief(value)}. Give a name of letters, digits, _ and -, such as 'noise1'.")
    return value


@dataclass(frozen=True, repr=False)
class Builtin(Transform):
    """A transform that draws steps itself. Its fields are its whole state, so it can be compared and saved.

    Each field is annotated with `check(name, value)`, which validates it and returns its plain form. Its
    `_add_to` is compiled, and also run as it is by Python, to rehearse and to word errors.
    """

    _: KW_ONLY
    p: Annotated[float, probability] = 1.0
    label: Annotated[str | None, optional(_check_label)] = None

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _, check = get_args(field.type)
            object.__setattr__(
                self, field.name, check(f"{type(self).__name__}: {field.name}", getattr(self, field.name))
            )
        object.__setattr__(self, "_label", self.label)  # a user's own transform may mean something else by `label`

    def draw(self, rng: Rng) -> Transform | Sequence[Transform]:
        return self

    def _arguments(self) -> dict[str, Any]:
        """The arguments that make this transform again: the positional ones, and the options that are not defaults."""
        fields = sorted(dataclasses.fields(self), key=lambda field: (field.kw_only, field.name in ("p", "label")))
        values = [(field, getattr(self, field.name)) for field in fields]
        return {f.name: value for f, value in values if value != f.default or not (f.kw_only or value is None)}

    def __repr__(self) -> str:
        listed = (f"{name}={_brief(value)}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({', '.join(listed)})"


@dataclass(frozen=True, repr=False)
class Targeted(Builtin):
    """A transform that applies to `lr` or to `both`."""

    _: KW_ONLY
    on: Annotated[str, partial(checks.one_of, known=(LR, BOTH))] = LR


def _brief(value: Any) -> str:
    if isinstance(value, tuple) and all(isinstance(each, Transform) for each in value):
        return repr(list(value))
    return repr(value) if len(repr(value)) < 200 else checks.brief(value)


class Member(NamedTuple):
    transform: Transform
    salt: Bits


class Group:
    """Transforms in a row, each with the salt that keys its draws.

    The salt is the transform's `_salt_name` and how many of that name precede it. So adding a transform of another
    kind, anywhere, leaves every draw as it was.
    """

    members: list[Member]

    def __init__(self, transforms: Iterable[Transform]) -> None:
        seen: dict[str, int] = {}
        self.members = []
        for transform in transforms:
            name = transform._salt_name
            seen[name] = seen.get(name, -1) + 1
            self.members.append(Member(transform, _salt(name) + seen[name]))

    def run(self, draft: Draft, parent: Rng) -> None:
        for member in self.members:
            add_member(member, draft, parent)


@linked()
def add_member(member: Member, draft: Draft, parent: Rng) -> None:
    transform = member.transform
    key = derive(derive(parent._key, 0), member.salt)
    # The gate has a stream of its own, so that changing p changes no parameter.
    if not draft.must_redraw and (transform.p >= 1 or draft.new_rng(derive(key, -1)).chance(transform.p)):
        outer = draft.label
        draft.label = transform._label or outer
        _add(transform, draft, draft.new_rng(key))
        draft.label = outer


@linked("transform")
def _add(transform: Transform, draft: Draft, rng: Rng) -> None:
    transform._add_to(draft, rng)


def is_compiled(transform: Transform) -> bool:
    """Whether compiled code can draw it: it is the library's own, as are all that it holds."""
    is_ours = isinstance(transform, Builtin) and type(transform).__module__.startswith("srdata.")
    return is_ours and all(map(is_compiled, getattr(transform, "transforms", ())))


_salt = functools.lru_cache(maxsize=256)(text_key)


def check_transforms(name: str, value: Any) -> tuple[Transform, ...]:
    if isinstance(value, Transform):
        return (value,)
    if not isinstance(value, (list, tuple)):
        raise TypeError(f"{name} is {checks.brief(value)}. Give a list of transforms.")
    for item in value:
        if not isinstance(item, Transform):
            raise TypeError(f"{name} holds {checks.brief(item)}, which is not a transform. {_remedy(item)}")
    return tuple(value)


def _remedy(item: Any) -> str:
    if isinstance(item, type) or getattr(item, "__module__", "").startswith("srdata.recipes"):
        return f"Call it: {item.__name__}(...)."
    if type(item).__module__.startswith("albumentations"):
        return "Wrap it in srdata.albumentations.Degrade."
    if isinstance(item, (list, tuple)):
        return "Wrap the inner list in T.Compose."
    return "Wrap a function in T.Apply." if callable(item) else "Take one from srdata.transforms or srdata.recipes."
