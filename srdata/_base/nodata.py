"""Which values of an array are no data: NaN, a declared value, and what a masked array hides."""

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64


def missing_in(values: np.ndarray, nodata: float | None) -> np.ndarray:
    plain = np.asarray(values)
    missing = np.isnan(plain) if plain.dtype.kind == "f" else np.zeros(plain.shape, bool)
    if nodata is not None:
        missing |= plain == nodata
    return missing | np.ma.getmask(values) if is_masked(values) else missing


def valid_values(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """The array as it is if all of it is data, and otherwise the values that are, in one row."""
    missing = missing_in(values, nodata)
    return np.asarray(values)[~missing] if missing.any() else np.asarray(values)


def is_masked(image: object) -> bool:
    return type(image) is not np.ndarray and isinstance(image, np.ma.MaskedArray)


def with_nans(masked: np.ndarray) -> np.ndarray:
    """A masked array as the engine reads it. float32 holds every value of an integer image."""
    return np.ma.filled(masked.astype(FLOAT64 if masked.dtype == FLOAT64 else FLOAT32), np.nan)
