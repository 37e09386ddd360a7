"""Operations that code an image: codecs, and users' functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from srdata._plan.geometry import Box
from srdata._plan.operation import BLOCKS, Op, OpTables, Reach, operation
from srdata._tables import jpeg


@dataclass(slots=True)
class Codec(Op):
    """A round trip through 8 bits. With `keep_depth`, what rounding to them took away is added back."""

    quality: int
    keep_depth: bool


@operation
@dataclass(slots=True)
class Jpeg(Codec):
    """On a device, its second input is the result of JpegBlocks."""

    subsampled: bool
    halves_height: bool  # as well as the width, if it is subsampled
    to_byte: float
    from_byte: float

    @property
    def reach(self) -> Reach:
        # Enlarging the chroma again reads one pixel into the next block, but libjpeg does not smooth it in an image
        # narrower than 5.
        return (BLOCKS, 16, 1, 5, 0, 0, 0) if self.subsampled else (BLOCKS, 8, 0, 0, 0, 0, 0)

    def tables(self, box: Box, needs: Box) -> OpTables:
        return OpTables(jpeg.tables(self.quality))


@operation
@dataclass(slots=True)
class JpegBlocks(Jpeg):
    """The first half of Jpeg on a device: a plane for each channel, after its blocks' round trip.

    Planes are padded to a multiple of 16, and subsampled chroma fills a quarter or a half of one.
    """


@operation
@dataclass(slots=True)
class Webp(Codec):
    on_host = True


@operation
@dataclass(slots=True)
class Bc1(Codec):
    on_host = True

    @property
    def reach(self) -> Reach:
        return BLOCKS, 4, 0, 0, 0, 0, 0


@operation
@dataclass(slots=True)
class Call(Op):
    """A user's `function`, of an image with `ndim` axes, and of `seed` if that is not None."""

    label: str
    function: Callable[..., Any] | None
    seed: int | None
    ndim: int
    on_host = True
