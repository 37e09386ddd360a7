"""Matching the names of HR images to those of LR images."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from srdata._sources.folders import stem_of, suffix_of
from srdata._sources.roles import HR_MARKS, LR_MARKS, split_name

NameRule = Callable[[str], str]


def _word(pattern: str) -> re.Pattern[str]:
    """A whole word of a name, with the separator before it, or else the one after. It may directly follow a digit."""
    return re.compile(rf"(?:[-_. /]|(?<=\d))(?:{pattern})(?=[-_. /]|$)|^(?:{pattern})[-_. /]", re.IGNORECASE)


_HR_WORD, _LR_WORD = _word(HR_MARKS), _word(LR_MARKS)
_SCALE_WORD = _word(r"x\d{1,2}|(?<!\d)\d{1,2}x")
# As in 0001x4, or 0001x4m in DIV2K's other tracks. It is never taken from an HR name, or box2 would match box3.
_SCALE_ENDING = re.compile(r"[-_. ]?x\d{1,2}[dmw]?$", re.IGNORECASE)


class Pairing(NamedTuple):
    """Every distinct name is in exactly one of these."""

    pairs: list[tuple[str, str]]  # (hr, lr), in the order of the HR names
    hr_orphans: list[str]
    lr_orphans: list[str]
    ambiguous: list[tuple[list[str], list[str]]]  # HR names and LR names that match equally well


def pair_names(hr_names: Iterable[str], lr_names: Iterable[str]) -> Pairing:
    """Pair relative, slash-separated names. Position never counts, and nothing is raised.

    Rules are tried from the strictest on, each on the names that are still unpaired, so `box2.png` takes `box2.png`
    before it could be read as `bo` at scale 2.
    """
    hr_order, lr_order = dict.fromkeys(hr_names), dict.fromkeys(lr_names)
    partners = {name: name for name in hr_order if name in lr_order}
    hr_left = [name for name in hr_order if name not in partners]
    lr_left = [name for name in lr_order if name not in partners]
    ambiguous = []
    for hr_key, lr_key in _rules(lr_order):
        if not (hr_left and lr_left):
            break
        hr_groups, lr_groups = _grouped(hr_left, hr_key), _grouped(lr_left, lr_key)
        for key in [key for key in hr_groups if key in lr_groups]:
            hr_group = hr_groups.pop(key)
            lr_group = lr_groups.pop(key)
            if pairs := _one_to_one(hr_group, lr_group):
                partners.update(pairs)
            else:
                ambiguous.append((hr_group, lr_group))
        hr_left, lr_left = ([name for group in side.values() for name in group] for side in (hr_groups, lr_groups))
    pairs = [(name, partners[name]) for name in hr_order if name in partners]
    return Pairing(pairs, sorted(hr_left), sorted(lr_left), ambiguous)


def shared_start(names: list[str]) -> str:
    """The characters that all names begin with."""
    return os.path.commonprefix(names)  # noqa: RUF071 (by character, as intended)


def _rules(lr_names: Collection[str]) -> list[tuple[NameRule, NameRule]]:
    """For each rule, what it leaves of an HR name and of an LR name. Names match where the two are equal."""
    stem = functools.cache(_stem)

    @functools.cache
    def ending() -> str:
        return _shared_ending([stem(name) for name in lr_names])

    @functools.cache
    def hr_bare(name: str) -> str:
        return _HR_WORD.sub("", stem(name)).casefold()

    @functools.cache
    def lr_bare(name: str) -> str:
        return _HR_WORD.sub("", _LR_WORD.sub("", stem(name))).casefold()

    def scene(name: str, is_lr: bool) -> str:
        """Without any word for a role. An HR name keeps its scale, or a_x2 would match a_x3."""
        parts, marks = split_name(stem(name))
        scales = () if is_lr else tuple(filter(_SCALE_ENDING.fullmatch, marks))
        return " ".join(parts + scales) or f"{is_lr} {name}"

    return [
        (stem, stem),
        (stem, lambda name: _SCALE_ENDING.sub("", stem(name))),
        (hr_bare, lr_bare),
        (hr_bare, lambda name: _SCALE_ENDING.sub("", lr_bare(name))),
        (hr_bare, lambda name: _SCALE_WORD.sub("", lr_bare(name))),
        (hr_bare, lambda name: lr_bare(stem(name).removesuffix(ending()))),
        (hr_bare, lambda name: _SCALE_ENDING.sub("", lr_bare(stem(name).removesuffix(ending())))),
        (lambda name: scene(name, False), lambda name: scene(name, True)),
    ]


def _stem(name: str) -> str:
    # macOS may store an accent as a character of its own.
    return unicodedata.normalize("NFC", stem_of(name))


def _shared_ending(stems: list[str]) -> str:
    """The words that end all of several names, such as the `_SwinIR` of a model's results."""
    shared = shared_start([stem[::-1] for stem in stems])[::-1]
    words = re.search(r"[-_][^\W\d_][^/]*$", shared)
    return words[0] if words and len(stems) > 1 else ""


def _grouped(names: list[str], key: NameRule) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _one_to_one(hr_names: list[str], lr_names: list[str]) -> list[tuple[str, str]]:
    """The pairs among names that match, where there is one of each or their extensions tell them apart."""
    if len(hr_names) == len(lr_names) == 1:
        return [(hr_names[0], lr_names[0])]
    hr, lr = ({suffix_of(name): name for name in names} for names in (hr_names, lr_names))
    if hr.keys() == lr.keys() and len(hr) == len(hr_names) == len(lr_names):
        return [(hr[suffix], lr[suffix]) for suffix in hr]
    return []
