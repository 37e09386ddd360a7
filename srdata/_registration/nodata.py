"""Finding the pixels of a pair that hold no data, and filling them so that kernels can pass over them."""

import numpy as np

_MARKERS = -999, -9999, -32767, -32768, -99999
_HUGE = 1e30  # GDAL and netCDF mark floats with values near the ends of their range


def missing_in(hr: np.ndarray, lr: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """For each image, which pixels hold NaN, infinity or a usual marker such as -9999. None if none does."""
    hr_missing, lr_missing = _marked(hr), _marked(lr)
    if hr_missing is not None and not hr_missing.all() and hr.dtype == lr.dtype:
        # A resizer that knew nothing of the marker has smeared it over its neighbours.
        low, high = _range(hr, hr_missing)
        with np.errstate(invalid="ignore"):
            smeared = np.atleast_3d((lr < low - (high - low) / 4) | (lr > high + (high - low) / 4)).any(axis=2)
        if smeared.any() and np.mean(smeared) < hr_missing.mean() + (1 - hr_missing.mean()) / 2:
            lr_missing = smeared if lr_missing is None else smeared | lr_missing
    return hr_missing, lr_missing


def filled(image: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    """The image, in its own dtype, with each missing pixel at the mean of the nearest square that holds data."""
    if missing is None:
        return image
    known = ~missing[..., None]
    values = np.where(known, np.atleast_3d(image), 0).astype(np.float32)
    return (
        np.where(known, np.atleast_3d(image), _spread(values, known.astype(np.float32)))
        .astype(image.dtype)
        .reshape(image.shape)
    )


def _spread(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    height, width = sums.shape[:2]
    means = sums / np.maximum(counts, 1)
    if counts.all() or height == width == 1:
        return means
    coarse = _spread(_halved(sums), _halved(counts))
    return np.where(counts > 0, means, coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width])


def _halved(sums: np.ndarray) -> np.ndarray:
    even = np.pad(sums, [(0, sums.shape[0] % 2), (0, sums.shape[1] % 2), (0, 0)])
    return even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2]


def _marked(image: np.ndarray) -> np.ndarray | None:
    if image.dtype.kind == "u":
        return None
    low, high = float(image.min()), float(image.max())
    if low > max(_MARKERS) and high < _HUGE:  # false for NaN too
        return None
    values = np.atleast_3d(image)
    missing = ~(np.abs(values) < _HUGE).all(axis=2) if image.dtype.kind == "f" else np.zeros(image.shape[:2], bool)
    for marker in _MARKERS:
        marked = values == np.float32(marker)
        # In a CT scan or under the sea, the same number is one value among its neighbours.
        if marked.any() and 2 * np.count_nonzero(marked) > np.count_nonzero(np.abs(values - np.float32(marker)) < 5):
            missing |= marked.any(axis=2)
    return missing if missing.any() else None


def _range(image: np.ndarray, missing: np.ndarray) -> tuple[float, float]:
    known = image[~missing]
    return float(known.min()), float(known.max())
