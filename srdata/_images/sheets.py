"""Setting pictures and text in rows and columns. Every piece is a PIL image, and so is every group of them."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

PAPER: Colour = (255, 255, 255)
INK: Colour = (24, 30, 38)
FAINT_INK: Colour = (92, 100, 112)
MARGIN = 20
ARROW = " » "

_GLYPHS = frozenset([*map(chr, range(32, 127)), *"°±·»…"])  # all that Pillow's own font has


def text(words: str, width: int, *, size: int = 13, colour: Colour = FAINT_INK, max_lines: int = 8) -> Image.Image:
    """A paragraph, wrapped to `width`. A character that the font lacks is written as its escape, not as a box."""
    font = _font(size)
    lines = list(_wrap("".join(each if each in _GLYPHS else ascii(each)[1:-1] for each in words), width, size))
    if len(lines) > max_lines:
        lines[max_lines - 1 :] = ["…"]
    pitch = round(size * 1.35)
    block = Image.new("RGB", (width, pitch * len(lines)), PAPER)
    for number, line in enumerate(lines):
        ImageDraw.Draw(block).text((0, number * pitch), line, colour, font)
    return block


def heading(words: str, width: int, *, size: int = 15, colour: Colour = INK) -> Image.Image:
    return text(words, width, size=size, colour=colour, max_lines=3)


def enlarged(pixels: np.ndarray, size: tuple[int, ...]) -> Image.Image:
    """8-bit pixels at a larger (height, width), as plain squares, since smoothing would hide what there is to see."""
    return Image.fromarray(pixels).convert("RGB").resize((size[1], size[0]), Image.Resampling.NEAREST)


def row(pieces: Sequence[Image.Image], gap: int = MARGIN) -> Image.Image:
    """Pieces from left to right, with their tops in line."""
    size = sum(piece.width + gap for piece in pieces) - gap, max(piece.height for piece in pieces)
    canvas = Image.new("RGB", size, PAPER)
    left = 0
    for piece in pieces:
        canvas.paste(piece, (left, 0))
        left += piece.width + gap
    return canvas


def column(pieces: Sequence[Image.Image], gap: int = 4) -> Image.Image:
    """Pieces from top to bottom, with their left edges in line."""
    swap = Image.Transpose.TRANSPOSE
    return row([piece.transpose(swap) for piece in pieces], gap).transpose(swap)


def grid(pieces: Sequence[Image.Image], columns: int, gap: int = MARGIN) -> Image.Image:
    return column([row(pieces[start : start + columns], gap) for start in range(0, len(pieces), columns)], gap)


def page(body: Image.Image, title: str = "", subtitle: str = "") -> Image.Image:
    """`body` inside a margin, under a title if there is one."""
    if title:
        body = column([column([heading(title, body.width, size=22), text(subtitle, body.width, size=14)]), body], 16)
    canvas = Image.new("RGB", (body.width + 2 * MARGIN, body.height + 2 * MARGIN), PAPER)
    canvas.paste(body, (MARGIN, MARGIN))
    return canvas


@functools.cache
def _font(size: int) -> ImageFont.ImageFont | ImageFont.FreeTypeFont:
    return ImageFont.load_default(size)


def _wrap(words: str, width: int, size: int) -> Iterator[str]:
    """Break between steps, or else at a space, or else inside a word, as a long file name needs."""
    line = ""
    for character in words:
        line += character
        if character != " " and len(line) > 1 and _font(size).getlength(line) > width:
            cut = next((line.rfind(mark) + len(mark) for mark in (ARROW, " ") if mark in line), len(line) - 1)
            yield line[:cut].rstrip()
            line = line[cut:]
    yield line
