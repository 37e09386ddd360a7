"""`srdata.fit_recipe`."""

import logging
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._base.errors import AlignmentError
from srdata._base.levels import check_levels, check_values, levels_of, thinned
from srdata._base.threads import Progress
from srdata._base.wording import printable
from srdata._pipeline.pipeline import Pipeline
from srdata._quality.fit.kernels import Solution, gather, shared_kernels, shrinking, solve
from srdata._quality.fit.noise import fit_noise, gain_under_jpeg, lost_to_jpeg, plain_blocks
from srdata._quality.fit.report import Trial, summary, try_out
from srdata._quality.fit.samples import ALIGN_FIRST, FitSample, samples_of
from srdata._quality.measures.jpeg import JpegTraces, find_jpeg
from srdata._sources.open import as_source
from srdata._sources.source import Source, label_of

_MOST_PAIRS = 32
_JPEG_ROUNDS = 6
_OVERSHOOT = 1.8  # each round regains only part of what JPEG took, so the next starts from further on
_HELD_OUT = 4  # one pair in so many

_log = logging.getLogger("srdata")


class _Study(NamedTuple):
    sample: FitSample
    solution: Solution
    jpeg: JpegTraces | None


class Fitted(NamedTuple):
    pipeline: Pipeline
    trials: list[Trial]
    report: str


def fit_recipe(pairs: Any, *, white_level: float | None = None, black_level: float | None = None) -> Pipeline:
    """Learn the blur, the noise and the JPEG of aligned pairs, as a pipeline that makes more like them.

    Up to 32 pairs are read, evenly spread, and a quarter of those is held out. How well these are explained is logged
    at the level INFO.

    Args:
        pairs: A source of pairs, its path, or a list of (hr, lr).
        white_level: The value of white, as for `Pipeline`. So is `black_level`.

    Raises:
        AlignmentError: A pair is not aligned.
    """
    fitted = fit(as_source(pairs, None), white_level, black_level)
    _log.info("%s", fitted.report)
    return fitted.pipeline


def fit(source: Source, white_level: Any, black_level: Any, progress: Progress | None = None) -> Fitted:
    black, white = check_levels(black_level, white_level)
    samples, rounding = _read(source, black, white, progress)
    studies = list(map(_study, samples))
    usable = [study for study in studies if study]
    if len(usable) < 2:
        raise AlignmentError(
            f"The pairs in {label_of(source)} are too small or too flat to learn from, or too far apart. {ALIGN_FIRST}"
        )
    if left_out := [sample.name for sample, study in zip(samples, studies, strict=True) if not study]:
        names = printable(", ".join(left_out))
        _log.warning("These pairs are left out, as too small, too flat or too far apart: %s. %s", names, ALIGN_FIRST)

    held = range((len(usable) - 1) % _HELD_OUT, len(usable), _HELD_OUT)
    taught = [study for at, study in enumerate(usable) if at not in held]
    kernels, groups = shared_kernels([study.solution for study in taught])
    blur = T.KernelBlur(_choice([kernel.tolist() for kernel in kernels], groups))
    cleans = [study.sample.blurred(kernels[group]) for study, group in zip(taught, groups, strict=True)]
    rest = _noise_and_jpeg(taught, cleans, rounding)
    trials = [try_out(usable[at].sample, kernels, rest) for at in held]
    report = summary(len(source), [study.sample for study in taught], kernels, rest, trials)
    pipeline = Pipeline([blur, *shrinking(samples[0].scale), *rest], white_level=white, black_level=black)
    return Fitted(pipeline, trials, report)


def _study(sample: FitSample) -> _Study | None:
    """None if nothing can be learned from it."""
    evidence = gather(sample.hr, sample.lr, sample.scale) if sample.is_measured else None
    if not (evidence and evidence.energy > 0 and (solution := solve(evidence)).taps.sum() > 0):
        return None
    lr = sample.inner(sample.lr)
    jpeg = find_jpeg(lr)
    kernel = solution.kernel
    for _ in range(_JPEG_ROUNDS if jpeg else 0):
        assert jpeg
        restored = sample.lr.copy()
        sample.inner(restored)[:] += lost_to_jpeg(sample.blurred(kernel), lr, jpeg)
        solution = solve(gather(sample.hr, restored, sample.scale) or evidence)
        kernel = kernel + _OVERSHOOT * (solution.kernel - kernel)
    return _Study(sample, solution, jpeg)


def _read(
    source: Source, black: float | None, white: float | None, progress: Progress | None
) -> tuple[list[FitSample], float]:
    """The samples, and the variance that rounding has added to them."""
    if not len(source) or source.headers(0)[1] is None:
        raise ValueError(f"{label_of(source)} holds no pairs. Give HR and LR, such as the output of `srdata align`.")
    indices = np.linspace(0, len(source) - 1, min(len(source), _MOST_PAIRS)).round().astype(int).tolist()
    samples: list[FitSample] = []
    for done, index in enumerate(indices, 1):
        hr, lr = source[index]
        levels = levels_of(hr.dtype, black, white)
        check_values(thinned(hr), levels)
        if hr.dtype != lr.dtype:
            raise ValueError(f"In {source.name(index)}, HR is {hr.dtype} and LR is {lr.dtype}. Give both one dtype.")
        samples += samples_of(source.name(index), hr, lr, levels, halves=len(source) == 1)
        if samples[-1].scale != samples[0].scale:
            raise ValueError(
                f"{samples[0].name} has the scale {samples[0].scale}, and {samples[-1].name} has {samples[-1].scale}. "
                "Fit each scale by itself, or give `srdata align` one --scale."
            )
        if progress:
            progress(done, len(indices))
    return samples, 0.0 if lr.dtype.kind == "f" else (255 / levels.span) ** 2 / 12


def _noise_and_jpeg(studies: list[_Study], cleans: list[np.ndarray], rounding: float) -> list[T.Transform]:
    lrs, jpegs = [each.sample.inner(each.sample.lr) for each in studies], [each.jpeg for each in studies]
    noise, gains = fit_noise(list(map(plain_blocks, cleans, lrs)), rounding)
    coded = [found for found in jpegs if found]
    if len(coded) > len(jpegs) / 2:
        noise = noise._replace(gray=0.0)  # JPEG leaves only the gray part of any noise
    for at, found in enumerate(jpegs):
        if found:
            gains[at] = gain_under_jpeg(cleans[at], lrs[at], noise, found)
    steps = noise.transforms(gains, float(np.mean([clean.mean() for clean in cleans])))
    return [*steps, _jpeg(coded, len(jpegs))] if coded else steps


def _jpeg(coded: list[JpegTraces], pairs: int) -> T.Transform:
    low, high = min(found.quality for found in coded), max(found.quality for found in coded)
    subsampling = Counter(found.subsampling for found in coded).most_common(1)[0][0]
    return T.JPEG(low if low == high else (low, high), subsampling=subsampling, p=round(len(coded) / pairs, 2))


def _choice(values: list[Any], picks: list[int]) -> Any:
    return values[0] if len(values) == 1 else T.Choice(values, weights=np.bincount(picks).tolist())
