"""Refusing LR images that are about to be taken for HR."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from srdata._base.errors import ImageError
from srdata._sources.faults import refuse
from srdata._sources.likeness import difference
from srdata._sources.roles import HR, LR, roles_by_contrast, split_name
from srdata._sources.table import Table

_LEAST_SHARE = 0.1  # low_tide.jpg and high_tide.jpg are no pair, among other photographs
_PROBES, _MOST_SIBLINGS = 6, 8
_SAME_SCENE = 0.15  # the most that two thumbnails of it differ by, in standard deviations


def refuse_mixed_roles(table: Table, names: Sequence[str]) -> None:
    """`names` are the table's, and sorted."""
    if not (example := _by_name(names) or _by_size(table, names)):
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
    suspects = [names for names in named if roles_by_contrast(_last_parts(names)) in ([LR, HR], [LR, None], [None, HR])]
    refuse(
        "By their names, HR and LR are the wrong way round in pairs such as this. HR comes first, so swap the two. If "
        "this is meant, give a list of the pairs that begins with a line of titles, such as `hr,lr`:",
        map(" with ".join, suspects[: 2 * len(suspects) > len(named)]),
        pairs.label,
    )


def _last_parts(paths: list[str]) -> list[str]:
    """Folders far above the images, such as /mnt/input, say nothing of them."""
    return ["/".join(re.split(r"[/\\]", path)[-4:]) for path in paths]


def _by_name(names: Sequence[str]) -> str | None:
    # A few neighbours, from all over the folder, settle nearly every case in microseconds.
    places = range(0, len(names), len(names) // _PROBES + 1)
    if len({split_name(names[at])[1] for place in places for at in (place, min(place + 1, len(names) - 1))}) < 2:
        return None
    groups = defaultdict(list)
    for name in names:
        groups[split_name(name)[0]].append(name)
    suspects = []
    for scene, group in groups.items():
        if scene and len(group) > 1:
            roles = roles_by_contrast(group)
            is_mixed = HR in roles or (LR in roles and None in roles)
            suspects += [name for name, role in zip(group, roles, strict=True) if is_mixed and role != HR]
    is_many = len(suspects) >= max(2, _LEAST_SHARE * len(names)) or 2 * len(suspects) >= len(names)
    return min(suspects) if is_many else None


def _by_size(table: Table, names: Sequence[str]) -> str | None:
    """Whatever folders are called, one may hold smaller copies of the images of another."""
    for place in range(0, len(names), len(names) // 2 + 1):
        for other in _namesakes(names, place):
            try:
                rows = sorted((place, other), key=lambda row: table.facts(row)[0].header.shape[0])
                small, large = (np.array(table.facts(row)[0].header.shape[:2]) for row in rows)
                scale = round(large[0] / small[0])
                if scale > 1 and (abs(large - scale * small) < scale).all():
                    low, high = (table.pictures(row)[0].pixels for row in rows)
                    if difference(high, low, in_colour=False) < _SAME_SCENE and np.ptp(np.asarray(low)):
                        return names[rows[0]]
            except (ValueError, OSError):  # it is named when its turn comes
                continue
    return None


def _namesakes(names: Sequence[str], place: int) -> Iterator[int]:
    """The places of the names that differ from this one in just one folder."""
    parts = names[place].split("/")
    for level in range(len(parts) - 1):
        above, below = "".join(f"{part}/" for part in parts[:level]), "/".join(parts[level + 1 :])
        at = bisect.bisect_left(names, above)
        for _ in range(_MOST_SIBLINGS):
            if at == len(names) or not names[at].startswith(above):
                break
            sibling = above + names[at][len(above) :].partition("/")[0]
            other = bisect.bisect_left(names, f"{sibling}/{below}")
            if other != place and other < len(names) and names[other] == f"{sibling}/{below}":
                yield other
            at = max(at + 1, bisect.bisect_left(names, f"{sibling}0"))  # "0" follows "/"
