"""Turning tiles on their side, so that a sum along the width becomes a sum of whole vectors.

A tile has one row for each lane of a vector, and `tile_columns` columns. `offsets` says where each row begins.
"""

from typing import Any

from srdata._jit import simd
from srdata._jit.language import intrinsic, types

# Lanes are shuffled cheaply only within groups of 16 bytes, so that is the width of a tile.
MAX_TILE_COLUMNS = 16


def _columns(like: simd.Vector) -> int:
    return MAX_TILE_COLUMNS * 8 // like.dtype.bitwidth


def transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose each square that a group of lanes forms across the vectors."""
    side = len(vectors)
    for _ in range(side.bit_length() - 1):
        pairs = zip(vectors[: side // 2], vectors[side // 2 :], strict=True)
        vectors = [simd.interleave(builder, a, b, side, half) for a, b in pairs for half in (0, 1)]
    return vectors


def _row_starts(context: Any, builder: Any, offsets_type: Any, offsets: Any, column: Any) -> Any:
    data = context.make_array(offsets_type)(context, builder, offsets).data
    return lambda row: builder.add(builder.load(builder.gep(data, [simd.I32(row)])), column)


@intrinsic
def tile_columns(typing: Any, like: Any) -> Any:
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, _columns(like))


@intrinsic
def gather_tile(typing: Any, image: Any, offsets: Any, column: Any, scratch: Any, at: Any, like: Any) -> Any:
    """Copy the tile at `column` to `scratch[at:]`, as one vector for each column."""
    side = _columns(like)
    part = simd.Vector(like.dtype, side)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = _row_starts(context, builder, offsets, arguments[1], arguments[2])
        rows = [simd.read(context, builder, image, arguments[0], start(row), part) for row in range(like.lanes)]
        vectors = transposed(builder, [simd.concatenate(builder, rows[first::side]) for first in range(side)])
        for index, vector in enumerate(vectors):
            place = builder.add(arguments[4], arguments[4].type(index * like.lanes))
            simd.write(context, builder, scratch, arguments[3], place, vector)

    return types.void(image, offsets, types.intp, scratch, types.intp, like), generate


@intrinsic
def scatter_tile(typing: Any, image: Any, offsets: Any, column: Any, scratch: Any, at: Any, like: Any) -> Any:
    """The reverse of `gather_tile`."""
    side = _columns(like)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = _row_starts(context, builder, offsets, arguments[1], arguments[2])
        places = [builder.add(arguments[4], arguments[4].type(index * like.lanes)) for index in range(side)]
        columns = [simd.read(context, builder, scratch, arguments[3], place, like) for place in places]
        for first, vector in enumerate(transposed(builder, columns)):
            for group in range(like.lanes // side):
                part = simd.piece(builder, vector, group, side)
                simd.write(context, builder, image, arguments[0], start(group * side + first), part)

    return types.void(image, offsets, types.intp, scratch, types.intp, like), generate
