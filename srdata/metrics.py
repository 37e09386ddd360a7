"""PSNR and SSIM, as super-resolution papers compute them."""

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from srdata._base.arrays import FLOAT64, WHITE, as_image
from srdata._base.errors import ImageError
from srdata._cpu.resample import resample
from srdata._tables.resample import Pass
from srdata._tables.scores import WINDOW, Comparison, check_comparison, compared_values, settle_by_values, similarity
from srdata._tables.taps import Taps

__all__ = ["psnr", "ssim"]


def psnr(
    a: ArrayLike,
    b: ArrayLike,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    alpha: str | None = None,
) -> float:
    """Return the peak signal-to-noise ratio of two images of one shape and depth, in dB. Equal images give infinity.

    Papers use `y=True, shave=scale`. A clip, a batch or a batch of clips gets the mean of its frames' scores.
    Pixels that a masked array hides in any band are left out.

    Args:
        y: Compare luma, as MATLAB's rgb2ycbcr gives it. A gray image is used as it is.
        shave: Leave out this many pixels at each edge.
        round_y: Round the luma of an integer image, as MATLAB does. BasicSR leaves it unrounded.
        value_range: These are the values of black and white, as given to a loader, such as (-1, 1).
        white_level, black_level: These say the same as `value_range`, in the way of a `Pipeline`. The peak is their
            distance: by default 255 for uint8, 65535 for uint16 and 1 for floats. Values that plainly have another
            range are refused until it is given.
        alpha: "premultiply" weighs the colours by the last channel, which is not scored itself; "band" scores it like
            the others. By default it is alpha if a PIL image says so, or if it is wholly opaque.

    >>> round(psnr(np.zeros((4, 4), np.uint8), np.full((4, 4), 1, np.uint8)), 2)
    48.13
    """
    options = check_comparison(y, shave, round_y, value_range, black_level, white_level, alpha)
    errors = (
        float(np.mean((first - second) ** 2, where=True if holes is None else ~holes))
        for first, second, holes in _compared_frames(a, b, options, smallest=1)
    )
    return _mean([-10 * math.log10(error) if error else math.inf for error in errors])


def ssim(
    a: ArrayLike,
    b: ArrayLike,
    *,
    y: bool = False,
    shave: int = 0,
    round_y: bool = True,
    value_range: Sequence[float] | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
    alpha: str | None = None,
) -> float:
    """Return the structural similarity, averaged over the channels and every place where its window fits wholly.

    The window is an 11x11 Gaussian of σ 1.5, and large images are not shrunk first. The options are those of `psnr`.

    >>> image = srdata.read_image("photos/0001.png")
    >>> srdata.metrics.ssim(image, image, y=True, shave=4)
    1.0
    """
    options = check_comparison(y, shave, round_y, value_range, black_level, white_level, alpha)
    scores = []
    for first, second, holes in _compared_frames(a, b, options, smallest=len(WINDOW)):
        is_whole = np.True_ if holes is None else _local_mean(holes.astype(FLOAT64)) == 0
        for planes in zip(first, second, strict=True) if is_whole.any() else ():
            scores.append(float(np.mean(similarity(*planes, _local_mean), where=is_whole)))
    return _mean(scores)


def _mean(scores: list[float]) -> float:
    if not scores:
        raise ImageError("Too much of the images is no data, so they have no score. Leave them out.")
    return statistics.fmean(scores)


def _local_mean(plane: np.ndarray) -> np.ndarray:
    result = plane[..., None]
    for axis, length in enumerate(plane.shape):
        count = length - len(WINDOW) + 1
        taps = Taps(length, np.arange(count), np.tile(WINDOW, (count, 1)))
        result = resample(result, (Pass(axis, taps, exact=True, rounds=False),), FLOAT64)
    return result


def _compared_frames(
    a: ArrayLike, b: ArrayLike, options: Comparison, *, smallest: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """What is compared of each pair of frames, as (C, H, W) float64, and which of its pixels are masked, if any."""
    first, second = _as_frames(a, "a"), _as_frames(b, "b")
    _check_comparable(first, second)
    masks = [np.ma.getmaskarray(image) for image in (a, b) if isinstance(image, np.ma.MaskedArray)]
    holes = np.any([mask.reshape(first.shape) for mask in masks], axis=(0, -1)) if masks else None
    if holes is not None:
        first, second = (_blackened(frames, holes, options) for frames in (first, second))
    if first.dtype.kind == "f" and not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise ImageError(
            "An image holds NaN or infinity, so it has no score. If that is no data, give np.ma.masked_invalid of it."
        )
    is_declared = any(getattr(image, "has_transparency_data", False) for image in (a, b))
    if is_declared and options.alpha is None and first.shape[-1] in (2, 4):
        options = options._replace(alpha="premultiply")
    first, second = (np.moveaxis(frames, -1, -3) for frames in (first, second))
    options = settle_by_values(first, second, first.dtype, options)
    for at in np.ndindex(first.shape[:-3]):
        one, other = compared_values(
            first[at].astype(FLOAT64), second[at].astype(FLOAT64), first.dtype, options, smallest
        )
        inner = slice(options.shave, -options.shave or None)
        if holes is None:
            yield one, other, None
        elif not (shaved := holes[at][inner, inner]).all():
            yield one, other, shaved


def _blackened(frames: np.ndarray, holes: np.ndarray, options: Comparison) -> np.ndarray:
    """So that what lies under a mask is not taken for a sign of another range."""
    return np.where(holes[..., None], frames.dtype.type(options.black_level or 0), frames)


def _as_frames(images: ArrayLike, name: str) -> np.ndarray:
    """As (..., H, W, C)."""
    if getattr(images, "ndim", 0) not in (4, 5):
        return np.atleast_3d(as_image(images, name))
    frames = np.asarray(images)
    if not frames.size:
        raise ImageError(f"{name} has shape {frames.shape}, so it holds no pixels. Pass at least one frame.")
    return frames.astype(as_image(frames[(0,) * (frames.ndim - 3)], f"Each frame of {name}").dtype, copy=False)


def _check_comparable(a: np.ndarray, b: np.ndarray) -> None:
    if a.shape != b.shape:
        raise ImageError(f"The images have shapes {a.shape} and {b.shape}. Give both the same size and channels.")
    if WHITE[a.dtype] != WHITE[b.dtype]:
        raise ImageError(
            f"The images are {a.dtype} and {b.dtype}. Give both the same depth; papers round a network's output to "
            "that of the reference."
        )
