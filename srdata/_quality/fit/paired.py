"""Learning a recipe from aligned pairs."""

import logging
from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._base.errors import AlignmentError
from srdata._base.threads import Progress
from srdata._base.wording import printable
from srdata._pipeline.pipeline import Pipeline
from srdata._quality.fit.kernels import KernelFit, gather, shared_kernels, shrinking, solve
from srdata._quality.fit.noise import NoiseModel, match_noise, read_noise
from srdata._quality.fit.ranges import FittedRange, jpeg_steps
from srdata._quality.fit.readings import FitLevels, readable_item, spread_over
from srdata._quality.fit.report import Fitted
from srdata._quality.fit.samples import ALIGN_FIRST, FitSample, samples_of
from srdata._quality.fit.trials import summary, try_out
from srdata._quality.measures.jpeg import JpegTraces, find_jpeg
from srdata._quality.measures.noise import Noise, measure_noise
from srdata._sources.source import MASK, VALID, Source, columns_of, label_of, value_of

_MOST_PAIRS = 32
_JPEG_ROUNDS = 6
_OVERSHOOT = 1.8  # each round regains only part of what JPEG took, so the next starts from further on
_HELD_OUT = 4  # one pair in so many

_log = logging.getLogger("srdata")


class _Study(NamedTuple):
    sample: FitSample
    solution: KernelFit
    jpeg: JpegTraces | None


def fit_pairs(source: Source, depth: FitLevels, progress: Progress | None) -> Fitted:
    samples, rounding = _read(source, depth, progress)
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
    taps = [kernel.tolist() for kernel in kernels]
    blur = T.KernelBlur(taps[0] if len(taps) == 1 else T.Choice(taps, weights=np.bincount(groups).tolist()))
    cleans = [study.sample.blurred(kernels[group]) for study, group in zip(taught, groups, strict=True)]
    rest = _noise_and_jpeg(taught, cleans, rounding)
    trials = [try_out(usable[at].sample, kernels, rest, rounding) for at in held]
    report = summary(len(source), [study.sample for study in taught], kernels, rest, trials)
    pipeline = Pipeline([blur, *shrinking(samples[0].scale), *rest], white_level=depth.white, black_level=depth.black)
    return Fitted(pipeline, report, [trial.panels() for trial in trials], has_pairs=True)


def _study(sample: FitSample) -> _Study | None:
    """None if nothing can be learned from it."""
    evidence = gather(sample.hr, sample.lr, sample.scale) if sample.is_measured else None
    if not (evidence and evidence.energy > 0 and (solution := solve(evidence)).taps.sum() > 0):
        return None
    lr = sample.inner(sample.lr)
    jpeg = find_jpeg(lr)
    kernel = solution.kernel
    if not jpeg:
        return _Study(sample, solution, None)
    noise = measure_noise(lr, jpeg, 1 / 12)
    sigma = noise.luma.sigma(0) if noise else 0
    for _ in range(_JPEG_ROUNDS):
        restored = sample.lr.copy()
        sample.inner(restored)[:] += _lost_to_jpeg(sample.blurred(kernel), sigma, jpeg)
        solution = solve(gather(sample.hr, restored, sample.scale) or evidence)
        kernel = kernel + _OVERSHOOT * (solution.kernel - kernel)
    return _Study(sample, solution, jpeg)


def _read(source: Source, depth: FitLevels, progress: Progress | None) -> tuple[list[FitSample], float]:
    """The samples, and the variance that rounding has added to them."""
    indices = spread_over(len(source), _MOST_PAIRS)
    samples: list[FitSample] = []
    rounding = 0.0
    for done, index in enumerate(indices, 1):
        if (item := readable_item(source, index)) is None:
            continue
        hr, lr = item
        valid = value_of(source, index, VALID) if columns_of(source).get(VALID) == MASK else None
        rounding = depth.rounding(hr)
        levels = depth.levels(hr)
        if hr.dtype != lr.dtype:
            raise ValueError(f"In {source.name(index)}, HR is {hr.dtype} and LR is {lr.dtype}. Give both one dtype.")
        samples += samples_of(source.name(index), hr, lr, valid, levels, halves=len(source) == 1)
        if samples[-1].scale != samples[0].scale:
            raise ValueError(
                f"{samples[0].name} has the scale {samples[0].scale}, and {samples[-1].name} has {samples[-1].scale}. "
                "Fit each scale by itself, or give `srdata align` one --scale."
            )
        if progress:
            progress(done, len(indices))
    return samples, rounding


def _noise_and_jpeg(studies: list[_Study], cleans: list[np.ndarray], rounding: float) -> list[T.Transform]:
    """`cleans` are the LRs as their kernels predict them."""
    jpegs = [study.jpeg for study in studies]

    def measured(lrs: list[np.ndarray], rounding: float) -> list[Noise]:
        found = (measure_noise(lr, jpeg, rounding, clean) for lr, jpeg, clean in zip(lrs, jpegs, cleans, strict=True))
        return [noise for noise in found if noise]

    def simulate(model: NoiseModel) -> list[Noise]:
        made = [_degraded(clean, model, jpeg, at) for at, (clean, jpeg) in enumerate(zip(cleans, jpegs, strict=True))]
        return measured(made, rounding if any(jpegs) else 0)

    model = read_noise(measured([study.sample.inner(study.sample.lr) for study in studies], rounding))
    return [*match_noise(model, simulate).transforms(), *jpeg_steps(jpegs)]


def _lost_to_jpeg(clean: np.ndarray, sigma: float, jpeg: JpegTraces) -> np.ndarray:
    """The detail that JPEG drops on average. A kernel would take that loss for blur, and the recipe apply it twice."""
    model = NoiseModel(FittedRange(sigma, sigma), gray=1.0)  # a kernel is fitted to luma, whose noise this is
    return clean - np.mean([_degraded(clean, model, jpeg, index) for index in range(8)], axis=0)


def _degraded(clean: np.ndarray, model: NoiseModel, jpeg: JpegTraces | None, index: int) -> np.ndarray:
    """With this noise, and with this JPEG on its own grid."""
    top, left = (-at % 16 for at in jpeg.corner) if jpeg else (0, 0)
    on_grid = np.pad(clean.clip(0, 255), [(top, 0), (left, 0), (0, 0)], "edge")
    pipeline = Pipeline([*model.transforms(), *jpeg_steps([jpeg])], seed=0, white_level=255)
    return pipeline(on_grid, index=index).lr[top:, left:]
