"""Clips: windows in time over the sequences of a source of frames."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.errors import ImageError
from srdata._base.frames import Frames
from srdata._base.limits import MAX_FRAMES, check_pixels
from srdata._base.progress import shown_progress
from srdata._base.telling import Notice, Tally
from srdata._base.threads import in_threads, worker_count
from srdata._base.urls import is_url, related
from srdata._base.wording import decode_text
from srdata._images.decoding import Facts, Header, Picture
from srdata._images.images import IMAGE_SUFFIXES
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.clip_captions import with_captions
from srdata._sources.faults import Faults
from srdata._sources.folders import suffix_of
from srdata._sources.generated import folders_of_version_1_clips
from srdata._sources.manifest import CLIPS_OF_VERSION_1, HR
from srdata._sources.match_names import Pairing
from srdata._sources.open import Place, joined
from srdata._sources.places import Places
from srdata._sources.sequences import USUAL_CUT, cuts_in, sequences_in, thumbnail
from srdata._sources.sides import Opening, Sides, as_place, check_opening, open_sides
from srdata._sources.source import META, Derived, FactsTable, Selection, Source, columns_of, label_of, value_of

_SHORT = Notice("No clip fits in, which leaves out", "Ask for fewer frames, or a shorter interval.", noun="sequence")
_SPARE = Notice("Too few to fill a last clip, and so left out, are", "`--frames all` keeps them.", noun="frame")
_AFTER_NAME = re.compile(r"(\s+\d+)?\s*\([\d, ]+\)$")  # BasicSR's count of frames, and their shape


def open_clips(
    path: Place,
    lr: Place | None = None,
    mode: str | None = "rgb",
    *,
    frames: int | None = None,
    interval: int = 1,
    stride: int = 1,
    skip_cuts: bool | float = False,
    root: Place | None = None,
    trim: bool = False,
    meta: Place | Mapping[str, Any] | None = None,
    masks: Mapping[str, Place] | Sequence[str] | None = None,
    guides: Mapping[str, Place] | Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    cache: Place | None = None,
    cache_size: float = 20_000,
) -> Source:
    """Open footage as a sequence of (T, H, W, C) clips, or of (hr, lr) tuples of those. Loaders take it as a source.

    Args:
        path: A video, a folder of videos, or frames in one folder a sequence, in any place that `open_source` takes;
            a list file of such folders or videos; or a dataset that `generate` made of clips.
        lr: Ready-made LR, as frames or videos. It is paired frame by frame, by name.
        frames: The length of each clip. By default, a clip is a whole sequence.
        interval: Take every so-manyth frame.
        stride: The frames from the start of one clip to that of the next.
        skip_cuts: Leave out clips that span a change of scene. This decodes every frame once. A number is the least
            mean change that may be one, in 1/255 of white; True means 6.
        root: The place that a list's names start from. By default its folder, or `sequences`, `GT` or `hr` there.
        meta: As for `open_source`. A sidecar or a row belongs to a video or a folder of frames, as `a.txt` does to
            `a.mp4`. Where they belong to frames, a clip gets those of its first.
        masks, guides: By name, the places of arrays for each frame. A clip gets them as (T, H, W) or (T, H, W, C).
        mode, trim, storage_options, cache, cache_size: As for `open_source`.
    """
    frames = None if frames is None else checks.integer("frames", frames, 1, MAX_FRAMES)
    interval, stride = checks.integer("interval", interval, 1), checks.integer("stride", stride, 1)
    least_cut = USUAL_CUT * skip_cuts if isinstance(skip_cuts, bool) else checks.number("skip_cuts", skip_cuts, 0, 255)
    opening = check_opening(
        mode,
        root=root,
        trim=trim,
        meta=meta,
        masks=masks,
        guides=guides,
        storage_options=storage_options,
        cache=cache,
        cache_size=cache_size,
    )
    place, lr_place = as_place("path", path), None if lr is None else as_place("lr", lr)
    source = with_captions(_open_frames(place, lr_place, opening._replace(meta=None)), opening)

    notices, span = Tally(), ((frames or 1) - 1) * interval + 1
    runs = list(sequences_in(map(source.name, range(len(source))), notices))
    for run in runs:
        if len(run) < span:
            notices.add(_SHORT, f"that of {source.name(run[0])}")
    runs = _scenes(source, runs, least_cut) if least_cut else runs
    if (longest := max(map(len, runs))) < span:
        raise ImageError(
            f"A clip spans {span} frames, and the longest {'scene' if least_cut else 'sequence'} in {label_of(source)} "
            f"has {longest}. Ask for fewer. A sequence is the images of one folder whose names differ only in numbers."
        )
    notices.warn(label_of(source))
    options = ClipOptions(frames, interval, opening.reading.mode)
    return Clips(source, [run for run in runs if len(run) >= span], options, stride)


class ClipOptions(NamedTuple):
    """What decides a clip's content, beside its first frame."""

    frames: int | None
    interval: int
    mode: str | None


class Clips(Derived):
    """Each of `runs` holds the indices of frames that follow one another. Windows are reckoned, and not stored."""

    def __init__(self, source: Source, runs: list[list[int]], options: ClipOptions, stride: int) -> None:
        super().__init__(source)
        sizes = np.array(list(map(len, runs)))
        frames, interval, _ = self._options = options
        self._interval, self._stride = interval, stride
        self._order, self._starts = np.concatenate(runs), np.cumsum([0, *sizes])
        self._lengths = np.full(len(runs), frames) if frames else -(-sizes // interval)
        counts = (sizes - (self._lengths - 1) * interval - 1) // stride + 1 if frames else np.ones_like(sizes)
        self._firsts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _windows(self, indices: Any) -> tuple[Any, Any]:
        """Where clips begin in the order, and their lengths."""
        run = np.searchsorted(self._firsts, indices, "right") - 1
        return self._starts[run] + (indices - self._firsts[run]) * self._stride, self._lengths[run]

    def _frames_of(self, index: int) -> np.ndarray:
        start, length = map(int, self._windows(index))
        return self._order[start : start + length * self._interval : self._interval]

    def _in_parent(self, indices: Any) -> Any:
        return self._order[self._windows(indices)[0]]

    def _facts(self, index: int, page: int = 0) -> tuple[Facts, ...]:
        return _of_clip(super()._facts(index), int(self._windows(index)[1]))

    def _table(self, indices: np.ndarray) -> FactsTable:
        """A clip's first frame stands for it."""
        table = super()._table(indices)
        kinds, which = np.unique(np.stack([table.which, self._windows(indices)[1]], 1), axis=0, return_inverse=True)
        distinct = [_of_clip(table.distinct[kind], length) for kind, length in kinds.tolist() if kind >= 0]
        return table._replace(distinct=distinct, which=np.maximum(which.ravel() - (len(kinds) - len(distinct)), -1))

    def _pictures(self, index: int, page: int = 0) -> tuple[Picture, ...]:
        first, *others = self._frames_of(index).tolist()
        length = 1 + len(others)
        frames = [self._parent._pictures(first)]
        height, width = frames[0][0].pixels.shape[:2]
        check_pixels(f"The clip of {length} frames, one below the other,", length * height, width)
        frames += map(self._parent._pictures, others)
        try:
            return tuple(_clip_of(side) for side in zip(*frames, strict=True))
        except ImageError as error:
            raise ImageError(f"{self._name(index)} in {self._label}: {error}") from None

    def _value(self, index: int, column: str) -> Any:
        if columns_of(self._parent)[column] == META:
            return super()._value(index, column)
        arrays = [value_of(self._parent, frame, column) for frame in self._frames_of(index).tolist()]
        try:
            return np.asarray(Frames(list(map(np.asarray, arrays))))
        except ImageError as error:
            raise ImageError(f"{column} of {self._name(index)} in {self._label}: {error}") from None

    def _local_paths(self, indices: np.ndarray) -> Iterator[Path]:
        frames = self._order if len(indices) == len(self) else np.concatenate(list(map(self._frames_of, indices)))
        return self._parent._local_paths(frames)

    def _digest(self, index: int, update: Any) -> None:
        Source._digest(self, index, update)


def options_of_clips(source: Source) -> ClipOptions | None:
    """Of a result of `open_clips`, or of a slice of one. None for any other source."""
    while isinstance(source, Derived) and not isinstance(source, Clips):
        source = source._parent
    return source._options if isinstance(source, Clips) else None


def clips_for_command(
    src: Place, lr: Place | None, mode: str | None, frames: str, options: Mapping[str, Any]
) -> Source:
    """What `--frames` stands for: clips that do not overlap. `options` are the command's for opening a source."""
    if frames != "all" and not (frames.isdecimal() and int(frames)):
        raise ValueError(f"--frames is {frames!r}. Give the length of a clip, or all for whole sequences.")
    if unused := [name for name in ("pages", "split") if options.get(name)]:
        raise ValueError(f"--{unused[0]} does not apply to clips. Leave it out, or leave --frames out.")
    length, known = None if frames == "all" else int(frames), open_clips.__kwdefaults__ or {}
    given = {name: value for name, value in options.items() if name in known}
    clips: Any = open_clips(src, lr, mode, frames=length, stride=length or 1, **given)
    if length and (spare := len(clips._order) - len(clips) * length):
        _SPARE.warn(spare, label_of(clips))
    return clips


def _of_clip(facts: Sequence[Facts], length: int) -> tuple[Facts, ...]:
    return tuple(each._replace(header=Header((length, *each.header.shape, 1)[:4], each.header.dtype)) for each in facts)


def _clip_of(frames: Sequence[Picture]) -> Picture:
    pixels: Any = Frames([each.pixels if each.pixels.ndim == 3 else np.atleast_3d(each.pixels) for each in frames])
    notices = tuple({notice.what: notice for each in frames for notice in each.facts.notices}.values())
    return Picture(pixels, frames[0].facts._replace(header=Header(pixels.shape, pixels.dtype), notices=notices))


def _scenes(source: Source, runs: list[list[int]], least: float) -> list[list[int]]:
    def split(run: list[int]) -> list[list[int]]:
        cuts = cuts_in((thumbnail(np.asarray(source._pictures(index)[0].pixels)) for index in run), least)
        return [part.tolist() for part in np.split(np.array(run), cuts)]

    found = shown_progress(
        in_threads(split, runs, worker_count()), f"Looking for cuts in {label_of(source)}", len(runs)
    )
    return [scene for scenes in found for scene in scenes]


def _open_frames(place: str, lr: str | None, opening: Opening) -> Source:
    if not is_url(place) and Path(place, CLIPS_OF_VERSION_1).is_file() and Path(place, HR).is_dir():
        place, lr = folders_of_version_1_clips(Path(place), lr)
    listed = _listed_sequences(place, opening)
    return joined(_open_listed(place, lr, listed, opening) if listed else open_sides(place, lr, opening))


def _listed_sequences(place: str, opening: Opening) -> list[str]:
    """The folders or videos that a list names. Nothing for any other place, such as a list of frames."""
    if suffix_of(place) not in (".txt", ".lst"):
        return []
    container, name = Places(opening.access).locate(place)
    lines = (line.strip("\ufeff \t") for line in decode_text(container.read(name), name).splitlines())
    names = [_AFTER_NAME.sub("", line).replace("\\", "/").rstrip("/") for line in lines if line and line[0] != "#"]
    if any(suffix_of(name) in IMAGE_SUFFIXES for name in names):
        return []
    return [name.rpartition(".")[0] if suffix_of(name) in VIDEO_SUFFIXES else name for name in names]


def _open_listed(place: str, lr: str | None, listed: list[str], opening: Opening) -> Sides:
    root = opening.root
    if root is None:
        root = related(place, place.rpartition("/")[0]) if is_url(place) else str(Path(place).parent)
        beside = (f"{root}/{each}" for each in ("sequences", "GT", HR))
        root = next((each for each in beside if os.path.isdir(f"{each}/{listed[0]}")), root)  # noqa: PTH112
    sides, wanted = open_sides(root, lr, opening._replace(root=None)), set(listed)

    def is_wanted(name: str) -> bool:
        return name.rpartition("/")[0] in wanted

    names = list(map(sides.hr.name, range(len(sides.hr))))
    pairs, hr_orphans, lr_orphans, ambiguous = sides.pairing
    absent, faults = wanted - {name.rpartition("/")[0] for name in names + hr_orphans}, Faults()
    faults.add(f"These have no frames in {root}. Give the place that they start from as `root`:", sorted(absent))
    if faults:
        raise ImageError(faults.report(place))
    chosen = np.flatnonzero(list(map(is_wanted, names)))
    pairing = Pairing(pairs, list(filter(is_wanted, hr_orphans)), list(filter(is_wanted, lr_orphans)), ambiguous)
    lr_side = None if sides.lr is None else Selection(sides.lr, chosen)
    return sides._replace(hr=Selection(sides.hr, chosen), lr=lr_side, pairing=pairing)
