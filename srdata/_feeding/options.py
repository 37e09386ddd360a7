"""The options that all loaders share. `srdata.batches` says what each means."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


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
