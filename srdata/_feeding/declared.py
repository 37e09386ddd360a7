"""What the files of an item declare about its pixels, where a pipeline does not say so itself: alpha and no-data."""

import math
from collections.abc import Sequence

from srdata._base.errors import ImageError
from srdata._images.decoding import Facts
from srdata._images.formats.stored import channels_of
from srdata._pipeline.pipeline import Pipeline
from srdata._pipeline.white import check_nodata_of_pair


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
