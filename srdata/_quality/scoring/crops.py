"""The usual figure of a paper: a picture with a box on it, and that box as each method made it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from srdata._base.levels import Levels
from srdata._cpu.resize import resize
from srdata._images import sheets

_SHOWN = 192  # the side that a crop is enlarged towards, and the height of the whole picture beside it
_BOX_COLOUR = 230, 40, 40


class Box(NamedTuple):
    top: int
    left: int
    side: int

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.top + self.side, self.left : self.left + self.side]


class Crops(NamedTuple):
    """What the figure needs of one picture, in 8 bits."""

    overview: Image.Image  # with the box drawn on it
    by_method: dict[str, np.ndarray]
    difficulty: float


def hardest_box(hr: np.ndarray, bicubic: np.ndarray, side: int) -> tuple[Box, float]:
    """Where bicubic errs most, and its error there. No model has a say, so that the choice favours none."""
    side = min(side, *hr.shape[:2])
    errors = np.square(hr.astype(np.float32) - bicubic).mean(axis=2)
    sums = np.pad(errors.cumsum(0, np.float64).cumsum(1), ((1, 0), (1, 0)))
    in_box = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
    top, left = np.unravel_index(in_box.argmax(), in_box.shape)
    return Box(int(top), int(left), side), float(in_box.max()) / side**2


def for_display(image: np.ndarray, levels: Levels) -> np.ndarray:
    """(H, W, 3) bytes. Of other bands than RGB, the first is shown."""
    image = np.ma.filled(image, levels.black)
    shown = image if image.shape[2] == 3 else np.repeat(image[..., :1], 3, axis=2)
    return np.rint((shown.astype(np.float32) - levels.black) * (255 / levels.span)).clip(0, 255).astype(np.uint8)


def overview(hr: np.ndarray, box: Box) -> Image.Image:
    factor = min(_SHOWN / hr.shape[0], 2 * _SHOWN / hr.shape[1])
    picture = Image.fromarray(resize(hr, [max(1, round(side * factor)) for side in hr.shape[:2]]))
    corners = [round(at * factor) for at in (box.left, box.top, box.left + box.side, box.top + box.side)]
    ImageDraw.Draw(picture).rectangle(corners, outline=_BOX_COLOUR, width=2)
    return picture


def crop_figure(rows: Sequence[tuple[str, Crops, Mapping[str, str]]]) -> Image.Image:
    """Each row has a title, its crops, and the line under each method's name."""
    widest = max(_SHOWN, *(crops.overview.width for _, crops, _ in rows))
    drawn = []
    for title, crops, captions in rows:
        pieces = [sheets.column([crops.overview, sheets.heading(title, widest, size=13)])]
        for method, pixels in crops.by_method.items():
            side = len(pixels) * max(1, round(_SHOWN / len(pixels)))
            labels = [sheets.heading(method, side, size=13), sheets.text(captions.get(method, ""), side)]
            pieces.append(sheets.column([sheets.enlarged(pixels, (side, side)), *labels]))
        drawn.append(sheets.row(pieces, gap=8))
    return sheets.page(sheets.column(drawn, gap=16))
