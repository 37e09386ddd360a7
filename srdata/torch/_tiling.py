"""Running a model on a picture in overlapping tiles, and joining the results."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import torch

from srdata._base import checks
from srdata._base.errors import AlignmentError
from srdata._base.pairs import MAX_SCALE_DENOMINATOR

_USUAL_OVERLAP = 16

Convert = Callable[[torch.Tensor], torch.Tensor]


class Tiling(NamedTuple):
    """In pixels of the model's input."""

    tile: int | None
    overlap: int
    multiple: int


def check_tiling(tile: int | None, overlap: int | None, multiple: int) -> Tiling:
    multiple = checks.integer("multiple", multiple, 1)
    if tile is None:
        return Tiling(None, 0, multiple)
    tile = checks.integer("tile", tile, multiple) // multiple * multiple
    if overlap is None:
        overlap = min(_USUAL_OVERLAP, (tile - multiple) // 3)
    if tile - 2 * checks.integer("overlap", overlap, 0) < multiple:
        raise ValueError(
            f"tile is {tile}, and an overlap of {overlap} on both of its sides leaves too little of it. "
            f"Give a tile of at least {4 * overlap + multiple}, or a smaller overlap."
        )
    return Tiling(tile, overlap, multiple)


class _Span(NamedTuple):
    """One tile along one axis. The model sees start..stop. Its result counts in first..last, and fades in at first."""

    start: int
    stop: int
    first: int
    last: int
    fade: int


def _spans(length: int, tiling: Tiling) -> list[_Span]:
    tile, overlap, multiple = tiling
    padded = -(-length // multiple) * multiple
    if tile is None or padded <= tile:
        return [_Span(0, padded, 0, length, 0)]
    # Neighbours both drop `overlap` pixels, and then still share as many to fade over, where the tile has room.
    usable = tile - 2 * overlap
    stride = max(multiple, (usable - min(overlap, usable // 2)) // multiple * multiple)
    spans: list[_Span] = []
    for start in [*range(0, padded - tile, stride), padded - tile]:
        done = spans[-1].last if spans else 0
        first = max(start + overlap, done - overlap) if spans else 0
        last = length if start + tile == padded else min(length, start + tile - overlap)
        spans.append(_Span(start, start + tile, first, last, done - first))
    return spans


def run_in_tiles(run: Convert, images: torch.Tensor, tiling: Tiling, finish: Convert) -> torch.Tensor:
    """`run` on (..., H, W). `finish` turns each row of tiles into the result's form, so only one row is ever floats."""
    height, width = images.shape[-2:]
    columns = _spans(width, tiling)
    scale: Fraction | None = None
    result: torch.Tensor | None = None
    fading: torch.Tensor | None = None  # the bottom of the row above, unfinished
    rows = _spans(height, tiling)
    for row, next_row in zip(rows, [*rows[1:], None], strict=True):
        strip: torch.Tensor | None = None
        for column in columns:
            window = _mirrored(_mirrored(images, -2, row), -1, column)
            made = run(window)
            scale = _scale_of(window, made, scale)
            made = _counted_part(_counted_part(made, -2, row, scale), -1, column, scale)
            if strip is None:
                strip = made.new_empty((*made.shape[:-1], int(width * scale)))
            part = strip[..., int(column.first * scale) : int(column.last * scale)]
            shared = int((column.first + column.fade) * scale) - int(column.first * scale)
            part.copy_(_faded_in(made, part[..., :shared], -1))
        assert strip is not None and scale is not None
        if fading is not None:
            strip = _faded_in(strip, fading, -2)
        top = int(row.first * scale)
        settled = strip.shape[-2] if next_row is None else int(next_row.first * scale) - top
        finished = finish(strip[..., :settled, :])
        fading = strip[..., settled:, :].clone()
        if result is None:
            result = finished.new_empty((*finished.shape[:-2], int(height * scale), finished.shape[-1]))
        result[..., top : top + settled, :] = finished
    assert result is not None
    return result


def _mirrored(images: torch.Tensor, axis: int, span: _Span) -> torch.Tensor:
    """The span's pixels. Those past the end are mirrored, as often as a tiny picture needs."""
    length = images.shape[axis]
    if span.stop <= length:
        return images.narrow(axis, span.start, span.stop - span.start)
    period = max(1, 2 * length - 2)
    places = [min(place % period, -place % period) for place in range(length, span.stop)]
    inside = images.narrow(axis, span.start, length - span.start)
    return torch.cat([inside, *(images.narrow(axis, place, 1) for place in places)], axis)


def _scale_of(window: torch.Tensor, made: torch.Tensor, earlier: Fraction | None) -> Fraction:
    down, across = (Fraction(made.shape[axis], window.shape[axis]) for axis in (-2, -1))
    if down != across or down.denominator > MAX_SCALE_DENOMINATOR or earlier not in (None, down):
        raise AlignmentError(
            f"The model turned {window.shape[-2]}x{window.shape[-1]} into {made.shape[-2]}x{made.shape[-1]}, which is "
            "not one scale. If it pads or trims its input to a multiple, such as 8, give that as `multiple`."
        )
    return down


def _counted_part(made: torch.Tensor, axis: int, span: _Span, scale: Fraction) -> torch.Tensor:
    if (span.start * scale).denominator > 1:
        raise AlignmentError(
            f"The model's scale is {float(scale):g}, so a tile would begin inside a pixel of the result. "
            f"Give multiple={scale.denominator}."
        )
    first, last = int(span.first * scale), int(span.last * scale)
    return made.narrow(axis, first - int(span.start * scale), last - first)


def _faded_in(new: torch.Tensor, old: torch.Tensor, axis: int) -> torch.Tensor:
    """`new`, whose start passes evenly from `old` to its own values."""
    length = old.shape[axis]
    if not length:
        return new
    weights = (torch.arange(length, dtype=new.dtype, device=new.device) + 0.5) / length
    blended = old.lerp(new.narrow(axis, 0, length), weights if axis == -1 else weights[:, None])
    return torch.cat([blended, new.narrow(axis, length, new.shape[axis] - length)], axis)
