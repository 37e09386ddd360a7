"""The picture that shows what a shift does to a pair."""

import numpy as np
from PIL import Image, ImageFilter

from srdata._cpu.resize import resize
from srdata._images import sheets
from srdata._pipeline.pair import Pair
from srdata._pipeline.pipeline import Pipeline
from srdata._showcase import pictures

_TILE = 288
_GOOD, _BAD = (16, 122, 87), (196, 48, 43)
_OUTLINE, _DARKER = (255, 106, 0), (33, 102, 172)
_NO_ERROR, _FULL_ERROR, _ERROR_BLUR = 244, 22, 3  # the first two in levels of 255, the last in HR pixels


def shift_figure(aligned: Pipeline, shifted: Pipeline) -> Image.Image:
    """Three columns: HR, the LR that `aligned` makes of it, and the LR that `shifted` makes."""
    shapes = pictures.shapes((48, 48))
    leaves = pictures.dead_leaves((96, 96), seed=5)
    columns = [
        _column(
            ("HR", sheets.INK),
            "The target that the network learns to give.",
            (_outlined(shapes, shapes), "Four shapes, with their edges traced."),
            (leaves, "A picture with the statistics of a photo."),
        )
    ]
    for pipeline, title, edges, errors in (
        (aligned, ("Aligned LR", _GOOD), "sits inside", "they agree"),
        (shifted, ("Shifted LR, on TensorFlow 1's grid", _BAD), "slips out of", "every edge is off"),
    ):
        pair = pipeline(shapes)
        columns.append(
            _column(
                title,
                "Shift ({:g}, {:g}) in HR pixels.".format(*pair.plan.shift),
                (_outlined(pair.lr, pair.hr), f"Each shape {edges} its HR outline."),
                (_error(pipeline(leaves)), f"HR minus LR, both blurred: {errors}."),
            )
        )
    return sheets.page(
        sheets.row(columns),
        "One image, one filter, two pixel grids",
        f"Both LR images are {pair.plan.scale:g} times smaller and look right alone. Only one lies on its target.",
    )


def _column(title: tuple[str, sheets.Colour], subtitle: str, *panels: tuple[np.ndarray, str]) -> Image.Image:
    head = sheets.column([sheets.heading(title[0], _TILE, size=17, colour=title[1]), sheets.text(subtitle, _TILE)], 2)
    body = [
        sheets.column([sheets.enlarged(pixels, (_TILE, _TILE)), sheets.text(words, _TILE)]) for pixels, words in panels
    ]
    return sheets.column([head, *body], 10)


def _outlined(image: np.ndarray, hr: np.ndarray) -> np.ndarray:
    """`image`, enlarged, under a line along the edges of HR's shapes."""
    smooth = resize(hr[..., 1], (_TILE, _TILE), kernel="bilinear").astype(float)
    distance = np.abs(smooth - (smooth.min() + smooth.max()) / 2) / np.hypot(*np.gradient(smooth)).clip(1)
    cover = (1.6 - distance).clip(0, 1)[..., None]
    ground = np.asarray(sheets.enlarged(image, (_TILE, _TILE)))
    return np.rint(ground * (1 - cover) + np.array(_OUTLINE) * cover).astype(np.uint8)


def _error(pair: Pair) -> np.ndarray:
    """Where HR is brighter or darker than enlarged LR. Both are blurred, to take out the detail that any LR loses."""
    hr, lr = (
        np.asarray(Image.fromarray(image).convert("L").filter(ImageFilter.GaussianBlur(_ERROR_BLUR)), float)
        for image in (pair.hr, resize(pair.lr, pair.hr.shape[:2]))
    )
    strength = (np.abs(hr - lr) / _FULL_ERROR).clip(0, 1)[..., None]
    colour = np.where((hr > lr)[..., None], _BAD, _DARKER)
    return np.rint(_NO_ERROR + strength * (colour - _NO_ERROR)).astype(np.uint8)
