"""Scoring a set of results that lie in files, for `srdata score`."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import counted, printable
from srdata._images.decoding import Facts
from srdata._quality.check.findings import name_findings
from srdata._quality.check.report import json_number
from srdata._quality.matching import match, open_single
from srdata._quality.scoring.protocol import Protocol, ScoredImage, check_depth, compare, compare_bicubic
from srdata._quality.scoring.sequences import sequences_of
from srdata._sources.faults import Faults
from srdata._sources.locator import as_place
from srdata._sources.opening import check_opening
from srdata._sources.source import facts_of

_JSON_VERSION = 1


class Score(NamedTuple):
    name: str
    psnr: float
    ssim: float

    def as_document(self) -> dict[str, object]:
        return self._asdict() | {"psnr": json_number(self.psnr)}


def mean_score(name: str, scores: Sequence[Score]) -> Score:
    return Score(name, statistics.fmean(s.psnr for s in scores), statistics.fmean(s.ssim for s in scores))


class Scores(NamedTuple):
    protocol: Protocol
    baseline: bool
    images: list[Score]
    sequences: list[Score]  # empty, unless the images are frames of video

    @property
    def mean(self) -> Score:
        return (
            mean_score("mean of the sequences", self.sequences) if self.sequences else mean_score("mean", self.images)
        )

    def as_text(self) -> str:
        amount = counted(len(self.images), "image")
        rows = [*self.images, self.mean]
        if self.sequences:
            amount = f"{counted(len(self.images), 'frame')} in {counted(len(self.sequences), 'sequence')}"
            rows = [*self.sequences, mean_score("mean of the frames", self.images), self.mean]
        width = max(len(printable(row.name)) for row in rows)
        return "\n".join(
            [
                f"{'Bicubic baseline' if self.baseline else 'Scores'} for {amount} {self.protocol}",
                f"{'':{width}}  PSNR, dB    SSIM",
                *(f"{printable(row.name):{width}}  {row.psnr:8.2f}  {row.ssim:.4f}" for row in rows),
            ]
        )

    def as_json(self) -> str:
        options = self.protocol._asdict()
        document = {
            "version": _JSON_VERSION,
            "protocol": options.pop("name"),
            **options,
            "round_y": self.protocol.round_y,
            "baseline": self.baseline,
            "psnr": json_number(self.mean.psnr),
            "ssim": self.mean.ssim,
            "sequences": [score.as_document() for score in self.sequences],
            "images": [score.as_document() for score in self.images],
        }
        return json.dumps(document, indent=1, allow_nan=False)


def has_alpha(facts: Facts) -> bool:
    return bool(facts.bands and facts.bands.alpha)


def score_dataset(
    hr: str | Path,
    sr: str | Path | None,
    protocol: Protocol,
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    **source_options: Any,
) -> Scores:
    """Score results against HR, or without them, bicubic. A mean must leave nothing out, so any fault is an error."""
    hr, opening = as_place("HR", hr), check_opening(**source_options)
    matched = None if sr is None else match(hr, as_place("SR", sr), opening)
    source = open_single(hr, opening) if matched is None else matched.hr
    faults = Faults()
    for finding in name_findings(matched.pairing, "SR") if matched else ():
        faults.add(f"{finding.message} {finding.remedy}", (printable(" ".join(file)) for file in finding.files))

    def reference(index: int) -> ScoredImage:
        return ScoredImage.of(np.asarray(source[index]), has_alpha(facts_of(source, index)[0]))

    def score_one(index: int) -> tuple[Score, tuple[int, ...]] | str:
        try:
            if matched:
                truth, result = map(ScoredImage.of, matched.read(index), map(has_alpha, matched.facts(index)))
                found = compare(truth, result, protocol)
            else:
                truth = reference(index)
                found = compare_bicubic(truth, protocol)
        except (ValueError, OSError) as error:
            return printable(f"{source.name(index)}: {error}")
        return Score(source.name(index), *found), truth.colours.shape[:2]

    if len(source):
        check_depth(len(source), lambda index: reference(index).colours, protocol, hr)
    scores, sizes = [], []
    for done, outcome in enumerate(in_threads(score_one, range(len(source)), worker_count(workers)), 1):
        if isinstance(outcome, str):
            faults.add("These cannot be scored:", [outcome])
        else:
            scores.append(outcome[0])
            sizes.append(outcome[1])
        if progress:
            progress(done, len(source))
    if faults:
        raise ImageError(faults.report(hr if sr is None else f"{hr} with {sr}"))
    sequences = sequences_of([score.name for score in scores], sizes)
    means = [mean_score(name, [scores[index] for index in frames]) for name, frames in sequences.items()]
    return Scores(protocol, sr is None, scores, means)
