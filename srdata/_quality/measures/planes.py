"""The 8-bit forms of a picture that its measures start from."""

import numpy as np
from PIL import Image

from srdata._base.arrays import UINT8, Bytes2
from srdata._base.errors import ImageError
from srdata._base.levels import levels_holding
from srdata._images.colour import over_white
from srdata._jit.workspace import kernel
from srdata._tables.colour import LUMA_FIXED_POINT

THUMBNAIL = 32  # its side
_LINES = 48
_RED, _GREEN, _BLUE = LUMA_FIXED_POINT


def as_bytes(image: np.ndarray, has_alpha: bool = False) -> np.ndarray:
    """(H, W, 1 or 3) uint8, on white where it is transparent. A deeper image gets the range that its values suggest."""
    image = np.atleast_3d(image)
    if has_alpha:
        image = image[..., :-1] if image[..., -1].min() == 255 and image.dtype == UINT8 else over_white(image)
    image = image[..., : 3 if image.shape[2] >= 3 else 1]
    if image.dtype != UINT8:
        low = float(image.min())
        high = float(image.max())
        if not np.isfinite(high - low):
            raise ImageError("It holds NaN or infinity.")
        levels = levels_holding(image.dtype, min(low, 0), high)
        black = min(levels.black, low)
        white = max(levels.white, high)
        image = ((image.astype(np.float32) - black) * np.float32(255 / (white - black)) + 0.5).astype(UINT8)
    return np.ascontiguousarray(image)


def luma_of(pixels: np.ndarray) -> np.ndarray:
    """JPEG's luma, of a result of `as_bytes`."""
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    luma = np.empty(pixels.shape[:2], UINT8)
    _fill_luma(pixels.reshape(len(pixels), -1), luma)
    return luma


@kernel()
def _fill_luma(rows: Bytes2, luma: Bytes2) -> None:
    for y in range(len(rows)):
        row = rows[y]
        out = luma[y]
        for x in range(len(out)):
            out[x] = np.int32(row[3 * x] * _RED + row[3 * x + 1] * _GREEN + row[3 * x + 2] * _BLUE + 32768) >> 16


def sampled_steps(luma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The differences between neighbours down some columns, and along some rows, with a row for each such line."""
    # An odd spacing meets every place in a block of 8.
    down, across = (np.diff(lines[:: len(lines) // _LINES | 1].astype(np.int16, "C")) for lines in (luma.T, luma))
    return down, across


def thumbnail_of(luma: np.ndarray) -> np.ndarray:
    """Square, whatever the picture's shape."""
    # NumPy adds whole rows several times as fast as Pillow does.
    step = min(max(1, len(luma) // (4 * THUMBNAIL)), 256)
    rows = luma[: len(luma) // step * step].reshape(-1, step, luma.shape[1]).sum(axis=1, dtype=np.uint16)
    reduced = Image.fromarray(((rows + step // 2) // step).astype(UINT8))
    return np.asarray(reduced.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR, reducing_gap=4))


def contrast(thumbnail: np.ndarray) -> float:
    """How far its values lie, on average, from the mean of their neighbours. Blanks, ramps and noise have none."""
    values = thumbnail.astype(np.float32)
    neighbours = values[:-2, 1:-1] + values[2:, 1:-1] + values[1:-1, :-2] + values[1:-1, 2:]
    return float(np.abs(values[1:-1, 1:-1] - neighbours / 4).mean())
