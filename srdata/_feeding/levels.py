"""What a source's files declare about its values, and a look at those before anything is made of them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import UINT16
from srdata._base.errors import ImageError
from srdata._base.frames import Pixels
from srdata._base.levels import thinned
from srdata._base.nodata import missing_in
from srdata._images.decoding import Facts
from srdata._images.formats.stored import channels_of
from srdata._pipeline.pair import as_sources
from srdata._pipeline.pipeline import Pipeline, needs_levels, normalizes, rehearse
from srdata._pipeline.white import check_depths, check_nodata_of_pair, depth_matters, uses_full_range
from srdata._plan.plan import ledger_of
from srdata._sources.source import Source, facts_table, label_of, pictures_of

_LOOKED_AT = 12


def check_levels_of(source: Source, pipeline: Pipeline) -> None:
    """Refuse a source whose black or white the pipeline would mistake. Sources of plain bytes are not read."""
    dtypes = _dtypes_of_some(source)
    shallow = [item for item, own in dtypes.items() if depth_matters(pipeline, own)]
    check_depths(pipeline, _valid_sides(source, shallow, pipeline), label_of(source))
    limited = [item for item, own in dtypes.items() if needs_levels(pipeline) and _may_exceed(pipeline, own)]
    for item, sides, declared in _read(source, limited, pipeline):
        hr, *lr = as_sources(sides[0], sides[1] if len(sides) > 1 else None, pipeline.black_level, pipeline.white_level)
        try:
            plans = rehearse(pipeline, hr.shape, hr.dtype, lr[0].shape if lr else None)
        except ValueError:
            continue
        try:
            for plan in {tuple(step.kind for _, step in ledger_of(each).steps): each for each in plans}.values():
                for side in (hr, *lr):
                    ledger_of(plan).check_values(_without(side, declared))
        except ImageError as error:
            raise ImageError(f"{source.name(item)} in {label_of(source)}: {error}") from None


def check_white_of(source: Source, pipeline: Pipeline) -> None:
    """For `skip_flat`, which measures against white whatever the pipeline does."""
    if pipeline.white_level is None and not normalizes(pipeline):
        deep = [item for item, own in _dtypes_of_some(source).items() if UINT16 in own]
        uses_full_range(_valid_sides(source, deep, pipeline), pipeline.nodata, label_of(source), "skip_flat")


def _dtypes_of_some(source: Source) -> dict[int, list[np.dtype]]:
    """By item, those of its sides. An unreadable item is named when its turn comes."""
    if not len(source):
        return {}
    items = np.unique(np.linspace(0, len(source) - 1, _LOOKED_AT).astype(int))
    table = facts_table(source, items)
    readable = [(item, kind) for item, kind in zip(items.tolist(), table.which, strict=True) if kind >= 0]
    return {item: [facts.header.dtype for facts in table.distinct[kind]] for item, kind in readable}


def _valid_sides(source: Source, items: list[int], pipeline: Pipeline) -> Iterator[list[Any]]:
    for _, sides, declared in _read(source, items, pipeline):
        yield [_without(side, declared) for side in sides]


def _may_exceed(pipeline: Pipeline, dtypes: list[np.dtype]) -> bool:
    has_levels = pipeline.black_level is not None or pipeline.white_level is not None
    return has_levels or any(dtype.kind == "f" for dtype in dtypes)


def _without(image: Pixels, nodata: float | None) -> Pixels:
    """Enough of an image to judge it by, with that value masked."""
    return image if nodata is None else np.ma.masked_where(missing_in(part := thinned(image), nodata), part)


def _read(source: Source, items: list[int], pipeline: Pipeline) -> Iterator[tuple[int, list[Any], float | None]]:
    """Each item, its sides, and the no-data value that its files declare, unless the pipeline has its own."""
    for item in items:
        try:
            pictures = pictures_of(source, item)
            sides = [as_sources(picture.pixels)[0] for picture in pictures]
        except (ValueError, OSError):
            continue
        declared = declared_nodata([picture.facts for picture in pictures])
        yield item, sides, declared if pipeline.nodata is None else None


def declares_alpha(hr: Facts) -> bool:
    return hr.bands == (channels_of(hr.header.shape) - 1, True)


def declared_nodata(sides: Sequence[Facts]) -> float | None:
    """NaN is no data in any case, so another value comes first."""
    return min((facts.nodata for facts in sides if facts.nodata is not None), key=math.isnan, default=None)


def check_nodata_of(sides: Sequence[Facts], pipeline: Pipeline) -> None:
    """Refuse a pair in whose two sides no one value stands for no data."""
    values = [facts.nodata for facts in sides if facts.nodata is not None and not math.isnan(facts.nodata)]
    if pipeline.nodata is None and len(set(values)) > 1:
        raise ImageError(
            f"HR declares {values[0]:g} for no data and LR {values[1]:g}, and a pair has one such value. Save both "
            "with the same dtype and value, or as floats with NaN."
        )
    nodata = declared_nodata(sides) if pipeline.nodata is None else pipeline.nodata
    check_nodata_of_pair(nodata, [facts.header.dtype for facts in sides])
