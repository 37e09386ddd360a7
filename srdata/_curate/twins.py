"""Which pictures are copies of a better one, or of one that must stay out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from srdata._base.progress import shown_progress
from srdata._curate.measuring import Measurements
from srdata._quality.measures.fingerprints import likeness
from srdata._quality.measures.search import NONE, nearest_earlier
from srdata._sources.folders import suffix_of
from srdata._sources.source import label_of, options_of_clips

_LOSSY_SUFFIXES = ".jpg", ".jpeg", ".webp", ".avif", ".heic"
_LOSSY_WORTH = 0.95  # at a high quality, pixels show no trace of the loss


class Twin(NamedTuple):
    """The picture that another is most like."""

    among: Measurements
    position: int
    likeness: float
    is_reference: bool

    @property
    def name(self) -> str:
        name = self.among.source.name(self.position)
        return f"{name} in {label_of(self.among.source)}" if self.is_reference else name


def find_leaks(measured: Measurements, fit: np.ndarray, references: Sequence[Measurements]) -> dict[int, Twin]:
    """For those of the `fit` items that resemble a reference at all, by their index."""
    known = [(each, position) for each in references for position in range(len(each.source))]
    fingerprints = np.concatenate([*(each.fingerprints for each in references), measured.fingerprints[fit]])
    nearest = nearest_earlier(fingerprints, groups=np.arange(len(fingerprints)) >= len(known))[len(known) :]
    found = {}
    for row in shown_progress(np.flatnonzero(nearest != NONE).tolist(), "Looking for leaks"):
        among, position = known[nearest[row]]
        alike = likeness(among.thumbnail(position), measured.thumbnail(fit[row]))
        found[int(fit[row])] = Twin(among, position, alike, is_reference=True)
    return found


def find_duplicates(measured: Measurements, fit: np.ndarray, threshold: float) -> dict[int, Twin]:
    """For those of the `fit` items that resemble a better one at all, by their index."""
    ranked = _best_first(measured, fit)
    groups = None
    if options_of_clips(measured.source):  # the clips of one sequence are alike by nature
        sequences = [measured.source.name(index).rpartition("/")[0] for index in ranked.tolist()]
        groups = np.unique(sequences, return_inverse=True)[1]
    nearest = nearest_earlier(measured.fingerprints[ranked], groups)
    found = confirmed_twins(nearest, lambda row: measured.thumbnail(ranked[row]), threshold)
    return {
        int(ranked[row]): Twin(measured, int(ranked[twin]), alike, is_reference=False)
        for row, (twin, alike) in found.items()
    }


def confirmed_twins(
    nearest: np.ndarray, thumbnail: Callable[[int], np.ndarray], threshold: float
) -> dict[int, tuple[int, float]]:
    """The twin of each row that has a nearest, and their likeness."""
    found: dict[int, tuple[int, float]] = {}
    for row in shown_progress(np.flatnonzero(nearest != NONE).tolist(), "Looking for duplicates"):
        twin = int(nearest[row])
        original, twins_likeness = found.get(twin, (NONE, 0.0))
        if twins_likeness > threshold:  # only a picture that stays can stand for another, or a slow pan would vanish
            twin = original
        found[row] = twin, likeness(thumbnail(twin), thumbnail(row))
    return found


def _best_first(measured: Measurements, fit: np.ndarray) -> np.ndarray:
    """By their pixels, less what compression has cost. Equal ones keep their order."""
    height, width, quality = (measured.column(name)[fit] for name in ("height", "width", "quality"))
    is_lossy = np.array([suffix_of(measured.source.name(index)) in _LOSSY_SUFFIXES for index in fit.tolist()], bool)
    return fit[np.argsort(-height * width * quality * np.where(is_lossy, _LOSSY_WORTH, 1), kind="stable")]
