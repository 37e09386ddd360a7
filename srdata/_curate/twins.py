"""Which pictures are copies of a better one, or of one that must stay out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from srdata._base.progress import shown_progress
from srdata._curate.measuring import Measured
from srdata._quality.measures.fingerprints import likeness
from srdata._quality.measures.search import NONE, nearest_earlier
from srdata._sources.folders import suffix_of
from srdata._sources.source import label_of, options_of_clips

_LOSSY_SUFFIXES = ".jpg", ".jpeg", ".webp", ".avif", ".heic"
_LOSSY_WORTH = 0.95  # at a high quality, pixels show no trace of the loss


class Twin(NamedTuple):
    """The picture that another is most like."""

    among: Measured
    position: int
    likeness: float
    is_reference: bool

    @property
    def name(self) -> str:
        name = self.among.source.name(self.position)
        return f"{name} in {label_of(self.among.source)}" if self.is_reference else name


def find_twins(
    measured: Measured, fit: np.ndarray, references: Sequence[Measured], threshold: float
) -> dict[int, Twin]:
    """For those of the `fit` items that resemble a better one or a reference at all, by their index."""
    sets = [*references, measured]
    positions = [*(np.arange(len(each.source)) for each in references), _best_first(measured, fit)]
    owners, places = np.repeat(np.arange(len(sets)), list(map(len, positions))), np.concatenate(positions)
    fingerprints = np.concatenate([each.fingerprints[own] for each, own in zip(sets, positions, strict=True)])
    first = len(places) - len(fit)
    groups = None
    if options_of_clips(measured.source):  # the clips of one sequence are alike by nature
        sequences = [measured.source.name(index).rpartition("/")[0] for index in places[first:].tolist()]
        groups = np.concatenate([np.full(first, -1), np.unique(sequences, return_inverse=True)[1]])

    def thumbnail(row: int) -> np.ndarray:
        return sets[owners[row]].thumbnail(places[row])

    found = confirmed_twins(nearest_earlier(fingerprints, groups), thumbnail, threshold, first)
    return {
        int(places[row]): Twin(sets[owners[twin]], int(places[twin]), alike, twin < first)
        for row, (twin, alike) in found.items()
    }


def confirmed_twins(
    nearest: np.ndarray, thumbnail: Callable[[int], np.ndarray], threshold: float, first: int = 0
) -> dict[int, tuple[int, float]]:
    """The twin of each row from `first` on, and their likeness. The rows before that are references."""
    found: dict[int, tuple[int, float]] = {}
    for row in shown_progress((first + np.flatnonzero(nearest[first:] != NONE)).tolist(), "Comparing pictures"):
        twin, own = int(nearest[row]), thumbnail(row)
        alike = likeness(thumbnail(twin), own)
        original, twins_likeness = found.get(twin, (NONE, 0.0))
        if alike > threshold and twins_likeness > threshold:
            # The twin is dropped itself. A copy of a leak is a leak, but a slow pan must not shrink to one frame.
            twin = original
            alike = min(alike, twins_likeness) if original < first else likeness(thumbnail(original), own)
        found[row] = twin, min(alike, 1.0)
    return found


def _best_first(measured: Measured, fit: np.ndarray) -> np.ndarray:
    """By their pixels, less what compression has cost. Equal ones keep their order."""
    height, width, quality = (measured.column(name)[fit] for name in ("height", "width", "quality"))
    is_lossy = np.array([suffix_of(measured.source.name(index)) in _LOSSY_SUFFIXES for index in fit.tolist()], bool)
    return fit[np.argsort(-height * width * quality * np.where(is_lossy, _LOSSY_WORTH, 1), kind="stable")]
