"""Pictures drawn from nothing, so that the demo, the docs and the tests need no download."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from srdata._base import checks
from srdata._base.rng import derive

_OVERSAMPLING = 2  # shapes are drawn this much larger and averaged down, which antialiases them
_LEAF_RADII = (2.5, 160.0)
_LEAF_LAYERS = 3  # how many leaves cover the average pixel
_PALETTE = np.array(
    [(38, 70, 83), (42, 140, 130), (118, 150, 84), (233, 196, 106), (240, 158, 97), (205, 88, 66), (226, 220, 205)]
)

_PAPER, _INK = (244, 241, 232), (28, 36, 46)
_PROSE = (
    "Aligned pixels make sharp lines. Move one image of a pair by 1.5 pixels, and training still converges, "
    "the pictures look plausible, and every thin line comes out doubled."
)


def dead_leaves(size: tuple[int, int], *, seed: int = 0) -> np.ndarray:
    """RGB uint8 discs that cover one another. Radii of density 1/r³ give the edges and the spectrum of a photograph.

    >>> dead_leaves((48, 64)).shape
    (48, 64, 3)
    """
    height, width = checks.size("size", size)
    low, high = _LEAF_RADII
    mean_area = 2 * math.pi * math.log(high / low) / (low**-2 - high**-2)
    count = 1 + int(_LEAF_LAYERS * height * width / mean_area)
    area, down, across, hue, value, tint = _uniform(seed, 0, (6, count))

    radius = (low**-2 - area * (low**-2 - high**-2)) ** -0.5
    y = down * (height + 2 * radius) - radius
    x = across * (width + 2 * radius) - radius
    boxes = np.rint(np.stack([x - radius, y - radius, x + radius, y + radius], axis=1) * _OVERSAMPLING)
    colours = _PALETTE[(hue * len(_PALETTE)).astype(int)] * (0.4 + 0.6 * value[:, None]) + 24 * tint[:, None]

    canvas = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), (60, 66, 62))
    ellipse = ImageDraw.Draw(canvas).ellipse
    inks = colours.clip(0, 255).astype(int) @ (1, 2**8, 2**16)  # Pillow takes a packed colour fastest
    for box, ink in zip(zip(*boxes.T.tolist(), strict=True), inks.tolist(), strict=True):
        ellipse(box, ink)
    # Uneven light, so that no leaf is one flat value.
    lit = np.asarray(canvas.reduce(_OVERSAMPLING)) * _clouds((height, width), seed, 48, 0.8, 1.1)[..., None]
    return np.rint(np.minimum(lit, 255, out=lit), out=lit).astype(np.uint8)


def zone_plate(size: tuple[int, int]) -> np.ndarray:
    """Gray uint8 rings that grow finer outward, up to the finest that pixels can hold. Aliasing shows as more rings."""
    y, x = _offsets(size)
    return np.rint(127.5 + 110 * np.cos(np.pi * (y**2 + x**2) / max(size))).astype(np.uint8)


def thin_lines(size: tuple[int, int]) -> np.ndarray:
    """RGB uint8 spokes and rings, a pixel or two wide, in every direction."""
    y, x = _offsets(size)
    radius = np.hypot(y, x)
    pitch = np.pi / 10
    to_spoke = radius * np.abs((np.arctan2(y, x) + pitch / 2) % pitch - pitch / 2)
    spokes = _paint(np.array(_PAPER), _INK, 0.6 - to_spoke)
    return np.rint(_paint(spokes, _PALETTE[5], 1 - np.abs(radius % 32 - 16))).astype(np.uint8)


def shapes(size: tuple[int, int]) -> np.ndarray:
    """RGB uint8 squares and discs, one in every 24 pixels. The squares cover whole pixels of an LR at scale 2 or 4."""
    rows, columns = np.indices(checks.size("size", size))
    y, x = rows % 24 - 11.5, columns % 24 - 11.5
    depth = np.where((rows // 24 + columns // 24) % 2, 7 - np.hypot(y, x), 4 - np.maximum(abs(y), abs(x)))
    return np.rint(_paint(np.array(_INK), _PAPER, depth)).astype(np.uint8)


def printed_page(size: tuple[int, int], *, letter_height: int = 22) -> np.ndarray:
    """RGB uint8 lines of text, in the font that comes with Pillow."""
    height, width = checks.size("size", size)
    page = Image.new("RGB", (width, height), _PAPER)
    pen = ImageDraw.Draw(page)
    font = ImageFont.load_default(letter_height)
    words = itertools.cycle(_PROSE.split())
    for top in range(0, height, letter_height * 5 // 4):
        left = letter_height / 4
        while left < width:
            word = f"{next(words)} "
            pen.text((left, top), word, _INK, font)
            left += font.getlength(word)
    return np.array(page)


def cells(size: tuple[int, int], *, seed: int = 0) -> np.ndarray:
    """Gray uint16 nuclei and filaments on a dark ground, as a fluorescence microscope shows them."""
    size = checks.size("size", size)
    nuclei = (_clouds(size, seed, 26, 0, 1) - 0.74).clip(0, 0.08) / 0.08 * _clouds(size, seed, 4, 0.5, 0.9)
    filaments = sum(np.exp(-((_clouds(size, seed, span, -1, 1) / (1.6 / span)) ** 2)) for span in (37, 53))
    return np.rint(65535 * (0.03 + np.maximum(nuclei, 0.3 * filaments)).clip(0, 1)).astype(np.uint16)


def chart(side: int) -> np.ndarray:
    """An RGB uint8 square with something for each degradation to spoil: leaves, lines, rings, text and a ramp."""
    half = checks.integer("side", side, 32) // 2
    quarter = (half, half)
    ramp = np.linspace(_PALETTE[0], _PALETTE[4], half)[None].repeat(half // 3, axis=0)
    text = np.vstack([printed_page((half - len(ramp), half), letter_height=half // 4), np.rint(ramp)])
    rings = zone_plate((2 * half, 2 * half))[half:, half:, None].repeat(3, axis=2)
    halves = np.hstack([dead_leaves(quarter, seed=3), thin_lines(quarter)]), np.hstack([text, rings])
    return np.vstack(halves).astype(np.uint8)


def _offsets(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the middle, down and across."""
    height, width = checks.size("size", size)
    return np.arange(height)[:, None] - (height - 1) / 2, np.arange(width)[None] - (width - 1) / 2


def _paint(ground: np.ndarray, colour: ArrayLike, depth: np.ndarray) -> np.ndarray:
    """Fill a shape, given how many pixels deep inside it each pixel lies."""
    return ground + (np.asarray(colour) - ground) * (depth + 0.5).clip(0, 1)[..., None]


def _uniform(seed: int, stream: int, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers in 0..1 from a generator's raw bits, which NumPy keeps the same across versions."""
    key = derive(checks.integer("seed", seed, 0, 2**64 - 1), stream)
    return (np.random.PCG64(key).random_raw(shape) >> np.uint64(11)) / 2**53


def _clouds(size: tuple[int, int], seed: int, span: int, low: float, high: float) -> np.ndarray:
    """A smooth random field, about `low` to `high`, that changes over `span` pixels."""
    height, width = size
    coarse = low + (high - low) * _uniform(seed, span, (height // span + 2, width // span + 2))
    return np.asarray(Image.fromarray(coarse.astype(np.float32)).resize((width, height), Image.Resampling.BICUBIC))
