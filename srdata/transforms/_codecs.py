"""The losses of storing an image.

JPEG, WebP and BC1 code the first three of 3 or 4 channels as colour, and every other channel as a gray image. They
work in 8 bits. A deeper integer image keeps its finer levels, and gets the codec's error added to them.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from srdata._base.rng import Rng
from srdata._plan.steps import codecs
from srdata._tables.colour import has_colour
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import Choice, Range, draw_integer, draw_name, integers, names


def _is_deep(draft: Draft) -> bool:
    return draft.is_integer and draft.pixels.white > 255


@dataclass(frozen=True, repr=False)
class JPEG(Builtin):
    """Compress and decode as libjpeg does, at `quality` 1 to 100, with `subsampling` 4:2:0, 4:2:2 or 4:4:4."""

    quality: Annotated[Range, integers(1, 100)] = (30, 95)
    _: KW_ONLY
    subsampling: Annotated[str | Choice, names(codecs.SUBSAMPLINGS)] = "4:2:0"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        quality = draw_integer(self.quality, rng)
        subsampling = draw_name(self.subsampling, rng)
        draft.degrade(
            codecs.Jpeg(quality, _is_deep(draft), subsampling if has_colour(draft.pixels.channels) else "4:4:4")
        )


@dataclass(frozen=True, repr=False)
class WebP(Builtin):
    """Compress and decode as lossy WebP. It needs its whole input, so crop before it for speed."""

    quality: Annotated[Range, integers(1, 100)] = (30, 95)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(codecs.WebP(draw_integer(self.quality, rng), _is_deep(draft)))


@dataclass(frozen=True, repr=False)
class BC1(Builtin):
    """Compress by BC1 (DXT1), as game textures are, which leaves four colours in each 4×4 block.

    `quality` 1 chooses them as real-time encoders do, 2 searches along the block's main axis, and 3 refines that.
    """

    quality: Annotated[Range, integers(1, codecs.BC1_QUALITIES)] = (1, 3)

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        draft.degrade(codecs.Bc1(draw_integer(self.quality, rng), _is_deep(draft)))
