"""What packs and generated datasets take over from an item: its pixels, metadata, masks and guides."""

import json
import math
from typing import Any, NamedTuple

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.frames import Pixels
from srdata._base.notices import Notice
from srdata._base.windowed import Windowed
from srdata._images.decoding import Facts, in_memory
from srdata._sources.source import META, Source, columns_of, field_of, label_of, read_item, value_of

MOST_LOADED = 2**25  # values
_LEFT_OUT = Notice("A field that JSON cannot hold is not stored for", "Make it text or numbers, if you need it.")


class Content(NamedTuple):
    images: list[np.ndarray | Windowed]  # HR, and a ready-made LR
    facts: tuple[Facts, ...]
    fields: dict[str, Any]
    arrays: dict[str, np.ndarray | Windowed]

    @property
    def notices(self) -> list[Notice]:
        """Of what reading the images has lost."""
        return [notice for facts in self.facts for notice in facts.notices]


def content_of(source: Source, index: int, columns: dict[str, str], page: int = 0) -> Content:
    pictures = read_item(source, index, page)
    return Content(
        [_loaded(picture.pixels) for picture in pictures],
        tuple(picture.facts for picture in pictures),
        fields_of(source, index, columns),
        arrays_of(source, index, columns),
    )


def carried_columns(source: Source) -> dict[str, str]:
    """The kind of each column that can be stored, by its name."""
    columns = dict(columns_of(source))
    for name in [name for name, kind in columns.items() if kind == META]:
        try:
            json.dumps(field_of(source, 0, name), default=_plain)
        except TypeError:
            del columns[name]
            _LEFT_OUT._replace(detail=name).warn(len(source), label_of(source), source.name(0))
    return columns


def fields_of(source: Source, index: int, columns: dict[str, str]) -> dict[str, Any]:
    """An item's metadata, as JSON gives it back."""
    values = {name: field_of(source, index, name) for name, kind in columns.items() if kind == META}
    try:
        return json.loads(
            json.dumps({name: value for name, value in values.items() if value is not None}, default=_plain)
        )
    except TypeError as error:
        raise ImageError(f"{source.name(index)} has {error} in its metadata. Make that text or numbers.") from None


def arrays_of(source: Source, index: int, columns: dict[str, str]) -> dict[str, np.ndarray | Windowed]:
    """An item's masks and guides."""
    return {name: _loaded(value_of(source, index, name)) for name, kind in columns.items() if kind != META}


def unmasked(pixels: Any, nodata: float | None, name: str) -> Any:
    """No file holds the mask of a masked array, so what that hides becomes the no-data value, or NaN."""
    if not isinstance(pixels, np.ma.MaskedArray):
        return pixels
    if nodata is None and pixels.dtype.kind != "f" and np.ma.is_masked(pixels):
        raise ImageError(
            f"{name} is a masked array of {pixels.dtype}, whose mask cannot be stored without a no-data value. Give "
            "the files that declare one, or floats from 0 to 1; or, to generate pairs, give the pipeline nodata."
        )
    return pixels.filled(nodata if nodata is not None else math.nan if pixels.dtype.kind == "f" else 0)


def _loaded(pixels: Pixels) -> np.ndarray | Windowed:
    """In memory, unless it is so large that it is better read part by part. A masked array keeps its mask."""
    if isinstance(pixels, np.ma.MaskedArray):
        return pixels
    if math.prod(pixels.shape) > MOST_LOADED and isinstance(pixels, (Windowed, np.ndarray)):
        return pixels
    return in_memory(pixels)


def _plain(value: Any) -> Any:
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a value of type {type(value).__name__}")
