"""The options that all loaders share. `srdata.batches` says what each means."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from srdata._base import checks
from srdata._base.errors import suggestion


class Options(NamedTuple):
    batch_size: int = 1
    shuffle: bool = True
    repeats: int = 1
    reuse: int = 1
    drop_last: bool = False
    epoch: int | None = None
    start_step: int = 0
    rank: int | None = None
    world_size: int | None = None
    even: bool | None = None
    fields: Sequence[str] | None = None
    keys: Mapping[str, str] | None = None
    kernel_size: int | None = None
    patches: int = 1
    skip_flat: float | None = None
    min_valid: float | None = None
    small: str = "error"
    unreadable: str = "error"
    value_range: tuple[float, float] | None = None
    memory: float | None = None
    check: bool = True

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """From the `locals()` of a public function, which spells its keywords out for editors and for the manual."""
        return cls(**{name: arguments[name] for name in cls._fields if name in arguments})


def check_keys(keys: object, entries: Sequence[str]) -> dict[str, str]:
    """The new name of each entry that gets one."""
    if keys is None:
        return {}
    if not isinstance(keys, Mapping) or not all(isinstance(name, str) for name in (*keys, *keys.values())):
        raise TypeError(f"keys is {checks.brief(keys)}. Give new names by the old, such as {{'hr': 'gt', 'lr': 'lq'}}.")
    if unknown := [name for name in keys if name not in entries]:
        raise ValueError(
            f"keys renames {unknown[0]!r}, which a batch does not have. {suggestion(unknown[0], entries)} "
            "Put srdata's name first, as in {'hr': 'gt'}, and ask for further entries with fields=."
        )
    name, count = Counter(keys.get(name, name) for name in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"keys leaves {count} entries with the name {name!r}. Give each a name of its own.")
    return dict(keys)


def renamed(batch: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {keys.get(name, name): value for name, value in batch.items()} if keys else batch
