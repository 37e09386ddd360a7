"""Making low-quality pictures from the clean photographs, to be measured as the real ones are."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srdata import transforms as T
from srdata._pipeline.pipeline import Pipeline
from srdata._quality.fit.readings import (
    FitLevels,
    MeasuredPicture,
    check_white,
    edges_at,
    is_flat,
    read_picture,
    spread_over,
    still_of,
)
from srdata._quality.measures.edges import Edges
from srdata._quality.measures.jpeg import JpegTraces, planes_of
from srdata._quality.measures.noise import Noise, measure_noise
from srdata._sources.source import Source, label_of

_SCENES = 20
_SIDE, _LEAST_SIDE = 288, 40  # LR pixels
_MOST_SIDE = 1024  # HR pixels, unless the scale is very large


@dataclass
class Simulator:
    """Parts of the clean photographs, each of which stands for one real picture."""

    scenes: list[np.ndarray]
    scale: float
    depth: FitLevels

    @classmethod
    def of(cls, source: Source, scale: float, depth: FitLevels) -> "Simulator":
        side = math.ceil(max(min(_SIDE * scale, _MOST_SIDE), 3 * _LEAST_SIDE * scale))
        indices = spread_over(len(source), _SCENES)
        scenes = []
        check_white(source, depth)
        for index in indices:
            if (image := still_of(source, index)) is None or not image.size:
                continue
            depth.levels(image)
            if min(image.shape[:2]) >= _LEAST_SIDE * scale:
                scenes += _parts(image, side, -(-_SCENES // len(indices)))
        scenes = [scene for scene in scenes if not is_flat(planes_of(depth.as_floats(scene))[0])]
        made = cls(scenes, scale, depth)
        if not made.edges([T.Downscale(scale)], 1):
            raise ValueError(
                f"The clean photographs in {label_of(source)} are too small or too flat. At scale {scale:g}, give as "
                f"hr sharp ones of {math.ceil(3 * _LEAST_SIDE * scale)} pixels a side or more."
            )
        return made

    @property
    def unit(self) -> float:
        """The step between two whole numbers, where white is 255."""
        return (12 * self.depth.rounding(self.scenes[0])) ** 0.5

    def make(self, steps: Sequence[T.Transform], count: int | None = None) -> list[np.ndarray]:
        """An LR for each scene, or so many in all. Every call draws the same, so that only the steps differ."""
        depths = {self.depth.of(scene.dtype) for scene in self.scenes}
        pipelines = {each: Pipeline(steps, seed=0, black_level=each.black, white_level=each.white) for each in depths}
        scenes = itertools.islice(itertools.cycle(self.scenes), count or len(self.scenes))
        return [pipelines[self.depth.of(scene.dtype)](scene, index=index).lr for index, scene in enumerate(scenes)]

    def edges(self, steps: Sequence[T.Transform], stride: int) -> list[Edges]:
        found = (edges_at(planes_of(self.depth.as_floats(lr))[0], stride) for lr in self.make(steps))
        return [edges for edges in found if edges]

    def noises(self, steps: Sequence[T.Transform], jpeg: JpegTraces | None) -> list[Noise]:
        """The steps are followed by this JPEG."""
        coding = [T.JPEG(jpeg.quality, subsampling=jpeg.subsampling)] if jpeg else []
        made = self.make([*steps, *coding])
        on_grid = jpeg and jpeg._replace(corner=(0, 0))
        found = (measure_noise(self.depth.as_floats(lr), on_grid, self.depth.rounding(lr)) for lr in made)
        return [noise for noise in found if noise]

    def readings(self, steps: Sequence[T.Transform], count: int) -> list[MeasuredPicture]:
        return [read_picture("", lr, self.depth) for lr in self.make(steps, count)]


def _parts(image: np.ndarray, side: int, most: int) -> list[np.ndarray]:
    """Squares from all over an image. The plainest are passed over, since they show no blur."""
    starts = (np.linspace(0, max(length - side, 0), math.ceil(length / side), dtype=int) for length in image.shape[:2])
    parts = [image[top : top + side, left : left + side] for top, left in itertools.product(*starts)]
    parts.sort(key=lambda part: -np.square(np.diff(part[::8, :, 0].astype(np.float32))).mean())
    busier = parts[: max(most, (len(parts) + 1) // 2)]
    return [
        np.ascontiguousarray(busier[at][..., : 3 if image.shape[2] >= 3 else 1])
        for at in spread_over(len(busier), most)
    ]
