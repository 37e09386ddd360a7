"""Finding JPEG in pixels: on its grid of blocks, their cosine transform holds only multiples of its table."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import JpegImagePlugin

from srdata._tables import jpeg

NO_JPEG = 100  # the quality of a picture that shows no trace of it

BASIS = jpeg.DCT / (8192 * np.sqrt(8))
_TRANSFORM = np.kron(BASIS, BASIS)[1:].T.astype(np.float32)  # from a block's pixels to all but its mean
_TO_YCBCR = np.array(jpeg.TO_YCBCR, np.float32)[:, :3] / 65536
_STRIDES = {"4:2:0": (2, 2), "4:4:4": (1, 1), "4:2:2": (1, 2)}  # of chroma. The commonest comes first, and wins a tie
_LEAST_SIDE = 32
_WHOLE_TABLE = 0.5  # the share of the evidence for any steps that one of libjpeg's tables must have, to be taken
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
    corner: tuple[int, int]  # of the first whole block of chroma: the image may have been cropped since

    @property
    def strides(self) -> tuple[int, int]:
        return _STRIDES[self.subsampling]

    @property
    def steps(self) -> np.ndarray:
        """Of luma and of chroma, for all of a block's coefficients but its mean."""
        return jpeg.tables(self.quality).reshape(2, 64)[:, 1:]


def planes_of(image: np.ndarray) -> np.ndarray:
    """JPEG's Y, Cb and Cr of an (H, W, C) image, as the first axis. Without colour, there is only Y."""
    if image.shape[2] < 3:
        return image[None, ..., 0].astype(np.float32)
    return np.tensordot(_TO_YCBCR, image[..., :3].astype(np.float32, copy=False), (1, 2))


def find_jpeg(image: np.ndarray) -> JpegTraces | None:
    """Of an (H, W, C) image with white at 255. Above a quality of 97, JPEG leaves no trace.

    Where the steps are not libjpeg's, the quality is that at which libjpeg's are as coarse.
    """
    if min(image.shape[:2]) < _LEAST_SIDE:
        return None
    planes = planes_of(image)
    corner = _grid_corner(planes[0])
    luma = planes[0, corner[0] :, corner[1] :]
    evidence = _evidence(coefficients_of(_busier_blocks(blocks_of(luma))), _ROUNDING)
    by_quality = evidence[np.arange(63), _tables()[:, 1:64]].sum(axis=1)
    quality = _best_quality(by_quality)
    if by_quality.max() < max(_LEAST_EVIDENCE, _WHOLE_TABLE * evidence.max(axis=1).sum()):
        quality = jpeg_quality(planes[0], corner)
    if quality == NO_JPEG:
        return None
    return _with_subsampling(planes[1:], quality, corner)


def stated_jpeg(path: Path) -> tuple[int, str] | None:
    """The quality and the subsampling in a file's header, if it is a JPEG file."""
    try:
        with JpegImagePlugin.JpegImageFile(path) as image:
            table = image.quantization[0]
            sampling = JpegImagePlugin.get_sampling(image)
    except (SyntaxError, OSError, KeyError):
        return None
    tables = np.array([jpeg.tables(quality)[:64] for quality in range(1, 101)])
    misfits = np.abs(np.log(tables / np.maximum(table, 1)))
    # Other encoders' tables have other shapes, and their coarse coefficients matter most.
    quality = _best_quality(-misfits[:, 1 + _COARSE].sum(axis=1) - 0.1 * misfits.sum(axis=1))
    return quality, {0: "4:4:4", 1: "4:2:2"}.get(sampling, "4:2:0")


def _grid_corner(luma: np.ndarray) -> tuple[int, int]:
    """Only on the true grid are many coefficients zero."""
    windows = _busier_blocks(sliding_window_view(luma, (15, 15))[::8, ::8], _MOST_BLOCKS // 3)

    def zeros(corner: tuple[int, ...]) -> int:
        blocks = windows[:, corner[0] :, corner[1] :][:, :8, :8]
        return int(np.count_nonzero(np.abs(coefficients_of(blocks)) < 0.5))

    top, left = max(np.ndindex(8, 8), key=zeros)
    return top, left


def _busier_blocks(blocks: np.ndarray, most: int = _MOST_BLOCKS) -> np.ndarray:
    """A sample of those that are not blank."""
    if not blocks.size:
        return blocks.reshape(0, *blocks.shape[2:])
    spans = np.ptp(blocks[:, :, 1::3, 1::3], axis=(2, 3))
    rows, columns = np.nonzero(spans >= min(3, spans.max()))
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(np.intp)
    return blocks[rows[chosen], columns[chosen]]


def _with_subsampling(chroma: np.ndarray, quality: int, corner: tuple[int, int]) -> JpegTraces:
    """Whichever grid of chroma lies nearest to the multiples of its table."""
    steps = jpeg.tables(quality)[65:][_COARSE]

    def nearness(found: JpegTraces) -> float:
        size = 8 * found.strides[0], 8 * found.strides[1]
        planes = chroma[:, found.corner[0] :, found.corner[1] :]
        values = np.vstack([coefficients_of(_busier_blocks(blocks_of(plane, size))) for plane in planes])
        values = np.abs(values / chroma_gains(found.strides))[:, _COARSE]
        misses = np.abs((values / steps + 0.5) % 1 - 0.5)
        telling = misses[values > np.maximum(0.25 * steps, 1.5)]  # zeros fit any grid
        return float(np.sum(0.25 - telling) / (len(telling) + 20))

    if not len(chroma):
        return JpegTraces(quality, "4:2:0", corner)
    candidates = [
        JpegTraces(quality, name, (corner[0] + 8 * down, corner[1] + 8 * across))
        for name, strides in _STRIDES.items()
        for down, across in np.ndindex(strides)
    ]
    return max(candidates, key=nearness)


def chroma_gains(strides: tuple[int, int]) -> np.ndarray:
    """What is left of each coefficient of chroma after a decoder enlarges it, and `coefficients_of` halves it."""
    halved = 0.75 + 0.25 * np.cos(np.arange(8) * np.pi / 8)
    return np.outer(*(halved if stride > 1 else np.ones(8) for stride in strides)).ravel()[1:].astype(np.float32)


def jpeg_quality(luma: np.ndarray, corner: tuple[int, int]) -> int:
    """The quality at which libjpeg's steps are as coarse as those found, whichever encoder made them.

    It looks at a sample of the blocks on the grid that begins at `corner`.
    """
    blocks = blocks_of(luma[corner[0] :, corner[1] :])
    count = blocks.shape[0] * blocks.shape[1]
    if not count:
        return NO_JPEG
    chosen = np.divmod(np.linspace(0, count - 1, min(count, _MOST_BLOCKS)).astype(np.intp), blocks.shape[1])
    coefficients = coefficients_of(blocks[chosen], _COARSE)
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


def blocks_of(plane: np.ndarray, size: tuple[int, int] = (8, 8)) -> np.ndarray:
    """The whole blocks, by row and column."""
    rows, columns = plane.shape[0] // size[0], plane.shape[1] // size[1]
    return plane[: size[0] * rows, : size[1] * columns].reshape(rows, size[0], columns, size[1]).swapaxes(1, 2)


def coefficients_of(blocks: np.ndarray, wanted: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A row for each block, without its mean. A block with a side of 16 is first halved, as JPEG halves chroma."""
    if blocks.shape[-2] == 16:
        blocks = (blocks[..., ::2, :] + blocks[..., 1::2, :]) / 2
    if blocks.shape[-1] == 16:
        blocks = (blocks[..., ::2] + blocks[..., 1::2]) / 2
    return blocks.reshape(-1, 64).astype(np.float32, copy=False) @ _TRANSFORM[:, wanted]


def _evidence(coefficients: np.ndarray, deviation: float) -> np.ndarray:
    """For each column and each step up to 255, how much likelier its coefficients are with that step than with none."""
    count = coefficients.shape[1]
    width = _BINS_IN_ONE * _LARGEST
    bins = np.rint(np.abs(coefficients) * _BINS_IN_ONE).astype(np.intp)
    bins[bins >= width] = 0
    histograms = np.bincount((bins + width * np.arange(count)).ravel(), minlength=width * count).reshape(count, width)
    return histograms.astype(np.float32) @ _log_odds(deviation)


@functools.cache
def _log_odds(deviation: float) -> np.ndarray:
    """For each bin and each step. Zeros and tiny steps fit any table, and so never speak for one."""
    values = np.arange(_BINS_IN_ONE * _LARGEST)[:, None] / _BINS_IN_ONE
    steps = np.arange(256).clip(1)
    off = (values + steps / 2) % steps - steps / 2
    density = np.exp(-((off / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
    odds = np.log(_STRAYS + (1 - _STRAYS) * steps * density)
    odds = np.where(values > 4 * deviation, odds, np.minimum(odds, 0))
    return (odds * (steps > 4.5 * deviation)).astype(np.float32)
