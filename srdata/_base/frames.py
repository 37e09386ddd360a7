"""What counts as a clip in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from srdata._base.arrays import as_image
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_FRAMES
from srdata._base.nodata import is_masked
from srdata._base.windowed import Windowed, as_windowed, is_chunked


class Frames:
    """A clip whose frames lie apart, as in a pack, so that only a window of each need be read."""

    ndim = 4

    def __init__(self, frames: Sequence[Any]) -> None:
        self._frames = frames
        for number, frame in enumerate(frames):
            if (frame.shape, frame.dtype) != (frames[0].shape, frames[0].dtype):
                raise ImageError(
                    f"Frame {number} of the clip is {frame.dtype} of shape {frame.shape}, and the first is "
                    f"{frames[0].dtype} of shape {frames[0].shape}. Make all frames of a sequence alike."
                )
        self.shape = (len(frames), *frames[0].shape)
        self.dtype = frames[0].dtype

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, number: int) -> Any:
        return self._frames[number]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._frames)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.stack([np.asarray(frame) for frame in self._frames], dtype=dtype)


Pixels = np.ndarray | Windowed | Frames  # an image, a clip or a volume, in any form that the engine reads


def is_clip(image: Any) -> bool:
    return (getattr(image, "ndim", None) or len(getattr(image, "shape", None) or ())) == 4


def frames_of(clip: Any, name: str) -> list[Any]:
    clip = clip if isinstance(clip, Frames) or is_chunked(clip) or is_masked(clip) else np.asarray(clip)
    return [as_windowed(clip[number], f"Each frame of {name}") for number in range(clip.shape[0])]


def as_clip(clip: Any, name: str) -> Any:
    """As `as_windowed`, for (T, H, W, C)."""
    if not clip.shape[0]:
        raise ImageError(f"{name} has shape {tuple(clip.shape)}. Pass (T, H, W, C), with 1 to {MAX_FRAMES:,} frames.")
    if isinstance(clip, Frames):
        return Frames(frames_of(clip, name))
    if is_chunked(clip):
        return as_windowed(clip, name)
    clip = clip if is_masked(clip) else np.asarray(clip)
    return clip.astype(as_image(clip[0], f"Each frame of {name}").dtype, copy=False)


def size_of(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """The height and width, in the shape of an image or of a clip."""
    return shape[1:3] if len(shape) == 4 else shape[:2]


def with_size(shape: tuple[Any, ...], size: tuple[Any, ...]) -> tuple[Any, ...]:
    return (shape[0], *size, shape[3]) if len(shape) == 4 else (*size, *shape[2:])
