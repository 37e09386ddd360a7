"""Which images follow one another in time: by their names, and by what they show."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from srdata._base.notices import Notice, NoticeCounts
from srdata._cpu.resize import resize
from srdata._sources.folders import stem_of

_NUMBER = re.compile(r"\d{1,30}")
# A copy or a tile, as `generate` and BasicSR name them. Each place in the picture has a sequence of its own.
_PART_OF_A_FRAME = re.compile(r"(.*?\d.*?)((?:_c\d{1,9})?_s\d{3,9}|_c\d{1,9})")
_GAP = Notice("Frame numbers skip, and no clip spans", "Restore the missing frames, or renumber.", noun="gap")
USUAL_CUT = 6.0  # in 1/255 of white
_STANDS_OUT = 2  # times the changes around it, which fast motion raises too


def sequences_in(names: Iterable[str], gaps: NoticeCounts) -> Iterator[list[int]]:
    """The places of names that share a folder and differ only in numbers, in the order of those. A gap ends one."""
    groups = defaultdict(list)
    for place, name in enumerate(names):
        folder, slash, base = name.rpartition("/")
        stem = stem_of(base)
        part = ""
        if found := _PART_OF_A_FRAME.fullmatch(stem):
            stem, part = found.groups()
        numbers = tuple(map(int, _NUMBER.findall(stem)))
        groups[folder + slash + (_NUMBER.sub("0", stem) if numbers else "") + part].append((numbers, name, place))
    for key in sorted(groups, key=natural_order):
        frames = sorted(groups[key])
        # The counter is the last number that changes: 0001_x4 has another after it.
        columns = [
            column for column in zip(*(numbers for numbers, _, _ in frames), strict=True) if len(set(column)) > 1
        ]
        steps = [after - before for before, after in itertools.pairwise(columns[-1])] if columns else []
        usual, count = min(Counter(steps).items(), key=lambda item: (-item[1], abs(item[0])), default=(0, 0))
        is_regular = usual > 0 and (usual == 1 or 2 * count >= len(steps))  # unlike times of day
        scenes = _scene_starts(columns[:-1]) if is_regular else set()
        skips = {at for at, step in enumerate(steps, 1) if is_regular and not 0 < step <= 1.5 * usual}
        for at in sorted(skips - scenes):
            gaps.add(_GAP, f"between {frames[at - 1][1]} and {frames[at][1]}")
        ends = sorted(skips | scenes)
        for start, end in itertools.pairwise([0, *ends, len(frames)]):
            yield [place for _, _, place in frames[start:end]]


def folders_of_frames(names: Sequence[str], sizes: Sequence[tuple[int, ...]]) -> dict[str, list[int]]:
    """The frames in each folder or video, by its name. Empty unless there are several, and all are sequences.

    Papers average their scores by folder, so a gap in the numbers does not end one here.
    """
    folders = defaultdict(list)
    for index, name in enumerate(names):
        folders[name.rpartition("/")[0]].append(index)

    def is_sequence(frames: list[int]) -> bool:
        return len({(_NUMBER.sub("0", names[index]), sizes[index]) for index in frames}) == 1

    is_video = 1 < len(folders) < len(names) and all(map(is_sequence, folders.values()))
    return dict(folders) if is_video else {}


def _scene_starts(columns: list[tuple[int, ...]]) -> set[int]:
    """A number before the counter that seldom changes is that of a scene, as in show1_Frame7.png or 000_00000007."""
    changes = [[at for at in range(1, len(column)) if column[at] != column[at - 1]] for column in columns]
    return {at for own, column in zip(changes, columns, strict=True) if 2 * len(own) < len(column) for at in own}


def thumbnail(image: np.ndarray) -> np.ndarray:
    """In 1/255 of white."""
    white = np.iinfo(image.dtype).max if image.dtype.kind != "f" else 1
    return resize(image, (48, 64), kernel="area").astype(np.float32) * (255 / white)


def cuts_in(thumbnails: Iterable[np.ndarray], least: float) -> list[int]:
    """The frames that begin a new scene."""
    changes = [float(np.abs(after - before).mean()) for before, after in itertools.pairwise(thumbnails)]

    def stands_out(at: int) -> bool:
        # The second largest allows for another cut nearby, and is not fooled by frames that repeat.
        around = sorted(changes[max(0, at - 4) : at] + changes[at + 1 : at + 5]) or [0]
        return changes[at] > _STANDS_OUT * around[-2:][0]

    return [at + 1 for at, change in enumerate(changes) if change > least and stands_out(at)]


def natural_order(name: str) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
