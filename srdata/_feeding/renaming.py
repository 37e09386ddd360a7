"""The loaders' `keys`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from srdata._base import checks
from srdata._base.errors import suggestion


def check_keys(keys: Any, entries: Sequence[str]) -> dict[str, str]:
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
