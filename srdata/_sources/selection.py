"""A list that chooses items of another place by name, where they have no paths: in archives, packs, stacks or videos.

Its first line says how that place is opened. Each further line is a name, or in JSON, a name and which of its bearers.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from srdata._base.urls import is_url
from srdata._base.wording import decode_text
from srdata._sources.locator import as_place

_START = "# srdata selection: "
_LONGEST_START = 4 * len(_START) + 4  # in bytes of any encoding

Entry = tuple[str, int]  # a name, and how many earlier items bear it too


class SelectionOrigin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Arguments of `open_source`. In a file, local places start from its own folder."""

    version: Literal[1]
    path: str
    lr: str | None = None
    root: str | None = None
    pages: str | None = None
    split: str | None = None
    as_footage: bool = False


def entries_of(names: Iterable[str]) -> Iterator[Entry]:
    seen: Counter[str] = Counter()
    for name in names:
        yield name, seen[name]
        seen[name] += 1


def selection_text(origin: SelectionOrigin, entries: Iterable[Entry], folder: Path) -> str:
    """For a file in `folder`."""

    def stored(place: str | None) -> str | None:
        return place and (str(place) if is_url(place) else relative_path(place, folder))

    # Unless it is a place, `lr` names a column or a scale.
    is_lr_a_place = origin.lr and (os.path.lexists(origin.lr) or "/" in origin.lr)
    lr = f"./{stored(origin.lr)}" if is_lr_a_place and not is_url(origin.lr) else origin.lr and str(origin.lr)
    origin = msgspec.structs.replace(origin, path=stored(origin.path), lr=lr, root=stored(origin.root))
    return "".join(f"{line}\n" for line in (_START + json.dumps(msgspec.to_builtins(origin)), *map(_line, entries)))


def relative_path(place: str | Path, folder: Path) -> str:
    """Links in `folder` are followed first, or a step up from it would lead somewhere else."""
    path = Path(os.path.realpath(Path(place).parent), Path(place).name)
    try:
        return Path(os.path.relpath(path, os.path.realpath(folder))).as_posix()
    except ValueError:  # it lies on another drive
        return path.as_posix()


def _line(entry: Entry) -> str:
    name, earlier = entry
    is_plain = not earlier and name.isprintable() and name == name.strip() and name[:1] not in "#["
    return name if is_plain else json.dumps(entry)


def is_selection(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a long name)
        return False
    with path.open("rb") as file:
        return _START.encode() in file.read(_LONGEST_START).replace(b"\0", b"")


def read_selection(path: Path) -> tuple[SelectionOrigin, list[Entry]]:
    first, *lines = filter(None, map(str.strip, decode_text(path.read_bytes(), str(path)).splitlines()))
    try:
        origin = msgspec.convert(json.loads(first.partition(_START)[2]), SelectionOrigin)
        entries = [
            msgspec.convert(json.loads(line), Entry) if line[0] == "[" else (line, 0)
            for line in lines
            if line[0] != "#"
        ]
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(
            f"{path} is a selection that is damaged, or from a later srdata ({error}). Run `srdata curate` again."
        ) from None
    if not entries:
        raise ValueError(f"{path} lists no images.")

    def found(place: str | None) -> str | None:
        return place and (as_place("path", place) if is_url(place) else str(path.parent / place))

    lr = found(origin.lr.removeprefix("./")) if origin.lr and "/" in origin.lr else origin.lr
    return msgspec.structs.replace(origin, path=found(origin.path), lr=lr, root=found(origin.root)), entries
