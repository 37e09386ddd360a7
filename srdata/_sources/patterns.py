"""Patterns: `{field}` matches within one part of a path, and names with equal fields are pairs."""

import glob
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from srdata._sources.match_names import Pairing

MOST_EXPANDED = 10**6
_TOKEN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*|\?)")
_RANGE = re.compile(r"\{([0-9]{1,18})\.\.([0-9]{1,18})\}")
_ENDING = re.compile(r"(.*\d)(\D+)")  # all that follows the last digit of a name
_MOST_FIELDS = 12  # in one part of a path, where each more multiplies the ways to try


def is_pattern(text: str) -> bool:
    return _TOKEN.search(text) is not None


def expanded(text: str) -> list[str]:
    """The text with each `{0000..0999}` and `{a,b}` spelled out. Any other field becomes `*`."""
    options = []
    count = 1
    for token in _TOKEN.split(text):
        if match := _RANGE.fullmatch(token):
            numbers = range(int(match[1]), int(match[2]) + 1)
            count *= max(len(numbers), 1)
            options.append(
                [f"{number:0{len(match[1])}}" for number in numbers[: MOST_EXPANDED * (count <= MOST_EXPANDED)]]
            )
        else:
            options.append((token[1:-1].split(",") if "," in token else ["*"]) if _is_braced(token) else [token])
            count *= len(options[-1])
        if count > MOST_EXPANDED or not options[-1]:
            raise ValueError(f"{token} makes no names, or more than {MOST_EXPANDED:,}. Give {{first..last}}, or use *.")
    return ["".join(parts) for parts in itertools.product(*options)]


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        tokens = _TOKEN.split(text)
        if any(len(_TOKEN.findall(part)) > _MOST_FIELDS for part in text.split("/")):
            raise ValueError(
                f"{text} has more than {_MOST_FIELDS} fields in one name. Let one field stand for several."
            )
        # The letter case of the extension never counts.
        last, dot, extension = tokens[-1].rpartition(".")
        tokens[-1], ending = (last + dot, extension) if dot else (tokens[-1], "")
        self.fields = list(dict.fromkeys(token[1:-1] for token in tokens[1::2] if _is_field(token)))
        self._ranges = [(int(found[1]), int(found[2])) for found in map(_RANGE.fullmatch, tokens[1::2]) if found]
        self._regexes = [
            re.compile(self._regex(tokens, lazy) + f"(?i:{re.escape(ending)})", re.S) for lazy in ("?", "")
        ]
        parts = (glob.escape(t) if at % 2 == 0 else "*" if _is_braced(t) else t for at, t in enumerate(tokens))
        self.glob = re.sub(
            r"(?<![^/])\*\*/|\*+", lambda m: m[0] if m[0] == "**/" else "*", "".join(parts) + "*" * bool(ending)
        )

    def readings(self, name: str) -> list[dict[str, str]]:
        """The values of the fields: with the first of them as short as can be, and then as long. Empty if none fit."""
        first = self._regexes[0].fullmatch(name)
        numbers = [int(first[f"r{at}"]) for at in range(len(self._ranges))] if first else []
        if not first or not all(low <= n <= high for n, (low, high) in zip(numbers, self._ranges, strict=True)):
            return []
        matches = (first, self._regexes[1].fullmatch(name) or first)
        return [{field: match[f"f{at}"] for at, field in enumerate(self.fields)} for match in matches]

    def _regex(self, tokens: list[str], lazy: str) -> str:
        parts = []
        seen = set()
        ranges = itertools.count()
        for place, token in enumerate(tokens):
            if place % 2 == 0:
                parts.append(re.escape(token))
            elif _is_field(token):
                group = f"f{self.fields.index(token[1:-1])}"
                parts.append(f"(?P={group})" if group in seen else f"(?P<{group}>[^/]+{lazy})")
                seen.add(group)
            elif match := _RANGE.fullmatch(token):
                parts.append(f"(?P<r{next(ranges)}>[0-9]{{{len(match[1])},18}})")
            elif "," in token:
                parts.append(f"(?:{'|'.join(map(re.escape, token[1:-1].split(',')))})")
            elif _is_braced(token):
                raise ValueError(f"{self.text} has the field {token}. Give it a name, as in {{scene}}, or use *.")
            else:
                parts.append({"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}[token])
        return "".join(parts)


def pair_by_fields(hr: Pattern, hr_names: Iterable[str], lr: Pattern, lr_names: Iterable[str]) -> Pairing:
    """Names whose shared fields are equal. Fields that only LR has give several LR for one HR."""
    shared = [field for field in hr.fields if field in lr.fields]
    owners = defaultdict(list)
    partners = defaultdict(list)
    orphans = []
    for name in hr_names:
        owners[tuple(map(hr.readings(name)[0].get, shared))].append(name)
    for name in lr_names:
        keys = [tuple(map(fields.get, shared)) for fields in lr.readings(name)]
        if (key := next((key for key in keys if key in owners), None)) is None:
            orphans.append(name)
        else:
            partners[key].append(name)
    pairing = Pairing([], [], orphans, [])
    may_be_several = len(lr.fields) > len(shared) or "*" in lr.text
    for key, names in owners.items():
        if not partners[key]:
            pairing.hr_orphans.extend(names)
        elif len(names) > 1 or (len(partners[key]) > 1 and not may_be_several):
            pairing.ambiguous.append((names, partners[key]))
        else:
            pairing.pairs.extend((names[0], partner) for partner in partners[key])
    return pairing


def _is_braced(token: str) -> bool:
    return token[:1] == "{" and token[-1] == "}" and _TOKEN.fullmatch(token) is not None


def _is_field(token: str) -> bool:
    return _is_braced(token) and re.fullmatch(r"\w+", token[1:-1]) is not None


def proposed_patterns(names: Sequence[str]) -> str:
    """A sentence with two patterns, if every scene has two images that differ in the end of their names."""
    endings = defaultdict(set)
    for name in names:
        if found := _ENDING.fullmatch(name):
            endings[found[2]].add(found[1])
    scenes = list(endings.values())
    if len(scenes) != 2 or scenes[0] != scenes[1] or 2 * len(scenes[0]) != len(names):
        return ""
    first, second = (f'"FOLDER/{{n}}{ending}"' for ending in sorted(endings))
    return f". If the names here tell the two apart, give a pattern for each, HR first, such as {first} {second}"
