"""`srdata.open_clips`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_FRAMES
from srdata._base.notices import Notice, NoticeCounts
from srdata._base.progress import shown_progress
from srdata._base.threads import in_threads, worker_count
from srdata._base.urls import is_url
from srdata._sources.one_target import with_one_target
from srdata._sources.open import PathOrUrl, open_table
from srdata._sources.opening import check_opening
from srdata._sources.selection import is_selection
from srdata._sources.sequences import USUAL_CUT, cuts_in, sequences_in, thumbnail
from srdata._sources.source import Source, label_of, options_of_clips, table_of
from srdata._sources.table import Table
from srdata._sources.windows import ClipOptions, Windows

_SHORT = Notice("No clip fits in, which leaves out", "Ask for fewer frames, or a shorter interval.", noun="sequence")
_SPARE = Notice("Too few to fill a last clip, and so left out, are", "`--frames all` keeps them.", noun="frame")


def open_clips(
    path: PathOrUrl | Sequence[PathOrUrl],
    lr: PathOrUrl | Sequence[PathOrUrl] | None = None,
    mode: str | None = "auto",
    *,
    frames: int | None = None,
    interval: int | tuple[int, int] = 1,
    stride: int = 1,
    skip_cuts: bool | float = False,
    root: PathOrUrl | None = None,
    trim: bool = False,
    matrix: str | None = None,
    meta: PathOrUrl | Mapping[str, Any] | None = None,
    masks: Mapping[str, PathOrUrl] | Sequence[str] | None = None,
    guides: Mapping[str, PathOrUrl] | Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: PathOrUrl | None = None,
    cache_size: float = 20_000,
    unreadable: str = "error",
) -> Source:
    """Open footage as a sequence of (T, H, W, C) clips, or of (hr, lr) tuples of those. Loaders take it as a source.

    Args:
        path: Give a video, a folder of videos, or a folder of frames for each sequence, in any place that `open_source`
            takes. A list of such places, a list file of them, and a generated dataset of clips work too.
        lr: Take ready-made LR frames or videos from here. They are paired frame by frame, by name. Where one HR image
            stands against a folder of LR frames, as in Vimeo-90K's test set or in bursts, each item is that image with
            its LR clip.
        frames: Each clip has this many frames. By default, a clip is a whole sequence.
        interval: Take frames this far apart. With (least, most), each clip comes once for every interval that fits.
        stride: Start clips this many frames apart.
        skip_cuts: Leave out clips that span a change of scene, which decodes every frame once. A number is the least
            mean change that may count as a cut, in 1/255 of white. True means 6.
        root: Look in this place for the names of a list file. The default is the list's folder, or `sequences`,
            `target`, `GT` or `hr` in it.
        meta: This is as for `open_source`. A sidecar or a row belongs to a video or a folder of frames, as `a.txt` does
            to `a.mp4`. Where they belong to frames, a clip gets those of its first.
        masks, guides: Each maps a name to the place of an array for each frame. A clip gets them as (T, H, W) or (T, H,
            W, C).
        mode, trim, matrix, storage_options, cache, cache_size, unreadable: These are as for `open_source`.

    >>> clips = srdata.open_clips("photos", frames=3)  # its four images are the frames of one sequence
    >>> len(clips), clips[0].shape
    (2, (3, 480, 640, 3))
    """
    frames = None if frames is None else checks.integer("frames", frames, 1, MAX_FRAMES)
    intervals = _check_interval(interval)
    stride = checks.integer("stride", stride, 1)
    least_cut = USUAL_CUT * skip_cuts if isinstance(skip_cuts, bool) else checks.number("skip_cuts", skip_cuts, 0, 255)
    opening = check_opening(
        mode,
        root=root,
        trim=trim,
        matrix=matrix,
        meta=meta,
        masks=masks,
        guides=guides,
        storage_options=storage_options,
        cache=cache,
        cache_size=cache_size,
        unreadable=unreadable,
    )
    table = open_table(path, lr, opening._replace(as_footage=True))
    if _holds_whole_clips(table, frames, intervals):
        return Source(table)
    notices = NoticeCounts()
    span = ((frames or 1) - 1) * intervals[0] + 1
    is_chosen = isinstance(path, (str, os.PathLike)) and not is_url(path) and is_selection(Path(path))
    runs = _sequences(table, NoticeCounts() if is_chosen else notices)  # a selection has gaps on purpose
    if _repeats_targets(table, runs):
        if least_cut or intervals[0] != intervals[1]:
            raise ValueError(
                f"{table.label} has one target for each clip, so skip_cuts and a range of intervals do not apply. "
                "Leave them out."
            )
        return Source(with_one_target(table, frames, intervals[0]))
    for run in runs:
        if len(run) < span:
            notices.add(_SHORT, f"that of {table.name(run[0])}")
    runs = _scenes(table, runs, least_cut) if least_cut else runs
    if (longest := max(map(len, runs))) < span:
        raise ImageError(
            f"A clip spans {span} frames, and the longest {'scene' if least_cut else 'sequence'} in {table.label} "
            f"has {longest}. Ask for fewer. A sequence is the images of one folder whose names differ only in numbers."
        )
    notices.warn(table.label)
    runs = [run for run in runs if len(run) >= span]
    options = ClipOptions(
        frames, intervals[0] if intervals[0] == intervals[1] else intervals, table.readers[0].reading.mode
    )
    return Source(table.take(np.concatenate(runs)), Windows.over(list(map(len, runs)), options, stride))


def clips_for_command(
    src: PathOrUrl, lr: PathOrUrl | None, mode: str | None, frames: str, options: Mapping[str, Any]
) -> Source:
    """What `--frames` stands for: clips that do not overlap. `options` are the command's for opening a source."""
    if frames != "all" and not (frames.isdecimal() and int(frames)):
        raise ValueError(f"--frames is {frames!r}. Give the length of a clip, or all for whole sequences.")
    if unused := [name for name in ("pages", "split") if options.get(name)]:
        raise ValueError(f"--{unused[0]} does not apply to clips. Leave it out, or leave --frames out.")
    length = None if frames == "all" else int(frames)
    known = open_clips.__kwdefaults__ or {}
    given = {name: value for name, value in options.items() if name in known}
    clips = open_clips(src, lr, mode, frames=length, stride=length or 1, **given)
    if length and options_of_clips(clips) and (spare := len(table_of(clips)) - len(clips) * length):
        _SPARE.warn(spare, label_of(clips))
    return clips


def _check_interval(interval: object) -> tuple[int, int]:
    ends = interval if isinstance(interval, (tuple, list)) and len(interval) == 2 else (interval, interval)
    least = checks.integer("interval", ends[0], 1, MAX_FRAMES)
    return least, checks.integer("interval", ends[1], least, MAX_FRAMES)


def _sequences(table: Table, gaps: NoticeCounts) -> list[list[int]]:
    """The rows of each. Where one HR frame has several LR frames, LR's names tell them apart."""
    names = table.names()
    has_repeats = len(table.sides) == 2 and len(set(names)) < len(names)
    order = table.names(1) if has_repeats else names
    rows = list({name: row for row, name in enumerate(order)}.values())  # a list may name a frame twice
    return [[rows[place] for place in run] for run in sequences_in(map(order.__getitem__, rows), gaps)]


def _repeats_targets(table: Table, runs: list[list[int]]) -> bool:
    """Whether several LR frames of a sequence have the same HR image."""
    names = table.names() if len(table.sides) == 2 else None
    return names is not None and any(len({names[row] for row in run}) < len(run) for run in runs)


def _holds_whole_clips(table: Table, frames: int | None, intervals: tuple[int, int]) -> bool:
    """As packs and generated datasets may, whose clips then come as they were stored."""
    if table.readers[0].files and not table.readers[0].is_generated:
        return False
    lengths = [facts.header.shape[0] for facts in table.facts(0) if len(facts.header.shape) == 4]
    if lengths and (frames not in (None, *lengths) or intervals != (1, 1)):
        raise ValueError(
            f"{table.label} holds whole clips, such as one of {lengths[-1]} frames. Leave frames and interval out; "
            "T.RandomFrames takes a part of each."
        )
    return bool(lengths)


def _scenes(table: Table, runs: list[list[int]], least: float) -> list[list[int]]:
    def split(run: list[int]) -> list[list[int]]:
        cuts = cuts_in((thumbnail(np.asarray(table.pictures(row)[0].pixels)) for row in run), least)
        return [part.tolist() for part in np.split(np.array(run), cuts)]

    found = shown_progress(in_threads(split, runs, worker_count()), f"Looking for cuts in {table.label}", len(runs))
    return [scene for scenes in found for scene in scenes]
