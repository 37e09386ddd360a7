"""Telling video from a set of stills, since papers average the two differently."""

import re
from collections import defaultdict
from collections.abc import Sequence

_NUMBER = re.compile(r"\d+")


def sequences_of(names: Sequence[str], sizes: Sequence[tuple[int, ...]]) -> dict[str, list[int]]:
    """The frames in each folder or video, by its name. Empty unless there are several, and all are sequences.

    The frames of a sequence have one size, and names that differ only in numbers.
    """
    folders = defaultdict(list)
    for index, name in enumerate(names):
        folders[name.rpartition("/")[0]].append(index)

    def is_sequence(frames: list[int]) -> bool:
        return len({(_NUMBER.sub("0", names[index]), sizes[index]) for index in frames}) == 1

    is_video = 1 < len(folders) < len(names) and all(map(is_sequence, folders.values()))
    return dict(folders) if is_video else {}
