"""Finding the two patterns that would pair a set of names, to offer them in an error."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from srdata._sources.patterns import Pattern, is_pattern, pair_by_fields
from srdata._sources.roles import CLEAN, DEGRADED

# A name as values and what stands between them: by words, and then also where digits begin or end.
_SPLITS = re.compile(r"([-_ ]|\.[^.]*$)"), re.compile(r"([-_ ]|\.[^.]*$|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d))")
_MOST_NAMES = 50_000

Columns = list[list[str]]


def propose(hr: list[str], lr: list[str]) -> tuple[str, str] | None:
    """Patterns that pair all of these names. If the two lists are one, it holds both sides."""
    if max(len(hr), len(lr)) > _MOST_NAMES or any(is_pattern(name) for name in hr + lr):
        return None
    for hr_side, lr_side in _sides(hr) if hr == lr else [(hr, lr)]:
        for texts in _candidates(hr_side, lr_side):
            patterns = [Pattern(text) for text in texts]
            found = [
                [name for name in names if pattern.readings(name)]
                for pattern, names in zip(patterns, (hr, lr), strict=True)
            ]
            if found == [hr_side, lr_side] and not any(pair_by_fields(patterns[0], hr_side, patterns[1], lr_side)[1:]):
                return texts
    return None


def _sides(names: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The names of a clean and of a degraded role, where one part or word of each says which it has."""
    for split in (
        lambda name: name.split("/"),
        lambda name: re.split(r"[-_. /]", name),
        re.compile(r"[^\W\d_]+").findall,
    ):
        groups = defaultdict(list)
        for name in names:
            for word in set(map(str.lower, split(name))):
                groups[word].append(name)
        common = sorted(groups, key=lambda word: -len(groups[word]))
        clean = [word for word in common if word in CLEAN][:2]
        degraded = [word for word in common if word in DEGRADED or re.fullmatch(r"(lr|x)\d", word)][:3]
        yield from ((groups[high], groups[low]) for high in clean for low in degraded)


def _candidates(hr: list[str], lr: list[str]) -> Iterator[tuple[str, str]]:
    for split in _SPLITS:
        tables = [_columns(names, split) for names in (hr, lr)]
        if tables[0] and tables[1]:
            yield _by_columns(tables[0], tables[1])
    (hr_start, hr_end), (lr_start, lr_end) = map(_shared_ends, (hr, lr))
    for folders in sorted({name[len(hr_start) :].count("/") for name in hr})[:1]:
        middle = "".join(f"{{folder{level}}}/" for level in range(folders)) + "{name}"
        for more in ("", "_{variant}", "_{k}_{variant}", "-{variant}"):
            yield hr_start + middle + hr_end, lr_start + middle + more + lr_end


def _columns(names: list[str], split: re.Pattern[str]) -> Columns | None:
    """None unless all names have one build."""
    rows = []
    for name in names:
        *folders, base = name.split("/")
        rows.append([part for folder in folders for part in (folder, "/")] + split.split(base))
    if len(Counter(map(len, rows))) > 1:
        return None
    columns = [list(column) for column in zip(*rows, strict=True)]
    return None if any(len(set(map(str.lower, column))) > 1 for column in columns[1::2]) else columns


def _by_columns(hr: Columns, lr: Columns) -> tuple[str, str]:
    """A column that varies is a field. One of LR takes the name of the first of HR's that holds the same values."""
    letters = iter("abcdefghijklmnopqrstuvwxyz" * 9)
    fields = {at: f"{{{next(letters)}}}" for at in range(0, len(hr), 2) if len(set(hr[at])) > 1}
    hr_text, lr_text = "".join(fields.get(at, column[0]) for at, column in enumerate(hr)), ""
    for at, column in enumerate(lr):
        same = next((place for place in fields if set(hr[place]) == set(column)), None)
        is_constant = at % 2 or len(set(column)) == 1
        lr_text += column[0] if is_constant else f"{{{next(letters)}}}" if same is None else fields.pop(same)
    return hr_text, lr_text


def _shared_ends(names: list[str]) -> tuple[str, str]:
    start = re.sub(r"[0-9]*$", "", os.path.commonprefix(names))  # noqa: RUF071 (by character, as intended)
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    return start, re.sub(r"^[0-9]*", "", end)
