"""Real LR beside what a fitted recipe makes, for `srdata fit`."""

import numpy as np
from PIL import Image

from srdata._images import layout
from srdata._quality.check.overlay import busiest
from srdata._quality.fit.report import Trial

_SIDE, _ENLARGED, _ROWS = 96, 3, 4


def fit_figure(trials: list[Trial]) -> Image.Image:
    panels = []
    for trial in trials[:_ROWS]:
        height, width = size = [min(_SIDE, side) for side in trial.real.shape[:2]]
        top, left = busiest(trial.real[..., 0], size, near_corner=False)
        bands = slice(3) if trial.real.shape[2] >= 3 else 0
        for title, image in (f"Real: {trial.name}", trial.real), ("Made", trial.made), ("Bicubic", trial.bicubic):
            pixels = np.rint(image[top : top + height, left : left + width, bands].clip(0, 255)).astype(np.uint8)
            picture = layout.enlarged(pixels, (height * _ENLARGED, width * _ENLARGED))
            panels.append(layout.column([picture, layout.text(title, picture.width)]))
    return layout.page(layout.grid(panels, 3), "Held-out pairs", "Made and bicubic LR are given the real one's tone.")
