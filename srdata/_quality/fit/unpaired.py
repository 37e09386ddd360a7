"""Learning a recipe from low-quality pictures alone, with clean photographs of other scenes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._quality.fit.blur import Optics, fit_optics, stride_for
from srdata._quality.fit.noise import NoiseModel, match_noise, read_noise, shared_grain
from srdata._quality.fit.ranges import FittedRange, jpeg_steps
from srdata._quality.fit.readings import MeasuredPicture
from srdata._quality.fit.simulation import Simulator
from srdata._quality.measures.jpeg import JpegTraces

_MOST_SPLITS = 2  # in a row, which gives up to four groups
_LEAST_GROUP, _LEAST_SHARE = 4, 0.12
_APART = 5.0  # the distance between two groups, in deviations within them
_LEAST_DEVIATIONS = 0.13, 0.1  # of the logarithms of noise and of width


class Cluster(NamedTuple):
    """Pictures that are alike, and their recipe."""

    readings: list[MeasuredPicture]
    optics: Optics
    noise: NoiseModel
    steps: list[T.Transform]


def fit_groups(readings: list[MeasuredPicture], simulator: Simulator) -> list[Cluster]:
    """The largest comes first."""
    groups = sorted(_split(readings, _MOST_SPLITS), key=len, reverse=True)
    return [_fit_group(group, simulator) for group in groups]


def steps_of(groups: Sequence[Cluster]) -> list[T.Transform]:
    if len(groups) == 1:
        return groups[0].steps
    return [T.OneOf([T.Compose(group.steps) for group in groups], [len(group.readings) for group in groups])]


def _fit_group(readings: list[MeasuredPicture], simulator: Simulator) -> Cluster:
    """JPEG is read off. Noise is read next, since blur hardly hides it, and is corrected once the blur is known."""
    jpegs = [reading.jpeg for reading in readings]
    coding = jpeg_steps(jpegs)
    noise = read_noise([reading.noise for reading in readings if reading.noise])
    optics = fit_optics(readings, simulator, [*noise.transforms(), *coding])
    first = optics.transforms(simulator.scale)
    noise = match_noise(noise, lambda model: simulator.noises([*first, *model.transforms()], _middle_jpeg(jpegs)))
    # The scenes' own noise is unknown to about a level, so less than half of one says nothing.
    if max(noise.sigma.high, noise.colour) < simulator.unit / 2:
        noise = NoiseModel(FittedRange(0, 0))
    return Cluster(readings, optics, noise, [*first, *noise.transforms(), *coding])


def _middle_jpeg(jpegs: Sequence[JpegTraces | None]) -> JpegTraces | None:
    return sorted(jpegs, key=lambda jpeg: jpeg.quality if jpeg else 101)[len(jpegs) // 2]


def _split(readings: list[MeasuredPicture], splits: int) -> list[list[MeasuredPicture]]:
    """Part the pictures where their noise or their blur falls into two clear heaps. Ranges take care of the rest."""
    least = max(_LEAST_GROUP, round(_LEAST_SHARE * len(readings)))
    if not splits or len(readings) < 2 * least:
        return [readings]
    cuts = []
    for values, deviation in zip(_features(readings), _LEAST_DEVIATIONS, strict=True):
        ordered = np.sort(values)
        for count in range(least, len(values) - least + 1):
            low, high = ordered[:count], ordered[count:]
            within = np.sqrt((low.var() * len(low) + high.var() * len(high)) / len(values) + deviation**2)
            cuts.append(((high.mean() - low.mean()) / within, values >= high[0]))
    distance, is_high = max(cuts, key=lambda cut: cut[0])
    if distance < _APART:
        return [readings]
    halves = ([each for each, high in zip(readings, is_high, strict=True) if high == side] for side in (False, True))
    return [group for half in halves for group in _split(half, splits - 1)]


def _features(readings: Sequence[MeasuredPicture]) -> np.ndarray:
    """The logarithms of each picture's noise and of its edges' width, with the median for what it does not show."""
    lumas = [reading.noise.luma for reading in readings if reading.noise]
    grain = shared_grain(lumas) if lumas else 0.0
    stride = stride_for(readings)
    rows = []
    for reading in readings:
        edges = reading.edges(stride)
        rows.append((reading.noise.luma.most_sigma(grain) + 1.5 if reading.noise else 0, edges.width if edges else 0))
    columns = np.array(rows, float).T
    for column in columns:
        column[column == 0] = np.median(column[column > 0]) if column.any() else 1
    return np.log(columns)
