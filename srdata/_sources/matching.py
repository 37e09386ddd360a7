"""Finding each image's partner on the other side, for stills and for the frames of videos."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srdata._sources.folders import stem_of
from srdata._sources.match_names import Pairing, pair_names, shared_start
from srdata._sources.pairs import PairedTables
from srdata._sources.patterns import Pattern, pair_by_fields
from srdata._sources.roles import HR, LR, roles_by_contrast
from srdata._sources.table import WHOLE_FILE, Table

_COUNTER = re.compile(r"(?<![x\d])\d{1,18}", re.IGNORECASE)  # a number that is no scale


class Side(NamedTuple):
    """Single images or videos, and how the user chose them."""

    table: Table
    pattern: Pattern | None = None  # that their names match
    is_list: bool = False  # which picks its images, so that those it leaves out of a folder are no orphans
    is_one_file: bool = False


def matched(hr: Side, lr: Side, *, repeats: bool = True, as_footage: bool = False) -> PairedTables:
    """With `repeats`, an image comes as often as a list names it. In footage, a folder of frames may share one HR."""
    are_videos = {bool(is_video) for side in (hr, lr) for is_video in np.unique(_are_videos(side.table))}
    if len(are_videos) > 1:
        return _by_frame_number(hr, lr, repeats)
    if hr.is_one_file and lr.is_one_file:  # the caller has paired these
        return PairedTables(hr.table, lr.table, Pairing([(hr.table.name(0), lr.table.name(0))], [], [], []))
    names = hr.table.names(), lr.table.names()
    if patterns := _with_fields(hr, lr):
        pairing = pair_by_fields(patterns[0], names[0], patterns[1], names[1])
        return _chosen((hr.table, lr.table), names, pairing, pairing.pairs)
    if as_footage and not any(are_videos) and (pairing := _targets_of_folders(*names)).pairs:
        pairing = pairing._replace(lr_orphans=[]) if hr.is_list and not lr.is_list else pairing
        return _chosen((hr.table, lr.table), names, pairing, pairing.pairs)
    return _by_name(hr, lr, *names, repeats)


def _targets_of_folders(hr_names: list[str], lr_names: list[str]) -> Pairing:
    """Each LR frame with the HR image that lies alone in a folder of the same name, or that has its folder's name."""
    frames = defaultdict(list)
    for name in dict.fromkeys(lr_names):
        frames[name.rpartition("/")[0] + ".png"].append(name)
    in_folders = {name.rpartition("/")[0] + ".png": name for name in hr_names}
    by_name = {name: name for name in hr_names}
    if 2 * len(frames) <= len(lr_names) and 2 * len(by_name) <= len(lr_names):
        for targets in (in_folders, by_name) if len(in_folders) == len(by_name) else (by_name,):
            found = pair_names(list(targets), list(frames))
            if 2 * len(found.pairs) >= min(len(targets), len(frames)):
                return Pairing(
                    [(targets[target], name) for target, folder in found.pairs for name in frames[folder]],
                    [targets[target] for target in found.hr_orphans],
                    [frames[folder][0] for folder in found.lr_orphans],
                    found.ambiguous,
                )
    return Pairing([], [], [], [])


def in_frames(sides: PairedTables) -> PairedTables:
    """With each frame of a video as a row. The frames that one side lacks are orphans."""
    if sides.lr is None:
        return sides._replace(hr=frames_of(sides.hr))
    tables = sides.hr, sides.lr
    if not any(_are_videos(table).any() for table in tables):
        return sides
    counts = [_frame_counts(table) for table in tables]
    shared = np.minimum(*counts)
    orphans = [
        [
            table.locate(row)[0].page_name(table.locate(row)[1].row, frame)
            for row in np.flatnonzero(own > shared).tolist()
            for frame in range(shared[row], own[row])
        ]
        for table, own in zip(tables, counts, strict=True)
    ]
    pairs, hr_orphans, lr_orphans, ambiguous = sides.pairing
    hr, lr = (table.in_pages(shared, _are_videos(table)) for table in tables)
    return PairedTables(
        hr, lr, Pairing(pairs, hr_orphans + orphans[0], lr_orphans + orphans[1], ambiguous), sides.is_titled
    )


def frames_of(table: Table) -> Table:
    are_videos = _are_videos(table)
    return table.in_pages(_frame_counts(table), are_videos) if are_videos.any() else table


def split_by_role(table: Table) -> tuple[Table, Table]:
    """The HR and the LR images of a table that holds both, as `1_HR.png` and `1_LR.png`; else the table twice."""
    roles = np.array(roles_by_contrast(table.names()), object)
    is_lr = roles == LR if LR in roles else roles != HR
    if is_lr.all() or not is_lr.any():
        return table, table
    return table.take(np.flatnonzero(~is_lr)), table.take(np.flatnonzero(is_lr))


def frame_numbers(names: Sequence[str], sequences: Sequence[str]) -> list[int]:
    """The last number in each name, counted from 0 where a sequence begins with 1, as FFmpeg's do."""
    numbers = [int(["0", *_COUNTER.findall(stem_of(name).rpartition("/")[2])][-1]) for name in names]
    firsts: defaultdict[str, int] = defaultdict(lambda: 2)
    for sequence, number in zip(sequences, numbers, strict=True):
        firsts[sequence] = min(firsts[sequence], number)
    return [number - (firsts[sequence] == 1) for sequence, number in zip(sequences, numbers, strict=True)]


def _are_videos(table: Table) -> np.ndarray:
    locations = table.sides[0]
    of_readers = np.array([reader.holds_videos for reader in table.readers])
    return of_readers[locations["reader"]] & (locations["page"] == WHOLE_FILE)


def _frame_counts(table: Table) -> np.ndarray:
    counts = np.ones(len(table), np.int64)
    rows = np.flatnonzero(_are_videos(table))
    counts[rows] = table.headers(rows).each(lambda facts: facts[0].pages, 1)
    return counts


def _with_fields(hr: Side, lr: Side) -> tuple[Pattern, Pattern] | None:
    if not (hr.pattern and lr.pattern and hr.pattern.fields and lr.pattern.fields):
        return None
    if not set(hr.pattern.fields) & set(lr.pattern.fields):
        raise ValueError(f"{hr.pattern.text} and {lr.pattern.text} share no field. Name equal parts alike.")
    return hr.pattern, lr.pattern


def _by_name(hr: Side, lr: Side, hr_names: list[str], lr_names: list[str], repeats: bool) -> PairedTables:
    pairing = pair_names(hr_names, lr_names)
    if not pairing.pairs and (hr.is_list or lr.is_list):  # as with `train/0001.png` against the folder's `0001x4.png`
        hr_names = _without_shared_folder(hr_names) if hr.is_list else hr_names
        lr_names = _without_shared_folder(lr_names) if lr.is_list else lr_names
        pairing = pair_names(hr_names, lr_names)
    if hr.is_list and not lr.is_list:
        pairing = pairing._replace(lr_orphans=[])
    partners = dict(pairing.pairs)
    pairs = [(name, partners[name]) for name in hr_names if name in partners] if repeats else pairing.pairs
    return _chosen((hr.table, lr.table), (hr_names, lr_names), pairing, pairs)


def _by_frame_number(hr: Side, lr: Side, repeats: bool) -> PairedTables:
    """Videos against folders of frames. Sequences are paired by name or by field, and their frames by number."""
    patterns = _with_fields(hr, lr)
    shared = [field for field in patterns[0].fields if field in patterns[1].fields] if patterns else []
    sides = [side._replace(table=frames_of(side.table)) for side in (hr, lr)]
    names = [side.table.names() for side in sides]
    sequences = [_sequences(side, own, shared) for side, own in zip(sides, names, strict=True)]
    is_one_each = all(len(set(own)) == 1 for own in sequences) and (hr.is_one_file or lr.is_one_file)
    keys = [
        [
            f"{'' if is_one_each else sequence}/{number:08}.png"
            for sequence, number in zip(of, frame_numbers(own, of), strict=True)
        ]
        for own, of in zip(names, sequences, strict=True)
    ]
    found = _by_name(sides[0], sides[1], keys[0], keys[1], repeats)
    hr_names, lr_names = (dict(zip(*each, strict=True)) for each in zip(keys, names, strict=True))
    return found._replace(
        pairing=found.pairing._replace(
            hr_orphans=[hr_names.get(key, key) for key in found.pairing.hr_orphans],
            lr_orphans=[lr_names.get(key, key) for key in found.pairing.lr_orphans],
        )
    )


def _sequences(side: Side, names: list[str], fields: list[str]) -> list[str]:
    if not (side.pattern and fields):
        return [name.rpartition("/")[0] for name in names]
    files = (reader.name(at.row) for reader, at in map(side.table.locate, range(len(names))))
    return ["/".join(map(side.pattern.readings(file)[0].__getitem__, fields)) for file in files]


def _chosen(
    tables: Sequence[Table], names: Sequence[list[str]], pairing: Pairing, pairs: list[tuple[str, str]]
) -> PairedTables:
    rows = [{name: row for row, name in enumerate(own)} for own in names]
    hr, lr = (table.take([rows[side][pair[side]] for pair in pairs]) for side, table in enumerate(tables))
    return PairedTables(hr, lr, pairing)


def _without_shared_folder(names: list[str]) -> list[str]:
    start = shared_start(names).rfind("/") + 1
    return [name[start:] for name in names]
