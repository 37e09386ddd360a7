"""What pairs are called. No two get the same name, even on a file system that ignores case."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping

from srdata._io.folders import suffix_of
from srdata._offline.settings import Settings

# These would break a line of a list file, or be a separator on Windows.
_UNFIT = re.compile(r"[\x00-\x1f\x7f\\]")


def assign_stems(names: list[str], earlier: Mapping[str, str], suffixes: tuple[str, ...]) -> dict[str, str]:
    """For each source, what the names of its pairs begin with: as a rule, its name without the extension.

    A source keeps its `earlier` stem, so that a newcomer renames nothing. The result does not depend on which of
    these same stems are already among the earlier ones, so every shard comes to the same.
    """
    stems: dict[str, str] = {}
    # The folder `a.png` leaves no room for a file of that name.
    folders = {name[: match.start()] for name in names for match in re.finditer("/", name)}
    taken = {_folded(_without_suffix(folder)) for folder in folders if suffix_of(folder) in suffixes}

    def claim(name: str, stem: str) -> bool:
        if is_free := _folded(stem) not in taken:
            taken.add(_folded(stem))
            stems[name] = stem
        return is_free

    for name in names:
        if name in earlier:
            claim(name, earlier[name])
    for name in sorted(names, key=lambda name: suffix_of(name) != suffixes[0]):
        if name not in stems:
            next(stem for stem in _candidates(name) if claim(name, stem))
    return stems


def pair_name(settings: Settings, stem: str, copy: int, tile: int) -> str:
    """Tiles are counted from 1, as BasicSR names them. Copies are counted from 0, since each is an epoch."""
    return stem + (f"_c{copy}" if settings.copies > 1 else "") + (f"_s{tile + 1:03d}" if settings.tile else "")


def stem_of(settings: Settings, file_name: str) -> str | None:
    """The stem from which a file of this name would have come, if any."""
    marks = (r"_c[0-9]+" if settings.copies > 1 else "") + (r"_s[0-9]{3,}" if settings.tile else "")
    match = re.fullmatch(rf"(.+){marks}(\.[a-z]+)", file_name)
    return match[1] if match and match[2] in settings.output.suffixes else None


def _candidates(name: str) -> Iterator[str]:
    name = _UNFIT.sub("_", name)
    yield _without_suffix(name)
    yield name
    yield from (f"{name}~{number}" for number in itertools.count(2))


def _without_suffix(name: str) -> str:
    return name[: name.rfind(".")] if suffix_of(name) else name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
