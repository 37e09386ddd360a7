"""Turning tiles on their side, so that a sum along the width becomes a sum of whole vectors.

A tile has one row for each lane of a vector, and `tile_columns` columns. `offsets` says where each row begins.
"""

from collections.abc import Sequence
from typing import Any

from srdata._jit import simd
from srdata._jit.memory import macro
from srdata._jit.simd import Vector

# Lanes are shuffled cheaply only within groups of 16 bytes, so that is the width of a tile.
MAX_TILE_COLUMNS = 16


def tile_columns(like: Vector) -> int:
    return MAX_TILE_COLUMNS // like.dtype.itemsize


@macro
def transposed(vectors: Sequence[Vector]) -> tuple[Vector, ...]:
    """Transpose each square that a group of lanes forms across the vectors."""
    side = len(vectors)
    for _ in range(side.bit_length() - 1):
        pairs = zip(vectors[: side // 2], vectors[side // 2 :], strict=True)
        vectors = [simd.interleave(a, b, side, half) for a, b in pairs for half in (0, 1)]
    return tuple(vectors)


@macro
def gather_tile(image: Any, offsets: Any, column: int, scratch: Any, at: int, like: Vector) -> None:
    """Copy the tile at `column` to `scratch[at:]`, as one vector for each column."""
    side = tile_columns(like)
    part = simd.zeros_in_lanes(image.dtype, side)
    rows = [simd.load(image, offsets[row] + column, part) for row in range(like.lanes)]
    joined = [simd.convert_like(simd.concatenate(rows[first::side]), like) for first in range(side)]
    for index, vector in enumerate(transposed(joined)):
        simd.store(scratch, at + index * like.lanes, vector)


@macro
def scatter_tile(image: Any, offsets: Any, column: int, scratch: Any, at: int, like: Vector) -> None:
    """The reverse of `gather_tile`."""
    side = tile_columns(like)
    columns = [simd.load(scratch, at + index * like.lanes, like) for index in range(side)]
    for first, vector in enumerate(transposed(columns)):
        for group in range(like.lanes // side):
            simd.store(image, offsets[group * side + first] + column, simd.piece(vector, group, side))
