"""Losses of colour alone, as in video and on tape."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

from srdata._base import checks
from srdata._base.rng import Rng
from srdata._plan.steps import chroma
from srdata._tables.borders import EXTENSIONS
from srdata._tables.colour import has_colour
from srdata.transforms._base import Builtin
from srdata.transforms._draft import Draft
from srdata.transforms._ranges import Choice, Range, draw_name, draw_number, names, numbers

_DISTANCES = numbers(-chroma.MAX_CHROMA_SHIFT, chroma.MAX_CHROMA_SHIFT)


@dataclass(frozen=True, repr=False)
class ChromaSubsample(Builtin):
    """Keep colour at a lower resolution, as video does: 4:2:0, 4:2:2, 4:4:0, 4:1:1 or 4:1:0.

    An image without colour has nothing to lose, and stays as it is.
    """

    subsampling: Annotated[str | Choice, names(chroma.CHROMA_STRIDES)] = "4:2:0"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if has_colour(draft.pixels.channels):
            draft.degrade(chroma.Chroma(draw_name(self.subsampling, rng)))


@dataclass(frozen=True, repr=False)
class ChromaShift(Builtin):
    """Move the colour `right` and `down` by so many pixels, as analogue tape and wrongly sited chroma do.

    Luma stays in place, and so the pair stays aligned. An image without colour stays as it is.
    """

    right: Annotated[Range, _DISTANCES] = (-2, 2)
    down: Annotated[Range, _DISTANCES] = (-1, 1)
    _: KW_ONLY
    border: Annotated[str, partial(checks.one_of, known=EXTENSIONS)] = "replicate"

    def _add_to(self, draft: Draft, rng: Rng) -> None:
        if has_colour(draft.pixels.channels):
            draft.degrade(chroma.ChromaShift(draw_number(self.right, rng), draw_number(self.down, rng), self.border))
