"""Scoring a set of results, for `srdata score`."""

import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import UINT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.levels import Levels, check_levels, levels_of
from srdata._base.telling import Notice
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import counted, printable
from srdata._cpu.resize import resize
from srdata._quality.check.findings import name_findings
from srdata._quality.check.report import json_number
from srdata._quality.matching import match, open_single
from srdata._sources.faults import Faults
from srdata._sources.sides import as_place, check_opening
from srdata._tables.colour import has_colour
from srdata._tables.luma import studio_luma
from srdata._tables.taps import HALF_UP
from srdata.metrics import psnr, ssim

_JSON_VERSION = 1
_SHALLOW = Notice(
    "The peak is 65535, which flatters the scores of",
    "If they have fewer than 16 bits, give their white with --white-level, such as 4095.",
)


class Protocol(NamedTuple):
    """How images are compared. All but `scale` are the options of `metrics.psnr`."""

    scale: int
    y: bool
    shave: int
    round_y: bool
    white_level: float | None = None
    black_level: float | None = None

    def levels(self, dtype: np.dtype) -> Levels:
        return levels_of(dtype, *check_levels(self.black_level, self.white_level))


class Score(NamedTuple):
    name: str
    psnr: float
    ssim: float


class Scores(NamedTuple):
    protocol: Protocol
    baseline: bool
    images: list[Score]

    @property
    def mean(self) -> Score:
        _, psnrs, ssims = zip(*self.images, strict=True)
        return Score("mean", statistics.fmean(psnrs), statistics.fmean(ssims))

    def as_text(self) -> str:
        scale, y, shave, round_y, *_ = self.protocol
        values = "all channels" if not y else "luma" if round_y else "unrounded luma"
        rows = [score._replace(name=printable(score.name)) for score in (*self.images, self.mean)]
        width = max(len(row.name) for row in rows)
        return "\n".join(
            [
                f"{'Bicubic baseline' if self.baseline else 'Scores'} for {counted(len(self.images), 'image')} at "
                f"scale {scale}, on {values}, with {shave} px shaved",
                f"{'':{width}}  PSNR, dB    SSIM",
                *(f"{row.name:{width}}  {row.psnr:8.2f}  {row.ssim:.4f}" for row in rows),
            ]
        )

    def as_json(self) -> str:
        document = {
            "version": _JSON_VERSION,
            **self.protocol._asdict(),
            "baseline": self.baseline,
            "psnr": json_number(self.mean.psnr),
            "ssim": self.mean.ssim,
            "images": [score._asdict() | {"psnr": json_number(score.psnr)} for score in self.images],
        }
        return json.dumps(document, indent=1, allow_nan=False)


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
    checks.integer("scale", protocol.scale, 1)
    checks.integer("shave", protocol.shave, 0)
    check_levels(protocol.black_level, protocol.white_level)
    hr, opening = as_place("HR", hr), check_opening(**source_options)
    matched = None if sr is None else match(hr, as_place("SR", sr), opening)
    source = open_single(hr, opening) if matched is None else matched.hr
    faults = Faults()
    for finding in name_findings(matched.pairing, "SR") if matched else ():
        faults.add(f"{finding.message} {finding.remedy}", (printable(" ".join(file)) for file in finding.files))

    brightest: list[int] = []  # of each 16-bit image

    def score_one(index: int) -> Score | str:
        try:
            images: Any = matched.read(index) if matched else _with_baseline(np.asarray(source[index]), protocol)
            if images[0].dtype == UINT16 and protocol.white_level is None:
                brightest.append(images[0].max())
            return Score(source.name(index), *_compare(images[0], images[1], protocol))
        except (ValueError, OSError) as error:
            return printable(f"{source.name(index)}: {error}")

    scores = []
    for done, result in enumerate(in_threads(score_one, range(len(source)), worker_count(workers)), 1):
        if isinstance(result, str):
            faults.add("These cannot be scored:", [result])
        else:
            scores.append(result)
        if progress:
            progress(done, len(source))
    if faults:
        raise ImageError(faults.report(hr if sr is None else f"{hr} with {sr}"))
    if brightest and max(brightest) < 2**14:
        _SHALLOW._replace(detail=f"no value is above {max(brightest)}").warn(len(brightest), hr, source.name(0))
    return Scores(protocol, sr is None, scores)


def _compare(hr: np.ndarray, sr: np.ndarray, protocol: Protocol) -> tuple[float, float]:
    if sr.shape[:2] == hr.shape[:2]:
        sr = _trimmed(sr, protocol.scale)
    hr = _trimmed(hr, protocol.scale)
    # Networks take a gray picture as three equal channels. As luma of those, it would lose a seventh of its range.
    if hr.ndim == 2 and sr.ndim == 3 and has_colour(sr.shape[2]):
        sr = _like(sr[..., :3].mean(axis=2), sr)
    options = protocol._asdict()
    del options["scale"]
    return psnr(hr, sr, **options), ssim(hr, sr, **options)


def _with_baseline(hr: np.ndarray, protocol: Protocol) -> tuple[np.ndarray, np.ndarray]:
    """HR, and its bicubic round trip. The papers' figures come from luma that is resized in doubles."""
    hr = _trimmed(hr, protocol.scale)
    if protocol.y and protocol.round_y:
        luma = studio_luma(np.atleast_3d(hr), protocol.levels(hr.dtype), rounded=True)[..., 0]
        hr, baseline = _like(luma, hr), _like(_round_trip(luma, protocol.scale), hr)
    else:
        baseline = _round_trip(hr, protocol.scale)
    black, white = protocol.levels(hr.dtype)
    return hr, baseline if hr.dtype.kind == "f" else baseline.clip(int(black), int(white))


def _round_trip(image: np.ndarray, scale: int) -> np.ndarray:
    return resize(resize(image, (image.shape[0] // scale, image.shape[1] // scale)), image.shape[:2])


def _trimmed(image: np.ndarray, scale: int) -> np.ndarray:
    height, width = image.shape[:2]
    if min(height, width) < scale:
        raise ImageError(f"It is {height}x{width}, less than one pixel at scale {scale}. Use a smaller scale.")
    return image[: height - height % scale, : width - width % scale]


def _like(values: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Floats in an image's dtype."""
    if image.dtype.kind != "f":
        values = np.floor(values + HALF_UP).clip(np.iinfo(image.dtype).min, WHITE[image.dtype])
    return values.astype(image.dtype)
