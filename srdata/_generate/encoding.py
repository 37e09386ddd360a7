"""From the pixels of a pair to the bytes of its files."""

import hashlib
import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from srdata._images.decoding import Header
from srdata._images.formats.stored import Notes, channels_of, shape_of
from srdata._images.images import can_hold, encode_image
from srdata._images.labels import npy_bytes
from srdata._plan.frame_tables import to_source
from srdata._plan.plan import Plan, ledger_of
from srdata._sources.manifest import RAW, bands_beside


class EncodedImage(NamedTuple):
    data: bytes
    sha256: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, data: bytes, shape: tuple[int, ...]) -> "EncodedImage":
        return cls(data, hashlib.sha256(data).hexdigest(), shape)


def notes_of(plan: Plan, side: int, source: Notes) -> Notes:
    """Of the HR (0) or the LR (1) that a plan makes. `source` has the bands of that HR, and all else of the source."""
    ledger = ledger_of(plan)
    bands = bands_beside(source.bands, plan.hr_shape, plan.lr_shape) if side else source.bands
    nodata = ledger.pixels.nodata
    if nodata is None and source.nodata is not None and plan.dtype.kind == "f":  # as also once values are normalized
        nodata = math.nan
    georeference = source.georeference and source.georeference.of_view(to_source(ledger.lr if side else ledger.hr))
    return Notes(bands, nodata, georeference)


def choose_suffix(suffixes: Iterable[str], images: list[tuple[Header, Notes]]) -> str:
    """The first format that loses nothing of any of these."""
    return next(each for each in suffixes if each == RAW or all(can_hold(each, *image) for image in images))


def encode(image: np.ndarray, suffix: str, notes: Notes) -> EncodedImage:
    if suffix == RAW:
        data = image.astype(image.dtype.newbyteorder("<"), copy=False).tobytes()
    else:
        data = encode_image(image, suffix, notes=notes)
    shape = image.shape if image.ndim == 4 else shape_of(image.shape[0], image.shape[1], channels_of(image.shape))
    return EncodedImage.of(data, shape)


def encode_companion(array: np.ndarray, *, may_be_png: bool) -> tuple[Literal[".png", ".npy"], EncodedImage]:
    """A suffix, and a mask or guide as PNG where that gives it back as it is."""
    if may_be_png and array.dtype.name in ("uint8", "uint16") and array.shape[2:] in ((), (3,)):
        return ".png", encode(array, ".png", Notes())
    return ".npy", EncodedImage.of(npy_bytes(array), array.shape)
