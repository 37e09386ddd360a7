"""Refusing LR images that are about to be taken for HR."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.frames import size_of
from srdata._sources.faults import refuse
from srdata._sources.likeness import comparable, difference, share_detail, shows_scene
from srdata._sources.roles import HR, LR, roles_by_contrast, split_name
from srdata._sources.table import Table

_LEAST_SHARE = 0.1  # low_tide.jpg and high_tide.jpg are no pair, among other photographs
_PROBES, _MOST_SIBLINGS = 6, 8
_SAME_SCENE, _OTHER_SCENE = 0.15, 0.6  # differences between thumbnails, in standard deviations


class _NamesOf(Sequence[str]):
    """A table's names, of which most are never looked at."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, row: int) -> str:  # type: ignore[override]
        return self._table.name(row)


def refuse_mixed_roles(table: Table) -> None:
    """Its names are sorted."""
    names = _NamesOf(table)
    if not (example := _by_name(table, names) or _by_size(table, names)):
        return
    raise ImageError(
        f"{table.label} holds LR images beside their HR, such as {example}, and all would be taken for HR. "
        "To train on the pairs, give the place of HR, and that of LR as `lr`; if names tell the two apart, give this "
        "place for both. To make new LR, give a folder, a pattern or a list of the HR images alone. "
        f"To take every image for HR, give the pattern {table.label.rstrip('/')}/**/*"
    )


def refuse_reversed_roles(pairs: Table, hr_label: str, lr_label: str) -> None:
    """For pairs of scale 1, whose sizes cannot show it. Most of a sample of the pairs must be named so."""
    starts = ["" if hr_label == lr_label else f"{label}/" for label in (hr_label, lr_label)]
    sample = range(0, len(pairs), len(pairs) // 100 + 1)
    named = [[start + pairs.name(index, side) for side, start in enumerate(starts)] for index in sample]
    suspects = list(filter(_are_reversed, named))
    refuse(
        "By their names, HR and LR are the wrong way round in pairs such as this. HR comes first, so swap the two. If "
        "this is meant, give a list of the pairs that begins with a line of titles, such as `hr,lr`:",
        map(" with ".join, suspects[: 2 * len(suspects) > len(named)]),
        pairs.label,
    )


def _are_reversed(paths: list[str]) -> bool:
    # Folders far above the images say nothing of them, and an `input` may be that of the script which made LR.
    names = ["/".join(re.split(r"[/\\]", path)[-4:]) for path in paths]
    roles = roles_by_contrast(names)
    return roles in ([LR, HR], [None, HR]) or (roles == [LR, None] and "input" not in names[0].lower())


def _by_name(table: Table, names: Sequence[str]) -> str | None:
    # A few neighbours, from all over the folder, settle nearly every case in microseconds.
    places = range(0, len(names), len(names) // _PROBES + 1)
    if len({split_name(names[at])[1] for place in places for at in (place, min(place + 1, len(names) - 1))}) < 2:
        return None
    groups = defaultdict(list)
    for row, name in enumerate(names := table.names()):
        groups[split_name(name)[0]].append(row)
    suspects = []  # the rows of an LR image and of its HR
    for scene, rows in groups.items():
        if scene and len(rows) > 1:
            roles = roles_by_contrast([names[row] for row in rows])
            if HR in roles or (LR in roles and None in roles):
                hr = rows[roles.index(HR if HR in roles else None)]
                suspects += [(row, hr) for row, role in zip(rows, roles, strict=True) if row != hr and role != HR]
    is_many = len(suspects) >= max(2, _LEAST_SHARE * len(names)) or 2 * len(suspects) >= len(names)
    if not is_many or all(_are_other_scenes(table, *rows) for rows in suspects[:: len(suspects) // 3 + 1]):
        return None
    return names[min(suspects)[0]]


def _are_other_scenes(table: Table, *rows: int) -> bool:
    """As in the folders rain and clear of a set of weathers."""
    try:
        high, low = comparable(*(table.pictures(row)[0].pixels for row in rows[::-1]))
    except (ValueError, OSError):
        return False
    are_scenes = min(*low.shape[:2], *high.shape[:2]) > 1 and all(shows_scene(each, each.max()) for each in (low, high))
    return are_scenes and difference(high, low, in_colour=False) > _OTHER_SCENE and not share_detail(high, low)


def _by_size(table: Table, names: Sequence[str]) -> str | None:
    """Whatever folders are called, one may hold smaller copies of the images of another."""
    for place in range(0, len(names), len(names) // 2 + 1):
        for other in _namesakes(names, place):
            try:
                rows = sorted((place, other), key=lambda row: size_of(table.facts(row)[0].header.shape))
                small, large = (np.array(size_of(table.facts(row)[0].header.shape)) for row in rows)
                scale = round(large[0] / small[0])
                if scale > 1 and (abs(large - scale * small) < scale).all():
                    high, low = comparable(*(table.pictures(row)[0].pixels for row in rows[::-1]))
                    if difference(high, low, in_colour=False) < _SAME_SCENE and np.ptp(low):
                        return names[rows[0]]
            except (ValueError, OSError):  # it is named when its turn comes
                continue
    return None


def _namesakes(names: Sequence[str], place: int) -> Iterator[int]:
    """The places of the names that differ from this one in just one folder."""
    parts = names[place].split("/")
    for level in range(len(parts) - 1):
        above = "".join(f"{part}/" for part in parts[:level])
        below = "/".join(parts[level + 1 :])
        at = bisect.bisect_left(names, above)
        for _ in range(_MOST_SIBLINGS):
            if at == len(names) or not names[at].startswith(above):
                break
            sibling = above + names[at][len(above) :].partition("/")[0]
            other = bisect.bisect_left(names, f"{sibling}/{below}")
            if other != place and other < len(names) and names[other] == f"{sibling}/{below}":
                yield other
            at = max(at + 1, bisect.bisect_left(names, f"{sibling}0"))  # "0" follows "/"
