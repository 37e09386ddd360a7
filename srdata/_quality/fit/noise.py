"""The noise in what a kernel leaves unexplained. Images are (H, W, C) floats with white at 255."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.steps.noise import MAX_PEAK
from srdata._quality.fit.kernels import BLOCK
from srdata._quality.measures.jpeg import JpegTraces

_OUTLIER = 2.0  # times the expected variance, which pure noise exceeds in one block of 100,000
_NEGLIGIBLE = 0.05  # a share of the variance, or a spread between pairs
_LEAST_VARIANCE = 0.02


class Blocks(NamedTuple):
    """The plainer blocks of a pair, where an error of the kernel or of the alignment matters least."""

    levels: np.ndarray
    variances: np.ndarray
    gray: float  # the share of the variance that all channels have in common


class NoiseModel(NamedTuple):
    """The variance at a level is `slope · level + floor`."""

    slope: float
    floor: float
    gray: float

    def transforms(self, gains: Sequence[float], level: float) -> list[T.Transform]:
        """With its deviation times any of these gains. A part that is negligible at this level is left out."""
        low, high = np.percentile(gains, [10, 90])
        ends = [float(np.median(gains))] if high <= (1 + 2 * _NEGLIGIBLE) * low else [low, high]
        total = self.slope * level + self.floor
        if total * high**2 < _LEAST_VARIANCE:
            return []

        def times(value: float) -> Any:
            values = tuple(float(f"{value * end:.3g}") for end in ends)
            return values if len(values) > 1 else values[0]

        gray = 0.0 if self.gray < 2 * _NEGLIGIBLE else 1.0 if self.gray > 1 - 2 * _NEGLIGIBLE else self.gray
        shares = [(share, is_gray) for share, is_gray in ((1 - gray, 0.0), (gray, 1.0)) if share]
        made: list[T.Transform] = []
        if self.slope * level > _NEGLIGIBLE * total:
            for share, is_gray in shares:
                peak = float(f"{min(255 / (self.slope * share), MAX_PEAK):.3g}")
                made.append(T.PoissonNoise(times(np.sqrt(self.slope * share * peak / 255)), peak=peak, gray=is_gray))
        if self.floor > _NEGLIGIBLE * total:
            made += [T.GaussianNoise(times(np.sqrt(self.floor * share)), gray=is_gray) for share, is_gray in shares]
        return made


def _split(image: np.ndarray) -> np.ndarray:
    """(block, channel, pixel)."""
    rows, columns = (side // BLOCK for side in image.shape[:2])
    blocks = image[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK, -1)
    return blocks.transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1, BLOCK**2)


def plain_blocks(clean: np.ndarray, lr: np.ndarray) -> Blocks:
    """`clean` is LR as the kernel predicts it. Blocks are chosen by it alone, or the choice would favour low noise."""
    clean, residual = _split(clean), _split(lr - clean)
    detail = clean.var(axis=2).sum(axis=1)
    plain = detail <= np.median(detail)
    clean, residual = clean[plain], residual[plain] - residual[plain].mean(axis=2, keepdims=True)
    levels, variances, count = clean.mean(axis=2), residual.var(axis=2, ddof=1), clean.shape[1]
    gray = (residual.sum(axis=1).var() / (count * residual.var() + 1e-12) - 1) / max(count - 1, 1)
    room = np.minimum(levels, 255 - levels)
    unclipped = room >= min(2.5 * np.sqrt(np.median(variances)), np.percentile(room, 90))
    return Blocks(levels[unclipped].clip(0), variances[unclipped], float(np.clip(gray, 0, 1)))


def fit_noise(pairs: Sequence[Blocks], rounding: float) -> tuple[NoiseModel, list[float]]:
    """One law for all pairs, and each pair's gain on its deviation. `rounding` is the variance that rounding adds."""
    levels = np.concatenate([pair.levels for pair in pairs])
    measured = np.concatenate([pair.variances for pair in pairs])
    owner = np.repeat(np.arange(len(pairs)), [len(pair.levels) for pair in pairs])
    design = np.column_stack([levels, np.ones(len(levels))])
    law, gains = np.array([0, 1.0]), np.array([np.median(pair.variances) + 1e-6 for pair in pairs])
    for _ in range(20):
        expected = gains[owner] * (design @ law) + rounding + 1e-6
        root = (measured < _OUTLIER * expected) / expected  # a variance errs in proportion to itself
        target = root * (measured - rounding)
        law = _non_negative(design * (root * gains[owner])[:, None], target)
        shape = root * (design @ law)
        gains = np.maximum(np.bincount(owner, shape * target) / (np.bincount(owner, shape**2) + 1e-30), 1e-9)
        law, gains = law * np.median(gains), gains / np.median(gains)
    slope, floor = law.tolist()
    return NoiseModel(slope, floor, float(np.median([pair.gray for pair in pairs]))), np.sqrt(gains).tolist()


def _non_negative(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    tried = [np.linalg.lstsq(design * used, target, rcond=None)[0].clip(0) for used in ((0, 1), (1, 0), (1, 1))]
    return min(tried, key=lambda law: float(np.sum((design @ law - target) ** 2)))


def gain_under_jpeg(clean: np.ndarray, lr: np.ndarray, noise: NoiseModel, found: JpegTraces) -> float:
    """JPEG hides weak noise and swells strong noise. This gain on the noise leaves as much after it as LR has."""
    wanted, low, high = plain_blocks(clean, lr).variances.mean(), 0.1, 10.0
    for _ in range(9):
        gain = (low * high) ** 0.5
        left = plain_blocks(clean, _coded(clean, noise, gain, found, 0)).variances.mean()
        low, high = (gain, high) if left < wanted else (low, gain)
    return (low * high) ** 0.5


def lost_to_jpeg(clean: np.ndarray, lr: np.ndarray, found: JpegTraces) -> np.ndarray:
    """The detail that JPEG drops on average. A kernel would take that loss for blur, and the recipe apply it twice."""
    noise = NoiseModel(0, 9, 0)
    gain = gain_under_jpeg(clean, lr, noise, found)
    return clean - np.mean([_coded(clean, noise, gain, found, index) for index in range(8)], axis=0)


def _coded(clean: np.ndarray, noise: NoiseModel, gain: float, found: JpegTraces, index: int) -> np.ndarray:
    top, left = (-at % 8 for at in found.corner)
    steps = [*noise.transforms([gain], float(clean.mean())), T.JPEG(found.quality, subsampling=found.subsampling)]
    on_grid = np.pad(clean.clip(0, 255), [(top, 0), (left, 0), (0, 0)], "edge")
    return Pipeline(steps, seed=0, white_level=255)(on_grid, index=index).lr[top:, left:]
