"""Finding sequences whose LR is a frame early or late."""

from collections import defaultdict
from collections.abc import Iterator

from srdata._base.notices import NoticeCounts
from srdata._quality.check.examine import Examined
from srdata._quality.check.findings import Finding, about
from srdata._quality.check.stills import read_stills
from srdata._quality.matching import Matched
from srdata._registration.timing import frame_offset
from srdata._sources.sequences import sequences_in

_PROBES = 3  # frames of each sequence
_WORDS = {-1: "late: each shows the HR frame before its own", 1: "early: each shows the HR frame after its own"}


def timing_findings(matched: Matched, pairs: list[Examined]) -> Iterator[Finding]:
    yield from about(
        "timing",
        ((pair.name, f"by {pair.depth_shift:+g} of HR's") for pair in pairs if pair.depth_shift),
        "In these volumes or clips, LR is shifted along the slices or frames.",
        "Slicing with a step keeps the first of each group, not its centre. Make LR again with T.DownscaleFrames.",
    )
    found = defaultdict(list)
    pairs = [pair for pair in pairs if len(matched.facts(pair.index)[1].header.shape) < 4]
    for places in sequences_in((pair.name for pair in pairs), NoticeCounts()):
        run = [pairs[place] for place in places]
        middles = sorted({1 + (len(run) - 2) * probe // _PROBES for probe in range(_PROBES)}) if len(run) > 2 else []
        # A pair that a known resizer reproduces is right, and one probe that is right clears the sequence.
        offsets = (0 if run[at].match or run[at].copied else _offset(matched, run[at - 1 : at + 2]) for at in middles)
        if (first := next(offsets, 0)) and all(offset == first for offset in offsets):
            found[first].append((run[0].name, f"and the {len(run) - 1} frames after it"))
    for offset, sequences in found.items():
        message = f"In these sequences, LR is a frame {_WORDS[offset]}."
        yield from about("timing", sequences, message, "Renumber LR, or make it again with `srdata generate`.")


def _offset(matched: Matched, three: list[Examined]) -> int:
    middle = three[1]
    if not middle.scale or min(middle.leftover) < 0 or any(pair.hr != middle.hr for pair in three):
        return 0
    frames = [read_stills(matched, pair.index) for pair in three]
    height, width = (int(side * middle.scale) for side in frames[1][1].shape[:2])
    return frame_offset(
        lambda offset: frames[1 + offset][0][:height, :width] if abs(offset) < 2 else None, frames[1][1]
    )
