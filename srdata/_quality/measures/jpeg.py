"""Finding JPEG in pixels: on its grid of blocks, their cosine transform holds only multiples of its table."""

import functools
from typing import NamedTuple

import numpy as np

from srdata._tables import jpeg

NO_JPEG = 100  # the quality of a picture that shows no trace of it

_BASIS = jpeg.DCT / (8192 * np.sqrt(8))
_TRANSFORM = np.kron(_BASIS, _BASIS)[1:].T.astype(np.float32)  # from a block's pixels to all but its mean
_ROUNDING = 0.45  # the deviation that rounding to bytes gives a coefficient
_SAVED_AGAIN = 1.3  # and that which a later JPEG of good quality gives
_STRAYS = 0.1  # the share that clipping throws off the table
_LEAST_EVIDENCE = 30.0  # a logarithm of odds
_BINS_IN_ONE, _LARGEST = 2, 256  # of the histograms of coefficients
_COARSE = np.array([1, 2, 3, 8, 9, 10, 16, 17, 24]) - 1  # the coefficients that survive even at a low quality
_MOST_BLOCKS = 900
_LARGEST_STEP = 6  # between pixels, that counts towards the grid. Edges in the scene are no likelier to lie on it


class JpegTraces(NamedTuple):
    quality: int
    subsampling: str
    corner: tuple[int, int]  # of the first whole block: the image may have been cropped since


def find_jpeg(image: np.ndarray) -> JpegTraces | None:
    """Of an (H, W, C) image with white at 255. Only libjpeg's tables are known, and above 97 they leave no trace."""
    planes = image[..., :3] @ np.array(jpeg.TO_YCBCR)[:2, :3].T / 65536 if image.shape[2] in (3, 4) else image

    def transform(channel: int, corner: tuple[int, ...]) -> np.ndarray:
        return _transform(_blocks(planes[corner[0] :, corner[1] :, channel]))

    # Only on the true grid are many coefficients zero.
    top, left = max(np.ndindex(8, 8), key=lambda corner: np.mean(np.abs(transform(0, corner)) < 0.5))
    places, tables = np.arange(63), _tables()
    evidence = _evidence(transform(0, (top, left)), _ROUNDING)[places, tables[:, 1:64]].sum(axis=1)
    if evidence.max() < _LEAST_EVIDENCE:
        return None
    quality, is_full = _best_quality(evidence), False
    if planes is not image:
        is_full = _evidence(transform(1, (top, left)), _ROUNDING)[places, tables[quality - 1, 65:]].sum() > 0
    return JpegTraces(quality, "4:4:4" if is_full else "4:2:0", (top, left))


def jpeg_quality(luma: np.ndarray, corner: tuple[int, int]) -> int:
    """The quality at which libjpeg's steps are as coarse as those found, whichever encoder made them.

    It looks at a sample of the blocks on the grid that begins at `corner`.
    """
    blocks = _blocks(luma[corner[0] :, corner[1] :])
    count = blocks.shape[0] * blocks.shape[1]
    if not count:
        return NO_JPEG
    chosen = np.divmod(np.linspace(0, count - 1, min(count, _MOST_BLOCKS)).astype(np.intp), blocks.shape[1])
    coefficients = _transform(blocks[chosen], _COARSE)
    evidence = np.maximum(_evidence(coefficients, _ROUNDING), _evidence(coefficients, _SAVED_AGAIN))
    is_found = evidence.max(axis=1) > _LEAST_EVIDENCE / 3
    if is_found.sum() < 3:
        return NO_JPEG
    misfits = np.abs(np.log(_tables()[:, 1 + _COARSE[is_found]] / evidence.argmax(axis=1)[is_found])).sum(axis=1)
    return _best_quality(-misfits)


def _best_quality(scores: np.ndarray) -> int:
    """Of equal ones, the highest."""
    return len(scores) - int(scores[::-1].argmax())


@functools.cache
def _tables() -> np.ndarray:
    """A row for each quality from 1 to 97."""
    return np.array([jpeg.tables(quality) for quality in range(1, 98)])


def grid_start(steps: np.ndarray) -> int:
    """Where along an axis the first block begins. `steps` are the differences between neighbours along some lines."""
    jumps = np.abs(2 * steps[:, 1:-1] - steps[:, :-2] - steps[:, 2:])  # beyond the slope on either side
    profile = np.minimum(jumps, 2 * _LARGEST_STEP, out=jumps).sum(axis=0, dtype=np.int32)
    return (int(profile[: len(profile) // 8 * 8].reshape(-1, 8).sum(axis=0).argmax()) + 2) % 8


def _blocks(plane: np.ndarray) -> np.ndarray:
    rows, columns = (side // 8 for side in plane.shape)
    return plane[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)


def _transform(blocks: np.ndarray, wanted: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A row of coefficients for each block."""
    return blocks.reshape(-1, 64).astype(np.float32) @ _TRANSFORM[:, wanted]


def _evidence(coefficients: np.ndarray, deviation: float) -> np.ndarray:
    """For each column and each step up to 255, how much likelier its coefficients are with that step than with none."""
    count, width = coefficients.shape[1], _BINS_IN_ONE * _LARGEST
    bins = np.rint(np.abs(coefficients) * _BINS_IN_ONE).astype(np.intp)
    bins[bins >= width] = 0
    histograms = np.bincount((bins + width * np.arange(count)).ravel(), minlength=width * count).reshape(count, width)
    return histograms.astype(np.float32) @ _log_odds(deviation)


@functools.cache
def _log_odds(deviation: float) -> np.ndarray:
    """For each bin and each step. Zeros and tiny steps fit any table, and so never speak for one."""
    values, steps = np.arange(_BINS_IN_ONE * _LARGEST)[:, None] / _BINS_IN_ONE, np.arange(256).clip(1)
    off = (values + steps / 2) % steps - steps / 2
    density = np.exp(-((off / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
    odds = np.log(_STRAYS + (1 - _STRAYS) * steps * density)
    odds = np.where(values > 4 * deviation, odds, np.minimum(odds, 0))
    return (odds * (steps > 4.5 * deviation)).astype(np.float32)
