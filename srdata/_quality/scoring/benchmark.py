"""A set that models are scored on: its references, and the LR that models are given."""

import os
from typing import NamedTuple

import numpy as np

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.nodata import is_masked
from srdata._quality.check.findings import name_findings
from srdata._quality.matching import Matched, match
from srdata._quality.scoring.protocol import Protocol, ScoredImage, check_depth, scored_frames, shrunk
from srdata._registration.timing import unlikeness
from srdata._sources.faults import Faults
from srdata._sources.locator import as_place
from srdata._sources.open import as_source
from srdata._sources.opening import check_opening
from srdata._sources.source import facts_of, label_of, table_of


class Case(NamedTuple):
    """One item. A still is a clip of one frame."""

    hr: list[ScoredImage]  # trimmed to the scale
    lr: np.ndarray  # (T, H, W, C), without alpha
    is_clip: bool
    is_ready_made: bool  # whether LR came with the set
    is_volume: bool

    def facing_lr(self) -> np.ndarray:
        """LR with a frame for each of HR's, and with its channels, for bicubic to enlarge."""
        lr = self.lr
        channels = self.hr[0].colours.shape[-1]
        if lr.shape[-1] not in (1, channels):  # nothing says which colours the channels of raw data are
            lr = lr.mean(axis=-1, keepdims=True).astype(lr.dtype)
        if len(self.hr) == 1 and len(lr) > 1:
            target = np.ma.filled(self.hr[0].colours, 0)
            lr = min(lr[len(lr) // 2], lr[0], key=lambda frame: unlikeness(target, np.ma.filled(frame, 0)))[None]
        frames = (2 * np.arange(len(self.hr)) + 1) * len(lr) // (2 * len(self.hr))
        return lr[frames].repeat(channels // lr.shape[-1], axis=-1)


class Benchmark:
    """Of a place, of two places as `(hr, lr)`, or of any source. Faults that names show are refused at once."""

    def __init__(self, given: object, mode: str | None, protocol: Protocol) -> None:
        self._protocol = protocol
        self._matched: Matched | None = None
        if isinstance(given, tuple) and len(given) == 2 and all(isinstance(each, (str, os.PathLike)) for each in given):
            self._matched = match(as_place("HR", given[0]), as_place("LR", given[1]), check_opening(mode))
        self._source = self._matched.hr if self._matched else as_source(given, mode)
        self.label = label_of(self._source)
        self._holds_volumes = table_of(self._source).readers[0].reading.pages == "volume"
        faults = Faults()
        for finding in name_findings(self._matched.pairing) if self._matched else ():
            faults.add(f"{finding.message} {finding.remedy}", (" ".join(file) for file in finding.files))
        if faults:
            raise ImageError(faults.report(self.label))
        if not len(self):
            raise ImageError(f"{self.label} holds no images, so it has no score.")
        check_depth(len(self), lambda index: self.read(index).hr[0].colours, protocol, self.label)

    def __len__(self) -> int:
        return len(self._source)

    def name(self, index: int) -> str:
        return self._source.name(index)

    def read(self, index: int) -> Case:
        item = self._matched.read(index) if self._matched else self._source[index]
        facts = self._matched.facts(index) if self._matched else facts_of(self._source, index)
        sides = item if isinstance(item, tuple) else (item,)
        hr, *lr = map(scored_frames, sides, facts)
        scale = self._protocol.scale
        hr = [frame.trimmed(scale) for frame in hr]
        frames = [frame.colours for frame in lr[0]] if lr else [shrunk(frame.colours, scale) for frame in hr]
        small = np.ma.stack(frames) if any(map(is_masked, frames)) else np.stack(frames)
        height, width = hr[0].colours.shape[:2]
        if (height, width) != (scale * small.shape[1], scale * small.shape[2]):
            raise AlignmentError(
                f"{self.name(index)} in {self.label} is {height}x{width}, and its LR is {small.shape[1]}x"
                f"{small.shape[2]}, which does not fit scale={scale}. Give the LR of that scale."
            )
        return Case(hr, small, any(side.ndim == 4 for side in sides), bool(lr), self._holds_volumes)
