"""Making sure of black and white before anything relies on them. A dtype alone does not always tell."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from srdata._base.arrays import INT16, UINT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.levels import SHALLOW_TOP, levels_holding, levels_of, thinned
from srdata._base.nodata import valid_values

_MANY = 4  # images: so many that all stay within 14 bits are not merely dark


class DepthSeen:
    """Whether a pipeline has seen its uint16 images use their range. A copy starts afresh, so pickles are equal."""

    is_known = False

    def __reduce__(self) -> tuple[Any, ...]:
        return DepthSeen, ()


class HasLevels(Protocol):
    _depth: DepthSeen
    _needs_levels: bool
    _normalizes: bool

    @property
    def nodata(self) -> float | None: ...

    @property
    def black_level(self) -> float | None: ...

    @property
    def white_level(self) -> float | None: ...


def require_levels(pipeline: HasLevels, dtype: np.dtype) -> None:
    """For delivery from black at 0 to white at 1."""
    if dtype == INT16 and not pipeline._normalizes:
        levels_of(dtype, pipeline.black_level, pipeline.white_level)


def check_nodata_of_pair(nodata: float | None, dtypes: Sequence[np.dtype]) -> None:
    """The shallower side is scaled to the deeper one's white, and a value that stands for no data would be too."""
    shallow = min(dtypes, key=lambda dtype: dtype.itemsize)
    if len(set(dtypes)) > 1 and shallow.kind == "u" and 0 < (nodata or 0) <= WHITE[shallow]:
        raise ImageError(
            f"nodata is {nodata:g}, which means one thing in {dtypes[0]} and another in {dtypes[1]}. Give HR "
            "and LR the same dtype, or pass masked arrays."
        )


def depth_matters(pipeline: HasLevels, dtypes: Sequence[np.dtype]) -> bool:
    """For an image or a pair of these dtypes."""
    return pipeline.white_level is None and UINT16 in dtypes and (pipeline._needs_levels or len(set(dtypes)) > 1)


def check_depths(pipeline: HasLevels, samples: Iterable[Sequence[Any]], where: str = "The image") -> bool:
    """Refuse uint16 images or pairs that hold fewer bits, unless white is given. Returns whether they use them all."""
    relevant = (sides for sides in samples if depth_matters(pipeline, [side.dtype for side in sides]))
    return uses_full_range(relevant, pipeline.nodata, where, "the pipeline")


def uses_full_range(samples: Iterable[Sequence[Any]], nodata: float | None, where: str, user: str) -> bool:
    """As `check_depths`, for some `user` of white."""
    highest = 0
    count = 0
    for sides in samples:
        values = [valid_values(thinned(side), nodata) for side in sides if side.dtype == UINT16]
        values = [each for each in values if each.size]
        highest = max([highest, *(int(each.max()) for each in values)])
        count += any(each.min() < each.max() for each in values)  # a flat picture shows nothing
        if highest >= SHALLOW_TOP:
            return True
    white = levels_holding(UINT16, 0, highest).white
    if count >= _MANY or (count and white < 2**12):
        raise ImageError(
            f"{where} is uint16 but reaches only {highest}, so its white is not known, and {user} depends on it. "
            f"Give the true one, such as white_level={max(white, highest)}, or white_level=65535 if it is merely dark. "
            "On the command line, that is --white-level."
        )
    return False


def check_first_depths(pipeline: HasLevels, samples: Iterable[Sequence[Any]]) -> None:
    """For images that come one by one. Once one has used the range, a dark one is only dark."""
    if not pipeline._depth.is_known:
        pipeline._depth.is_known = check_depths(pipeline, samples)
