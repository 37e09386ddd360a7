"""Images that are read, or converted, only under the window that a plan needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT64, WHITE, as_image, check_shape, image_dtype
from srdata._base.levels import levels_of


class Windowed:
    """It has a shape and a dtype, and gives an array for two slices."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, read: Callable[[slice, slice], Any]) -> None:
        self.shape, self.dtype, self.ndim, self._read = shape, dtype, len(shape), read
        self._last: tuple[Any, Any] = None, None  # a window is checked, and then used

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        last, pixels = self._last
        if last != window:
            self._last = window, (pixels := np.asarray(self._read(*window)).astype(self.dtype, copy=False))
        return pixels

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._read(slice(None), slice(None)), dtype or self.dtype)


def is_chunked(array: Any) -> bool:
    """Whether it is an array that is worth slicing before it is read, as those of zarr, h5py, dask and nibabel are."""
    if isinstance(array, (np.ndarray, np.generic)) or not all(
        hasattr(array, name) for name in ("shape", "__getitem__")
    ):
        return False
    dtype = getattr(array, "dtype", None)
    return isinstance(getattr(dtype, "numpy_dtype", dtype), np.dtype)  # unlike the tensors of frameworks


def as_windowed(image: Any, name: str = "image") -> Any:
    """As `as_image`, but an array that lies on a disk stays there."""
    if type(image) is np.ndarray or not (isinstance(image, Windowed) or is_chunked(image)):
        return as_image(image, name)
    check_shape(shape := tuple(image.shape), name)
    if isinstance(image, Windowed):
        return image
    # A proxy may state the dtype of its file, and give scaled values in another.
    dtype = image.dtype if hasattr(image, "chunks") else np.asarray(image[:1, :1]).dtype
    return Windowed(shape, image_dtype(dtype, name), lambda rows, columns: image[rows, columns])


def deepened(image: Any, dtype: np.dtype, black_level: float | None, white_level: float | None) -> Any:
    """The image in a deeper dtype, with its black and its white at that one's levels."""
    if image.dtype == dtype:
        return image
    levels = levels_of(dtype, black_level, white_level)

    def read(rows: slice, columns: slice) -> np.ndarray:
        work = dtype if dtype.kind == "f" else FLOAT64
        window = (
            image[rows, columns].astype(work) / work.type(WHITE[image.dtype]) * work.type(levels.span) + levels.black
        )
        return window if dtype.kind == "f" else np.rint(window)

    return Windowed(image.shape, dtype, read)
