"""Real LR beside what a fitted recipe makes, for `srdata fit`."""

import numpy as np
from PIL import Image

from srdata._images import sheets
from srdata._quality.fit.readings import busiest_window
from srdata._quality.fit.report import Fitted

_SIDE, _ENLARGED, _ROWS = 96, 3, 4
_PAIRED = "Held-out pairs", "Made and bicubic LR are given the real one's tone."
_UNPAIRED = "Real and made patches", "Beside each real picture is the likest that each recipe made, of another scene."


def fit_figure(fitted: Fitted) -> Image.Image:
    pieces = []
    for panels in fitted.comparisons[:_ROWS]:
        for title, image in panels:
            patch = image[busiest_window(panels[0].image if fitted.has_pairs else image, _SIDE)]
            colours = patch[..., slice(3) if patch.shape[2] >= 3 else 0]
            pixels = np.rint(colours.clip(0, 255)).astype(np.uint8)
            picture = sheets.enlarged(pixels, (pixels.shape[0] * _ENLARGED, pixels.shape[1] * _ENLARGED))
            pieces.append(sheets.column([picture, sheets.text(title, _SIDE * _ENLARGED)]))
    return sheets.page(sheets.grid(pieces, len(fitted.comparisons[0])), *(_PAIRED if fitted.has_pairs else _UNPAIRED))
