"""One window of LR for all frames of a sequence, so that they keep one size and the picture holds still."""

import contextlib
import functools
import math
from collections.abc import Mapping

import numpy as np

from srdata._base.notices import NoticeCounts
from srdata._base.threads import in_threads
from srdata._plan.geometry import Box
from srdata._quality.align.verdict import rough_box
from srdata._registration.measure import measure
from srdata._registration.warps import sides
from srdata._sources.folders import stem_of
from srdata._sources.likeness import difference
from srdata._sources.sequences import sequences_in
from srdata._sources.source import Source

_PROBES = 3  # steps from one frame to the next, which tell footage from photographs that are only numbered
_ALIKE = 0.3  # standard deviations between thumbnails. Unrelated ones differ by about 1
_STEADY = 0.75  # so many frames show so much of the typical one's view
_MOST_MEASURED = 48  # frames of a sequence. What another frame lacks of the window is marked as not valid


def sequence_windows(
    source: Source, indices: Mapping[str, int], earlier: Mapping[str, Box], scale: int | None, workers: int
) -> dict[str, Box]:
    """The window of each frame that belongs to a sequence, by name. A sequence keeps the one that it had `earlier`."""
    names = list(indices)
    windows: dict[str, Box] = {}
    for places in sequences_in(names, NoticeCounts()):
        frames = [indices[names[place]] for place in places]
        if len(frames) < 2 or not any(map(str.isdigit, stem_of(names[places[0]].rpartition("/")[2]))):
            continue
        if not (size := _common_lr_size(source, frames)) or not _is_footage(source, frames):
            continue
        boxes = [earlier[names[place]] for place in places if names[place] in earlier]
        if not boxes or any(bottom > size[0] or right > size[1] for _, bottom, _, right in boxes):
            found = in_threads(functools.partial(_box, source, scale), _spread(frames, _MOST_MEASURED), workers)
            boxes = [box for box in found if box]
        if boxes and (window := _steady_window(boxes)):
            windows |= dict.fromkeys((names[place] for place in places), window)
    return windows


def _common_lr_size(source: Source, frames: list[int]) -> tuple[int, ...] | None:
    sizes = set()
    for frame in frames:
        with contextlib.suppress(ValueError, OSError):  # it is named when its turn comes
            header = source.headers(frame)[1]
            sizes.add(header and header.shape[:2])
    return sizes.pop() if len(sizes) == 1 else None


def _is_footage(source: Source, frames: list[int]) -> bool:
    """Whether most frames look like the next, or show its scene in another place."""
    votes = []
    for at in _spread(list(range(len(frames) - 1)), _PROBES):
        with contextlib.suppress(ValueError, OSError):
            first, second = (source[frame][1] for frame in frames[at : at + 2])
            votes.append(difference(first, second) < _ALIKE or math.isfinite(measure(first, second, 1, precision=1).dx))
    return 2 * sum(votes) > len(votes)


def _box(source: Source, scale: int | None, frame: int) -> Box | None:
    with contextlib.suppress(ValueError, OSError):
        hr, lr = source[frame]
        return rough_box(hr, lr, scale)
    return None


def _spread(items: list[int], most: int) -> list[int]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _steady_window(boxes: list[Box]) -> Box | None:
    """What most boxes share. None if they wander, as those of stills do that were aimed at several parts of a scene.

    A few may lie apart, so that one jolt of a camera does not cost the whole view.
    """
    typical = min(boxes, key=lambda box: np.abs(np.subtract(box, np.median(boxes, axis=0))).sum())
    near = [box for box in boxes if _area(_shared([box, typical])) > _STEADY * _area(typical)]
    if len(near) < _STEADY * len(boxes):
        return None
    shared = _shared(near)
    return shared if 2 * _area(shared) > _area(typical) else typical


def _area(box: Box) -> int:
    return math.prod(max(side, 0) for side in sides(box))


def _shared(boxes: list[Box]) -> Box:
    tops, bottoms, lefts, rights = zip(*boxes, strict=True)
    return max(tops), min(bottoms), max(lefts), min(rights)
