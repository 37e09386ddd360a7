"""What is measured on a low-quality picture, real or made, and how the real ones are read."""

import functools
import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srdata._base.arrays import UINT8, UINT16, WHITE
from srdata._base.levels import Levels, check_values, levels_of, thinned
from srdata._base.nodata import missing_in
from srdata._base.threads import Progress, in_threads, worker_count
from srdata._base.wording import counted, printable
from srdata._pipeline.white import uses_full_range
from srdata._quality.fit.windows import busiest_window, largest_window
from srdata._quality.measures.bars import Bars, find_bars
from srdata._quality.measures.edges import Edges, measure_edges
from srdata._quality.measures.jpeg import JpegTraces, blocks_of, find_jpeg, planes_of, stated_jpeg
from srdata._quality.measures.noise import Noise, measure_noise
from srdata._quality.measures.planes import as_bytes, contrast, thumbnail_of
from srdata._registration.gaps import in_any_band
from srdata._sources.skipping import is_files_fault, tell_skipped
from srdata._sources.source import Item, Source, label_of, paths_of, table_of

FEWEST_PICTURES = 5
STRIDES = (1, 2, 4)  # a blur that is too wide for the edges' window is measured on a picture shrunk by one of these
_MOST_PICTURES = 100
_EDGE_SIDE = 512  # of the part whose edges are measured
_TILE, _MOST_TILES = 128, 36  # of a larger picture, in which JPEG and noise are measured
_LEAST_CONTRAST = 0.75  # levels of 255 in a thumbnail, below which `curate` too calls a picture flat
_SHOWN = 6  # names

_log = logging.getLogger("srdata")


class FitLevels(NamedTuple):
    """The levels that the user gave."""

    black: float | None
    white: float | None

    def of(self, dtype: np.dtype) -> "FitLevels":
        """A white that bytes cannot hold is meant for the other, deeper pictures."""
        return FitLevels(None, None) if dtype == UINT8 and (self.white or 0) > WHITE[UINT8] else self

    def levels(self, image: np.ndarray) -> Levels:
        levels = levels_of(image.dtype, *self.of(image.dtype))
        check_values(thinned(image), levels)
        return levels

    def rounding(self, image: np.ndarray) -> float:
        """The variance that whole numbers add, where white is 255."""
        return 0.0 if image.dtype.kind == "f" else (255 / self.levels(image).span) ** 2 / 12

    def as_floats(self, image: np.ndarray) -> np.ndarray:
        """(H, W, 1 or 3), with white at 255."""
        levels = levels_of(image.dtype, *self.of(image.dtype))
        image = np.atleast_3d(image)
        colours = image[..., : 3 if image.shape[2] >= 3 else 1].astype(np.float32)
        return (colours - np.float32(levels.black)) * np.float32(255 / levels.span)


@dataclass
class MeasuredPicture:
    name: str
    window: np.ndarray  # the busiest part, as bytes
    luma: np.ndarray  # of that part
    jpeg: JpegTraces | None
    noise: Noise | None

    def __post_init__(self) -> None:
        self.edges = functools.cache(functools.partial(edges_at, self.luma))


def edges_at(luma: np.ndarray, stride: int) -> Edges | None:
    """The width is in the picture's own pixels."""
    edges = measure_edges(luma if stride == 1 else blocks_of(luma, (stride, stride)).mean(axis=(2, 3)))
    return edges and edges._replace(width=edges.width * stride)


def readable_item(source: Source, index: int) -> Item | None:
    """A fit needs no picture in particular, so a damaged one is only named."""
    try:
        return source[index]
    except Exception as error:
        if not is_files_fault(error):
            raise
        tell_skipped(source.name(index), error, table_of(source).warn_once)
        return None


def still_of(source: Source, index: int) -> np.ndarray | None:
    """(H, W, C), unless it is damaged. Of a pair it is HR, and of a clip or a volume the middle frame."""
    if (item := readable_item(source, index)) is None:
        return None
    image = item[0] if isinstance(item, tuple) else item
    image = image[len(image) // 2] if image.ndim == 4 else image
    image = image.reshape(*image.shape[:2], -1)
    rows, columns = largest_window(~in_any_band(missing_in(image, None)))
    return np.asarray(image)[rows, columns]


def check_white(source: Source, depth: FitLevels) -> None:
    """Refuse uint16 that seems to hold fewer bits, in which all would look flat and noiseless."""
    if depth.white is None:
        stills = (still_of(source, index) for index in spread_over(len(source), FEWEST_PICTURES))
        deep = itertools.takewhile(lambda image: image is None or image.dtype == UINT16, stills)
        uses_full_range(([image] for image in deep if image is not None), None, label_of(source), "the fit")


def is_flat(luma: np.ndarray) -> bool:
    """A ramp would pass for a very wide edge."""
    return contrast(thumbnail_of(np.rint(luma.clip(0, 255)).astype(np.uint8))) < _LEAST_CONTRAST


def read_picture(
    name: str, image: np.ndarray, depth: FitLevels, stated: tuple[int, str] | None = None
) -> MeasuredPicture:
    """`stated` is the JPEG in its file's header."""
    sample = depth.as_floats(_tiles_of(image))
    jpeg = _settled(find_jpeg(sample), stated)
    window = depth.as_floats(image[busiest_window(image, _EDGE_SIDE)])
    shown = np.rint(window.clip(0, 255)).astype(np.uint8)
    return MeasuredPicture(name, shown, planes_of(window)[0], jpeg, measure_noise(sample, jpeg, depth.rounding(image)))


def read_real(source: Source, depth: FitLevels, progress: Progress | None) -> list[MeasuredPicture]:
    """Of the pictures that have edges enough. Too few of those are refused."""
    label = label_of(source)
    if len(source) < FEWEST_PICTURES:
        raise ValueError(
            f"There are too few pictures in {label}: {len(source)}. Scenes differ, so a fit without pairs needs at "
            f"least {FEWEST_PICTURES}, and a dozen or more are better."
        )

    def read(index: int) -> MeasuredPicture | None:
        if (image := still_of(source, index)) is None or not image.size:
            return None
        stated = next(filter(None, map(stated_jpeg, paths_of(source, [index]))), None)
        return read_picture(source.name(index), _without_bars(image), depth, stated)

    check_white(source, depth)
    indices = spread_over(len(source), _MOST_PICTURES)
    usable = []
    flat = []
    for done, reading in enumerate(in_threads(read, indices, worker_count()), 1):
        if reading and any(map(reading.edges, STRIDES)) and not is_flat(reading.luma):
            usable.append(reading)
        elif reading:
            flat.append(reading.name)
        if progress:
            progress(done, len(indices))
    if len(usable) < FEWEST_PICTURES and not flat:
        raise ValueError(f"In {label}, only {len(usable)} pictures can be read. Give at least {FEWEST_PICTURES}.")
    if len(usable) < FEWEST_PICTURES:
        raise ValueError(
            f"In {label}, {counted(len(flat), 'picture')} of {len(indices)} show too few edges to tell their blur: "
            f"{listed(flat)}. Give at least {FEWEST_PICTURES} that are not too flat or too small, such as streets or "
            "rooms of 100 pixels a side or more."
        )
    if flat:
        _log.warning("These pictures are left out, as too flat or too small: %s.", listed(flat))
    return usable


def spread_over(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return printable(", ".join(names[:_SHOWN])) + rest


def _without_bars(image: np.ndarray) -> np.ndarray:
    """A letterbox has no noise and a perfect edge. Whole blocks are cut off, so that JPEG's grid stays."""
    bars = Bars(*(math.ceil(side / 16) * 16 for side in find_bars(as_bytes(image))))
    inside = bars.inside(image)
    return inside if min(image.shape[:2]) > _TILE and inside.size else image


def _tiles_of(image: np.ndarray) -> np.ndarray:
    """Of a large picture, a mosaic of evenly spread tiles, whose seams lie on JPEG's grid."""
    rows, columns = (side // _TILE for side in image.shape[:2])
    if rows * columns <= _MOST_TILES:
        return image
    down = min(rows, max(round((_MOST_TILES * rows / columns) ** 0.5), 1))
    kept = (
        (_TILE * np.array(spread_over(count, most))[:, None] + np.arange(_TILE)).ravel()
        for count, most in ((rows, down), (columns, max(_MOST_TILES // down, 1)))
    )
    return image[np.ix_(*kept)]


def _settled(found: JpegTraces | None, stated: tuple[int, str] | None) -> JpegTraces | None:
    """The header is exact, but the pixels may show an earlier JPEG that did far more harm."""
    if stated is None or (found and found.quality < stated[0] - 8):
        return found
    corner = (found.corner[0] % 8, found.corner[1] % 8) if found else (0, 0)
    if found and found.subsampling == stated[1] and corner != (0, 0):  # turned by its EXIF tag
        corner = found.corner
    return JpegTraces(*stated, corner)
