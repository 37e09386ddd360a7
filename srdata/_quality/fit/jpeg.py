"""Finding JPEG in pixels: on its grid of blocks, their cosine transform holds only multiples of its table."""

from typing import NamedTuple

import numpy as np

from srdata._tables import jpeg

_BASIS = jpeg.DCT / (8192 * np.sqrt(8))
_ROUNDING = 0.45  # the deviation that rounding to bytes gives a coefficient
_STRAYS = 0.1  # the share that clipping throws off the table
_LEAST_EVIDENCE = 30.0  # a logarithm of odds


class Jpeg(NamedTuple):
    quality: int
    subsampling: str
    corner: tuple[int, int]  # of the first whole block: the image may have been cropped since


def find_jpeg(image: np.ndarray) -> Jpeg | None:
    """Of an (H, W, C) image with white at 255. Only libjpeg's tables are known, and above 97 they leave no trace."""
    planes = image[..., :3] @ np.array(jpeg.TO_YCBCR)[:2, :3].T / 65536 if image.shape[2] in (3, 4) else image
    # Only on the true grid are many coefficients zero.
    top, left = max(np.ndindex(8, 8), key=lambda at: np.mean(np.abs(_transform(planes[at[0] :, at[1] :, 0])) < 0.5))
    luma = _transform(planes[top:, left:, 0])
    evidence, quality = max((_evidence(luma, jpeg.tables(quality)[1:64]), quality) for quality in range(1, 98))
    if evidence < _LEAST_EVIDENCE:
        return None
    in_full = planes is not image and _evidence(_transform(planes[top:, left:, 1]), jpeg.tables(quality)[65:]) > 0
    return Jpeg(quality, "4:4:4" if in_full else "4:2:0", (top, left))


def _transform(plane: np.ndarray) -> np.ndarray:
    """A row of 63 coefficients for each block, without its mean."""
    rows, columns = (side // 8 for side in plane.shape)
    blocks = plane[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)
    return (_BASIS @ blocks @ _BASIS.T).reshape(-1, 64)[:, 1:]


def _evidence(coefficients: np.ndarray, table: np.ndarray) -> float:
    """How much likelier the coefficients are with this table than with none. Zeros and tiny steps fit any."""
    blocks, places = np.nonzero(np.abs(coefficients) > 4 * _ROUNDING)
    steps = table[places]
    off = (coefficients[blocks, places] + steps / 2) % steps - steps / 2
    density = np.exp(-((off / _ROUNDING) ** 2) / 2) / (_ROUNDING * np.sqrt(2 * np.pi))
    return float(np.log(_STRAYS + (1 - _STRAYS) * steps * density)[steps > 2].sum())
