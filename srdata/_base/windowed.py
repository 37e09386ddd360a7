"""Images and volumes that are read, or converted, only under the window that a plan needs."""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT64, WHITE, as_image_with_mask, check_shape, image_dtype
from srdata._base.levels import levels_of
from srdata._base.nodata import is_masked

_SLAB_VALUES = 2**22


class Windowed:
    """An image that gives an array for slices of rows and columns, or a volume that does for frames, rows and columns.

    `volume[k]` is one frame, of which nothing has been read yet.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype,
        read: Callable[..., np.ndarray],
        chunks: tuple[int, ...] | None = None,
        version: Hashable = None,
        is_volume: bool = False,
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self.ndim = len(shape)
        self.is_volume = is_volume or len(shape) == 4  # the mask of a volume has three axes
        self.extent = shape[: 3 if self.is_volume else 2]  # the axes that a window has a slice for
        self.chunks = chunks  # the size, along those axes, of the blocks that are decoded together
        self.version = version  # changes when its file is replaced
        self._read = read
        self._last: tuple[object, Any] = None, None  # a window is checked, and then used

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, *window: slice) -> np.ndarray:
        """Axes without a slice are read whole. The function that reads gets every slice with a start and a stop."""
        spans = self._spans(window)
        if not all(spans):
            return np.empty((*map(len, spans), *self.shape[len(spans) :]), self.dtype)
        block = self._read(*(slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans))
        steps = tuple(slice(None, None, span.step) for span in spans)
        return np.asarray(block)[steps].astype(self.dtype, copy=False)

    def __getitem__(self, window: int | slice | tuple[slice, ...]) -> Any:
        if not isinstance(window, (tuple, slice)):
            return self._frame(range(len(self))[window])
        last, pixels = self._last
        if last != window:
            pixels = self.read(*window) if isinstance(window, tuple) else self.read(window)
            self._last = window, pixels
        return pixels

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        pixels = self.read()
        return np.array(pixels, dtype) if copy else np.asarray(pixels, dtype)

    def part(self, *window: slice) -> "Windowed":
        """A crop, of which nothing has been read yet."""
        spans = self._spans(window)
        starts = [span.start for span in spans]

        def read(*inner: slice) -> np.ndarray:
            moved = (slice(start + own.start, start + own.stop) for start, own in zip(starts, inner, strict=True))
            return self.read(*moved)

        shape = (*map(len, spans), *self.shape[len(spans) :])
        return Windowed(shape, self.dtype, read, self.chunks, self.version, self.is_volume)

    def converted(
        self, convert: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...], dtype: np.dtype
    ) -> "Windowed":
        """With a function applied to each window, which may change its channels and its dtype."""

        def read(*window: slice) -> np.ndarray:
            return convert(self.read(*window))

        return Windowed(shape, dtype, read, self.chunks, self.version, self.is_volume)

    def _frame(self, number: int) -> "Windowed":
        if not self.is_volume:
            raise TypeError("An image that is read by the window takes slices of rows and columns.")

        def read(rows: slice, columns: slice) -> np.ndarray:
            return self.read(slice(number, number + 1), rows, columns)[0]

        return Windowed(self.shape[1:], self.dtype, read, self.chunks and self.chunks[1:], self.version)

    def _spans(self, window: tuple[slice, ...]) -> list[range]:
        slices = window + (slice(None),) * (len(self.extent) - len(window))
        return [range(length)[own] for length, own in zip(self.extent, slices, strict=True)]


def cropped(image: Any, *window: slice) -> Any:
    """A part of an array, or of what is `Windowed`, without reading it."""
    return image.part(*window) if isinstance(image, Windowed) else image[window]


def with_channels(image: Any) -> Any:
    """An image of (H, W) as (H, W, 1), without reading it."""
    if isinstance(image, Windowed) and image.ndim == 2:
        return image.converted(np.atleast_3d, (*image.shape, 1), image.dtype)
    return image[..., np.newaxis] if image.ndim == 2 else image


def slabs(image: np.ndarray | Windowed) -> Iterator[np.ndarray]:
    """All values in C order, as contiguous arrays of which each fits in memory."""
    if not isinstance(image, Windowed):
        yield np.ascontiguousarray(image)
        return
    chunk = image.chunks[0] if image.chunks else 1
    step = max(_SLAB_VALUES // (math.prod(image.shape[1:]) * chunk), 1) * chunk
    for start in range(0, len(image), step):
        yield np.ascontiguousarray(image.read(slice(start, start + step)))


def middle_of(image: np.ndarray | Windowed, side: int) -> np.ndarray:
    """At most a square of this side from the middle of an image, or of a volume's middle slice."""
    image = image[len(image) // 2] if image.ndim == 4 else image
    rows, columns = (slice(max((length - side) // 2, 0), (length + side) // 2) for length in image.shape[:2])
    return np.asarray(image[rows, columns])


def is_chunked(array: object) -> bool:
    """Whether it is an array that is worth slicing before it is read, as those of zarr, h5py, dask and nibabel are."""
    if isinstance(array, (np.ndarray, np.generic)) or not all(
        hasattr(array, name) for name in ("shape", "__getitem__")
    ):
        return False
    dtype = getattr(array, "dtype", None)
    return isinstance(getattr(dtype, "numpy_dtype", dtype), np.dtype)  # unlike the tensors of frameworks


def as_windowed(image: Any, name: str = "image") -> Any:
    """As `as_image`, but a masked array keeps its mask, and an image or a volume on a disk stays there."""
    if type(image) is np.ndarray or not is_chunked(image):
        return as_image_with_mask(image, name)
    shape = tuple(image.shape)
    check_shape(shape[1:] if len(shape) == 4 else shape, name)
    if isinstance(image, Windowed):
        return image
    # A proxy may state the dtype of its file, and give scaled values in another.
    dtype = image.dtype if hasattr(image, "chunks") else np.asarray(image[:1, :1]).dtype
    return Windowed(shape, image_dtype(dtype, name), lambda *window: image[window])


def deepened(image: Any, dtype: np.dtype, black_level: float | None, white_level: float | None) -> Any:
    """The image or volume in a deeper dtype, with its black and its white at that one's levels."""
    if image.dtype == dtype:
        return image
    if is_masked(image):
        return np.ma.array(np.asarray(deepened(image.data, dtype, black_level, white_level)), mask=image.mask)
    levels = levels_of(dtype, black_level, white_level)
    work = dtype if dtype.kind == "f" else FLOAT64

    def deepen(window: np.ndarray) -> np.ndarray:
        window = window.astype(work) / work.type(WHITE[image.dtype]) * work.type(levels.span) + levels.black
        return window if dtype.kind == "f" else np.rint(window)

    lazy = image if isinstance(image, Windowed) else Windowed(image.shape, image.dtype, lambda *window: image[window])
    return lazy.converted(deepen, image.shape, dtype)
