"""What pairs are called. No two get the same name, even on a file system that ignores case."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from srdata._base.notices import Notice
from srdata._generate.settings import Settings
from srdata._sources.folders import suffix_of

# These would break a line of a list file, or be a separator on Windows.
# A member of an archive may also be called `../a` or `/a`.
_UNFIT = re.compile(r"[\x00-\x1f\x7f\\]|(?<![^/])(/|\.\.?(?=/|$))|/$")
_SHARED_BASE_NAME = Notice(
    "BasicSR finds the LR of a line in meta_info.txt by its base name, and so would pair the wrong files for",
    "For BasicSR, generate with the format lmdb. srdata itself reads them rightly.",
)


def assign_stems(names: list[str], earlier: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """For each source, what the names of its pairs begin with: as a rule, its name without the extension.

    A clip has the name of its first frame, and its stem is a folder.

    A source keeps its `earlier` stem, so that a newcomer renames nothing. The result does not depend on which of
    these same stems are already among the earlier ones, so every shard comes to the same.
    """
    stems: dict[str, str] = {}
    suffixes = settings.output.suffixes
    candidates = _clip_candidates(names) if settings.frames else _candidates
    # The folder `a.png` leaves no room for a file of that name.
    folders = {folder for name in names for folder in _folders_above(name)}
    taken = {folded(_without_suffix(folder)) for folder in folders if suffix_of(folder) in suffixes}

    def claim(name: str, stem: str) -> bool:
        if is_free := folded(stem) not in taken:
            taken.add(folded(stem))
            stems[name] = stem
        return is_free

    for name in names:
        if name in earlier:
            claim(name, earlier[name])
    for name in sorted(names, key=lambda name: suffix_of(name) != suffixes[0]):
        if name not in stems:
            next(stem for stem in candidates(name) if claim(name, stem))
    return stems


def pair_name(settings: Settings, stem: str, page: int | None, copy: int, tile: int) -> str:
    """Pages and tiles are counted from 1, as ImageJ and BasicSR count them; copies from 0, since each is an epoch."""
    stem += "" if page is None else f"_p{page + 1:03d}"
    return stem + (f"_c{copy}" if settings.copies > 1 else "") + (f"_s{tile + 1:03d}" if settings.tile else "")


def tell_of_shared_base_names(stems: Collection[str], out: object) -> None:
    counts = Counter(stem.rpartition("/")[2] for stem in stems)
    if shared := [stem for stem in stems if counts[stem.rpartition("/")[2]] > 1]:
        _SHARED_BASE_NAME.warn(len(shared), out, min(shared))


def _candidates(name: str) -> Iterator[str]:
    name = _UNFIT.sub("_", name)
    yield _without_suffix(name)
    yield name
    yield from (f"{name}~{number}" for number in itertools.count(2))


def _clip_candidates(names: list[str]) -> Callable[[str], Iterator[str]]:
    """A sequence that gives one clip lends it its name, as in REDS. Others are told apart by their first frames."""
    clips_below = Counter(folder for name in names for folder in _folders_above(name))

    def candidates(name: str) -> Iterator[str]:
        folder = name.rpartition("/")[0]
        if clips_below[folder] == 1 and folder:
            yield _UNFIT.sub("_", folder)
        stem = _without_suffix(_UNFIT.sub("_", name))
        yield stem
        yield from (f"{stem}~{number}" for number in itertools.count(2))

    return candidates


def _folders_above(name: str) -> Iterator[str]:
    return (name[: match.start()] for match in re.finditer("/", name))


def _without_suffix(name: str) -> str:
    return name[: name.rfind(".")] if suffix_of(name) else name


def folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
