"""Scoring a set of results that lie in files, for `srdata score`."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import counted, printable
from srdata._quality.check.findings import name_findings
from srdata._quality.check.report import json_number
from srdata._quality.matching import match, open_single
from srdata._quality.scoring.protocol import (
    Protocol,
    ScoredImage,
    check_depth,
    check_protocol,
    compare,
    compare_bicubic,
    mean_of_frames,
    scored_frames,
)
from srdata._sources.faults import Faults
from srdata._sources.locator import as_place
from srdata._sources.open import PathOrUrl
from srdata._sources.opening import check_opening
from srdata._sources.sequences import folders_of_frames
from srdata._sources.source import facts_of

_JSON_VERSION = 1


class Score(NamedTuple):
    """The PSNR in dB and the SSIM of one image, or their means over a sequence."""

    name: str
    psnr: float
    ssim: float

    def as_document(self) -> dict[str, object]:
        return self._asdict() | {"psnr": json_number(self.psnr)}


def mean_score(name: str, scores: Sequence[Score]) -> Score:
    return Score(name, statistics.fmean(s.psnr for s in scores), statistics.fmean(s.ssim for s in scores))


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    """What `score` found. Printing it gives the table of the command `srdata score`.

    `images` has the `name`, `psnr` and `ssim` of each image. `sequences` has the mean of each sequence, and is empty
    unless the images are frames of video.
    """

    images: list[Score]
    sequences: list[Score]
    _protocol: Protocol
    _is_baseline: bool

    @property
    def psnr(self) -> float:
        """The mean in dB, over the sequences if there are any, or else over the images."""
        return self._mean.psnr

    @property
    def ssim(self) -> float:
        """The mean, taken as for `psnr`."""
        return self._mean.ssim

    @property
    def _mean(self) -> Score:
        if self.sequences:
            return mean_score("mean of the sequences", self.sequences)
        return mean_score("mean", self.images)

    def __repr__(self) -> str:
        return f"<Scores of {counted(len(self.images), 'image')}: PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f}>"

    def __str__(self) -> str:
        amount = counted(len(self.images), "image")
        rows = [*self.images, self._mean]
        if self.sequences:
            amount = f"{counted(len(self.images), 'frame')} in {counted(len(self.sequences), 'sequence')}"
            rows = [*self.sequences, mean_score("mean of the frames", self.images), self._mean]
        width = max(len(printable(row.name)) for row in rows)
        return "\n".join(
            [
                f"{'Bicubic baseline' if self._is_baseline else 'Scores'} for {amount} {self._protocol}",
                f"{'':{width}}  PSNR, dB    SSIM",
                *(f"{printable(row.name):{width}}  {row.psnr:8.2f}  {row.ssim:.4f}" for row in rows),
            ]
        )

    def to_json(self) -> str:
        """The protocol, the means, and the score of every sequence and image."""
        options = self._protocol._asdict()
        document = {
            "version": _JSON_VERSION,
            "protocol": options.pop("name"),
            **options,
            "round_y": self._protocol.round_y,
            "baseline": self._is_baseline,
            "psnr": json_number(self.psnr),
            "ssim": self.ssim,
            "sequences": [score.as_document() for score in self.sequences],
            "images": [score.as_document() for score in self.images],
        }
        return json.dumps(document, indent=1, allow_nan=False)


def score(
    hr: PathOrUrl,
    sr: PathOrUrl | None = None,
    *,
    scale: int,
    protocol: str = "matlab",
    y: bool = True,
    shave: int | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **source_options: Any,
) -> Scores:
    """Give the PSNR and SSIM of saved results, as super-resolution papers compute them.

    Args:
        hr, sr: Give the reference images and the results as for `open_source`, whose options also apply. They are
            paired by name. Without `sr`, bicubic is scored.
        scale: HR is trimmed to a multiple of this. Give 1 for restoration.
        protocol: "matlab" rounds luma. "basicsr" does not, and reads gray as RGB.
        y: Compare only luma. False compares all channels.
        shave: Leave out this many pixels at each edge. The default is the scale.
        white_level, black_level: The range of the values, if it is not that of their dtype.
        workers: Score this many images at once.
        progress: It is called with the number of images that are done, and their total.

    Raises:
        ImageError: An image has no partner, or cannot be scored. A mean must leave nothing out.

    >>> bicubic = srdata.score("photos", scale=4)
    >>> len(bicubic.images), 20 < bicubic.psnr < 40
    (4, True)
    """
    rules = check_protocol(protocol, scale=scale, y=y, shave=shave, white_level=white_level, black_level=black_level)
    hr = as_place("HR", hr)
    opening = check_opening(**source_options)
    matched = None if sr is None else match(hr, as_place("SR", sr), opening)
    source = open_single(hr, opening) if matched is None else matched.hr
    faults = Faults()
    for finding in name_findings(matched.pairing, "SR") if matched else ():
        faults.add(f"{finding.message} {finding.remedy}", (printable(" ".join(file)) for file in finding.files))

    def reference(index: int) -> list[ScoredImage]:
        return scored_frames(np.asanyarray(source[index]), facts_of(source, index)[0])

    def score_one(index: int) -> tuple[Score, tuple[int, ...]] | str:
        try:
            if matched:
                high, result = matched.read(index)
                hr_facts, sr_facts = matched.facts(index)
                truth = scored_frames(high, hr_facts)
                found = _compare_frames(truth, scored_frames(result, sr_facts, is_result=True), rules)
            else:
                truth = reference(index)
                found = mean_of_frames(
                    truth, lambda at: compare_bicubic(truth[at], rules), rules, is_volume=len(truth) > 1
                )
        except (ValueError, OSError) as error:
            return printable(f"{source.name(index)}: {error}")
        return Score(source.name(index), *found), truth[0].colours.shape[:2]

    if len(source):
        check_depth(len(source), lambda index: _middle(reference(index)).colours, rules, hr)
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
    sequences = folders_of_frames([each.name for each in scores], sizes)
    means = [mean_score(name, [scores[index] for index in frames]) for name, frames in sequences.items()]
    return Scores(scores, means, rules, sr is None)


def _middle(frames: list[ScoredImage]) -> ScoredImage:
    return frames[len(frames) // 2]


def _compare_frames(hr: list[ScoredImage], sr: list[ScoredImage], protocol: Protocol) -> list[float]:
    if len(hr) != len(sr):
        raise ImageError(f"It has {counted(len(hr), 'slice')}, and its result has {len(sr)}. Give both the same.")
    return mean_of_frames(hr, lambda at: compare(hr[at], sr[at], protocol), protocol, is_volume=len(hr) > 1)
