"""Noticing, from their names, LR images that are about to be taken for HR."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from srdata._base.telling import Notice, Tally

CLEAN = frozenset("clean clear gt groundtruth high hq hr norain sharp target".split())
DEGRADED = frozenset(
    "bicubic blur blurred blurry dark degraded haze hazy input low lq lr lrbd lrbi lrdn noisy rain rainy".split()
)
_MARKS = CLEAN | DEGRADED | {f"{word}{scale}" for word in ("x", "lr", "lrx") for scale in (1, 2, 3, 4, 6, 8, 16)}
_PARTS = re.compile(r"(?:lrx?|x)\d+|[^\W\d_]+|\d+")  # a scale, as in LR4 or 0001x4; a word; a number
_LEAST_SHARE = 0.1  # low_tide.jpg and high_tide.jpg are no pair, among other photographs

_MIXED = Notice(
    "Names suggest an LR image beside its HR, and both are taken for HR, in",
    "To train on the pairs, give the LR images as `lr`, which may be this same folder or a pattern. "
    "To make new LR, give a folder or a list of the HR images alone.",
)
_REVERSED = Notice(
    "Names suggest that HR and LR are the wrong way round in",
    "HR comes first. Swap the two, or begin a list with a line that titles its columns, such as `lr,hr`.",
    noun="pair",
)


def tell_of_mixed_roles(names: Sequence[str], where: object) -> None:
    # A few neighbours, from all over the folder, settle nearly every case in microseconds.
    places = range(0, len(names), len(names) // 6 + 1)
    if len({_split(name)[1] for place in places for name in names[place : place + 2]}) < 2:
        return
    groups = defaultdict(list)
    for name in names:
        rest, marks = _split(name)
        groups[rest].append((marks, name))
    suspects = []
    for rest, group in groups.items():
        if rest and len({marks for marks, _ in group}) > 1:
            suspects += [name for marks, name in group if marks and not CLEAN.intersection(marks)]
    if suspects and len(suspects) >= _LEAST_SHARE * len(names):
        _MIXED.warn(len(suspects), where, min(suspects))


def tell_of_reversed_roles(pairs: Iterable[tuple[str, str]], where: object) -> None:
    """For pairs of scale 1, whose sizes cannot show it."""
    tally = Tally()
    for hr, lr in pairs:
        hr_marks, lr_marks = Counter(_split(hr)[1]), Counter(_split(lr)[1])
        of_hr, of_lr = set(hr_marks - lr_marks), set(lr_marks - hr_marks)
        if (of_hr & DEGRADED or of_lr & CLEAN) and not (of_hr & CLEAN or of_lr & DEGRADED):
            tally.add(_REVERSED, f"{hr} with {lr}")
    tally.warn(where)


def _split(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parts of a name that tell the scene, and those that tell its role or scale."""
    parts = _PARTS.findall(name.rpartition(".")[0].lower() or name.lower())
    marks = tuple(part for part in parts if part in _MARKS)
    return tuple(part for part in parts if part not in _MARKS), marks
